import gymnasium as gym
import numpy as np


class Slider(gym.Env):
    """Slide to a target on a line. Only the reward tells where it is."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Box(-0.2, 0.2, (1,))

    def __init__(self, reach=1.0):
        self.reach, self.target = reach, 0.0

    def sample_tasks(self, n):
        return self.np_random.uniform(-self.reach, self.reach, n)

    def sample_test_tasks(self, n):  # optional: here, targets further out than in training
        return self.np_random.choice([-1, 1], n) * self.np_random.uniform(1, 1.2, n) * self.reach

    def set_task(self, task):
        self.target = task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.zeros(1, np.float32)
        return self.position, {}

    def step(self, action):
        self.position = self.position + action
        distance = abs(self.position.item() - self.target)
        return self.position, -distance, False, False, {"success": distance < 0.1}


gym.register("Slider-v0", Slider, max_episode_steps=20)
