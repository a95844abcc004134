"""The base of every group of settings: frozen, validated and strict about unknown keys."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from metarl_l2f.common.errors import UserError, suggestion


def _not_boolean(value: object) -> object:
    """A quoted number is a number, and `true` is not."""
    if isinstance(value, bool):
        raise PydanticCustomError("number_type", "Input should be a valid number")
    return value


_NUMBER = BeforeValidator(_not_boolean)
Count = Annotated[int, Field(ge=1), _NUMBER]
Natural = Annotated[int, Field(ge=0), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**63), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1), _NUMBER]


@dataclass(frozen=True)
class Only:
    """Annotates a key, or a section, that has an effect only under some other settings."""

    when: str
    """Completes "It applies only ..."."""
    holds: Callable[[Any], object]
    """Of a run's whole settings."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": cls._hint(str(key))}
                raise PydanticCustomError("unknown_key", "unknown key", context)
        return values

    @classmethod
    def _hint(cls, unknown_key: str) -> str:
        """Often the key is right and its section is missing."""
        meant = [
            f"'{section}.{unknown_key}'"
            for section, field in cls.model_fields.items()
            if unknown_key
            in getattr(type(field.get_default(call_default_factory=True)), "model_fields", ())
        ]
        if meant:
            return f"Did you mean {' or '.join(meant)}?"
        return suggestion(unknown_key, cls.model_fields)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate nested plain values, naming each bad one as it is typed on a command line."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = dict.fromkeys(_explain(problem) for problem in error.errors())
            raise UserError("\n".join(problems)) from None

    def plain(self) -> dict[str, Any]:
        """Nested dictionaries that JSON and YAML can hold, and that `parse` reads back."""
        return self.model_dump(mode="json")

    def unused(self, whole: "Settings | None" = None) -> dict[str, str]:
        """The dotted keys and sections that have no effect here, each with when it has one."""
        found = {}
        for name, field in type(self).model_fields.items():
            conditions = (mark for mark in field.metadata if isinstance(mark, Only))
            if unmet := next((one for one in conditions if not one.holds(whole or self)), None):
                found[name] = unmet.when
            elif isinstance(section := getattr(self, name), Settings):
                found |= {f"{name}.{k}": when for k, when in section.unused(whole or self).items()}
        return found


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested settings under their dotted keys."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def typed(value: Any) -> str:
    """A value as it is typed on a command line."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each dotted key that differs. An absent key counts as None."""
    before, after = dict(flatten(old)), dict(flatten(new))
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _explain(problem: ErrorDetails) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    if path[:1] == ["task"]:
        del path[1:2]  # pydantic puts the family's name here; the typed key has none
    context = problem.get("ctx", {})
    if problem["type"] == "unknown_key":
        return f"Unknown key '{'.'.join([*path, context['key']])}'. {context['hint']}"
    if problem["type"] == "value_error":
        return str(context["error"])
    key = ".".join(path)
    if problem["type"] == "union_tag_invalid":
        names = context["expected_tags"].replace("'", "").split(", ")
        return f"{key}={context['tag']} is unknown. {suggestion(context['tag'], names)}"
    if problem["type"] in ("missing", "union_tag_not_found"):
        return f"{key} is incomplete: a value is missing."
    if problem["type"] == "tuple_type":
        return f"{key}={problem['input']}: it should be a list in brackets, as [a,b]."
    if problem["type"] == "literal_error":
        choices = context["expected"].replace("'", "").replace(" or ", ", ").split(", ")
        return f"{key}={problem['input']} is unknown. {suggestion(str(problem['input']), choices)}"
    return f"{key}={problem['input']}: {problem['msg'].replace('Input', 'it', 1)}."
