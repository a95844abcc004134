"""An iteration of the pretrained and oracle reference lines, by sb3-contrib's TRPO.

Its model is made anew from the run's state each time, so these runs are saved, resumed and
evaluated like any other, and nothing is pickled.
"""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import prefixed
from metarl_l2f.envs.vector import FamilyVecEnv
from metarl_l2f.machine import usable_threads
from metarl_l2f.policies.networks import layer_names
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.iteration import Metrics
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.state import State

ACTIVATIONS = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
}
CRITIC_EPOCHS, CRITIC_BATCHES = 4, 16


class _TimedTrpo(TRPO):
    def train(self) -> None:
        self.sampled_at = time.perf_counter()
        super().train()


def joint_iteration(learner: Learner, state: State, iteration: int) -> tuple[State, Metrics]:
    start, config = time.perf_counter(), learner.config
    rng, info = Key(config.seed, "train", iteration).for_tasks(), learner.rollouts.info
    slots, is_oracle = config.train.tasks * config.train.episodes, config.algo.baseline == "oracle"
    threads = usable_threads(config.workers)
    env = FamilyVecEnv(config.env, slots, rng, is_oracle, threads, state.normaliser)
    with closing(env), _global_generators_from(rng):
        with warnings.catch_warnings(action="ignore"):  # of a critic's last batch that is short
            model = _model(config, env, info.horizon)
        views = partial(_views, model, layer_names(config.policy), info.spaces.features)
        with torch.no_grad():
            for name, value in (state.meta | state.outer).items():
                views()[name].copy_(value)
        model.learn(slots * info.horizon)

    def learned(before: Parameters) -> Parameters:
        # Detached copies, since the model is thrown away.
        return {name: views()[name].detach().contiguous().to(old) for name, old in before.items()}

    normaliser = state.normaliser
    if config.policy.observations == "running":
        seen = model.rollout_buffer.observations.reshape(slots * info.horizon, -1)
        normaliser = normaliser.after_seeing([seen[:, : info.spaces.features]])
    meta, critic = learned(state.meta), learned(state.outer)
    times = {"rollout_s": model.sampled_at - start}
    times["update_s"] = time.perf_counter() - model.sampled_at
    return State(meta, state.embedding_mean_square, normaliser, critic), _metrics(model) | times


@contextmanager
def _global_generators_from(rng: np.random.Generator) -> Iterator[None]:
    """stable-baselines3 draws from torch's and NumPy's. The caller gets its own back."""
    callers = np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        np.random.seed(rng.integers(2**32))
        try:
            yield
        finally:
            np.random.set_state(callers)


def _model(config: Config, env: FamilyVecEnv, horizon: int) -> _TimedTrpo:
    model = _TimedTrpo(
        "MlpPolicy",
        env,
        n_steps=horizon,
        batch_size=max(2, env.num_envs * horizon // CRITIC_BATCHES),
        n_critic_updates=CRITIC_EPOCHS,
        gamma=config.advantage.discount,
        gae_lambda=config.advantage.gae_lambda,
        target_kl=config.trpo.max_kl,
        cg_max_steps=config.trpo.cg_iterations,
        stats_window_size=env.num_envs * horizon,
        policy_kwargs={
            "net_arch": list(config.policy.hidden),
            "activation_fn": ACTIVATIONS[config.policy.activation],
            "ortho_init": False,
        },
        device="cpu",
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def _views(model: TRPO, layers: list[str], features: int) -> dict[str, Tensor]:
    """The model's tensors, under their names in a checkpoint."""

    def named(hidden: nn.Sequential, output: nn.Module) -> Parameters:
        tensors: Parameters = {}
        for layer, module in zip(layers, [*list(hidden)[::2], output], strict=True):
            tensors |= prefixed(f"{layer}.", dict(module.named_parameters()))
        return tensors

    policy = model.policy
    actor = named(policy.mlp_extractor.policy_net, policy.action_net) | {"log_std": policy.log_std}
    # An oracle's task is the last of its inputs.
    actor["hidden1.weight"], told = actor["hidden1.weight"].tensor_split([features], dim=1)
    critic = prefixed("critic.", named(policy.mlp_extractor.value_net, policy.value_net))
    return prefixed("initial.", actor) | {"fixed.context.weight": told} | critic


def _metrics(model: TRPO) -> Metrics:
    """Nothing adapts in training, so `pre` and `post` are the same episodes."""
    returns = np.array([episode["r"] for episode in model.ep_info_buffer or ()])
    scores = {"return": float(returns.mean())}
    if model.ep_success_buffer:
        scores["success"] = float(np.mean(model.ep_success_buffer))
    logged = model.logger.name_to_value
    return {
        "env_steps": model.num_timesteps,
        **{f"{name}_{when}": value for when in ("pre", "post") for name, value in scores.items()},
        "rewarded": float((returns != 0).mean()),
        "kl": float(logged["train/kl_divergence_loss"]),
        "accepted": bool(logged["train/is_line_search_success"]),
    }
