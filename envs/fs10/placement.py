"""Where an episode's bodies start. A pose is [episode, (x, y, z, yaw)] in the table's frame."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from metarl_l2f.envs.family import Array

Placement = Callable[[np.random.Generator, int], dict[str, Array]]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Region:
    x: Interval = (0, 0)
    y: Interval = (0, 0)
    z: Interval = (0, 0)
    yaw: float = 0
    """The largest turn, either way."""

    @classmethod
    def at(cls, x: float, y: float, z: float) -> "Region":
        return cls((x, x), (y, y), (z, z))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        low, high = np.transpose([self.x, self.y, self.z, (-self.yaw, self.yaw)])
        return rng.uniform(low, high, (count, 4))


def fixture(region: Region, holding: Region | None = None) -> Placement:
    """A piece of furniture, and a loose object somewhere in the furniture's own frame."""

    def place(rng: np.random.Generator, count: int) -> dict[str, Array]:
        base = region.draw(rng, count)
        if holding is None:
            return {"fixture": base}
        local = holding.draw(rng, count)
        turned = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * base[:, 3])
        local[:, 0], local[:, 1] = turned.real, turned.imag
        return {"fixture": base, "object": base + local}

    return place


def scattered(spacing: float, **regions: Region) -> Placement:
    """Bodies that are redrawn until no two are nearer than `spacing`."""

    def place(rng: np.random.Generator, count: int) -> dict[str, Array]:
        poses = {name: np.empty((count, 4)) for name in regions}
        crowded = np.ones(count, bool)
        while crowded.any():
            for name, region in regions.items():
                poses[name][crowded] = region.draw(rng, int(crowded.sum()))
            offsets = [(a - b)[:, :3] for a, b in itertools.combinations(poses.values(), 2)]
            crowded = np.linalg.norm(offsets, axis=-1).min(0) < spacing
        return poses

    return place
