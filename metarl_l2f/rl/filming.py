"""Videos of one task before and after each adaptation step, side by side."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from metarl_l2f.envs.config import NavigationSettings
from metarl_l2f.envs.family import Array, describe_task
from metarl_l2f.envs.navigation import displacement
from metarl_l2f.errors import UserError
from metarl_l2f.reporting.plots import paths_figure, save_figure
from metarl_l2f.reporting.video import Panel, side_by_side, write_video
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.evaluation import state_to_evaluate
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.rollouts.sampler import Actor
from metarl_l2f.rl.saved import Saved
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.settings import Count, Settings

FRAME_SECONDS = 0.04
MAX_FRAMES = 250
MAX_STEPS = 11
PATHS_SHOWN = 8


class VideoSettings(Settings):
    tasks: Annotated[Count, Field(le=100)] = 2
    """Videos to make, one for each of the first evaluation tasks."""
    format: Literal["mp4", "gif"] = "mp4"
    """mp4 or gif."""


def film(learner: Learner, saved: Saved, settings: VideoSettings, folder: Path) -> list[Path]:
    config, info = learner.config, learner.rollouts.info
    if config.eval.steps > MAX_STEPS:
        raise UserError(f"A video shows at most {MAX_STEPS} steps. Lower eval.steps.")
    state, key = state_to_evaluate(learner, saved), config.eval.key
    tasks = learner.rollouts.sample_tasks(settings.tasks, key)
    every = max(round(FRAME_SECONDS / info.step_seconds), -(-info.horizon // MAX_FRAMES))

    written, paths = [], {}
    for index, task in enumerate(tasks):
        adaptation = Adaptation(learner, state, [task], config.eval.episodes, key.from_task(index))
        # Iteration 1 is a stream that evaluation never uses. All steps share its start and noise.
        film_key = Key(key.seed, key.split, iteration=1, first_task=index)
        panels = []
        for step, rollout in enumerate(adaptation.through(config.eval.steps)):
            clip = learner.rollouts.film(adaptation.actor, task, film_key, every)
            when = f"after step {step}" if step else "before adapting"
            labels = [f"{when}: return {total:.1f}" for total in clip.rewards_so_far]
            panels.append(Panel(clip.frames, labels))
            if isinstance(config.env, NavigationSettings):
                label = f"{when}: mean return {rollout.returns().mean():.1f}"
                paths[index, step] = (label, positions(rollout, adaptation.actor, task=0))
        title = f"{config.algo.name} on {config.env.label}: {describe_task(task)}"
        written.append(folder / f"task_{index + 1}.{settings.format}")
        write_video(written[-1], side_by_side(title, panels), 1 / (every * info.step_seconds))

    if paths:
        written.append(folder / "paths.png")
        title = f"{config.algo.name} on {config.env.label}"
        save_figure(paths_figure(title, [task["goal"] for task in tasks], paths), written[-1])
    return written


def positions(rollout: Trajectories, actor: Actor, task: int) -> list[Array]:
    """The [time, 2] path of each of a navigation task's first few episodes."""
    shown = task, slice(PATHS_SHOWN)
    before = rollout.inputs[shown] / actor.normaliser.scale + actor.normaliser.mean
    # No observation is kept from after the last step, which is the one that reaches the goal.
    after = before + displacement(rollout.actions[shown])
    paths = zip(before, after, rollout.mask[shown], strict=True)
    return [np.vstack([starts[0], ends[mask]]) for starts, ends, mask in paths]
