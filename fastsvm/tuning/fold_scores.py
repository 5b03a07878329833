"""Scores what the folds say of their held-out rows."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from .._solvers.folds import Fold, Folds
from .._types import Array, Data, Indices
from .._validation import take_rows
from .scoring import HeldOutClassifier, HeldOutRegressor, Scorer
from .task import Task

# What a scorer is called with: a model, and its X.
ModelAndRows: TypeAlias = tuple[Any, Data]
# A score, and if it is NaN the reason.
_Outcome: TypeAlias = tuple[float, str]

# A fold of so few rows predicts the same classes at most points, so its scores are remembered.
_FEW_ROWS = 16


class Scores(NamedTuple):
    overall: float
    by_fold: Array
    failure: str  # why a score is NaN, if one is


def fit_on_fold(model: Any, task: Task, X: Data, fold: Fold) -> ModelAndRows:
    """Fit an estimator on a fold's training rows. Return it, and the rows that it held out."""
    train = fold.training_rows(len(task.weight))
    if get_tags(model).input_tags.pairwise:
        X = take_rows(np.transpose(X), train).T
    if task.formulation.labels is not None:
        if isinstance(model.class_weight, dict):  # it may name a class that the fold lacks
            model.class_weight = dict.fromkeys(task.classes.tolist(), 1.0) | model.class_weight
        if task.formulation.described_in(fold)["present"].sum() < 2:
            model = DummyClassifier()
    model.fit(take_rows(X, train), task.y[train], task.weight[train])
    return model, take_rows(X, fold.test)


class FoldScorer:
    """Applies a scorer to what a CrossValidator gives, which must include its `answer_names`.

    `metadata` is for the scorer, and `y` is the task's in the form that the scorer is to see.
    `name_of` gives the name of a fold in messages, from its number.
    """

    def __init__(
        self,
        task: Task,
        folds: Folds,
        scorer: Scorer,
        metadata: Mapping[str, Any],
        y: Data = None,
        name_of: Callable[[int], str] = "fold {}".format,
    ) -> None:
        self._task, self._folds, self._scorer, self._metadata = task, folds, scorer, metadata
        self._y, self._name_of = task.y if y is None else y, name_of
        self._numbers = np.flatnonzero(folds.sizes).tolist()
        self._known: dict[tuple[int, bytes], _Outcome] = {}
        self.answer_names = [task.answer_name(scorer.method), task.answer_name("predict")]
        if scorer.is_ranking:
            self._require_two_classes()

    def _require_two_classes(self) -> None:
        """Raise if some fold holds out rows that all have one class."""
        truth, starts = self._task.truth[self._rows(None)], self._folds.starts[self._numbers]
        truth = truth.reshape(len(truth), -1)
        least, most = (each.reduceat(truth, starts) for each in (np.minimum, np.maximum))
        if (has_one_class := least.min(axis=1) == most.max(axis=1)).any():
            number = self._numbers[has_one_class.argmax()]
            raise ValueError(self._failure(number, "a ranking needs two classes"))

    def scores(
        self, answers: dict[str, Any], fit_fold: Callable[[Fold], ModelAndRows] | None
    ) -> Scores:
        """Return the overall score, which is pooled where it can be, and each fold's own.

        A scorer that is a function of a model gets one from `fit_fold`.
        """
        by_fold, failure = self.fold_scores(answers, fit_fold)
        if self._scorer.own_metric and self._scorer.pooled:
            as_one_fold = np.zeros_like(self._folds.fold_of)
            overall = float(self._by_own_metric(answers, as_one_fold, 1)[0])
            failure = self._failure(None, "they are too few") if math.isnan(overall) else ""
        elif self._scorer.pooled:
            overall, failure = self._score(self._stand_in(self._output(answers)), None)
        else:
            overall = float(by_fold[self._numbers].mean())
        return Scores(overall, by_fold, failure)

    def fold_scores(
        self, answers: dict[str, Any], fit_fold: Callable[[Fold], ModelAndRows] | None = None
    ) -> tuple[Array, str]:
        """Return the folds' scores, and the first reason that one is NaN."""
        folds, scorer = self._folds, self._scorer
        if scorer.own_metric:
            return self._by_own_metric(answers, folds.fold_of, len(folds)), ""
        with warnings.catch_warnings():
            if scorer.pooled:  # these are only for the table, and a small fold may well have none
                warnings.simplefilter("ignore")
            # Where other rankings return NaN, a precision-recall curve only warns.
            warnings.filterwarnings("error", "No positive class found")
            if scorer.method:
                output = self._output(answers)
                outcomes = [self._of_output(output[folds.places(n)], n) for n in self._numbers]
            else:
                assert fit_fold is not None
                outcomes = [self._score(fit_fold(folds[n]), n) for n in self._numbers]
        scores = np.full(len(folds), np.nan)
        scores[self._numbers] = [score for score, _ in outcomes]
        return scores, next((failure for _, failure in outcomes if failure), "")

    def scores_by_subset(self, answers: dict[str, Any]) -> Array:
        """Return each subset's score in each fold, or raise if one is undefined.

        The answers have the rows of the pool for one subset after another.
        """
        folds, size = self._folds, len(self._folds.pool)
        count = len(answers[self.answer_names[0]]) // size
        if self._scorer.own_metric:
            fold_of = (len(folds) * np.arange(count)[:, None] + folds.fold_of).ravel()
            scores = self._by_own_metric(answers, fold_of, count * len(folds)).reshape(count, -1)
        else:
            scores = np.empty((count, len(folds)))
            for subset, first in enumerate(range(0, count * size, size)):
                own = {name: values[first : first + size] for name, values in answers.items()}
                scores[subset], failure = self.fold_scores(own)
                if failure:
                    raise ValueError(failure)
        if (are_undefined := np.isnan(scores).any(axis=0)).any():
            raise ValueError(self._failure(int(are_undefined.argmax()), "it is NaN"))
        return scores

    def _by_own_metric(self, answers: dict[str, Any], fold_of: Indices, count: int) -> Array:
        """Return the scores of `count` groups of rows. The rows may go over the pool many times."""
        assert self._scorer.own_metric is not None
        task, folds = self._task, self._folds
        places = np.tile(np.arange(len(folds.pool)), len(fold_of) // len(folds.pool))
        weight = self._metadata.get("sample_weight")
        weight = np.ones(len(places)) if weight is None else np.asarray(weight)[folds.pool[places]]
        found = self._output(answers) if self._scorer.is_ranking else task.predictions(answers)
        truth = task.truth[folds.target_rows[places]]
        return self._scorer.own_metric(truth, found, weight, fold_of, count)

    def _output(self, answers: dict[str, Any]) -> Any:
        return self._task.output_of(str(self._scorer.method), answers)

    def _of_output(self, output: Any, number: int) -> _Outcome:
        if not (self._scorer.reads_labels and len(output) <= _FEW_ROWS):
            return self._score(self._stand_in(output), number)
        if (key := (number, output.tobytes())) not in self._known:
            self._known[key] = self._score(self._stand_in(output), number)
        return self._known[key]

    def _stand_in(self, output: Any) -> ModelAndRows:
        classes, method = self._task.classes, str(self._scorer.method)
        return (HeldOutClassifier(classes, method) if len(classes) else HeldOutRegressor()), output

    def _rows(self, number: int | None) -> Indices:
        """Return the rows of y that one fold, or all, are scored against."""
        rows = self._folds.target_rows
        return rows if number is None else rows[self._folds.places(number)]

    def _score(self, subject: ModelAndRows, number: int | None) -> _Outcome:
        """Score one fold or all. A failure gives NaN, as other points may yet have a score."""
        scorer, rows = self._scorer, self._rows(number)
        metadata = {name: self._at(value, rows) for name, value in self._metadata.items()}
        try:
            score = scorer(*subject, self._at(self._y, rows), metadata)
        except (ValueError, ArithmeticError, IndexError, UserWarning) as error:
            failure = self._failure(number, str(error))
            # These fail because of y, so no other parameters would help.
            if scorer.is_ranking or (scorer.reads_labels and number is None):
                raise ValueError(failure) from error
            return math.nan, failure
        return score, self._failure(number, "it is NaN") if math.isnan(score) else ""

    def _at(self, value: Any, rows: Indices) -> Any:
        """Metadata may have an entry for each row, or be the same for all."""
        by_row = np.shape(value)[:1] == self._task.weight.shape
        return take_rows(value, rows) if by_row else value

    def _failure(self, number: int | None, cause: str) -> str:
        name, cause = self._scorer, cause.rstrip(". ")
        if number is None:
            return f"{name} is undefined on the held-out rows: {cause}. Choose another score."
        labels, test = self._task.formulation.labels, self._rows(number)
        absent = [] if labels is None else np.delete(self._task.classes, labels[test]).tolist()
        fold = self._name_of(number)
        if len(test) > 1 and not absent:
            return f"{name} is undefined on {fold}: {cause}."
        rows = "1 row" if len(test) == 1 else f"{len(test)} rows"
        rows += f" and none of class {absent[0]!r}" if absent else ""
        return (
            f"{name} is undefined on {fold}, which holds out {rows}: {cause}. It is "
            "averaged over the folds, so each must give one. Use fewer or stratified folds, or "
            "another score."
        )
