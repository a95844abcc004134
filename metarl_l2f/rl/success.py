"""Success rates of an evaluation for each named task, with training and test tasks apart."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.tables import Table

SUCCESS_NOTE = "Share of episodes that succeed, with a 95% Student-t interval across"


class Rates(NamedTuple):
    tasks: str
    """Which set: training or test."""
    task: str
    """A task's name, or `all`."""
    steps: list[Estimate]


def success_rates(results: Mapping[str, Any]) -> list[Rates]:
    """Empty unless the environment both names its tasks and reports success."""
    first = results["steps"][0]
    if not (first.get("success") and first.get("groups")):
        return []
    own_set = "test" if results["protocol"]["eval"]["split"] == "test" else "training"
    sets = {"training": results.get("training_tasks"), own_set: results}
    return [rates for name, each in sets.items() if each for rates in _rates(name, each["steps"])]


def success_table(rates: list[Rates]) -> Table:
    return Table(
        [
            {"tasks": tasks, "task": task}
            | {f"step {step}": share_text(value) for step, value in enumerate(steps)}
            for tasks, task, steps in rates
        ]
    )


def flat_success_table(rates: list[Rates]) -> Table:
    return Table(
        [
            {"tasks": tasks, "task": task, "step": step} | value.columns()
            for tasks, task, steps in rates
            for step, value in enumerate(steps)
        ]
    )


def share_text(share: Estimate) -> str:
    bounds = share.within(0, 1).interval
    return f"{share.mean:.1%}" + (f" [{bounds[0]:.0%}, {bounds[1]:.0%}]" if bounds else "")


def _rates(tasks: str, steps: list[dict[str, Any]]) -> Iterator[Rates]:
    yield Rates(tasks, "all", [Estimate.read(step["success"]) for step in steps])
    for name in steps[0]["groups"]:
        yield Rates(tasks, name, [Estimate.read(step["groups"][name]["success"]) for step in steps])
