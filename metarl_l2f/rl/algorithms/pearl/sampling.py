"""Drawing SAC's batches and the encoder's contexts from the replay buffer."""

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.family import Array
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.recurrent import INPUT_LIMIT
from metarl_l2f.rl.algorithm import REPLAY, State
from metarl_l2f.rl.algorithms.pearl.network import Networks
from metarl_l2f.rl.algorithms.pearl.sac import Batch
from metarl_l2f.rl.transitions import Transitions
from metarl_l2f.rl.trials.algorithm import normalisers_of

REWARDED_SHARE = 0.25


class Experience:
    """SAC draws from all of a task's episodes.

    The encoder draws from its latest trial, short of the last episode: from such episodes as it
    will read at test. With `rewarded_only` it draws from all the steps that earned a reward, and
    tasks without one sit out.
    """

    def __init__(
        self, state: State, networks: Networks, spaces: Spaces, device: torch.device
    ) -> None:
        self._networks, self._spaces, self._device = networks, spaces, device
        self._normalisers = [one.in_torch() for one in normalisers_of(state)]
        tasks = _by_task(state[REPLAY], networks.settings.rounds)
        table = torch.cat([rows for trials in tasks for rows, _ in trials])
        columns = Transitions.of_rows(table, spaces)
        self._table, self._rewards = table.numpy(), columns.rewards.numpy()[:, 0]
        self._episode_ends = np.flatnonzero(columns.ended.numpy())
        sizes = np.array([sum(len(rows) for rows, _ in trials) for trials in tasks])
        ends, latest = sizes.cumsum(), np.array([trials[-1][1] for trials in tasks])
        # For each task, the first of its rows and the one after its last.
        self._all = np.stack([ends - sizes, ends])
        # Likewise, as places among the rows that the encoder may read.
        self._context = np.stack([ends - latest.sum(1), ends - latest[:, -1]])
        self._readable = np.arange(len(table))
        if networks.settings.rewarded_only and self._rewards.any():
            self._readable = np.flatnonzero(self._rewards)
            spans = np.searchsorted(self._readable, self._all)
            self._all, self._context = (one[:, spans[0] < spans[1]] for one in (self._all, spans))

    def batch(self, rng: np.random.Generator, discount: float) -> Batch:
        settings, (seen, paid, changed) = self._networks.settings, self._normalisers
        tasks = rng.integers(len(self._all[0]), size=(settings.update_tasks, 1))

        def drawn(spans: Array, count: int) -> Array:
            return rng.integers(spans[0][tasks], spans[1][tasks], size=(len(tasks), count))

        read = self._at(self._readable[drawn(self._context, settings.context_steps)])
        changes = changed(read.next_observations - read.observations) * (1 - read.ended)
        context = seen(read.observations), read.actions, paid(read.rewards), changes
        first = drawn(self._all, settings.batch)
        if settings.rewarded_only:  # or else the critics overlook a task whose rewards are rare
            count = int(REWARDED_SHARE * settings.batch)
            first[:, :count] = self._readable[drawn(self._context, count)]
        own = self._at(first)
        rewards, discounts, last = self._ahead(first, discount)
        fields = (
            self._networks.context(*context),
            torch.from_numpy(rng.standard_normal((len(tasks), 1, settings.latent), np.float32)),
            seen(own.observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            own.actions,
            rewards,
            discounts,
            seen(last.next_observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            last.terminated,
            *torch.from_numpy(self._spaces.noise(rng, 2, len(tasks), settings.batch)),
        )
        return Batch(*(field.to(self._device) for field in fields))

    def _at(self, rows: Array) -> Transitions:
        return Transitions.of_rows(torch.from_numpy(self._table[rows]), self._spaces)

    def _ahead(self, first: Array, discount: float) -> tuple[Tensor, Tensor, Transitions]:
        """From each row on, within its episode: the return, its discount, and its last step."""
        offsets, (_, paid, _) = np.arange(self._networks.settings.return_steps), self._normalisers
        rows = first[..., None] + offsets
        is_real = rows <= self._episode_ends[np.searchsorted(self._episode_ends, first), None]
        rewards, steps = paid(torch.from_numpy(self._rewards[rows * is_real])), is_real.sum(-1)
        returns = (rewards * torch.tensor(is_real * discount**offsets).float()).sum(
            -1, keepdim=True
        )
        return (
            returns,
            torch.tensor(discount ** steps[..., None]).float(),
            self._at(first + steps - 1),
        )


def _by_task(buffer: Tree, rounds: int) -> list[list[tuple[Tensor, list[int]]]]:
    """Each task's trials, oldest first, as their rows and their episodes' lengths."""
    found: dict[tuple[int, int], list[tuple[Tensor, list[int]]]] = {}
    for iteration, part in buffer.items():
        rows, lengths = (
            part["rows"].split(part["lengths"].sum(1).tolist()),
            part["lengths"].tolist(),
        )
        for place, trial in enumerate(zip(rows, lengths, strict=True)):
            found.setdefault((int(iteration) % rounds, place), []).append(trial)
    return list(found.values())
