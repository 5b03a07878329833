"""What kind of score `scoring` is, and how it is applied to held-out rows."""

import copy
from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from .._types import Array, Data
from .metrics import OF_CLASSES, OF_TARGETS

_RANKINGS = (metrics.roc_auc_score, metrics.average_precision_score)


def _methods(scorer: Any) -> list[str]:
    """Return the methods of a model that a scorer can read, in the order that it tries them."""
    return list(map(str, np.atleast_1d(scorer._response_method)))


def needs_probabilities(scoring: str) -> bool:
    return _methods(metrics.get_scorer(scoring)) == ["predict_proba"]


def with_positive_class(scoring: str, label: Any) -> Any:
    """Return a scorer whose positive class is `label`, or the name if the metric has none."""
    scorer = metrics.get_scorer(scoring)
    if "pos_label" not in signature(scorer._score_func).parameters or "pos_label" in scorer._kwargs:
        return scoring
    scorer._kwargs["pos_label"] = label
    return scorer


class Scorer:
    """A scorer is a metric of one method's output, or else a function of a model and its rows.

    Each fold's model has an intercept and a scale of its own, so their values must not be ranked
    together. Scores are `pooled` over the folds only where they are known not to do that.
    """

    def __init__(self, scoring: Any, model: Any, classes: Any) -> None:
        self.scoring = scoring
        self.function: Any = None if scoring is None else metrics.check_scoring(model, scoring)
        # scikit-learn has no public way to ask what `make_scorer` was given.
        metric = getattr(self.function, "_score_func", None)
        self.method = "predict" if scoring is None else None
        if metric is not None:
            self.method = self._first_method(model)
        self.reads_labels = self.method == "predict" and is_classifier(model)
        self.ranks = metric in _RANKINGS and not self.reads_labels
        is_known = str(getattr(metric, "__module__", "")).startswith("sklearn.metrics.")
        self.pooled = scoring is None or self.reads_labels or (is_known and not self.ranks)
        known = OF_CLASSES if is_classifier(model) else OF_TARGETS
        self.by_fold = known.get(scoring) if isinstance(scoring, str | None) else None
        self.takes_weights = True
        if scoring is not None:
            self._read_arguments(metric or self.function, classes)

    def _read_arguments(self, function: Any, classes: Any) -> None:
        parameters, options = signature(function).parameters, getattr(self.function, "_kwargs", {})
        takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
        # One-vs-one ROC AUC has the parameter, and raises if it is used.
        is_ovo = self.ranks and len(classes) > 2 and options.get("multi_class") == "ovo"
        self.takes_weights = ("sample_weight" in parameters or takes_any) and not is_ovo
        if self.pooled and self.method != "predict" and "labels" in parameters:
            # Or it would match columns with the classes in y, of which a rare one may be absent.
            self.function = copy.copy(self.function)
            self.function._kwargs = {"labels": classes, **options}

    def __str__(self) -> str:
        return f"scoring={self.scoring!r}"

    def _first_method(self, model: Any) -> str:
        methods = _methods(self.function)
        for method in methods:
            if hasattr(model, method):
                return method
        remedy = "Pass probability=True" if is_classifier(model) else "Choose a regression score"
        raise ValueError(f"{self} needs {' or '.join(methods)}. {remedy}.")

    def __call__(self, model: Any, X: Data, y: Data, metadata: Mapping[str, Any]) -> float:
        if self.function is None:
            return float(model.score(X, y, **metadata))
        score = self.function(model, X, y, **metadata)
        if isinstance(score, Mapping):
            raise TypeError(
                f"{self} returned the scores {list(score)}, and a search chooses by one. "
                "Return that one."
            )
        return float(score)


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
