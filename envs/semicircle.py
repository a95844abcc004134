"""Navigation with a sparse reward, as in VariBAD: the goal lies on half of the unit circle."""

from typing import Literal

import numpy as np

from metarl_l2f.common.settings import Count, Positive
from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Array, Task, TaskFamily
from metarl_l2f.envs.nav2d import Plane, PlaneSettings


class SemicircleSettings(PlaneSettings):
    name: Literal["semicircle"] = "semicircle"
    horizon: Count = 100
    """Steps in an episode."""
    radius: Positive = 0.2
    """Within this distance d of the goal a step earns 1 − d, and beyond it nothing."""

    @property
    def trial_episodes(self) -> int:
        return 3

    def build(self, threads: int = 1, filming: bool = False) -> TaskFamily:
        return Semicircle(self)

    def places(self) -> Array:
        return np.stack(np.meshgrid(np.linspace(-1.3, 1.3, 53), np.linspace(-0.3, 1.3, 33)), -1)


SETTINGS = (SemicircleSettings,)


class Semicircle(Plane):
    def __init__(self, settings: SemicircleSettings) -> None:
        super().__init__(settings.horizon)
        self._radius = settings.radius

    def sample_tasks(self, count: int, split: Split, rng: np.random.Generator) -> list[Task]:
        angles = rng.uniform(0, np.pi, count)
        return [{"goal": goal} for goal in np.stack([np.cos(angles), np.sin(angles)], 1).tolist()]

    def _outcome(self, dx: Array, dy: Array) -> tuple[Array, Array, dict[str, Array]]:
        distance = np.hypot(dx, dy)
        found = distance <= self._radius
        return found * (1 - distance), np.zeros_like(found), {"success": found}
