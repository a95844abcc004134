"""Trying a user's environment before training, for faults that would spoil a run silently."""

from collections.abc import Callable
from contextlib import closing, suppress

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array, Task, TaskFamily, task_identity

PROBED_TASKS, PROBED_STEPS, PROBED_SEEDS = 5, 1000, 10


def examine(
    family: TaskFamily, build: Callable[[], TaskFamily], name: str, tasks: int, is_stateful: bool
) -> list[str]:
    """Warnings about a family that has never played. `build` gives another such."""
    drawn, other = (_tasks(family, tasks, seed) for seed in (0, 1))
    draws = [_tasks(family, tasks, 0)]
    distinct = list({task_identity(task): task for task in [*drawn, *other]}.values())
    episodes = [_episode(family, task) for task in distinct[:PROBED_TASKS]]
    repeats = twin_agrees = _episode(family, distinct[0]) == episodes[0]
    with suppress(UserError), closing(build()) as twin:  # a simulator may allow one instance
        draws.append(_tasks(twin, tasks, 0))
        twin_agrees = _episode(twin, distinct[0]) == episodes[0]

    warnings = []
    if any(task_identity(again) != task_identity(drawn) for again in draws):
        warnings.append(
            f"{name} gives other tasks from the same seed, so evaluations and resumed runs will "
            "not repeat. In sample_tasks, draw from self.np_random."
        )
    if not (repeats and twin_agrees):
        if twin_agrees and not is_stateful:
            raise UserError(
                f"{name} carries state from one episode to the next: the same task, seed and "
                "actions gave another episode the second time. No checkpoint holds that state, so "
                "a stored run would score differently. Clear it in reset(); to standardise "
                "observations use policy.observations=running. If it is meant, add "
                "env.stateful=true."
            )
        warnings.append(
            f"{name} gives another episode from the same task, seed and actions, so evaluations "
            "and resumed runs will not repeat. Draw from self.np_random, and keep no state."
        )
    elif len(distinct) == 1 and tasks > 1:
        warnings.append(f"{name} gave one and the same task {2 * tasks} times. Check sample_tasks.")
    elif len(episodes) > 1 and len(set(episodes)) == 1 and _stay_alike(family, distinct):
        warnings.append(
            f"The tasks cannot be told apart. {name} gave the same observations and rewards for "
            f"{len(episodes)} different tasks, under the same random actions. A sparse reward can "
            "do that, so training goes on. Otherwise check that set_task changes what step reads: "
            "in a wrapper, set the attribute on self.unwrapped."
        )
    return warnings


def _tasks(family: TaskFamily, count: int, seed: int) -> list[Task]:
    return family.sample_tasks(count, "train", np.random.default_rng(seed))


def _stay_alike(family: TaskFamily, tasks: list[Task]) -> bool:
    """One short episode, such as a pull of an arm, can agree by chance."""
    return all(
        len({_episode(family, task, seed) for task in tasks[:PROBED_TASKS]}) == 1
        for seed in range(1, min(PROBED_SEEDS, PROBED_STEPS // family.info.horizon))
    )


def _episode(family: TaskFamily, task: Task, seed: int = 0) -> bytes:
    """All that a policy would see, under random actions that are the same every time."""
    rng, spaces = np.random.default_rng(seed), family.info.spaces
    seen = [family.reset([task], 1, [rng])]
    for _ in range(min(family.info.horizon, PROBED_STEPS)):
        actions: Array
        if spaces.choices:
            actions = rng.integers(spaces.choices)
        else:
            actions = rng.uniform(-1, 1, spaces.action_size).astype(np.float32)
        step = family.step(actions.reshape(1, 1, -1))
        seen += [step.observations, step.rewards]
        if (step.terminated | step.truncated).all():
            break
    return b"".join(array.tobytes() for array in seen)
