"""Adapt a run to one task, and write that policy as ONNX, which runs without this package."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from metarl_l2f.cli import usage
from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.common.settings import Natural, Settings, typed
from metarl_l2f.config.choices import Use, stored_run
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.overrides import Choices
from metarl_l2f.envs.family import describe_task
from metarl_l2f.reporting.intervals import significant
from metarl_l2f.rl.adapting import Adapted, adapt_to_episodes, adapt_to_task
from metarl_l2f.rl.algorithm import State
from metarl_l2f.rl.evaluation import state_to_evaluate
from metarl_l2f.rl.export import Graph, as_onnx
from metarl_l2f.rl.setup import Setup, open_setup
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import caption_lines, labels, request
from metarl_l2f.runs.outputs import Place, publishing, run_place

USE = Use("an export, which has steps,", ignores=("eval.tasks", "eval.steps", "eval.controls"))


class _Keys(Settings):
    task: Any = None
    """What to adapt to, as task.length=1.5 or task=0.7; by default evaluation's first task."""
    episodes: str | None = None
    """Logged episodes to adapt to instead: a .npz file, or a Minari dataset's id or folder."""
    steps: Annotated[Natural, Field(le=1000)] | None = None
    """Adaptation steps; by default as many as in training."""
    noise: bool = False
    """Give the graph an input of noise, to sample actions as evaluation does."""


def main(arguments: list[str]) -> int:
    shown = usage.STORED_RL_KEYS | dict(usage.key_entries(_Keys()))
    shown["out=FILE.onnx"] = "One file, in place of a folder with policy.onnx."
    choices, directory = usage.read_choices("export", __doc__, shown, arguments)
    keys = _pop_keys(choices)
    checkpoint, config = stored_run(RL, choices, directory, USE)
    require_extra("export", "Exporting", "onnx", "onnxruntime", "onnxscript")
    place, name = run_place(checkpoint, config, "export"), "policy.onnx"
    if place.is_typed and place.folder.suffix == ".onnx":
        place, name = Place(place.folder.parent, place.folder.name, True), place.folder.name

    with open_setup(config) as setup:
        adapted, source = _adapt(setup, state_to_evaluate(setup, checkpoint), keys)
        known = labels(checkpoint, config, setup.origin)
        about = {"env": config.env.label, "adapted_to": source}
        about |= {key: known[key] for key in ("algo", "seed", "checkpoint", "notes")}
        content = as_onnx(graph := Graph(adapted, keys.noise), about)
        # Logged episodes can change under their name, so the graph itself is part of the request.
        asked = request(checkpoint, config, setup.origin, graph=hashlib.sha256(content).hexdigest())
        with publishing(place, asked) as folder:
            write_atomically(folder / name, content)

    print(f"{config.algo.name} on {config.env.label}, adapted to {source}")
    print(*caption_lines(known), sep="\n")
    if adapted.returns:
        returns = ", ".join(map(significant, adapted.returns))
        print(f"Mean returns from step 0, with sampled actions: {returns}")
    acts = "samples an action with its noise" if keys.noise else "gives the likeliest action"
    print(f"Wrote {place.folder / name}, which {acts}.")
    for label, value in graph.examples(1).items():
        shape = ", ".join(["batch", *map(str, value.shape[1:])])
        print(f"  Input {label}: {value.numpy().dtype} [{shape}]")
    print(f"  Outputs: {', '.join(graph.outputs)}")
    return 0


def _pop_keys(choices: Choices) -> _Keys:
    own = {key: choices.pop(key) for key in _Keys.model_fields if key in choices}
    parts = {key[5:]: choices.pop(key) for key in list(choices) if key.startswith("task.")}
    if parts and "task" in own:
        raise UserError("Give the task either whole, as task=..., or in parts, as task.NAME=...")
    keys = _Keys.parse(own | ({"task": parts} if parts else {}))
    if keys.episodes and keys.task is not None:
        raise UserError("Give either task or episodes to adapt to.")
    return keys


def _adapt(setup: Setup, state: State, keys: _Keys) -> tuple[Adapted, str]:
    """Also what it adapted to, in words."""
    config = setup.config
    if keys.episodes:
        adapted = adapt_to_episodes(setup, state, keys.episodes, keys.steps)
        return adapted, f"the episodes of {Path(keys.episodes).name}"
    task = setup.rollouts.sample_tasks(1, config.eval.key)[0] if keys.task is None else keys.task
    steps = config.algo.trained_steps(config) if keys.steps is None else keys.steps
    source = f"the task {typed(describe_task(task))}, with steps={steps}"
    return adapt_to_task(setup, state, task, steps), source
