"""An iteration of the pretrained and oracle baselines, by sb3-contrib's TRPO.

Its model is made anew from the run's state each time, so these runs are saved, resumed and
evaluated like any other, and nothing is pickled.
"""

import time
import warnings
from contextlib import closing
from functools import partial

import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.logger import Logger
from torch import nn

from metarl_l2f.common.machine import usable_threads
from metarl_l2f.common.tensors import Parameters, Tree, flattened
from metarl_l2f.envs.family import FamilyInfo
from metarl_l2f.envs.vector import FamilyVecEnv
from metarl_l2f.policies.mlp import layer_names
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithm import Metrics, State
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key, global_generators_from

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


def trpo_iteration(
    config: Config, info: FamilyInfo, state: State, is_oracle: bool, key: Key
) -> tuple[State, Metrics]:
    start, rng, slots = (
        time.perf_counter(),
        key.for_tasks(),
        config.train.tasks * config.train.episodes,
    )
    normaliser = Normaliser.of_state(state["normaliser"])
    env = FamilyVecEnv(
        config.env, slots, rng, is_oracle, usable_threads(config.workers), normaliser
    )
    with closing(env), global_generators_from(rng):
        with warnings.catch_warnings(action="ignore"):  # of a critic's last batch that is short
            model = _model(config, env, info.horizon)
        views = partial(_views, model, layer_names(config.policy), info.spaces.features)
        with torch.no_grad():
            for group, own in views().items():
                for name, value in state[group].items():
                    own[name].copy_(value)
        model.learn(slots * info.horizon)

    learned = {
        # Detached copies, since the model is thrown away.
        group: {name: own[name].detach().contiguous().to(old) for name, old in state[group].items()}
        for group, own in views().items()
    }
    if config.policy.observations == "running":
        seen = model.rollout_buffer.observations.reshape(slots * info.horizon, -1)
        learned["normaliser"] = normaliser.after_seeing([seen[:, : info.spaces.features]]).state()
    return state | learned, _metrics(model) | {"rollout_s": model.sampled_at - start}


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


def _views(model: TRPO, layers: list[str], features: int) -> Tree:
    """The model's tensors, in the groups of a state."""

    def named(hidden: nn.Sequential, output: nn.Module) -> Parameters:
        modules = zip(layers, [*list(hidden)[::2], output], strict=True)
        return flattened({layer: dict(module.named_parameters()) for layer, module in modules})

    policy = model.policy
    actor = named(policy.mlp_extractor.policy_net, policy.action_net) | {"log_std": policy.log_std}
    # An oracle's task is the last of its inputs.
    actor["hidden1.weight"], of_task = actor["hidden1.weight"].tensor_split([features], dim=1)
    critic = named(policy.mlp_extractor.value_net, policy.value_net)
    return {"initial": actor, "fixed": {"context.weight": of_task}, "critic": critic}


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
