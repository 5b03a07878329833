"""An estimator is its parameters and one immutable value, which a fit replaces as its last step.

Parameters are the fields of a dataclass, whose `__init__` is what scikit-learn asks for.
"""

import copy
import inspect
import sys
from dataclasses import MISSING, dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags, metadata_routing
from sklearn.utils.validation import check_is_fitted

from ._help import with_referrals_written_out
from ._parameters import Rule, check_parameters
from ._state.codec import Codec
from ._state.values import Value
from ._state.versions import (
    FORMAT_VERSION,
    check_version,
    public_class,
    public_name,
    reduce_by_name,
    upgraded,
)
from ._types import Data, Matrix
from ._validation import Features, check_new_data


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Value):
    """The base of the immutable values that hold all that a fit has learnt."""

    features: Features

    def inner_estimator(self) -> Any:
        """Return the fitted estimator that a search or a table holds, or else None."""
        return None

    def without_record(self) -> "Fitted":
        """Return the value as it is stored by default, with only what prediction needs."""
        return self


FittedKind = TypeVar("FittedKind", covariant=True)


class _HasFitted(Protocol[FittedKind]):
    """Lets `_require_fitted` return the type that a subclass declares for its `_fitted`."""

    @property
    def _fitted(self) -> FittedKind | None: ...


def _is_fitted_predictor(value: Any) -> bool:
    if not isinstance(value, Estimator) or value._fitted is None:
        return False
    return get_tags(value).estimator_type in ("classifier", "regressor", "outlier_detector")


FITTED_SVM = Rule("a fitted SVM or search", _is_fitted_predictor)


def _edited(value: Value, path: list[str], item: Any) -> Any:
    """Return a copy of `value` in which the nested field at `path` holds a copy of `item`."""
    name, *rest = path
    if name not in value.__dataclass_fields__:
        raise AttributeError(f"{name} is derived from other attributes, and cannot be set.")
    old = getattr(value, name)
    if rest:
        return value.edited(name, _edited(old, rest, item))
    if item is None and value.__dataclass_fields__[name].default is not None:
        raise TypeError(f"The model needs its {name}, which cannot be None.")
    if sp.issparse(item):
        return value.edited(name, item.tocsr(copy=True))
    is_array = isinstance(item, np.ndarray) or (isinstance(old, np.ndarray) and item is not None)
    return value.edited(name, np.array(item) if is_array else item)


class View:
    """A fitted attribute, which shows a part of the fitted value, or `otherwise` if that is None.

    Assigning to it gives the estimator a new value, with a copy of what was assigned. An attribute
    that only describes the model, so that predictions would not follow it, is not `settable`.

    A subclass may assign to it before the first fit, as scikit-learn's `validate_data` does. It
    then reads back what was assigned, until the fit replaces that.
    """

    def __init__(self, path: str, otherwise: Any = None, *, settable: bool = True) -> None:
        self._path = path.split(".")
        self._read = attrgetter(path)
        self._otherwise = otherwise
        self._settable = settable

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self.__doc__ = "A fitted attribute: see the class's documentation."

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        fitted = estimator._fitted
        if fitted is None:
            item = vars(estimator).get(self._name)
        else:
            item = self._read(fitted)
            if item is None:
                item = self._otherwise
        if item is None:
            advice = ". Call fit first." if fitted is None else ""
            name = type(estimator).__name__
            raise AttributeError(f"{name!r} object has no attribute {self._name!r}{advice}")
        return item

    def __set__(self, estimator: Any, item: Any) -> None:
        if not self._settable:
            raise AttributeError(
                f"{self._name} describes the fit, and predictions would not follow a new value. "
                "Set the estimator's parameters, and fit it again."
            )
        if estimator._fitted is None:
            vars(estimator)[self._name] = item
        else:
            estimator._fitted = _edited(estimator._fitted, self._path, item)

    def __delete__(self, estimator: Any) -> None:
        self.__set__(estimator, None)


@lru_cache
def _defaults(kind: Any) -> list[tuple[str, Any]]:
    """Return each parameter's name with its default, or with MISSING if that is not valid.

    A small fit saves time by not checking these values again.
    """
    found = ((name, rule, getattr(kind, name, MISSING)) for name, rule in kind._rules.items())
    return [(name, default if rule.accepts(default) else MISSING) for name, rule, default in found]


@lru_cache
def _declared_defaults(kind: Any) -> dict[str, Any]:
    """Return the defaults in a class's signature, which takes as long to read as a small pickle."""
    declared = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in declared if each.default is not each.empty}


# From scikit-learn 1.10 on, its own estimators request `sample_weight` without being told to.
_RequestsWeights: Any = getattr(metadata_routing, "AutoRequestMixin", type("NoRequests", (), {}))


class Estimator(_RequestsWeights, BaseEstimator):
    """The base of every estimator, which checks parameters and stores the fitted value.

    A subclass gives the `_rules` of its parameters. It names the class of its fitted value in
    `_fitted_kind`, and for type checkers in an annotation of `_fitted`.
    """

    _rules: ClassVar[dict[str, Rule]] = {}
    _fitted_kind: ClassVar[type[Fitted]]
    _fitted: Any = None

    n_features_in_ = View("features.count")
    feature_names_in_ = View("features.names")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__ and cls.__module__.startswith("fastsvm."):
            cls.__doc__ = with_referrals_written_out(cls.__doc__)
            if cls.__name__ in sys.modules["fastsvm"].__all__:
                cls.__module__ = "fastsvm"  # other tools store this, so it must not move

    def _check_parameters(self) -> None:
        kind: Any = type(self)
        values = vars(self)
        rules = {
            name: kind._rules[name]
            for name, default in _defaults(kind)
            if values[name] is not default
        }
        check_parameters(kind.__name__, rules, values)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def _require_fitted(self: _HasFitted[FittedKind]) -> FittedKind:
        """Return the fitted value, or raise scikit-learn's NotFittedError."""
        fitted = self._fitted
        if fitted is None:
            check_is_fitted(self)
        assert fitted is not None
        return fitted

    def _needs_record(self) -> bool:
        """Return whether the next fit would read the training record, which is then stored too."""
        return False

    def _check_new_data(self, X: Data) -> Matrix:
        return check_new_data(self, self._require_fitted().features, X)

    def _stored_state(self, training_record: bool) -> dict[str, Any]:
        """Return the parameters and the fitted value, as pickles and model files hold them.

        Any other attribute that was set, such as the choice of `set_output`, counts as a parameter.
        """
        kind, fitted = type(self), self._fitted
        parameters = {
            name: item
            for name, item in vars(self).items()
            if name != "_fitted" and not isinstance(getattr(kind, name, None), View)
        }
        if fitted is not None and not (training_record or self._needs_record()):
            fitted = fitted.without_record()
        return {"parameters": parameters, "fitted": fitted and fitted.to_tree()}

    def _restore(self, state: dict[str, Any]) -> None:
        """Take on a stored state. A parameter that is newer than that state gets its default."""
        defaults = _declared_defaults(public_class(public_name(self)))
        for key, item in (defaults | state["parameters"]).items():
            setattr(self, key, item)
        if state["fitted"] is not None:
            self._fitted = self._fitted_kind.from_tree(state["fitted"])

    __reduce_ex__ = reduce_by_name

    def __getstate__(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, "state": Codec().encode(self._stored_state(False))}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        check_version(stored["version"])
        self._restore(
            upgraded(public_name(self), Codec().decode(stored["state"]), stored["version"])
        )

    def __copy__(self) -> Any:
        """Return a shallow copy, which unlike a pickle keeps the training record."""
        duplicate: Any = type(self).__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def _with(self, **parameters: Any) -> Any:
        """Return a copy with these parameters changed, and the same fitted value."""
        duplicate: Any = copy.copy(self)
        vars(duplicate).update(parameters)
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        duplicate: Any = type(self).__new__(type(self))
        memo[id(self)] = duplicate
        vars(duplicate).update(copy.deepcopy(vars(self), memo))
        return duplicate
