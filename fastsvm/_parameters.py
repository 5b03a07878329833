"""Rules for the values of parameters, and the error that names a broken one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type. It is both errors, as in scikit-learn."""


@dataclass(frozen=True)
class Rule:
    """What a parameter may be, in words and as a test. ``|`` joins alternatives."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def is_number(value: Any) -> bool:
    return isinstance(value, float | int | Real)  # the abstract class alone is slow to ask


def number(low: float, high: float, ends: str = "[)") -> Rule:
    """Return the rule for a real number in an interval, whose ends are written as brackets."""

    def accepts(value: Any) -> bool:
        return is_number(value) and bool(
            (low <= value if ends[0] == "[" else low < value)
            and (value <= high if ends[1] == "]" else value < high)
        )

    return Rule(f"a float in the range {ends[0]}{low}, {high}{ends[1]}", accepts)


def integer(low: int, high: float = math.inf) -> Rule:
    return Rule(
        f"an int in the range [{low}, {high}{')' if high == math.inf else ']'}",
        lambda value: isinstance(value, int | Integral) and low <= int(value) <= high,
    )


def one_of(*names: str) -> Rule:
    return Rule(
        f"a str among {{{', '.join(map(repr, names))}}}",
        lambda value: isinstance(value, str) and value in names,
    )


def sequence_of(rule: Rule, description: str) -> Rule:
    """Return the rule for a flat sequence of one or more values that each follow `rule`."""

    def accepts(value: Any) -> bool:
        is_flat = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
        return is_flat and len(value) > 0 and all(map(rule.accepts, value))

    return Rule(description, accepts)


def instance_of(kind: type) -> Rule:
    return Rule(f"an instance of {kind.__name__!r}", lambda value: isinstance(value, kind))


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("a bool", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("a callable", callable)
FINITE = number(-math.inf, math.inf, "()")
POSITIVE = number(0.0, math.inf, "()")
POSITIVE_OR_INFINITE = number(0.0, math.inf, "(]")
NON_NEGATIVE = number(0.0, math.inf)
SHARE = number(0.0, 1.0, "(]")
DEGREE = integer(0, 2**31 - 1)
CLASS_WEIGHT = one_of("balanced") | instance_of(dict) | NONE
RANDOM_STATE = integer(0, 2**32 - 1) | instance_of(np.random.RandomState) | NONE
N_JOBS = NONE | Rule(
    "an int other than 0",
    lambda value: isinstance(value, Integral) and 0 < abs(int(value)) < 2**31,
)


def check_parameters(owner: str, rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    """Raise InvalidParameterError for the first value that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {rule.description}. "
                f"Got {values[name]!r} instead."
            )


def check_grid(owner: str, name: str, values: Any, rule: Rule) -> list[Any]:
    """Return the candidates for a parameter, in the order given, with numbers as plain floats."""
    grid = np.asarray(values, dtype=object)
    if grid.ndim != 1 or grid.size == 0 or not all(map(rule.accepts, grid)):
        raise InvalidParameterError(
            f"The {name!r} parameter of {owner} must be a list of one or more values, each "
            f"{rule.description}. Got {values!r} instead."
        )
    return [str(value) if isinstance(value, str) else float(value) for value in grid]
