"""Cross-validates one point: fits its folds, and scores their held-out rows."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from .._runtime import Job
from .._types import Array, Data, Indices
from .._validation import take_rows
from .folds import Fold
from .results import Trial
from .scoring import HeldOutClassifier, HeldOutRegressor, Scorer
from .tasks import Classification, Point
from .validator import Validator

# What a scorer is called with: a model, and its X.
Subject = tuple[Any, Data]


def _answer_for(method: str | None, model: Any, n_classes: int) -> str:
    """What a fold must give, so that this method's output follows."""
    if method in ("predict_proba", "predict_log_proba"):
        return "probabilities"
    if method == "decision_function":
        return "scores" if n_classes > 2 and model.decision_function_shape == "ovr" else "decisions"
    return "scores" if n_classes > 2 and model.break_ties else "winners"


class Trials:
    """`model_at` makes the unfitted estimator of a point, and `metadata` is for the scorer."""

    def __init__(
        self,
        validator: Validator,
        model_at: Callable[..., Any],
        scorer: Scorer,
        X: Data,
        y: Data,
        metadata: dict[str, Any],
        job: Job,
    ) -> None:
        self._validator, self._task, self._job = validator, validator.task, job
        self._model_at, self._scorer = model_at, scorer
        self._X, self._unfitted = X, model_at()
        self._folds = {n: fold for n, fold in enumerate(validator.folds) if len(fold.test)}
        self._pool = np.concatenate([fold.test for fold in validator.folds])
        if scorer.scoring is None:
            y, metadata = self._task.y, {"sample_weight": self._task.costs(self._pool)}
        # By the number of the fold, or None for all of them pooled.
        held_out: dict[Any, Indices] = (
            {None: self._pool} if scorer.pooled else {n: f.test for n, f in self._folds.items()}
        )
        self._truths = {
            number: (self._at(y, rows), {name: self._at(v, rows) for name, v in metadata.items()})
            for number, rows in held_out.items()
        }
        for number, fold in self._folds.items() if scorer.ranks else ():
            if len(np.unique(self._task.y[fold.test])) < 2:
                raise ValueError(self._failure(number, "a ranking needs two classes"))

    def run(self, point: Point, n_points: int) -> Trial:
        task, method = self._task, self._scorer.method
        answer = _answer_for(method, self._unfitted, len(getattr(task, "classes", ())))
        parts, n_iter, converged = {}, 0, True
        for number, solved in enumerate(self._validator.solve(point, n_points, answer)):
            if len(solved.fold.test):
                parts[number] = task.held_out(solved, answer, self._job)
            if solved.variant == 0:  # the reports are those of its whole batch
                n_iter += int(solved.solutions.reports.n_iter.sum())
                converged &= solved.solutions.reports.converged
        values, in_tube = np.concatenate(list(parts.values())), 0.0
        if "epsilon" in point:
            inside = np.abs(values - task.y[self._pool]) <= point["epsilon"]
            in_tube = float(np.average(inside, weights=task.weight[self._pool]))
        if self._scorer.pooled:
            score, failure = self._score(self._stand_in(values), None)
        elif method:
            score, failure = self._mean(self._stand_in(parts[n]) for n in self._folds)
        else:
            score, failure = self._mean(self._fitted(point, fold) for fold in self._folds.values())
        return Trial(point, "grid", score, n_iter, converged, in_tube, failure)

    def _stand_in(self, values: Array) -> Subject:
        """Turns the folds' answers into what the scorer's method returns."""
        if not isinstance(self._task, Classification):
            return HeldOutRegressor(), values
        classes, method = self._task.classes, str(self._scorer.method)
        if method == "predict":
            values = classes[values.argmax(axis=1) if values.ndim == 2 else values]
        elif method == "predict_log_proba":
            with np.errstate(divide="ignore"):
                values = np.log(values)
        elif method == "decision_function" and len(classes) == 2:
            values = values[:, 0]
        return HeldOutClassifier(classes, method), values

    def _fitted(self, point: Point, fold: Fold) -> Subject:
        """A function may ask anything of its model, so it gets one that was really fitted."""
        task, X = self._task, self._X
        train = fold.training_rows(len(task.y))
        # Or it would share the cores with the search that is waiting for it.
        model = self._model_at(**point).set_params(n_jobs=self._job.execution()[0])
        if get_tags(model).input_tags.pairwise:
            X = take_rows(np.transpose(X), train).T
        if isinstance(task, Classification):
            if isinstance(model.class_weight, dict):  # it may name a class that the fold lacks
                model.class_weight = dict.fromkeys(task.classes.tolist(), 1.0) | model.class_weight
            if task.classes_trained(fold).sum() < 2:
                model = DummyClassifier()
        model.fit(take_rows(X, train), task.y[train], task.weight[train])
        return model, take_rows(X, fold.test)

    def _mean(self, subjects: Iterator[Subject]) -> tuple[float, str]:
        scores = []
        with warnings.catch_warnings():
            # Where other rankings return NaN, a precision-recall curve only warns.
            warnings.filterwarnings("error", "No positive class found")
            for number, subject in zip(self._folds, subjects, strict=True):
                score, failure = self._score(subject, number)
                if failure:
                    return score, failure
                scores.append(score)
        return sum(scores) / len(scores), ""

    def _score(self, subject: Subject, number: int | None) -> tuple[float, str]:
        """The score, or NaN and the reason. Other points may yet have one."""
        try:
            score = self._scorer(*subject, *self._truths[number])
        except (ValueError, ArithmeticError, IndexError, UserWarning) as error:
            failure = self._failure(number, str(error))
            if self._scorer.reads_labels or self._scorer.ranks:  # y is at fault, at any point
                raise ValueError(failure) from error
            return math.nan, failure
        return score, self._failure(number, "it is NaN") if math.isnan(score) else ""

    def _at(self, value: Any, rows: Indices) -> Any:
        """Metadata may have an entry for each row, or be the same for all."""
        by_row = np.shape(value)[:1] == self._task.y.shape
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
