"""MAML-TRPO in the usual design, as the baseline for speed.

A Python loop runs over tasks, Gymnasium's SyncVectorEnv steps each task's episodes, and Fisher
products are exact, by double backward through the KL. Otherwise it does the same work as
metarl-l2f, with the same settings, and torch may use every core.
"""

import itertools
from typing import Any, NamedTuple, cast

import gymnasium
import mujoco
import numpy as np
import torch
from measuring import CHEETAH_FILE
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from metarl_l2f.envs.halfcheetah import OBSERVATION_SCALE
from metarl_l2f.rl.algorithms.maml.config import MamlSettings
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.maths.trpo import conjugate_gradient

Weights = list[Tensor]


class Navigation(gymnasium.Env[Any, Any]):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    task = np.zeros(2)

    def draw_task(self) -> Any:
        return self.np_random.uniform(-0.5, 0.5, 2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.position = np.zeros(2)
        return self.position.astype(np.float32), {}

    def step(self, action: Any) -> Any:
        self.position += 0.1 * action.clip(-1, 1)
        dx, dy = abs(self.position - self.task)
        return self.position.astype(np.float32), -np.hypot(dx, dy), max(dx, dy) < 0.01, False, {}


class Cheetah(gymnasium.Env[Any, Any]):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (20,))
    action_space = gymnasium.spaces.Box(-1, 1, (6,))
    task = 0.0

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(CHEETAH_FILE)
        self.data = mujoco.MjData(self.model)

    def draw_task(self) -> Any:
        return self.np_random.uniform(0, 2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos += 0.01 * self.np_random.standard_normal(9)
        self.data.qvel += 0.1 * self.np_random.standard_normal(9)
        mujoco.mj_forward(self.model, self.data)
        return self.observe(), {}

    def step(self, action: Any) -> Any:
        self.data.ctrl = control = action.clip(-1, 1)
        mujoco.mj_step(self.model, self.data)
        mujoco.mj_subtreeVel(self.model, self.data)
        reward = -abs(self.data.subtree_linvel[1, 0] - self.task) - 0.05 * control @ control
        return self.observe(), reward, False, False, {}

    def observe(self) -> Any:
        parts = [self.data.qpos[1:], self.data.qvel, self.data.subtree_com[1]]
        return (np.concatenate(parts) * OBSERVATION_SCALE).astype(np.float32)


class Batch(NamedTuple):
    """One task's real steps."""

    observations: Tensor
    actions: Tensor
    advantages: Tensor


class Baseline:
    def __init__(self, config: Config) -> None:
        self.config = config
        env = Navigation if config.env.name == "nav2d" else Cheetah
        self.envs = gymnasium.vector.SyncVectorEnv([env] * config.train.episodes)
        self.first = self.envs.envs[0]
        self.first.np_random = np.random.default_rng(config.seed)
        torch.manual_seed(config.seed)
        inputs, outputs = map(gymnasium.spaces.flatdim, (env.observation_space, env.action_space))
        self.weights: Weights = []
        for size in itertools.pairwise((inputs, *config.policy.hidden, outputs)):
            self.weights += [torch.nn.init.xavier_uniform_(torch.empty(size)), torch.zeros(size[1])]
        self.weights[-2] *= config.policy.output_scale
        self.weights.append(torch.full((outputs,), config.policy.initial_std).log())

    def iterate(self) -> float:
        """One meta-iteration. Gives the mean return after adapting."""
        tasks, returns = [], []
        theta = torch.cat([weight.flatten() for weight in self.weights]).requires_grad_()
        for _ in range(self.config.train.tasks):
            self.envs.set_attr(
                "task", [self.first.get_wrapper_attr("draw_task")()] * self.envs.num_envs
            )
            support, _ = self.sample(self.weights)
            adapted = self.adapt(theta, support, differentiable=False)
            query, mean_return = self.sample(adapted)
            with torch.no_grad():  # the old policy is a constant of the update
                tasks.append((support, query, policy(adapted, query.observations)))
            returns.append(mean_return)
        # Detached, since the next iteration starts a new graph.
        self.weights = self.unflatten(self.trpo_step(theta, tasks).detach())
        return float(np.mean(returns))

    def sample(self, weights: Weights) -> tuple[Batch, float]:
        observation, _ = self.envs.reset()
        running, steps = np.ones(self.envs.num_envs, bool), []
        for _ in range(self.config.effective()["env.horizon"]):
            with torch.no_grad():
                action = policy(weights, torch.from_numpy(observation)).sample().numpy()
            following, reward, terminated, _, _ = self.envs.step(action)
            steps.append((observation, action, reward * running, running))
            observation, running = following, running & ~terminated
            if not running.any():
                break
        observations, actions, rewards, mask = map(np.array, zip(*steps, strict=True))
        fields = (observations[mask], actions[mask], self.advantages(observations, rewards, mask))
        return Batch(*(torch.tensor(x, dtype=torch.float32) for x in fields)), rewards.sum(0).mean()

    def advantages(self, observations: Any, rewards: Any, mask: Any) -> Any:
        """From [time, episode] arrays: GAE against a linear baseline."""
        discount, gae_lambda = self.config.advantage.discount, self.config.advantage.gae_lambda
        time, seen = mask.nonzero()[0][:, None] / 100, observations[mask].clip(-10, 10)
        features = np.hstack([seen, seen**2, time ** np.arange(4)])
        gram = features.T @ features + 1e-5 * np.eye(features.shape[1])
        fit = np.linalg.solve(gram, features.T @ discounted(rewards, discount)[mask])
        values = np.zeros((len(rewards) + 1, rewards.shape[1]))
        values[:-1][mask] = features @ fit
        errors = rewards + discount * values[1:] - values[:-1]
        raw = discounted(errors, discount * gae_lambda)[mask]
        return (raw - raw.mean()) / (raw.std() + 1e-8)

    def adapt(self, theta: Tensor, support: Batch, differentiable: bool) -> Weights:
        log_probs = policy(self.unflatten(theta), support.observations).log_prob(support.actions)
        loss = -(support.advantages * log_probs.sum(-1)).mean()
        (gradient,) = torch.autograd.grad(loss, theta, create_graph=differentiable)
        rate = cast(MamlSettings, self.config.algo).inner_rate
        assert rate is not None  # the built-in environments have one
        return self.unflatten(theta - rate * gradient)

    def loss_and_kl(self, theta: Tensor, tasks: list[Any], differentiable: bool) -> Any:
        losses, kls = [], []
        for support, query, old in tasks:
            weights = self.adapt(theta, support, differentiable)
            with torch.set_grad_enabled(differentiable):
                new = policy(weights, query.observations)
                ratio = (new.log_prob(query.actions) - old.log_prob(query.actions)).sum(-1).exp()
                losses.append(-(query.advantages * ratio).mean())
                kls.append(kl_divergence(old, new).sum(-1).mean())
        return torch.stack(losses).mean(), torch.stack(kls).mean()

    def trpo_step(self, theta: Tensor, tasks: list[Any]) -> Tensor:
        trpo = self.config.trpo
        loss, kl = self.loss_and_kl(theta, tasks, differentiable=True)
        (gradient,) = torch.autograd.grad(loss, theta, retain_graph=True)
        (kl_gradient,) = torch.autograd.grad(kl, theta, create_graph=True)

        def product(vector: Tensor) -> Tensor:
            (curved,) = torch.autograd.grad(kl_gradient, theta, vector, retain_graph=True)
            return curved + trpo.damping * vector

        direction, _ = conjugate_gradient(product, gradient, trpo.cg_iterations)
        step = direction * (2 * trpo.max_kl / (direction @ product(direction))).sqrt()
        for backtracks in range(trpo.backtracks):
            candidate = theta - trpo.backtrack_ratio**backtracks * step
            new_loss, new_kl = self.loss_and_kl(candidate, tasks, differentiable=False)
            if new_loss < loss and new_kl <= trpo.max_kl:
                return candidate
        return theta

    def unflatten(self, theta: Tensor) -> Weights:
        pieces = theta.split([weight.numel() for weight in self.weights])
        return [piece.view_as(weight) for piece, weight in zip(pieces, self.weights, strict=True)]


def policy(weights: Weights, x: Tensor) -> Normal:
    *hidden, last_weight, last_bias, log_std = weights
    for weight, bias in zip(hidden[::2], hidden[1::2], strict=True):
        x = torch.addmm(bias, x, weight).relu()
    return Normal(torch.addmm(last_bias, x, last_weight), log_std.exp(), validate_args=False)


def discounted(values: Any, discount: float) -> Any:
    sums = values.copy()
    for time in reversed(range(len(values) - 1)):
        sums[time] += discount * sums[time + 1]
    return sums
