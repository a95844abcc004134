"""The keys that a search varies, and over what."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import typed
from metarl_l2f.common.spreads import Spread, is_number
from metarl_l2f.rl.config import Config
from metarl_l2f.runs.config import is_among

if TYPE_CHECKING:
    import optuna

Choices = dict[str, Any]
Space = dict[str, Spread]
Configure = Callable[[Choices], Config]
"""A trial's settings: these choices on top of the typed ones."""

# An algorithm searches those of these that it reads.
RANGES = {
    "trpo.max_kl": [0.005, 0.1],
    "promp.rate": [1e-4, 1e-2],
    "promp.clip": [0.1, 0.5],
    "algo.rate": [3e-4, 1e-2],
    "algo.entropy": [0.0, 0.05],
    "advantage.discount": [0.9, 1.0],
    "advantage.gae_lambda": [0.8, 1.0],
    "policy.initial_std": [0.2, 2.0],
}
# Trials that differed in these would not be scored alike.
YARDSTICK = ("env", "eval", "seed", "log", "train.validation_tasks", "train.validate_every")
LOG_RATIO, EDGE_SHARE, DIGITS = 10, 0.1, 3


def default_space(config: Config, is_continuous: bool) -> Space:
    read, known = config.effective(), RANGES | dict(config.algo.search_ranges)
    ranges = {key: ends for key, ends in known.items() if key in read}
    if not is_continuous:
        ranges.pop("policy.initial_std", None)
    if rate := read.get("algo.inner_rate"):
        ranges["algo.inner_rate"] = [rate / 10, rate * 10]
    elif "algo.inner_kl" in read and read["algo.baseline"] != "none":  # which cannot learn it
        ranges["algo.inner_kl"] = [0.001, 3.0]
    return {key: Spread(ends, is_range=True) for key, ends in sorted(ranges.items())}


def check_space(space: Space, configure: Configure) -> None:
    if not space:
        raise UserError(
            "There is nothing to search. Type fewer keys, since those stay fixed, or name some, "
            "as tune.space.trpo.max_kl=[0.005,0.1]."
        )
    for key, spread in space.items():
        if is_among(key, [*YARDSTICK, *Config.machine_keys]) and key != "eval.baseline_kl":
            raise UserError(
                f"tune.space has {key}, which is no setting of the method: all trials have to be "
                f"scored alike. Give it one value, as {key}={typed(spread.values[0])}."
            )
        for value in spread.values:
            try:
                configure({key: value})
            except UserError as error:
                raise UserError(f"In tune.space: {error}") from None


def suggested(trial: "optuna.Trial", space: Space, defaults: Mapping[str, Any]) -> Choices:
    """A range that spans a factor of ten is searched on a logarithmic scale."""
    values: Choices = {}
    for key, spread in space.items():
        low, high = spread.values[0], spread.values[-1]
        if not spread.is_range:
            values[key] = spread.values[trial.suggest_categorical(key, range(len(spread.values)))]
        elif type(low) is type(high) is int and not isinstance(defaults.get(key), float):
            values[key] = trial.suggest_int(key, low, high, log=_is_logarithmic(spread))
        else:
            drawn = trial.suggest_float(key, low, high, log=_is_logarithmic(spread))
            rounded = round(drawn, DIGITS - 1 - math.floor(math.log10(_width(spread, drawn))))
            values[key] = min(high, max(low, rounded))
    return values


def edge_warnings(space: Space, best: Choices, configure: Configure) -> Iterator[str]:
    for key, value in best.items():
        spread = space[key]
        if not (spread.is_range or (len(spread.values) > 2 and all(map(is_number, spread.values)))):
            continue
        low, high = min(spread.values), max(spread.values)
        scale = math.log if _is_logarithmic(spread) else float
        place = (scale(value) - scale(low)) / (scale(high) - scale(low)) if low < high else 0.5
        margin = EDGE_SHARE * spread.is_range
        if margin < place < 1 - margin:
            continue
        end, side, sign = (low, "lower", -1) if place <= margin else (high, "upper", 1)
        if _is_allowed(configure, key, end + sign * (1 if type(value) is int else 1e-9)):
            yield (
                f"The best {key}, {typed(value)}, lies at the {side} edge of "
                f"{typed(spread.values)}. A better one may lie beyond: widen tune.space.{key}."
            )


def _is_logarithmic(spread: Spread) -> bool:
    return min(spread.values) > 0 and max(spread.values) >= LOG_RATIO * min(spread.values)


def _width(spread: Spread, value: float) -> float:
    """The size against which a value's digits count."""
    return value if _is_logarithmic(spread) else (spread.values[1] - spread.values[0]) or 1


def _is_allowed(configure: Configure, key: str, value: float) -> bool:
    try:
        configure({key: value})
    except UserError:
        return False
    return True
