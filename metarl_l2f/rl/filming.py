"""Videos of one task before and after each adaptation step, side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from metarl_l2f.envs.config import NavigationSettings
from metarl_l2f.envs.family import Array, Task, describe_task
from metarl_l2f.errors import UserError
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.reporting.plots import paths_figure, save_figure
from metarl_l2f.reporting.video import Panel, side_by_side, write_video
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.evaluation import distribution_of, state_to_evaluate
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.learner import Learner
from metarl_l2f.rl.rollouts.sampler import Actor
from metarl_l2f.rl.saved import Saved
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.runs.labels import TASK_WORDS, caption_lines, labels, request
from metarl_l2f.runs.outputs import Place, publishing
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


class Film(NamedTuple):
    caption: str
    files: list[Path]


def film(learner: Learner, saved: Saved, settings: VideoSettings, place: Place) -> Film:
    config = learner.config
    if config.eval.steps > MAX_STEPS:
        raise UserError(f"A video shows at most {MAX_STEPS} steps. Lower eval.steps.")
    state = state_to_evaluate(learner, saved)
    tasks = learner.rollouts.sample_tasks(settings.tasks, config.eval.key)
    about = labels(saved, config, learner.origin, distribution_of(learner, tasks))
    kind = TASK_WORDS[about["distribution"]].format(split=about["split"])
    caption = "\n".join(
        [f"{config.algo.name} on {config.env.label}, {kind}", *caption_lines(about)]
    )
    with publishing(
        place, request(saved, config, learner.origin, video=settings.plain())
    ) as folder:
        written = _write_videos(learner, state, tasks, caption, folder, settings.format)
    return Film(caption, [place.folder / file.name for file in written])


def _write_videos(
    learner: Learner, state: State, tasks: Sequence[Task], caption: str, folder: Path, suffix: str
) -> list[Path]:
    config, info, key = learner.config, learner.rollouts.info, learner.config.eval.key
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
            texts = [f"{when}: return {significant(total)}" for total in clip.rewards_so_far]
            panels.append(Panel(clip.frames, texts))
            if isinstance(config.env, NavigationSettings):
                label = f"{when}: mean return {significant(rollout.returns().mean())}"
                paths[index, step] = (label, positions(rollout, adaptation.actor, task=0))
        title = f"{caption}\ntask: {describe_task(task)}"
        written.append(folder / f"task_{index + 1}.{suffix}")
        write_video(written[-1], side_by_side(title, panels), 1 / (every * info.step_seconds))

    if paths:
        written.append(folder / "paths.png")
        save_figure(paths_figure(caption, [task["goal"] for task in tasks], paths), written[-1])
    return written


def positions(rollout: Trajectories, actor: Actor, task: int) -> list[Array]:
    """The [time, 2] path of each of a navigation task's first few episodes."""
    shown = task, slice(PATHS_SHOWN)
    episodes = zip(
        rollout.inputs[shown], rollout.mask[shown], rollout.final_inputs[shown], strict=True
    )
    paths = [np.vstack([inputs[mask], final]) for inputs, mask, final in episodes]
    return [path / actor.normaliser.scale + actor.normaliser.mean for path in paths]
