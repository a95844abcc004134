import itertools

import numpy as np
import torch

from metarl_l2f import Actor, Algorithm, Stage


class Linear(Actor):
    """Each lane carries its own matrix, from [observation, 1] to an action."""

    def __init__(self, matrices):
        self.matrices = matrices  # [task, lane, action, feature + 1]

    def initial_carry(self, lanes):
        return self.matrices[:, : lanes[1]]

    def act(self, carry, observation, last_action, last_reward, starts, noise):
        action = np.einsum("tlaf,tlf->tla", carry[..., :-1], observation) + carry[..., -1]
        return action, carry, {}

    def of_tasks(self, tasks):
        return Linear(self.matrices[tasks])


class ReptileSearch(Algorithm):
    """Adapts by random search, and moves its start towards where the searches end."""

    def __init__(self, context, spread=0.3, rate=0.5):
        super().__init__(context)
        self.spread, self.rate = spread, rate

    def initial_state(self, key):
        return {"start": torch.zeros(self.spaces.action_size, self.spaces.features + 1)}

    def adapt(self, state, rollouts, tasks, lanes, key):
        centres = np.tile(state["start"].numpy(), (len(tasks), 1, 1, 1))
        for step in itertools.count():
            offsets = key.for_algorithm().normal(size=(len(tasks), lanes, *centres.shape[2:]))
            actor = Linear(centres + self.spread / 2**step * offsets)
            played = rollouts.collect(actor, tasks, lanes, 1, key)
            yield Stage(step * lanes, actor, played)
            best = played.returns()[:, :, 0].argmax(1)
            centres, key = actor.matrices[np.arange(len(tasks)), best, None], key.next_batch()

    def iterate(self, state, rollouts, tasks, key):
        stages = self.adapt(state, rollouts, tasks, self.config.train.episodes, key)
        _, adapted = itertools.islice(stages, 2)
        end = torch.tensor(adapted.actor.matrices.mean((0, 1)), dtype=torch.float32)
        return {"start": state["start"].lerp(end, self.rate)}, {}
