"""Environments and networks of other people, with what they do that ours never did."""

import random
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn


class Line(gym.Env):
    """The reward is minus the distance to the task, times `scale`."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, lo=0.0, scale=1.0, quirk=None):
        self.lo, self.scale, self.quirk = lo, scale, quirk
        self.task, self.resets, self.clock = 0.0, 0, 0
        self.own, self.box = np.random.RandomState(), spaces.Box(0, 1, ())
        self.world = SimpleNamespace(rng=np.random.default_rng())

    def sample_tasks(self, n):
        draw = {
            "own_state": self.own.uniform,
            "space": lambda: float(self.box.sample()),
            "nested": self.world.rng.uniform,
            "entropy": lambda: np.random.default_rng().uniform(),
        }.get(self.quirk, lambda: self.np_random.uniform(self.lo, 1))
        return [draw() for _ in range(n)]

    def set_task(self, task):
        self.task = task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        self.clock = 0
        return self.observe(), {}

    def step(self, action):
        self.clock += 1
        if self.quirk == "hangs" and Path("hang").exists():
            time.sleep(600)
        reward = -self.scale * abs(self.task - action.item())
        if self.quirk == "own_state":
            reward += self.own.normal() + self.action_space.sample().item()
        if self.quirk == "old_gym":
            return self.observe(), reward, False, {}
        if self.quirk == "arrays":
            info = {"is_success": np.array([self.task > 0.5])}
            return self.observe(), np.array([reward]), np.array([False]), False, info
        return (
            self.observe(),
            [reward, 0] if self.quirk == "two_rewards" else reward,
            False,
            False,
            {},
        )

    def observe(self):
        if self.quirk == "one_value":
            return np.zeros(1, np.float32)
        return np.array([self.clock, self.resets * (self.quirk == "remembers"), 0], np.float32)


class TensorTask(Line):
    def get_task(self):
        return {"goal": torch.tensor([self.task]), "more": SimpleNamespace(w=torch.ones(2))}


class Overlapping(Line):
    def sample_tasks(self, n):
        return self.np_random.integers(3, size=n) / 4

    def sample_test_tasks(self, n):
        return [0.5, 0.75] * (n // 2)


class SetsItsOwnAttribute(gym.Wrapper):
    def set_task(self, task):
        self.task = task


class Mission(spaces.Space):
    """As MiniGrid's, which Gymnasium knows nothing of."""

    def sample(self):
        return random.choice(["go", "stay"])


class Worded(Line):
    observation_space = spaces.Dict(image=spaces.Box(0, 1, (2,)), mission=Mission())


gym.register("Line-v0", Line)
gym.register("TensorTask-v0", TensorTask)
gym.register("Overlapping-v0", Overlapping)
gym.register("Worded-v0", Worded)
gym.register("Deaf-v0", lambda: SetsItsOwnAttribute(Line()))
gym.register("NormalizeObservation-v0", lambda: gym.wrappers.NormalizeObservation(Line()))
gym.register("NormalizeReward-v0", lambda: gym.wrappers.NormalizeReward(Line()))


class Attention(nn.Module):
    def __init__(self, shape, outputs, across_batch=False):
        super().__init__()
        self.across_batch, self.embed = across_batch, nn.Linear(shape[0], 8)
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.out = nn.Linear(8, outputs)

    def forward(self, x):
        tokens = self.embed(x).reshape((1, -1, 4) if self.across_batch else (-1, 2, 4))
        return self.out(self.layer(tokens).reshape(-1, 8))


class TwoNames(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.first, self.twice = nn.Linear(shape[0], 4), nn.Linear(4, 4)
        self.again, self.out = self.twice, nn.Linear(4, outputs)

    def forward(self, x):
        return self.out(self.again(self.twice(self.first(x).tanh()).tanh()))


class Lazy(nn.Sequential):
    def __init__(self, shape, outputs):
        super().__init__(nn.LazyLinear(4), nn.Tanh(), nn.LazyLinear(outputs))


class WeightNormed(nn.Sequential):
    def __init__(self, shape, outputs):
        hidden = nn.utils.weight_norm(nn.Linear(shape[0], 4))
        super().__init__(
            hidden, nn.Tanh(), nn.utils.parametrizations.weight_norm(nn.Linear(4, outputs))
        )


class Recurrent(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.lstm, self.out = nn.LSTM(1, 3, batch_first=True), nn.Linear(3, outputs)

    def forward(self, x):
        return self.out(self.lstm(x[..., None])[0][:, -1])


class Branching(nn.Linear):
    def __init__(self, shape, outputs):
        super().__init__(shape[0], outputs)

    def forward(self, x):
        return super().forward(x).tanh() if x.isfinite().all() else x


class Remembering(Branching):
    h = 0.0

    def forward(self, x):
        self.h = 0.5 * self.h + super().forward(x).mean().detach()
        return super().forward(x) + self.h


class WithValue(Branching):
    def forward(self, x):
        return super().forward(x), x.sum(1)


class HeadFirst(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.last = nn.Linear(4, outputs)
        self.temperature = nn.Parameter(torch.ones(()))
        self.body, self.unused = nn.Linear(shape[0], 4), nn.Linear(4, 4)

    def forward(self, x):
        return self.temperature * self.last(self.body(x).tanh())
