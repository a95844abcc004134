"""Success rates of an evaluation for each named task, with training and test tasks apart."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.tables import stage_title

SUCCESS_NOTE = "Share of episodes that succeed, with a 95% Student-t interval across"


class Rates(NamedTuple):
    tasks: str
    """Which set: training, test, or validation where that is held out."""
    task: str
    """A task's name, or `all`."""
    steps: list[Estimate]
    episodes: list[int]
    """Used before each step."""


def success_rates(results: Mapping[str, Any]) -> list[Rates]:
    """Empty unless the environment both names its tasks and reports success."""
    first = results["steps"][0]
    if not (first.get("success") and first.get("groups")):
        return []
    split = results.get("split") or results["protocol"]["eval"]["split"]
    own_set = split if split == "test" or results["distribution"] == "held out" else "training"
    sets = {"training": results.get("training_tasks"), own_set: results}
    return [rates for name, each in sets.items() if each for rates in _rates(name, each["steps"])]


def across_seeds(evaluations: Sequence[Mapping[str, Any]]) -> list[Rates]:
    """The mean of each rate, over as many steps as every evaluation has."""
    seeds, used = defaultdict(list), list[int]()
    for results in evaluations:
        for tasks, task, steps, episodes in success_rates(results):
            seeds[tasks, task].append([step.mean for step in steps])
            used = max(used, episodes, key=len)
    return [
        Rates(*key, [estimate(step).within(0, 1) for step in zip(*means, strict=False)], used)
        for key, means in seeds.items()
    ]


def success_rows(rates: Sequence[Rates]) -> list[dict[str, Any]]:
    """For reading: a row for each task."""
    return [
        {"tasks": tasks, "task": task}
        | {stage_title(k, episodes[k]): _percentages(value) for k, value in enumerate(steps)}
        for tasks, task, steps, episodes in rates
    ]


def flat_success_rows(rates: Sequence[Rates]) -> list[dict[str, Any]]:
    """For programs: a row for each task and step."""
    return [
        {"tasks": tasks, "task": task, "step": step, "episodes": episodes[step]} | value.columns()
        for tasks, task, steps, episodes in rates
        for step, value in enumerate(steps)
    ]


def _percentages(share: Estimate) -> str:
    bounds = share.interval
    return f"{share.mean:.1%}" + (f" [{bounds[0]:.0%}, {bounds[1]:.0%}]" if bounds else "")


def _rates(tasks: str, steps: list[dict[str, Any]]) -> Iterator[Rates]:
    groups = {name: [step["groups"][name] for step in steps] for name in steps[0]["groups"]}
    for name, own in ({"all": steps} | groups).items():
        rates = [Estimate.read(step["success"]) for step in own]
        yield Rates(tasks, name, rates, [step["episodes"] for step in steps])
