"""Completes docstrings for `help()`, so that what many of them share is written once."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

from ._state.versions import public_class

Method = TypeVar("Method", bound=Callable[..., object])

_ARGUMENTS = {
    "X": "X : {array-like, sparse matrix} of shape (n_samples, n_features)\n"
    "    If the estimator has a precomputed kernel, its values against the training rows.",
    "y": "y : array-like of shape (n_samples,)\n    Ignored if the estimator has no targets.",
    "sample_weight": "sample_weight : array-like of shape (n_samples,), default=None\n"
    "    A row counts as this many copies of itself. Negative weights count as 0.",
    "params": "**params\n    Whatever scikit-learn's callbacks request, such as ``X_val``.",
}
# An entry that only lists names, and refers to the class whose docstring describes them.
_REFERRAL = re.compile(r"^([\w, ]+)\n    As for :class:`(\w+)`\.\n", re.MULTILINE)


def returns(result: str) -> Callable[[Method], Method]:
    """Return a decorator that documents a method's usual arguments, and this result."""

    def complete(method: Method) -> Method:
        described = "\n".join(
            _ARGUMENTS[name] for name in list(inspect.signature(method).parameters)[1:]
        )
        parameters = f"Parameters\n----------\n{described}\n\n" if described else ""
        method.__doc__ = f"{inspect.getdoc(method)}\n\n{parameters}Returns\n-------\n{result}"
        return method

    return complete


def _entries(referral: re.Match[str]) -> str:
    """Return the entries that a referral names, copied from the other class's docstring."""
    source = f"{inspect.getdoc(public_class(referral[2]))}\n"
    found = (
        re.search(rf"(?m)^{name} : .*\n(    .*\n)*", source) for name in referral[1].split(", ")
    )
    return "".join(entry[0] for entry in found if entry)


def with_referrals_written_out(docstring: str) -> str:
    """Return the docstring with each "As for :class:`...`" entry replaced by the full text."""
    return _REFERRAL.sub(_entries, inspect.cleandoc(docstring))
