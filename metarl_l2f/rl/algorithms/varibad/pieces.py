"""Trials from the replay buffer, and the pieces of them that one Adam step learns from."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.family import Array
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.recurrent import INPUT_LIMIT, Recurrent, action_features
from metarl_l2f.rl.algorithm import State
from metarl_l2f.rl.algorithms.varibad.config import VaribadSettings
from metarl_l2f.rl.transitions import Transitions
from metarl_l2f.rl.trials.algorithm import normalisers_of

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
    lengths: Array


class Pieces(NamedTuple):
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


def drawn_trials(buffer: Tree, rng: np.random.Generator) -> list[Tensor]:
    """The rows of as many trials as an iteration plays, from anywhere in the buffer."""
    parts = list(buffer.values())
    count, chosen = len(parts[-1]["lengths"]), []
    for part, trial in rng.integers([len(parts), count], size=(count, 2)):
        lengths = parts[part]["lengths"].numpy().sum(1)
        start = lengths[:trial].sum()
        chosen.append(parts[part]["rows"][start : start + lengths[trial]])
    return chosen


class Cutter(NamedTuple):
    settings: VaribadSettings
    network: Recurrent
    spaces: Spaces
    device: torch.device

    def replayed(self, state: State, trials: Sequence[Tensor]) -> Replayed:
        """From each trial's rows."""
        seen, paid, changed = (one.in_torch() for one in normalisers_of(state))
        lengths = np.array([len(rows) for rows in trials])
        rows = pad_sequence(list(trials), batch_first=True)
        rows = functional.pad(rows, (0, 0, 0, -lengths.max() % self._length(lengths)))
        now = Transitions.of_rows(rows, self.spaces)
        last = Transitions.of_rows(functional.pad(rows[:, :-1], (0, 0, 1, 0)), self.spaces)
        last.ended[:, 0] = 1
        history = last.actions, paid(last.rewards)[..., 0], last.ended[..., 0]
        fields = (
            self.network.inputs(observations := seen(now.observations), *history),
            observations.clamp(-INPUT_LIMIT, INPUT_LIMIT),
            action_features(now.actions, self.spaces).float(),
            changed(now.next_observations - now.observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            seen(now.next_observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            paid(now.rewards),
        )
        return Replayed._make([*(field.to(self.device) for field in fields), lengths])

    def pieces(self, trials: Replayed, states: Tensor, rng: np.random.Generator) -> Pieces:
        """`states` are the GRU's after each step of the trials."""
        length, latent = self._length(trials.lengths), self.settings.latent
        every = np.argwhere(np.arange(0, states.shape[1], length) < trials.lengths[:, None])
        trial, number = every[rng.integers(len(every), size=SEQUENCES)].T
        start, ends = number * length, trials.lengths[trial, None]
        steps, real = start[:, None] + np.arange(length), np.minimum(length, ends - start[:, None])
        decoded = trial[:, None], rng.integers(ends, size=(SEQUENCES, DECODED))
        tensor = partial(torch.tensor, device=self.device)
        is_later = tensor(start[:, None] > 0)
        return Pieces(
            first=states[trial, start - 1] * is_later,
            inputs=trials.inputs[trial[:, None], steps],
            kl_weights=tensor((steps < ends) / ends).float(),
            is_later=is_later,
            times=tensor(rng.integers(real, size=(SEQUENCES, BELIEFS))),
            shares=tensor(real[:, 0] / length).float(),
            noise=tensor(rng.standard_normal((SEQUENCES, BELIEFS, latent), np.float32)),
            before=torch.cat([trials.observations[decoded], trials.actions[decoded]], dim=-1),
            changes=trials.changes[decoded],
            after=trials.next_observations[decoded],
            rewards=trials.rewards[decoded],
        )

    def _length(self, of_trials: Array) -> int:
        return int(min(self.settings.sequence_length, of_trials.max()))
