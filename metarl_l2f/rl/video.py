"""Videos of one task before and after each adaptation step, side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Count, Natural, Settings
from metarl_l2f.envs.family import Task, describe_task
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.reporting.plots import beliefs_figure, paths_figure, save_figure
from metarl_l2f.reporting.video import Panel, side_by_side, write_video
from metarl_l2f.rl.algorithm import State
from metarl_l2f.rl.beliefs import belief_maps
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import distribution_of, stages, state_to_evaluate
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.scoring import as_scored
from metarl_l2f.rl.setup import Setup
from metarl_l2f.runs.checkpoints import Checkpoint
from metarl_l2f.runs.labels import TASK_WORDS, caption_lines, labels, request
from metarl_l2f.runs.outputs import Place, publishing

FRAME_SECONDS = 0.04
MAX_FRAMES = 250
MAX_STEPS = 11
PATHS_SHOWN = 8


class VideoSettings(Settings):
    tasks: Annotated[Count, Field(le=100)] = 2
    """Videos to make, one for each of the first evaluation tasks."""
    steps: Annotated[tuple[Natural, ...], Field(min_length=1)] | None = None
    """The steps to show, such as [0,10]; by default all up to eval.steps."""
    format: Literal["mp4", "gif"] = "mp4"
    """mp4 or gif."""


class Film(NamedTuple):
    caption: str
    files: list[Path]


def film(
    setup: Setup, checkpoint: Checkpoint[Config], settings: VideoSettings, place: Place
) -> Film:
    config = setup.config
    shown = set(settings.steps or range(config.eval.steps + 1))
    if max(shown) > config.eval.steps:
        raise UserError(f"video.steps has step {max(shown)}. Raise eval.steps to that.")
    if len(shown) > MAX_STEPS + 1:
        raise UserError(
            f"A video shows at most {MAX_STEPS} steps. Lower eval.steps, or choose video.steps."
        )
    state = state_to_evaluate(setup, checkpoint)
    tasks = setup.rollouts.sample_tasks(settings.tasks, config.eval.key)
    about = labels(checkpoint, config, setup.origin, distribution_of(setup, tasks))
    kind = TASK_WORDS[about["distribution"]].format(split=about["split"])
    caption = "\n".join(
        [f"{config.algo.name} on {config.env.label}, {kind}", *caption_lines(about)]
    )
    with publishing(
        place, request(checkpoint, config, setup.origin, video=settings.plain())
    ) as folder:
        written = _write_videos(setup, state, tasks, shown, caption, folder, settings.format)
    return Film(caption, [place.folder / file.name for file in written])


def _write_videos(
    setup: Setup,
    state: State,
    tasks: Sequence[Task],
    shown: set[int],
    caption: str,
    folder: Path,
    suffix: str,
) -> list[Path]:
    config, info, key = setup.config, setup.rollouts.info, setup.config.eval.key
    every = max(round(FRAME_SECONDS / info.step_seconds), -(-info.horizon // MAX_FRAMES))

    written, paths, beliefs = [], {}, []
    for index, task in enumerate(tasks):
        # Iteration 1 is a stream that evaluation never uses. All steps share its start and noise.
        film_key = Key(key.seed, key.split, iteration=1, first_task=index)
        panels = []
        for step, stage in enumerate(stages(setup, state, [task], index)):
            used, actor, played = stage
            if step == 0 and (maps := belief_maps(setup, state, task, stage)):
                beliefs.append(maps)
            if step not in shown:
                continue
            clip = setup.rollouts.film(as_scored(setup, actor), task, film_key, every)
            when = f"after {used} episode{'s' * (used > 1)}" if used else "before adapting"
            texts = [f"{when}: return {significant(total)}" for total in clip.rewards_so_far]
            panels.append(Panel(clip.frames, texts))
            if config.env.has_paths:
                label = f"{when}: mean return {significant(played.returns().mean())}"
                lanes = range(min(PATHS_SHOWN, played.mask.shape[1]))
                paths[index, len(panels) - 1] = (label, [played.path(0, lane) for lane in lanes])
        title = f"{caption}\ntask: {describe_task(task)}"
        written.append(folder / f"task_{index + 1}.{suffix}")
        write_video(written[-1], side_by_side(title, panels), 1 / (every * info.step_seconds))

    if paths:
        written.append(folder / "paths.png")
        save_figure(paths_figure(caption, [task["goal"] for task in tasks], paths), written[-1])
    if beliefs:
        written.append(folder / "belief.png")
        save_figure(beliefs_figure(f"The first episode of {caption}", beliefs), written[-1])
    return written
