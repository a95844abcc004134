"""An iteration: play, improve the policy on the beliefs that it had, and then improve those."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.adam import Descent
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Tree, from_vector, to_device
from metarl_l2f.envs.family import Array, Task
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import INPUT_LIMIT
from metarl_l2f.rl.algorithm import REPLAY, Context, Metrics, Rollouts, State
from metarl_l2f.rl.algorithms.varibad.config import VaribadSettings
from metarl_l2f.rl.algorithms.varibad.network import BeliefNetwork, as_gaussian
from metarl_l2f.rl.algorithms.varibad.pieces import Cutter, drawn_trials
from metarl_l2f.rl.algorithms.varibad.vae import Vae
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.trials.actor import RecurrentActor
from metarl_l2f.rl.trials.algorithm import normalisers_of
from metarl_l2f.rl.trials.buffer import check_buffer, with_trials
from metarl_l2f.rl.trials.ppo import Sequences, TrialPpo, Trials

MAX_BELIEF_GRADIENT_NORM = 1.0
# Samples of the task behind an expected reward.
DRAWS = 64


class Varibad(TrialPpo):
    settings_class = VaribadSettings
    settings: VaribadSettings
    network: BeliefNetwork

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        own = self.settings = cast(VaribadSettings, self.config.algo)
        self.network = BeliefNetwork(self.config.policy, self.spaces, own.memory, own.latent)
        self.vae = Vae(own, self.network, self.spaces)
        self.cutter = Cutter(own, self.network, self.spaces, self.device)
        self._trial_steps = self.config.train.episodes * self.env.horizon

    def initial_state(self, key: Key) -> State:
        vae = to_device(self.vae.initial_weights(self._trial_steps), self.device)
        return self._initial_state(self.network.initial_heads()) | {
            "vae": vae,
            "vae_adam": Descent.initial_state(vae),
            "belief_normaliser": Normaliser.fixed(np.ones(2 * self.settings.latent)).state(),
            "change_normaliser": Normaliser.fixed(np.ones(self.spaces.features)).state(),
            REPLAY: {},
        }

    def rehearse(self, state: State, rollouts: Rollouts) -> None:
        check_buffer(self.config, self.env, self.settings.buffer_megabytes, copies=1)

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        actor, rng = self.actor(state), key.for_algorithm()
        lanes, episodes = self.settings.lanes_and_episodes(self.config, self.env.horizon)
        played = rollouts.collect(actor, tasks, lanes, episodes, key)
        state, metrics = self.improved_policy(state, self.trials(actor, played), rng, key.iteration)
        buffer = with_trials(state[REPLAY], key.iteration, played, self.settings.buffer_megabytes)
        state = state | self._normalisers_after(state, played) | {REPLAY: buffer}
        state, losses = self.improved_belief(state, rng, key.iteration)
        return state, metrics | losses

    def actor(self, state: State) -> RecurrentActor:
        weights = self._encoder(state) | {"policy": state["network"]["policy"]}
        return self._actor_with(state, weights)

    def policy_inputs(self, state: State, trials: Trials) -> Tensor:
        """[trial, step, ...] constants: PPO's gradient stops at the belief."""
        encoder = self._encoder(state)
        seen = self.network.seen(encoder, self._states(encoder, trials.inputs), trials.inputs)
        passed = trials.mask + trials.waits * self.settings.wait_out_episodes
        time = passed.cumsum(1) - passed
        return torch.cat([seen, time[..., None] / self._trial_steps], -1)

    def improved_policy(
        self, state: State, trials: Trials, rng: np.random.Generator, iteration: int
    ) -> tuple[State, Metrics]:
        """PPO on single steps, since the belief holds all of the past that the policy reads."""
        inputs, mask = self.policy_inputs(state, trials), trials.mask
        old, values = self.network.heads(state["network"], inputs)
        advantages, targets, value_normaliser = self._targets(state, trials, values.view_as(mask))
        log_probs = old.log_prob(trials.actions.flatten(0, 1)[None]).view_as(mask)
        fields = inputs, trials.actions, mask, log_probs, advantages, targets
        steps = Sequences(*(field[mask][:, None] for field in fields))
        count = len(steps.mask)
        for _ in range(self.settings.epochs):
            for chosen in np.array_split(
                rng.permutation(count), min(self.settings.minibatches, count)
            ):
                state = self._step(state, steps.at(chosen), iteration)
        new, _ = self.network.heads(state["network"], inputs)
        return state | value_normaliser, self._metrics(old, new, mask)

    def improved_belief(
        self, state: State, rng: np.random.Generator, iteration: int
    ) -> tuple[State, Metrics]:
        settings = self.settings
        trials = self.cutter.replayed(state, drawn_trials(state[REPLAY], rng))
        # A piece starts from the state that the weights at the start of these steps give it.
        states = self._states(state["vae"], trials.inputs)
        rate = settings.belief_rate * settings.rate_share(iteration)
        descent = Descent(state["vae"], rate, state["vae_adam"])
        weights = states.new_tensor([1, settings.transition_weight, settings.kl_weight])
        total = torch.zeros_like(weights)
        for _ in range(settings.belief_steps):
            losses = self.vae.losses(descent.weights, self.cutter.pieces(trials, states, rng))
            descent.step(descent.gradient(losses @ weights), MAX_BELIEF_GRADIENT_NORM)
            total += losses.detach() / settings.belief_steps  # detached, for the log
        if not total.isfinite().all():
            raise UserError("Training diverged. Start a new run with a lower algo.belief_rate.")

        vae, adam = descent.finished()
        real = np.arange(states.shape[1]) < trials.lengths[:, None]
        scale = Normaliser.of_state(state["belief_normaliser"])
        scale = scale.after_seeing([scale(self.network.beliefs(vae, states).cpu().numpy()[real])])
        after = {"vae": vae, "vae_adam": adam, "belief_normaliser": scale.state()}
        reward, transition, kl = total.tolist()
        decoded = {"transition_loss": transition} if settings.transition_weight else {}
        return state | after, {"reward_loss": reward, **decoded, "kl_loss": kl}

    def expected_rewards(self, state: State, carries: Array, places: Array) -> Array | None:
        """A decoder that reads actions has no map: it learns that staying means a reward."""
        if not self.settings.rewards_by_place:
            return None
        seen, paid, _ = normalisers_of(state)
        steps = self._tensor(seen(places))[None].clamp(-INPUT_LIMIT, INPUT_LIMIT)
        noise = np.random.default_rng(0).standard_normal((DRAWS, self.settings.latent), np.float32)
        beliefs = self.network.beliefs(state["vae"], self._tensor(carries)[:, None])
        tasks = as_gaussian(beliefs).sample(self._tensor(noise))
        means = [self.vae.rewards(state["vae"], own[None], steps).mean(1) for own in tasks]
        return torch.cat(means)[..., 0].cpu().numpy() / paid.scale + paid.mean

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _encoder(self, state: State) -> Tree:
        scale = {name: state["belief_normaliser"][name].float() for name in ("mean", "scale")}
        weights = {name: state["vae"][name] for name in ("memory", "belief")}
        return weights | {"belief_scale": to_device(scale, self.device)}

    def _step(self, state: State, minibatch: Sequences, iteration: int) -> State:
        def gradient_of(vector: Tensor, chunk: slice) -> Tensor:
            weights = from_vector(vector := vector.clone().requires_grad_(), state["network"])
            part = minibatch.at(chunk)
            loss = self._loss(*self.network.heads(weights, part.inputs), part)
            return torch.autograd.grad(loss, vector)[0]

        return self._ppo_step(state, minibatch.mask, gradient_of, iteration)
