"""How good predictions of held-out rows are, beside those that need no model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import metrics

from .._types import Array
from .output import counted, listed, rounded

_MOST_SHOWN_CLASSES = 10


@dataclass
class Outcome:
    """What a model said of some rows. Classes are their numbers, and an unknown one is −1."""

    task: str
    names: list[str]  # of the classes, or else of the targets or labels
    truth: Any
    predicted: Any
    scores: Any  # decision values: one for two classes, or else one for each
    weight: Any = None
    folds: Any = None  # each has a model of its own, so their scores cannot be ranked together
    others: dict[str, float] = field(default_factory=dict)

    def confusion(self, weight: Any = None) -> Any:
        """A row for each true class and a last for unknown ones, of counts or of these weights."""
        k = len(self.names)
        cells = np.zeros((k + 1, k), int if weight is None else float)
        np.add.at(cells, (self.truth, self.predicted), 1 if weight is None else weight)
        return cells

    def auc(self) -> float | None:
        """The mean over the folds and the classes, wherever both kinds of row occur."""
        scores, areas = self.scores.reshape(len(self.scores), -1), []
        labels = [1] if scores.shape[1] == 1 else range(scores.shape[1])
        members = self.truth > 0 if self.truth.ndim == 2 else self.truth[:, None] == labels
        weight = np.ones(len(scores)) if self.weight is None else self.weight
        folds = np.zeros(len(scores)) if self.folds is None else self.folds
        for fold in np.unique(folds):
            rows = (folds == fold) & (weight > 0)
            for member, score in zip(members[rows].T, scores[rows].T, strict=True):
                if 0 < member.sum() < len(member):
                    areas.append(metrics.roc_auc_score(member, score, sample_weight=weight[rows]))
        return float(np.mean(areas)) if areas else None


def _of_classes(outcome: Outcome) -> dict[str, Any]:
    k, counts, weights = len(outcome.names), outcome.confusion(), outcome.confusion(outcome.weight)
    totals, right = weights.sum(axis=1), np.append(weights.diagonal(), 0)
    return {
        "accuracy": right.sum() / totals.sum(),
        "balanced_accuracy": np.mean(right[totals > 0] / totals[totals > 0]),
        "roc_auc": outcome.auc(),
        "baseline": totals[:k].max() / totals.sum(),
        "baseline_class": outcome.names[totals[:k].argmax()],
        "classes": outcome.names,
        "class_counts": counts[:k].sum(axis=1),
        "n_unknown": counts[k].sum(),
        "confusion_matrix": counts[:k],
    }


def _of_labels(outcome: Outcome) -> dict[str, Any]:
    pair = (outcome.truth.astype(int), outcome.predicted)
    options = {"sample_weight": outcome.weight}
    _, commonest = np.unique(outcome.truth, axis=0, return_inverse=True)
    shares = np.bincount(commonest.ravel(), outcome.weight)
    return {
        "accuracy": metrics.accuracy_score(*pair, **options),
        "f1_micro": metrics.f1_score(*pair, average="micro", zero_division=0, **options),
        "roc_auc": outcome.auc(),
        "baseline": shares.max() / shares.sum(),
        "baseline_class": "the commonest set of labels",
    }


def _of_targets(outcome: Outcome) -> dict[str, Any]:
    truth, predicted = (
        each.reshape(len(each), -1).astype(float) for each in (outcome.truth, outcome.predicted)
    )

    def mean(values: Array) -> Any:
        return np.average(values, axis=0, weights=outcome.weight)

    errors = np.sqrt(mean((predicted - truth) ** 2))
    spreads = np.sqrt(mean((truth - mean(truth)) ** 2))
    r2 = 1 - (errors / np.where(spreads, spreads, np.nan)) ** 2
    return {
        "r2": r2.mean(),
        "neg_root_mean_squared_error": -errors.mean(),
        "neg_mean_absolute_error": -mean(np.abs(predicted - truth)).mean(),
        "baseline": -spreads.mean(),
        "by_target": {
            name: {"r2": a, "rmse": b, "baseline": c}
            for name, a, b, c in zip(outcome.names, r2, errors, spreads, strict=True)
        },
    }


def assess(outcome: Outcome) -> dict[str, Any]:
    """By the names of scikit-learn's scorers. `baseline` is an accuracy, or minus an RMSE."""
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
        yield "confusion" * (number == 0), text


def quality_lines(quality: dict[str, Any], rows: str) -> Iterator[tuple[str, str]]:
    """`rows` says which were scored."""
    yield "scored on", f"{counted(quality['n_scored'], 'row')}, {rows}"
    if "inliers" in quality:
        yield "flagged", f"{1 - quality['inliers']:.1%}"
    for name, each in quality.get("by_target", {}).items():
        which = f" of {name}" * (len(quality["by_target"]) > 1)
        yield (
            f"r²{which}",
            f"{each['r2']:.3f}" + ", NO BETTER than the mean" * bool(each["r2"] <= 0),
        )
        error, spread = rounded(each["rmse"]), rounded(each["baseline"])
        yield f"RMSE{which}", f"{error} (always answering the mean: {spread})"
    if "baseline_class" not in quality:
        return
    verdict = ", NO BETTER than that" * bool(quality["accuracy"] <= quality["baseline"])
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
        yield (
            "class counts",
            listed(counts)
            + f"; {quality['n_unknown']:,} of unknown classes" * bool(quality["n_unknown"]),
        )
        if len(counts) <= _MOST_SHOWN_CLASSES:
            yield from _confusion_lines(quality)
