"""What the bandit, the tabular MDP and the gridworld share."""

from collections.abc import Sequence

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete, flatdim
from PIL import Image, ImageDraw

from metarl_l2f.envs.family import Array, FamilyInfo, Step
from metarl_l2f.envs.spaces import Spaces

STEP_SECONDS, PICTURE_SIZE = 0.25, 320
PAPER, TILE, GOAL, AGENT = "#f6f6f2", "#dcdcd4", "#d55e00", "#0072b2"


def discrete_info(observations: Space[object], actions: int, horizon: int) -> FamilyInfo:
    spaces = Spaces(observations, Discrete(actions))
    return FamilyInfo(spaces, horizon, np.ones(flatdim(observations)), STEP_SECONDS)


def one_hot(numbers: Array, count: int) -> Array:
    return (numbers[..., None] == np.arange(count)).astype(np.float32)


def endless(observations: Array, rewards: Array, **infos: Array) -> Step:
    """A step that only the horizon can make the last."""
    never = np.zeros(rewards.shape, bool)
    return Step(observations, rewards, never, never, infos)


def tiles_picture(worth: Array, agent: Sequence[int] | None) -> Array:
    """[row, column] tiles, shaded by their worth from 0 to 1, with a dot on the agent's."""
    picture = Image.new("RGB", (PICTURE_SIZE, PICTURE_SIZE), PAPER)
    draw, side = ImageDraw.Draw(picture, "RGBA"), PICTURE_SIZE / max(worth.shape)
    corner = (PICTURE_SIZE - side * np.array(worth.shape[::-1])) / 2
    for (row, column), value in np.ndenumerate(worth):
        start = corner + side * np.array([column, row])
        box = [*(start + 0.04 * side), *(start + 0.96 * side)]
        draw.rectangle(box, fill=TILE)
        draw.rectangle(box, fill=f"{GOAL}{round(255 * value):02x}")
    if agent is not None:
        draw.circle(tuple(corner + side * (np.flip(agent) + 0.5)), side / 4, fill=AGENT)
    return np.asarray(picture)
