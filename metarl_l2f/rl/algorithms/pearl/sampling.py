"""Drawing SAC's batches and the encoder's contexts from the replay buffer."""

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.recurrent import INPUT_LIMIT
from metarl_l2f.rl.algorithm import REPLAY, State
from metarl_l2f.rl.algorithms.pearl.network import Networks
from metarl_l2f.rl.algorithms.pearl.sac import Batch
from metarl_l2f.rl.transitions import Transitions

NORMALISERS = "normaliser", "reward_normaliser", "change_normaliser"


class Experience:
    """SAC draws from all of a task's episodes.

    The encoder draws from its latest trial, short of the last episode: from such episodes as it
    will read at test.
    """

    def __init__(
        self, state: State, networks: Networks, spaces: Spaces, device: torch.device
    ) -> None:
        self._networks, self._spaces, self._device = networks, spaces, device
        self._normalisers = [Normaliser.of_state(state[name]).in_torch() for name in NORMALISERS]
        visits: dict[tuple[int, int], list[Tensor]] = {}
        latest: dict[tuple[int, int], list[int]] = {}
        for iteration, part in state[REPLAY].items():
            trials = part["rows"].split(part["lengths"].sum(1).tolist())
            for place, (rows, lengths) in enumerate(
                zip(trials, part["lengths"].tolist(), strict=True)
            ):
                task = int(iteration) % networks.settings.rounds, place
                visits.setdefault(task, []).append(rows)
                latest[task] = lengths
        table = torch.cat([rows for own in visits.values() for rows in own])
        columns = Transitions.of_rows(table, spaces)
        self._table, self._rewards = table.numpy(), columns.rewards.numpy()[:, 0]
        self._episode_ends = np.flatnonzero(columns.ended.numpy())
        sizes = np.array([sum(map(len, own)) for own in visits.values()])
        ends = sizes.cumsum()
        recent, last = np.array([(sum(own), own[-1]) for own in latest.values()]).T
        self._all, self._context = (
            np.stack([ends - sizes, ends]),
            np.stack([ends - recent, ends - last]),
        )

    def batch(self, rng: np.random.Generator, discount: float) -> Batch:
        settings, (seen, paid, changed) = self._networks.settings, self._normalisers
        tasks = rng.integers(self._all.shape[1], size=(settings.update_tasks, 1))
        context, first = (
            rng.integers(spans[0, tasks], spans[1, tasks], size=(len(tasks), count))
            for spans, count in (
                (self._context, settings.context_steps),
                (self._all, settings.batch),
            )
        )
        # [task, sample, step]: the rows from each on, as far as its episode goes.
        ahead = first[..., None] + np.arange(settings.return_steps)
        counts = ahead <= self._episode_ends[np.searchsorted(self._episode_ends, first), None]
        ahead, steps = np.where(counts, ahead, 0), counts.sum(-1, keepdims=True)
        weights, discounts = (
            torch.tensor(x, dtype=torch.float32)
            for x in (counts * discount ** np.arange(settings.return_steps), discount**steps)
        )
        read, own, last = (
            Transitions.of_rows(torch.from_numpy(self._table[rows]), self._spaces)
            for rows in (context, first, first + steps[..., 0] - 1)
        )
        changes = changed(read.next_observations - read.observations) * (1 - read.ended)
        fields = (
            self._networks.context(
                seen(read.observations), read.actions, paid(read.rewards), changes
            ),
            torch.from_numpy(rng.standard_normal((len(tasks), 1, settings.latent), np.float32)),
            seen(own.observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            own.actions,
            (paid(torch.from_numpy(self._rewards[ahead])) * weights).sum(-1, keepdim=True),
            discounts,
            seen(last.next_observations).clamp(-INPUT_LIMIT, INPUT_LIMIT),
            last.terminated,
            *torch.from_numpy(self._spaces.noise(rng, 2, len(tasks), settings.batch)),
        )
        return Batch(*(field.to(self._device) for field in fields))
