"""Environments and networks as users write them, including the ways they get them wrong."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from torch import nn


@dataclass
class Level:
    value: float


class Echo(gym.Env):
    """The reward is the task. An episode's length is drawn at reset, and shown with its clock."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, fault=None, offset=0.0, render_mode=None, folder=None):
        self.fault, self.offset, self.render_mode = fault, offset, render_mode
        self.folder, self.task = folder, Level(0.0)

    def sample_tasks(self, n):
        return [Level(value) for value in np.random.uniform(1, 2, n)]

    def reset_task(self, task):
        self.task = task

    def get_task(self):
        return self.task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.fault == "redraws":
            self.task = self.sample_tasks(1)[0]
        self.clock, self.length = 0, int(self.np_random.integers(1, 12))
        return self.observe(), {}

    def step(self, action):
        assert self.clock < self.length, "stepped after the end"
        self.clock += 1
        self.misbehave()
        reward = {"nan": np.nan, "no_reward": 0.0}.get(self.fault, self.task.value + self.offset)
        ended = self.clock == self.length
        return self.observe(), reward, ended and self.length % 2, ended and not self.length % 2, {}

    def observe(self):
        return np.array([self.clock, self.length, np.random.rand()], np.float32)

    def render(self):
        return np.full((31, 45, 3), 20 * self.clock, np.uint8)

    def misbehave(self):
        if self.fault == "raises":
            raise ZeroDivisionError("the gearbox broke")
        if self.fault == "dies":
            os._exit(3)
        if self.folder and (trap := Path(self.folder) / "trap").exists():
            # The first process to arrive says who it is, and waits to be killed.
            try:
                trap.rename(trap.with_name(f"caught-{os.getpid()}"))
            except FileNotFoundError:
                return
            time.sleep(300)


class TaskOnWrapper(gym.Wrapper):
    """Holds the task itself, under other wrappers, and has a split of its own."""

    def sample_tasks(self, n):
        return [10.0] * n

    def sample_test_tasks(self, n):
        return [20.0] * min(n, 10)

    def set_task(self, task):
        self.task = task

    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, self.task, *rest


class Bandit(gym.Env):
    """One arm pays. The observation is nested, and the arms are numbered from 5."""

    observation_space = spaces.Dict(
        last=spaces.Discrete(3), more=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 1, ())])
    )
    action_space = spaces.Discrete(3, start=5)

    def sample_tasks(self, n):
        return self.np_random.integers(5, 8, n)

    def set_task(self, task):
        self.best = task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(0), {}

    def step(self, action):
        assert self.action_space.contains(action)
        won = action == self.best
        return self.observe(action - 5), float(won), False, False, {"success": won}

    def observe(self, last):
        return {"last": int(last), "more": (np.ones(2, np.int8), np.float32(0.5))}


class Pixels(gym.Env):
    """A dot on a 6 × 6 image has to move to the top or to the bottom."""

    observation_space = spaces.Box(0, 255, (1, 6, 6), np.uint8)
    action_space = spaces.Discrete(2)

    def sample_tasks(self, n):
        return [(-1) ** index for index in range(n)]

    def set_task(self, task):
        self.direction = task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = 2 + int(self.np_random.integers(2))
        return self.observe(), {}

    def step(self, action):
        self.row = int(np.clip(self.row + 2 * action - 1, 0, 5))
        return self.observe(), self.direction * (self.row - 2.5), False, False, {}

    def observe(self):
        image = np.zeros((1, 6, 6), np.uint8)
        image[0, self.row, 2] = 255
        return image


class SmallCnn(nn.Module):
    def __init__(self, observation_shape, outputs, channels=2):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(observation_shape[0], channels, 3),
            nn.Tanh(),
            nn.Flatten(),
            nn.Linear(channels * 16, outputs),
        )

    def forward(self, images):
        return self.layers(images)


class WrongWidth(nn.Linear):
    def __init__(self, observation_shape, outputs):
        super().__init__(observation_shape[0], outputs + 1)


gym.register("Echo-v0", Echo)
gym.register("Wrapped-v0", lambda: gym.wrappers.ClipAction(TaskOnWrapper(Echo())))
gym.register("Levers-v0", Bandit)
gym.register("Pixels-v0", Pixels)


class Console(gym.Env):
    """Its observations and actions have parts of several kinds. Its task is an attribute."""

    observation_space = spaces.Dict(
        {
            "dial": spaces.Box(-5, 5, (2, 2)),
            "lamp": spaces.Discrete(3, start=1),
            "rest": spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]),
        }
    )
    action_space = spaces.MultiDiscrete([2, 3], start=[1, -1])

    def __init__(self):
        self.wanted = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        return self.observe(), float(action[1] == self.wanted), False, False, {}

    def observe(self):
        rng = self.np_random
        rest = rng.integers([2, 3]), rng.integers(2, size=2, dtype=np.int8)
        dial = rng.uniform(1, 5, (2, 2)).astype(np.float32)
        return {"dial": dial, "lamp": rng.integers(1, 4), "rest": rest}


gym.register("Console-v0", Console, max_episode_steps=4)
