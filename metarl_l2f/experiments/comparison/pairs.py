"""Which groups were scored on the same tasks, and so have differences and regrets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from metarl_l2f.common.errors import UserError
from metarl_l2f.experiments.comparison.groups import Group
from metarl_l2f.experiments.comparison.outside import OutsideResult
from metarl_l2f.experiments.differences import Difference, Method, conditions, differences
from metarl_l2f.experiments.regret import Reference, Regrets
from metarl_l2f.runs.labels import TASK_WORDS


class Contest(NamedTuple):
    title: str
    groups: list[Group]

    @property
    def methods(self) -> list[Method]:
        return [Method(group.label, group.seeds) for group in self.groups]


def _tasks_title(group: Group) -> str:
    if isinstance(first := next(run for run in group.runs if run.results), OutsideResult):
        return group.subject
    remarks = first.remarks()
    return f"{group.subject}, {TASK_WORDS[remarks['distribution']].format(split=remarks['split'])}"


def contests(groups: Sequence[Group]) -> list[Contest]:
    """Outside results join every one on their environment."""
    alike: dict[tuple[str, str], list[Group]] = defaultdict(list)
    outside = [group for group in groups if isinstance(group.runs[0], OutsideResult)]
    for group in groups:
        if group not in outside and group.seeds.evaluations:
            first = next(run for run in group.runs if run.results)
            alike[group.subject, repr(conditions(first.protocol))].append(group)
    for group in outside:
        for key in [key for key in alike if key[0] == group.subject] or [(group.subject, "")]:
            alike[key].append(group)
    titles = [_tasks_title(own[0]) for own in alike.values()]
    return [
        Contest(title if titles.count(title) == 1 else f"{title}, as for {own[0].label}", own)
        for title, own in zip(titles, alike.values(), strict=True)
    ]


def contest_differences(found: Sequence[Contest], remarks: list[str]) -> Iterator[Difference]:
    """Adds a remark on each pair that cannot be compared after adapting."""
    for contest in found:
        where = {"tasks": contest.title} if len(found) > 1 else {}
        for a, b in itertools.combinations(contest.methods, 2):
            yield from differences(a, b, where)
            counts = [set(one.seeds.by_use()) - {0} for one in (a, b)]
            if all(counts) and not counts[0] & counts[1]:
                remarks.append(
                    f"{a.label} and {b.label} were never scored after the same number of "
                    f"episodes, past 0. Evaluate one again with more eval.steps, or with other "
                    "eval.episodes."
                )


def regrets(found: Sequence[Contest], optimum: float | None) -> Iterator[Regrets]:
    """Against `optimum`, or else the best oracle on those tasks."""
    if optimum is not None and len(found) > 1:
        raise UserError(
            "optimum is one return, and these results are on several sets of tasks. "
            "Compare each set on its own."
        )
    for contest in found:
        oracles = [
            Reference.of_oracle(method)
            for group, method in zip(contest.groups, contest.methods, strict=True)
            if group.runs[0].training["settings"].get("algo.baseline") == "oracle"
        ]
        if references := oracles if optimum is None else [Reference("the optimum", optimum)]:
            yield Regrets(contest.title, max(references, key=lambda r: r.value), contest.methods)
