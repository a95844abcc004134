"""An iteration: play a trial of each task by posterior sampling, and learn from the buffer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import torch

from metarl_l2f.adaptation.adam import Descent
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import as_vector, from_vector, mapped, to_device
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.rl.algorithm import REPLAY, Actor, Context, Continued, Metrics, Rollouts, State
from metarl_l2f.rl.algorithms.pearl.actor import PosteriorActor
from metarl_l2f.rl.algorithms.pearl.config import PearlSettings
from metarl_l2f.rl.algorithms.pearl.network import Networks
from metarl_l2f.rl.algorithms.pearl.sac import Sac
from metarl_l2f.rl.algorithms.pearl.sampling import Experience
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trajectories import EPISODE, Memory, Trajectories
from metarl_l2f.rl.trials.algorithm import MIN_VARIANCE, TrialAlgorithm, normalisers_of
from metarl_l2f.rl.trials.buffer import check_buffer, with_trials

INITIAL_TEMPERATURE = 0.1
# Rewards that hardly vary, such as one for staying up, are scaled by this share of their size.
LEAST_SPREAD = 0.1
# Of an update's activations.
ACTIVATION_COPIES = 12


class Pearl(TrialAlgorithm):
    settings_class = PearlSettings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.settings = cast(PearlSettings, self.config.algo)
        self._sample_tasks = context.sample_tasks
        if self.spaces.choices:
            raise UserError(
                f"algo={self.settings.name} needs continuous actions, and this environment's are "
                f"{self.spaces.action}. Use algo=varibad or algo=rl2."
            )
        self.networks = Networks(self.settings, self.config.policy, self.spaces)

    def initial_state(self, key: Key) -> State:
        weights = to_device(self.networks.initial_weights(), self.device)
        temperature = torch.tensor(math.log(INITIAL_TEMPERATURE), device=self.device)
        actor = {"policy": weights.pop("policy"), "log_temperature": temperature}
        return self._initial_normalisers() | {
            "change_normaliser": Normaliser.fixed(np.ones(self.spaces.features)).state(),
            "judge": weights,  # the encoder and the critics, which share a loss
            "judge_adam": Descent.initial_state(weights),
            "target": mapped(torch.clone, weights["critics"]),
            "actor": actor,
            "actor_adam": Descent.initial_state(actor),
            REPLAY: {},
        }

    def rehearse(self, state: State, rollouts: Rollouts) -> None:
        check_buffer(self.config, self.env, self.settings.buffer_megabytes, copies=2)

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        if key.iteration > (rounds := self.settings.rounds):
            earlier = replace(key, iteration=(key.iteration - 1) % rounds + 1)
            tasks = self._sample_tasks(len(tasks), earlier)
        stages = islice(self.adapt(state, rollouts, tasks, 1, key), self.config.train.episodes)
        played = Trajectories.join([stage.trajectories for stage in stages], EPISODE)
        buffer = with_trials(state[REPLAY], key.iteration, played, self.settings.buffer_megabytes)
        least = LEAST_SPREAD**2 * np.square(played.rewards[played.mask], dtype=float).mean()
        normalisers = self._normalisers_after(state, played, max(least, MIN_VARIANCE))
        rng = key.for_algorithm().spawn(1)[0]
        return self.learned(state | normalisers | {REPLAY: buffer}, rng, key.iteration)

    def learned(
        self, state: State, rng: np.random.Generator, iteration: int
    ) -> tuple[State, Metrics]:
        settings, sac = self.settings, self.sac(state, iteration)
        experience = Experience(state, self.networks, self.spaces, self.device)
        rate = settings.rate * settings.rate_share(iteration)
        judge = Descent(state["judge"], rate, state["judge_adam"])
        actor = Descent(state["actor"], rate, state["actor_adam"])
        following = as_vector(state["target"])
        target, totals = from_vector(following, state["target"]), following.new_zeros(2)
        for _ in range(settings.updates):
            batch = experience.batch(rng, self.config.advantage.discount)
            error, kl, embeddings = sac.critic_losses(judge.weights, target, actor.constants, batch)
            judge.step(judge.gradient(error + settings.kl_weight * kl))
            critics = judge.constants["critics"]
            actor.step(actor.gradient(sac.actor_loss(actor.weights, critics, embeddings, batch)))
            following.lerp_(as_vector(critics), settings.target_rate)
            totals += torch.stack([error, kl]).detach() / settings.updates  # detached, for the log
        if not totals.isfinite().all():
            raise UserError("Training diverged. Start a new run with a lower algo.rate.")

        after = {"target": from_vector(following, state["target"], copy=True)}
        for name, descent in {"judge": judge, "actor": actor}.items():
            after[name], after[f"{name}_adam"] = descent.finished()
        metrics = dict(zip(("critic_loss", "posterior_kl"), totals.tolist(), strict=True))
        return state | after, metrics | {
            "temperature": after["actor"]["log_temperature"].exp().item()
        }

    def sac(self, state: State, iteration: int) -> Sac:
        own, discount = self.settings, self.config.advantage.discount
        entropy = own.target_entropy - own.entropy_fall * own.fallen(iteration)
        nothing = Normaliser.of_state(state["reward_normaliser"])(np.zeros(1)).item()
        return Sac(self.networks, nothing / (1 - discount), entropy * self.spaces.action_size)

    def actor(self, state: State) -> PosteriorActor:
        weights = {"encoder": state["judge"]["encoder"], "policy": state["actor"]["policy"]}
        arrays = mapped(lambda x: x.cpu().numpy(), weights)
        return PosteriorActor(self.networks, arrays, normalisers_of(state), self.env.horizon)

    def update_bytes(self, tasks: int, steps: int, is_training: bool) -> int:
        own = self.settings
        widths = own.batch * sum(self.config.policy.hidden) + own.context_steps * sum(
            own.encoder_hidden
        )
        return is_training * 4 * ACTIVATION_COPIES * own.update_tasks * widths

    def _for_episode(self, fresh: Any, memory: Memory, key: Key) -> Actor:
        tasks, lanes = memory.reward.shape
        rngs = (key.from_task(task).for_algorithm() for task in range(tasks))
        carry, width = memory.carry.copy(), fresh.widths[-1]
        carry[..., -width:] = [rng.standard_normal((lanes, width), np.float32) for rng in rngs]
        return Continued(fresh, memory._replace(carry=carry))
