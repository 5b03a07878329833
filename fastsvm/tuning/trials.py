"""Scores what the folds say of their held-out rows."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from .._types import Array, Data, Indices
from .._validation import take_rows
from .folds import Fold, Folds
from .results import Trial
from .scoring import HeldOutClassifier, HeldOutRegressor, Scorer
from .tasks import Classification, Point, Task
from .validator import HeldOut

# What a scorer is called with: a model, and its X.
Subject = tuple[Any, Data]

_FEW_ROWS = 16


def answer_for(method: str | None, model: Any, n_classes: int) -> str:
    """What a fold must give, so that this method's output follows."""
    if method in ("predict_proba", "predict_log_proba"):
        return "probabilities"
    if method == "decision_function":
        return "scores" if n_classes > 2 and model.decision_function_shape == "ovr" else "decisions"
    return "scores" if n_classes > 2 and model.break_ties else "winners"


def output_of(method: str, values: Any, classes: Any) -> Any:
    """Turns the folds' answers into what this method returns."""
    if len(classes) and method == "predict":
        return classes[values.argmax(axis=1) if values.ndim == 2 else values]
    if method == "predict_log_proba":
        with np.errstate(divide="ignore"):
            return np.log(values)
    return values[:, 0] if method == "decision_function" and len(classes) == 2 else values


def stand_in(method: str, values: Any, classes: Any) -> Subject:
    model = HeldOutClassifier(classes, method) if len(classes) else HeldOutRegressor()
    return model, output_of(method, values, classes)


class Trials:
    """`model_at` makes the unfitted estimator of a point, and `metadata` is for the scorer."""

    def __init__(
        self,
        task: Task,
        folds: Folds,
        model_at: Callable[..., Any],
        scorer: Scorer,
        X: Data,
        y: Data,
        metadata: dict[str, Any],
    ) -> None:
        self._task, self._folds, self._model_at, self._scorer = task, folds, model_at, scorer
        self._X, self._y, self._metadata = X, y, metadata
        self._numbers = np.flatnonzero(folds.sizes).tolist()
        unfitted, k = model_at(), len(task.classes)
        # For the scorer, and for `predict`.
        self.answers = [answer_for(method, unfitted, k) for method in (scorer.method, "predict")]
        weight = task.costs(folds.pool) if scorer.scoring is None else metadata.get("sample_weight")
        self._weight = (
            np.ones(len(folds.pool)) if weight is None else np.asarray(weight)[folds.pool]
        )
        # A small fold's predicted classes are the same at most points.
        self._known: dict[tuple[int, bytes], tuple[float, str]] = {}
        for number in self._numbers if scorer.ranks else ():
            if len(np.unique(task.y[folds[number].test])) < 2:
                raise ValueError(self._failure(number, "a ranking needs two classes"))

    def score(self, point: Point, held_out: HeldOut, threads: int) -> Trial:
        task, folds, failure, in_tube = self._task, self._folds, "", 0.0
        values, found = (held_out.answers[answer] for answer in self.answers)
        if isinstance(task, Classification):
            truth = task.labels[folds.pool]
            found = found.argmax(axis=1) if found.ndim == 2 else found
        else:
            truth = task.y[folds.pool]
            inside = np.abs(found - truth) <= point["epsilon"]
            in_tube = float(np.average(inside, axis=0, weights=task.weight[folds.pool]).mean())
        if metric := self._scorer.by_fold:
            splits = metric(truth, found, self._weight, folds.fold_of, len(folds))
            score = float(metric(truth, found, self._weight, 0 * folds.fold_of, 1)[0])
            failure = self._failure(None, "they are too few") if math.isnan(score) else ""
        else:
            splits, failure = self._by_fold(point, values, threads)
            score = float(splits[self._numbers].mean())
            if self._scorer.pooled:
                score, failure = self._score(self._stand_in(values), None)
        facts = held_out.n_iter, held_out.converged, held_out.at_bound, in_tube, failure
        return Trial(point, score, splits, *facts, predictions=found)

    def _by_fold(self, point: Point, values: Any, threads: int) -> tuple[Array, str]:
        """The folds' scores, and the first reason that one is NaN."""
        scorer, scores, failures = self._scorer, np.full(len(self._folds), np.nan), []
        with warnings.catch_warnings():
            if scorer.pooled:  # these are only for the table, and a small fold may well have none
                warnings.simplefilter("ignore")
            # Where other rankings return NaN, a precision-recall curve only warns.
            warnings.filterwarnings("error", "No positive class found")
            for number in self._numbers:
                own = values[self._folds.places(number)]
                if not scorer.method:
                    outcome = self._score(self._fitted(point, self._folds[number], threads), number)
                elif not (scorer.reads_labels and len(own) <= _FEW_ROWS):
                    outcome = self._score(self._stand_in(own), number)
                else:
                    if (key := (number, own.tobytes())) not in self._known:
                        self._known[key] = self._score(self._stand_in(own), number)
                    outcome = self._known[key]
                scores[number] = outcome[0]
                failures += [outcome[1]] if outcome[1] else []
        return scores, failures[0] if failures else ""

    def _stand_in(self, values: Array) -> Subject:
        return stand_in(str(self._scorer.method), values, self._task.classes)

    def _fitted(self, point: Point, fold: Fold, threads: int) -> Subject:
        """A function may ask anything of its model, so it gets one that was really fitted."""
        task, X = self._task, self._X
        train = fold.training_rows(len(task.y))
        # Or it would share the cores with the search that is waiting for it.
        model = self._model_at(**point).set_params(n_jobs=threads)
        if get_tags(model).input_tags.pairwise:
            X = take_rows(np.transpose(X), train).T
        if isinstance(task, Classification):
            if isinstance(model.class_weight, dict):  # it may name a class that the fold lacks
                model.class_weight = dict.fromkeys(task.classes.tolist(), 1.0) | model.class_weight
            if task.classes_trained(fold).sum() < 2:
                model = DummyClassifier()
        model.fit(take_rows(X, train), task.y[train], task.weight[train])
        return model, take_rows(X, fold.test)

    def _score(self, subject: Subject, number: int | None) -> tuple[float, str]:
        """The score of one fold or of all, or NaN and the reason. Other points may yet have one."""
        scorer = self._scorer
        rows = self._folds.pool if number is None else self._folds[number].test
        metadata = {name: self._at(value, rows) for name, value in self._metadata.items()}
        try:
            score = scorer(*subject, self._at(self._y, rows), metadata)
        except (ValueError, ArithmeticError, IndexError, UserWarning) as error:
            failure = self._failure(number, str(error))
            # These fail because of y, so no other parameters would help.
            if scorer.ranks or (scorer.reads_labels and number is None):
                raise ValueError(failure) from error
            return math.nan, failure
        return score, self._failure(number, "it is NaN") if math.isnan(score) else ""

    def _at(self, value: Any, rows: Indices) -> Any:
        """Metadata may have an entry for each row, or be the same for all."""
        by_row = np.shape(value)[:1] == self._task.y.shape[:1]
        return take_rows(value, rows) if by_row else value

    def _failure(self, number: int | None, cause: str) -> str:
        name, cause = self._scorer, cause.rstrip(". ")
        if number is None:
            return f"{name} is undefined on the held-out rows: {cause}. Choose another score."
        task, test, absent = self._task, self._folds[number].test, []
        if isinstance(task, Classification):
            absent = np.delete(task.classes, task.labels[test]).tolist()
        if len(test) > 1 and not absent:
            return f"{name} is undefined on fold {number}: {cause}."
        rows = f"{len(test)} row{'s' * (len(test) > 1)}"
        rows += f" and none of class {absent[0]!r}" if absent else ""
        return (
            f"{name} is undefined on fold {number}, which holds out {rows}: {cause}. It is "
            "averaged over the folds, so each must give one. Use fewer or stratified folds, or a "
            "score that is pooled, such as the default."
        )
