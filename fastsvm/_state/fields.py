"""What a stored value's fields may hold. Files are checked against it before they are used.

A field is annotated with a Rule for a plain value, a Size, or a Shaped array. Sizes and
dimensions have names, and all in one model that share a name must agree.
"""

import reprlib
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .._parameters import Rule, instance_of

Sizes: TypeAlias = dict[str, int]
TEXT = instance_of(str)


class ModelFileError(ValueError):
    """A stored model is damaged, was edited, or comes from a newer release."""

    __module__ = "fastsvm.io"


@dataclass(frozen=True)
class Size:
    """An int that gives a dimension its length."""

    name: str


@dataclass(frozen=True)
class Shaped:
    """An array of one of these NumPy kinds. A dimension is a name, a length, or None for any."""

    kinds: str
    dimensions: tuple[str | int | None, ...]
    sparse: bool = False
    finite: bool = True


def floats(*dimensions: str | int | None, sparse: bool = False, finite: bool = True) -> Shaped:
    return Shaped("f", dimensions, sparse, finite)


def integers(*dimensions: str | int | None) -> Shaped:
    return Shaped("iu", dimensions)


def list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, each {rule.description}",
        lambda value: isinstance(value, list) and all(map(rule.accepts, value)),
    )


def dict_of(keys: Rule, values: Rule) -> Rule:
    return Rule(
        f"a dict from {keys.description} to {values.description}",
        lambda value: (
            isinstance(value, dict)
            and all(map(keys.accepts, value))
            and all(map(values.accepts, value.values()))
        ),
    )


def record(**rules: Rule) -> Rule:
    """Return the rule for a dict with just these keys, whose values follow their rules."""
    return Rule(
        f"a dict of {', '.join(rules)}",
        lambda value: (
            isinstance(value, dict)
            and value.keys() == rules.keys()
            and all(rule.accepts(value[key]) for key, rule in rules.items())
        ),
    )


def _kind(array: Any) -> str:
    """Return NumPy's letter for the array's type. Text is "U", of fixed width or not."""
    return "U" if array.dtype.kind == "T" else str(array.dtype.kind)


def any_array(kinds: str, ndim: int) -> Rule:
    return Rule(
        f"a {ndim}-D array",
        lambda value: (
            isinstance(value, np.ndarray) and _kind(value) in kinds and value.ndim == ndim
        ),
    )


def require(condition: Any, problem: str) -> None:
    """Raise ModelFileError, which describes the problem, unless the condition holds."""
    if not condition:
        raise ModelFileError(problem)


def within(values: Any, count: int) -> bool:
    """Return whether all the values are valid indices into `count` items."""
    return bool(((values >= 0) & (values < count)).all())


def _agree(name: str, dimension: str | int | None, length: int, sizes: Sizes) -> None:
    """Require a length to match its dimension. A name's first use enters it in `sizes`."""
    expected = sizes.setdefault(dimension, length) if isinstance(dimension, str) else dimension
    what = f" {dimension}" if isinstance(dimension, str) else ""
    require(
        expected in (None, length),
        f"{name} has a size of {length:,}, where the rest of the model has {expected}{what}",
    )


def _check_array(name: str, value: Any, field: Shaped, sizes: Sizes) -> None:
    is_sparse = field.sparse and sp.issparse(value)
    require(is_sparse or isinstance(value, np.ndarray), f"{name} is not an array")
    require(
        _kind(value) in field.kinds and value.ndim == len(field.dimensions),
        f"{name} cannot be an array of {value.dtype} with shape {value.shape}",
    )
    for dimension, length in zip(field.dimensions, value.shape, strict=True):
        _agree(name, dimension, length, sizes)
    require(not is_sparse or value.has_canonical_format, f"{name} has unsorted indices")
    values = value.data if is_sparse else value
    if value.dtype.kind == "f":
        sound = np.isfinite(values) if field.finite else ~np.isnan(values)
        require(sound.all(), f"{name} holds NaN or infinity")
    if value.dtype.kind == "O":
        are_text = {isinstance(item, str) for item in value.flat}
        require(
            len(are_text) < 2 and all(map(np.isscalar, value.flat)),
            f"{name} holds neither all text nor all numbers",
        )


def check_field(name: str, value: Any, field: Rule | Size | Shaped, sizes: Sizes) -> None:
    """Raise ModelFileError unless the value is what its field's annotation allows."""
    if isinstance(field, Shaped):
        _check_array(name, value, field, sizes)
    elif isinstance(field, Size):
        require(isinstance(value, Integral) and 0 < int(value) < 2**31, f"{name} is not a size")
        _agree(name, field.name, int(value), sizes)
    elif not field.accepts(value):
        raise ModelFileError(f"{name} must be {field.description}, and is {reprlib.repr(value)}")
