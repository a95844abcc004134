"""The base of every group of settings: frozen, validated and strict about unknown keys."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from metarl_l2f.errors import UserError, suggestion

Count = Annotated[int, Field(strict=True, ge=1)]
Natural = Annotated[int, Field(strict=True, ge=0)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Positive = Annotated[float, Field(strict=True, gt=0)]
NonNegative = Annotated[float, Field(strict=True, ge=0)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]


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
            if unknown_key in getattr(type(field.default), "model_fields", ())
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


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested settings under their dotted keys."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each dotted key that differs. An absent key counts as None."""
    before, after = dict(flatten(old)), dict(flatten(new))
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _explain(problem: ErrorDetails) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    if path[:1] in (["env"], ["task"]):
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
