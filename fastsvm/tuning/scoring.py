"""What kind of score `scoring` is, and how it is applied to held-out rows.

scikit-learn has no public way to ask a scorer what `make_scorer` was given, or to add to that. The
private attributes that this takes are confined to `_parts_of` and `_with_options`.
"""

import copy
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from .._parameters import CALLABLE, NONE, Rule
from .._types import Array, Data
from .._validation import has_columns
from .metrics import OF_TARGETS, of_classes

_RANKINGS = (metrics.roc_auc_score, metrics.average_precision_score)
_SCORER_NAME = Rule(
    "one name from sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in metrics.get_scorer_names(),
)
SCORING = _SCORER_NAME | CALLABLE | NONE


class _Parts(NamedTuple):
    """What `make_scorer` was given. Any other callable is its own metric, and has no methods."""

    metric: Callable[..., Any]
    methods: list[str]  # those of a model that it can read, in the order that it tries them
    options: dict[str, Any]

    def takes(self, name: str) -> bool:
        return name in signature(self.metric).parameters


def _parts_of(scorer: Any) -> _Parts:
    if not hasattr(scorer, "_score_func"):
        return _Parts(scorer, [], {})
    methods = [str(method) for method in np.atleast_1d(scorer._response_method)]
    return _Parts(scorer._score_func, methods, scorer._kwargs)


def _with_options(scorer: Any, **defaults: Any) -> Any:
    """Return a copy of a scorer that gives its metric these options too, unless it has its own."""
    twin = copy.copy(scorer)
    twin._kwargs = defaults | scorer._kwargs
    return twin


def needs_probabilities(scoring: str) -> bool:
    return _parts_of(metrics.get_scorer(scoring)).methods == ["predict_proba"]


def with_positive_class(scoring: str, label: Any) -> Any:
    """Return a scorer whose positive class is `label`, or the name if the metric has none."""
    parts = _parts_of(scorer := metrics.get_scorer(scoring))
    has_choice = parts.takes("pos_label") and "pos_label" not in parts.options
    return _with_options(scorer, pos_label=label) if has_choice else scoring


class Scorer:
    """A scorer is a metric of one method's output, or else a function of a model and its rows.

    `classes` are empty for a regression, and for a matrix of labels.

    Attributes
    ----------
    method
        The method of the model whose output is scored, or None for a function of the model.
    reads_labels, is_ranking
        Whether that output is predicted classes, and whether the metric only orders the rows by it.
    pooled
        Whether the score is taken once on the rows of all folds. Each fold's model has an intercept
        and a scale of its own, so that is only for metrics that are known not to rank the values.
    own_metric
        The function of metrics.py that gives this score for many folds at once, if there is one.
    """

    def __init__(self, scoring: Any, model: Any, classes: Any) -> None:
        self.scoring = scoring
        known = of_classes(classes) if is_classifier(model) else OF_TARGETS
        self.own_metric = known.get(scoring) if isinstance(scoring, str | None) else None
        self._function: Any = None
        self.method: str | None = "predict"
        self.reads_labels = is_classifier(model)
        self.is_ranking, self.pooled, self.takes_weights = False, True, True
        if scoring is not None:
            self._read(metrics.check_scoring(model, scoring), model, classes)

    def _read(self, scorer: Any, model: Any, classes: Any) -> None:
        """Set the attributes from what the scorer is made of."""
        parts = _parts_of(scorer)
        self.method = self._first_method(model, parts.methods) if parts.methods else None
        self.reads_labels &= self.method == "predict"
        self.is_ranking = parts.metric in _RANKINGS and not self.reads_labels
        is_known = bool(parts.methods) and _is_scikit_learns(parts.metric)
        self.pooled = self.reads_labels or (is_known and not self.is_ranking)

        kinds = [each.kind for each in signature(parts.metric).parameters.values()]
        # One-vs-one ROC AUC has the parameter, and raises if it is used.
        is_ovo = self.is_ranking and len(classes) > 2 and parts.options.get("multi_class") == "ovo"
        has_parameter = parts.takes("sample_weight") or Parameter.VAR_KEYWORD in kinds
        self.takes_weights = has_parameter and not is_ovo

        # Without `labels`, a metric matches columns with the classes in y, which may lack one.
        reads_columns = self.pooled and self.method != "predict" and len(classes)
        needs_labels = reads_columns and parts.takes("labels")
        self._function = _with_options(scorer, labels=classes) if needs_labels else scorer

    def __str__(self) -> str:
        return f"scoring={self.scoring!r}"

    def _first_method(self, model: Any, methods: list[str]) -> str:
        for method in methods:
            if hasattr(model, method):
                return method
        remedy = "Pass probability=True" if is_classifier(model) else "Choose a regression score"
        raise ValueError(f"{self} needs {' or '.join(methods)}. {remedy}.")

    def __call__(self, model: Any, X: Data, y: Data, metadata: Mapping[str, Any]) -> float:
        if self._function is None:
            return float(model.score(X, y, **metadata))
        score = self._function(model, X, y, **metadata)
        if isinstance(score, Mapping):
            raise TypeError(
                f"{self} returned the scores {list(score)}, and a search chooses by one. "
                "Return that one."
            )
        return float(score)


def batched_method(scoring: Any, model: Any, y: Data) -> str | None:
    """Return the method whose output is scored, if it is one that batches of folds can give."""
    if y is None or has_columns(y):
        return None
    if scoring is None:
        return "predict"
    methods = _parts_of(metrics.check_scoring(model, scoring)).methods
    method = next((each for each in methods if hasattr(model, each)), None)
    return method if method in ("predict", "decision_function") else None


def _is_scikit_learns(metric: Any) -> bool:
    return str(getattr(metric, "__module__", "")).startswith("sklearn.metrics.")


class HeldOutRegressor(RegressorMixin, BaseEstimator):
    """Stands in for a model before a metric. What it is given as X is already the output."""

    def predict(self, X: Array) -> Array:
        return X


class HeldOutClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier. Its one method, of the given name, returns X as it is."""

    def __init__(self, classes: Any, method: str) -> None:
        def output(X: Any) -> Any:
            return X

        self.classes = self.classes_ = classes
        self.method = output.__name__ = method
        setattr(self, method, output)
