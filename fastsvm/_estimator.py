"""An estimator is its parameters and one immutable value, which a fit replaces as its last step.

Parameters are the fields of a dataclass, whose `__init__` is what scikit-learn asks for.
"""

import copy
import inspect
import sys
from dataclasses import MISSING, dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import metadata_routing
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
    features: Features

    def without_record(self) -> "Fitted":
        """As it is stored by default: with no more of the training data than prediction needs."""
        return self


FITTED_SVM = Rule(
    "a fitted SVM or search",
    lambda value: hasattr(value, "predict") and hasattr(value, "n_features_in_"),
)


def _edited(value: Value, path: list[str], item: Any) -> Any:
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
        self._path, self._read = path.split("."), attrgetter(path)
        self._otherwise, self._settable = otherwise, settable

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self.__doc__ = "A fitted attribute: see the class's documentation."

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        fitted = estimator._fitted
        if fitted is None:
            item = vars(estimator).get(self._name)
        elif (item := self._read(fitted)) is None:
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
    """Each parameter's default, if valid. A small fit saves time by not checking it again."""
    found = ((name, rule, getattr(kind, name, MISSING)) for name, rule in kind._rules.items())
    return [(name, default if rule.accepts(default) else MISSING) for name, rule, default in found]


# From scikit-learn 1.10 on, its own estimators request `sample_weight` without being told to.
_RequestsWeights: Any = getattr(metadata_routing, "AutoRequestMixin", type("NoRequests", (), {}))


class Estimator(_RequestsWeights, BaseEstimator):
    """A subclass states the `_rules` of its parameters, and the kind of value that it fits."""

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

    def _require_fitted(self) -> Any:
        if self._fitted is None:
            check_is_fitted(self)
        return self._fitted

    def _check_new_data(self, X: Data) -> Matrix:
        return check_new_data(self, self._require_fitted().features, X)

    def _stored_state(self, training_record: bool) -> dict[str, Any]:
        """Its parameters include whatever else was set, such as the output of `set_output`."""
        kind, fitted = type(self), self._fitted
        parameters = {
            name: item
            for name, item in vars(self).items()
            if name != "_fitted" and not isinstance(getattr(kind, name, None), View)
        }
        if fitted is not None and not (training_record or parameters.get("warm_start")):
            fitted = fitted.without_record()
        return {"parameters": parameters, "fitted": fitted and fitted.to_tree()}

    def _restore(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the stored model takes its default."""
        declared = inspect.signature(public_class(public_name(self))).parameters.values()
        defaults = {each.name: each.default for each in declared if each.default is not each.empty}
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
        """Copies are not stored models, and keep the training record."""
        twin: Any = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _with(self, **parameters: Any) -> Any:
        """A copy with other parameters, and the same fitted value."""
        twin: Any = copy.copy(self)
        vars(twin).update(parameters)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin: Any = type(self).__new__(type(self))
        memo[id(self)] = twin
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin
