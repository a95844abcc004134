"""Training the belief: each has to explain its whole trial, the future included.

The paper's loss for a trial of H steps is Σₜ [Σⱼ ℓ(decoder(zₜ, step j), step j) + β KL(qₜ ‖ qₜ₋₁)].
Here it is divided by H², and estimated from samples of t and j.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import INPUT_LIMIT, action_features
from metarl_l2f.rl.algorithm import State
from metarl_l2f.rl.algorithms.varibad.config import VaribadSettings
from metarl_l2f.rl.algorithms.varibad.network import BeliefNetwork, as_gaussian
from metarl_l2f.rl.transitions import Transitions

# An Adam step takes this many pieces of trials, and of each so many beliefs and steps to decode.
SEQUENCES, BELIEFS, DECODED = 96, 2, 20


class Replayed(NamedTuple):
    """[trial, step, ...], standardised. Steps past a trial's length are padding."""

    inputs: Tensor
    """The encoder's, from before the step's action."""
    observations: Tensor
    actions: Tensor
    changes: Tensor
    next_observations: Tensor
    rewards: Tensor
    lengths: np.ndarray


class Sample(NamedTuple):
    """[sequence, ...] pieces of trials, and what each of them is to decode."""

    first: Tensor
    """The GRU's state before the piece."""
    inputs: Tensor
    kl_weights: Tensor
    """[sequence, time]: 1 / H at real steps."""
    is_later: Tensor
    """Whether a belief comes before the piece. Otherwise the prior does."""
    times: Tensor
    """[sequence, belief] places of the beliefs that decode."""
    shares: Tensor
    """Of the piece, that is real."""
    noise: Tensor
    before: Tensor
    """[sequence, decoded, ...] observations and actions."""
    changes: Tensor
    after: Tensor
    rewards: Tensor


class Vae:
    def __init__(self, settings: VaribadSettings, network: BeliefNetwork, spaces: Spaces) -> None:
        self._settings, self._network, self._spaces = settings, network, spaces
        shape, known = (
            PolicySettings(hidden=settings.decoder_hidden),
            settings.latent + spaces.policy_outputs,
        )
        self._reward = MLP(shape, known + 2 * spaces.features, 1)
        self._transition = MLP(shape, known + spaces.features, spaces.features)

    def initial_weights(self, trial_steps: int) -> Tree:
        weights = self._network.initial_encoder(trial_steps) | {
            "reward": self._reward.initial_weights()
        }
        if self._settings.transition_weight:
            weights["transition"] = self._transition.initial_weights()
        return weights

    def replayed(self, state: State, trials: Sequence[Tensor], device: torch.device) -> Replayed:
        """From each trial's rows."""
        seen, paid, changed = (
            Normaliser.of_state(state[f"{name}normaliser"]).in_torch()
            for name in ("", "reward_", "change_")
        )
        lengths = np.array([len(rows) for rows in trials])
        piece = min(self._settings.sequence_length, lengths.max())
        rows = functional.pad(
            pad_sequence(list(trials), batch_first=True), (0, 0, 0, -lengths.max() % piece)
        )
        now, last = (
            Transitions.of_rows(own, self._spaces)
            for own in (rows, functional.pad(rows[:, :-1], (0, 0, 1, 0)))
        )
        last.ended[:, 0] = 1
        observations = seen(now.observations)
        fields = (
            self._network.inputs(
                observations, last.actions, paid(last.rewards)[..., 0], last.ended[..., 0]
            ),
            observations.clamp(-INPUT_LIMIT, INPUT_LIMIT),
            action_features(now.actions, self._spaces).float(),
            changed(now.next_observations - now.observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            seen(now.next_observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            paid(now.rewards),
        )
        return Replayed._make([*(field.to(device) for field in fields), lengths])

    def sample(self, trials: Replayed, states: Tensor, rng: np.random.Generator) -> Sample:
        """`states` are the GRU's after each step of the trials."""
        piece = min(self._settings.sequence_length, trials.lengths.max())
        pieces = np.argwhere(np.arange(0, states.shape[1], piece) < trials.lengths[:, None])
        trial, number = pieces[rng.integers(len(pieces), size=SEQUENCES)].T
        start, lengths = number * piece, trials.lengths[trial, None]
        steps, real = start[:, None] + np.arange(piece), np.minimum(piece, lengths - start[:, None])
        decoded = trial[:, None], rng.integers(lengths, size=(SEQUENCES, DECODED))
        tensor = partial(torch.tensor, device=states.device)
        is_later = tensor(start[:, None] > 0)
        return Sample(
            first=states[trial, start - 1] * is_later,
            inputs=trials.inputs[trial[:, None], steps],
            kl_weights=tensor((steps < lengths) / lengths).float(),
            is_later=is_later,
            times=tensor(rng.integers(real, size=(SEQUENCES, BELIEFS))),
            shares=tensor(real[:, 0] / piece).float(),
            noise=tensor(
                rng.standard_normal((SEQUENCES, BELIEFS, self._settings.latent), np.float32)
            ),
            before=torch.cat([trials.observations[decoded], trials.actions[decoded]], dim=-1),
            changes=trials.changes[decoded],
            after=trials.next_observations[decoded],
            rewards=trials.rewards[decoded],
        )

    def losses(self, weights: Tree, part: Sample) -> Tensor:
        """Of rewards, next observations and the KL, each a mean over the sequences."""
        states = self._network.states(weights, part.first, part.inputs)
        beliefs = self._network.beliefs(weights, torch.cat([part.first[:, None], states], dim=1))
        # The earlier belief is not detached, as in the paper's code.
        earlier = torch.cat([beliefs[:, :1] * part.is_later[..., None], beliefs[:, 1:-1]], dim=1)
        kl = as_gaussian(beliefs[:, 1:]).kl(as_gaussian(earlier))

        chosen = beliefs[:, 1:].take_along_dim(part.times[..., None], dim=1)
        tasks = as_gaussian(chosen).sample(part.noise)
        actions = part.before[..., self._spaces.features :]
        rewards = self.rewards(weights, tasks, actions, part.changes, part.after)
        reward_error = (rewards - part.rewards[:, None]).square().mean((1, 2, 3)) @ part.shares
        transition_error = torch.zeros_like(reward_error)
        if self._settings.transition_weight:
            changes = self._transition.shared(weights["transition"], _pairs(tasks, part.before))
            transition_error = (changes - part.changes[:, None]).square().mean(
                (1, 2, 3)
            ) @ part.shares
        sums = reward_error, transition_error, (kl * part.kl_weights).mean(1).sum()
        return torch.stack(sums) / len(states)

    def rewards(self, weights: Tree, tasks: Tensor, *steps: Tensor) -> Tensor:
        """[sequence, task, step, 1], for each step's action, change and next observation."""
        return self._reward.shared(weights["reward"], _pairs(tasks, torch.cat(steps, dim=-1)))


def _pairs(tasks: Tensor, steps: Tensor) -> Tensor:
    """[sequence, task, step, feature]: each of a sequence's embeddings with each of its steps."""
    shape = len(tasks), tasks.shape[1], steps.shape[1], -1
    return torch.cat([tasks[:, :, None].expand(shape), steps[:, None].expand(shape)], dim=-1)
