"""Scores the predictions of held-out rows, and compares them with a constant answer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from .._types import Array
from .._wording import counted, listed
from ..tuning import metrics
from .output import rounded

_MOST_SHOWN_CLASSES = 10


@dataclass
class Outcome:
    """A model's answers for some rows. A class is given by its number, and an unknown one by −1."""

    task: str
    names: list[str]  # of the classes, or else of the targets or labels
    truth: Any
    predicted: Any
    scores: Any  # decision values: one for two classes, or else one for each
    weight: Any = None
    folds: Any = None  # each has a model of its own, so their scores cannot be ranked together
    others: dict[str, float] = field(default_factory=dict)

    def score(self, metric: metrics.Metric) -> float:
        return metrics.overall(metric, self.truth, self.predicted, self.weight)

    def confusion(self) -> Any:
        """Return the confusion matrix, with a row for each true class and one for unknown ones."""
        k = len(self.names)
        cells = np.zeros((k + 1, k), int)
        np.add.at(cells, (self.truth, self.predicted), 1)
        return cells

    def auc(self) -> float | None:
        """Return the mean AUC of the folds and classes that have rows on both sides, or None."""
        scores, areas = self.scores.reshape(len(self.scores), -1), []
        labels = [1] if scores.shape[1] == 1 else range(scores.shape[1])
        members = self.truth > 0 if self.truth.ndim == 2 else self.truth[:, None] == labels
        weight = np.ones(len(scores)) if self.weight is None else self.weight
        folds = np.zeros(len(scores)) if self.folds is None else self.folds
        for fold in np.unique(folds):
            rows = (folds == fold) & (weight > 0)
            for member, score in zip(members[rows].T, scores[rows].T, strict=True):
                if 0 < member.sum() < len(member):
                    areas.append(roc_auc_score(member, score, sample_weight=weight[rows]))
        return float(np.mean(areas)) if areas else None


def _of_classes(outcome: Outcome) -> dict[str, Any]:
    k, counts = len(outcome.names), outcome.confusion()
    totals = np.bincount(outcome.truth % (k + 1), outcome.weight, k + 1)  # unknown ones come last
    return {
        "accuracy": outcome.score(metrics.accuracy),
        "balanced_accuracy": outcome.score(metrics.balanced_accuracy),
        "roc_auc": outcome.auc(),
        "baseline": metrics.overall(
            metrics.accuracy, outcome.truth, totals[:k].argmax(), outcome.weight
        ),
        "baseline_class": outcome.names[totals[:k].argmax()],
        "classes": outcome.names,
        "class_counts": counts[:k].sum(axis=1),
        "n_unknown": counts[k].sum(),
        "confusion_matrix": counts[:k],
    }


def _of_labels(outcome: Outcome) -> dict[str, Any]:
    pair = (outcome.truth.astype(int), outcome.predicted)
    _, commonest = np.unique(outcome.truth, axis=0, return_inverse=True)
    shares = np.bincount(commonest.ravel(), outcome.weight)
    return {
        "accuracy": outcome.score(metrics.accuracy),
        "f1_micro": f1_score(*pair, average="micro", zero_division=0, sample_weight=outcome.weight),
        "roc_auc": outcome.auc(),
        "baseline": shares.max() / shares.sum(),
        "baseline_class": "the commonest set of labels",
    }


def _of_target(truth: Array, predicted: Array, weight: Array | None) -> dict[str, float]:
    def rmse(found: Any) -> float:
        return math.sqrt(-metrics.overall(metrics.squared_error, truth, found, weight))

    return {
        "r2": metrics.overall(metrics.r2, truth, predicted, weight),
        "rmse": rmse(predicted),
        "baseline": rmse(np.average(truth, weights=weight)),
    }


def _of_targets(outcome: Outcome) -> dict[str, Any]:
    truth, predicted = (
        each.reshape(len(each), -1).astype(float) for each in (outcome.truth, outcome.predicted)
    )
    scores = [_of_target(*pair, outcome.weight) for pair in zip(truth.T, predicted.T, strict=True)]
    means = {name: np.mean([each[name] for each in scores]) for name in scores[0]}
    return {
        "r2": means["r2"],
        "neg_root_mean_squared_error": -means["rmse"],
        "neg_mean_absolute_error": metrics.overall(
            metrics.absolute_error, truth, predicted, outcome.weight
        ),
        "baseline": -means["baseline"],
        "by_target": dict(zip(outcome.names, scores, strict=True)),
    }


def assess(outcome: Outcome) -> dict[str, Any]:
    """Return the scores, under the names of scikit-learn's scorers.

    `baseline` is the accuracy of the best constant answer, or minus its RMSE.
    """
    if outcome.task == "outliers":
        found = {"inliers": np.average(outcome.predicted > 0, weights=outcome.weight)}
    elif outcome.task == "regress":
        found = _of_targets(outcome)
    else:
        found = (_of_labels if outcome.truth.ndim == 2 else _of_classes)(outcome)
    return {"n_scored": len(outcome.predicted), **outcome.others, **found}


def _confusion_lines(quality: dict[str, Any]) -> Iterator[tuple[str, str]]:
    names = [name[:14] for name in quality["classes"]]
    cells = [
        ["is \\ said", *names],
        *(
            [name, *(f"{n:,}" for n in row)]
            for name, row in zip(names, quality["confusion_matrix"], strict=True)
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, (name, *row) in enumerate(cells):
        text = "  ".join([name.ljust(widths[0]), *map(str.rjust, row, widths[1:])])
        yield "confusion" if number == 0 else "", text


def quality_lines(quality: dict[str, Any], rows: str) -> Iterator[tuple[str, str]]:
    """Yield the headings and texts that show the scores. `rows` says which rows were scored."""
    yield "scored on", f"{counted(quality['n_scored'], 'row')}, {rows}"
    if "inliers" in quality:
        yield "flagged", f"{1 - quality['inliers']:.1%}"
    for name, each in quality.get("by_target", {}).items():
        which = f" of {name}" if len(quality["by_target"]) > 1 else ""
        verdict = ", NO BETTER than the mean" if each["r2"] <= 0 else ""
        yield f"r²{which}", f"{each['r2']:.3f}{verdict}"
        error, spread = rounded(each["rmse"]), rounded(each["baseline"])
        yield f"RMSE{which}", f"{error} (always answering the mean: {spread})"
    if "baseline_class" not in quality:
        return
    verdict = ", NO BETTER than that" if quality["accuracy"] <= quality["baseline"] else ""
    trivial = f"always answering {quality['baseline_class']}: {quality['baseline']:.1%}"
    yield "accuracy", f"{quality['accuracy']:.1%} ({trivial}){verdict}"
    if "class_counts" in quality:
        chance = 1 / max(int(np.count_nonzero(quality["class_counts"])), 1)
        yield "balanced accuracy", f"{quality['balanced_accuracy']:.1%} (chance: {chance:.1%})"
    else:
        yield "micro F1", f"{quality['f1_micro']:.3f}"
    if quality["roc_auc"] is not None:
        yield "AUC", f"{quality['roc_auc']:.3f} (chance: 0.5)"
    if "class_counts" in quality:
        counts = [
            f"{name}: {count:,}"
            for name, count in zip(quality["classes"], quality["class_counts"], strict=True)
        ]
        unknown = f"; {quality['n_unknown']:,} of unknown classes" if quality["n_unknown"] else ""
        yield "class counts", listed(counts) + unknown
        if len(counts) <= _MOST_SHOWN_CLASSES:
            yield from _confusion_lines(quality)
