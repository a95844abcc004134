"""Reading `key=value` arguments: Hydra's grammar for values, but paths exactly as typed."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Settings

Keys = TypeVar("Keys", bound=Settings)
Choices = dict[str, Any]
"""What a user asked for, under dotted keys."""

# The grammar would reject spaces, accents and brackets in these, and split them at commas.
PATH_KEYS = {
    *("out", "run", "runs", "address", "rollouts.address", "support", "images"),
    *("task.root", "task.splits", "task.cache", "task.backbone", "model.start_from"),
    *("backbone", "video", "box", "config", "episodes"),
}
# These stay text when they look like numbers.
NAME_KEYS = {"env.id", "algo.name", "algo.module", "policy.module", "log.wandb_project"}
MAX_SWEEP = 1000


def parse_one(arguments: Sequence[str]) -> Choices:
    options = _options(arguments)
    for key, values in options.items():
        if len(values) > 1:
            raise UserError(
                f"{key} has several values. To train with each of them add -m. "
                f"For a list write {key}=[a,b], and for text with a comma \"{key}='a,b'\"."
            )
    return {key: values[0] for key, values in options.items()}


def parse_sweep(arguments: Sequence[str]) -> tuple[Choices, list[Choices]]:
    """What all runs share, and each run's own choices."""
    options = _options(arguments)
    swept = {key: values for key, values in options.items() if len(values) > 1}
    if math.prod(map(len, swept.values())) > MAX_SWEEP:
        raise UserError(f"A sweep may have up to {MAX_SWEEP:,} runs. Split this one.")
    shared = {key: values[0] for key, values in options.items() if key not in swept}
    return shared, [
        dict(zip(swept, run, strict=True)) for run in itertools.product(*swept.values())
    ]


def pop_section(choices: Choices, keys: type[Keys]) -> Keys:
    """Take out a command's own keys. `keys` has one field, which is their section."""
    ((section, field),) = keys.model_fields.items()
    own = [key for key in choices if key.startswith(f"{section}.")]
    values = {section: {key.partition(".")[2]: choices.pop(key) for key in own}}
    # One that lacks its section is passed along, to be refused with a hint.
    misplaced = {key: choices[key] for key in type(field.default).model_fields if key in choices}
    return keys.parse(values | misplaced)


def _options(arguments: Sequence[str]) -> dict[str, list[Any]]:
    options = {}
    for argument in _with_braces(arguments):
        key, equals, text = argument.partition("=")
        key = key.lstrip("+")  # Hydra's mark for a new key, which none here needs
        if not (equals and key):
            raise UserError(
                f"'{argument}' is not of the form key=value. Put a value with spaces in quotes, "
                "and see --help for the keys."
            )
        if not text:
            raise UserError(f"{key}= has no value. Give one, or leave it out.")
        options[key] = [_unquoted(text)] if key in PATH_KEYS else _values(key, text)
    return options


def _with_braces(arguments: Sequence[str]) -> Iterator[str]:
    """A shell turns key={a:[1,2]} into key=a:[1 and key=2]. This puts such pieces together."""
    for key, run in itertools.groupby(arguments, lambda word: word.partition("=")[0]):
        words = list(run)
        texts = [word.partition("=")[2] for word in words]
        joined = f"{{{','.join(texts)}}}"
        is_split = len(words) > 1 and key.endswith(("vary", "kwargs", "space", "task"))
        if (
            is_split
            and any(text.count("[") != text.count("]") for text in texts)
            and "{" in texts[0]
        ):
            raise UserError(f"The shell has split {key}={{...}} at its commas. Put it in quotes.")
        yield from [f"{key}={joined}"] if is_split and re.match(r"[\w.]+:", texts[0]) else words


def _values(key: str, text: str) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        return [text]  # outside the grammar, so plain text; validation says if that is wrong
    if not override.is_sweep_override():
        return [_unquoted(text) if key in NAME_KEYS else override.value()]
    if not (override.is_choice_sweep() or override.is_range_sweep()):
        raise UserError(f"{key}={text} is not a list of values. Write a,b,c or range(1,4).")
    values = list(itertools.islice(override.sweep_iterator(), MAX_SWEEP + 1))
    if not values:
        raise UserError(f"{key}={text} holds no values. Write a,b,c or range(1,4).")
    return [Override._convert_value(value) for value in values]


def _unquoted(text: str) -> str:
    """Hydra's users quote a path a second time, out of habit."""
    is_quoted = len(text) > 2 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text
