"""Ranges and choices as users type them, under `env.vary` and `tune.space`."""

from typing import Any, NamedTuple

from metarl_l2f.common.settings import flatten, typed

CHOICES = ".choices"


class Spread(NamedTuple):
    values: list[Any]
    is_range: bool


def read_spreads(given: Any, section: str, example: str) -> dict[str, Spread]:
    """Sorted, so that the order of typing changes no draw. A null leaves its name out."""
    if given is None:
        return {}
    how = (
        f"Write a range as {section}.{example}=[0.1,0.9], and choices as [0.1,0.5,0.9] or "
        f"{section}.{example}.choices=[0.1,0.9]. "
        f"Put braces in quotes: '{section}={{{example}:[0.1,0.9]}}'."
    )
    found = {}
    for key, values in sorted(flatten(given)) if isinstance(given, dict) else ():
        if values is None:
            continue
        if not (isinstance(values, list) and values):
            raise ValueError(f"{section}.{key}={typed(values)} is not a list. {how}")
        name = key.removesuffix(CHOICES)
        is_range = name == key and len(values) == 2 and all(map(is_number, values))
        if is_range and values[0] > values[1]:
            raise ValueError(f"{section}.{key}={typed(values)} runs backwards. Write [low,high].")
        found[name] = Spread(values, is_range)
    if not found:
        raise ValueError(f"{section}={typed(given)} names nothing to vary. {how}")
    return found


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
