import gymnasium as gym

MOVES = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]


class Grid(gym.Env):
    """From the middle of a 5 × 5 grid, a step earns 1 if it ends on a hidden goal, or else −0.1."""

    observation_space = gym.spaces.Discrete(25)
    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self):
        self.goal = (0, 0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = (2, 2)
        return 12, {}

    def step(self, action):
        x, y = self.cell = tuple(
            min(4, max(0, at + move)) for at, move in zip(self.cell, MOVES[action], strict=True)
        )
        return 5 * x + y, 1.0 if self.cell == self.goal else -0.1, False, False, {}


gym.register("Grid-v0", Grid, max_episode_steps=15)
