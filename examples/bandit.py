import gymnasium as gym
import numpy as np


class Bandit(gym.Env):
    """An episode is one pull of an arm, which pays 1 with its chance and otherwise 0."""

    def __init__(self, arms=5):
        self.observation_space = gym.spaces.Discrete(1)
        self.action_space = gym.spaces.Discrete(arms)
        self.chances = np.full(arms, 0.5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < self.chances[action]), True, False, {}


gym.register("Bandit-v0", Bandit, max_episode_steps=1)
