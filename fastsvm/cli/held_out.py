"""Cross-validates what `train` is about to fit. Each fold prepares and tunes afresh."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.metrics import get_scorer

from .output import progress
from .quality import Outcome
from .training_data import TrainingData

FOLDS = 5
# With more rows than this, or than the second figure for a search, one fold is enough by default.
_MANY_ROWS, _MANY_TUNED_ROWS = 25_000, 5000


def class_sizes(data: TrainingData) -> list[int]:
    has_classes = data.task == "classify" and data.y.ndim == 1
    return list(map(int, np.unique(data.y, return_counts=True)[1])) if has_classes else []


def usual_folds(data: TrainingData) -> int:
    """Return the default number of folds, which is at most the size of the largest class.

    With more, the classes that a fold holds out would be the rarest in its training rows, and would
    never be predicted.
    """
    return min(FOLDS, _count_units(data), max(max(class_sizes(data), default=FOLDS), 2))


def splitter(data: TrainingData, k: int, seed: int) -> Any:
    """Return a splitter that shuffles, as files are often sorted, and keeps groups together."""
    stratify = max(class_sizes(data), default=0) >= k
    name = "KFold" if data.fold_groups is None else "GroupKFold"
    name = f"Stratified{name}" if stratify else name
    return getattr(model_selection, name)(k, shuffle=True, random_state=seed)


def _count_units(data: TrainingData) -> int:
    """Return the number of rows, or of groups if they stay together."""
    return int(data.X.shape[0] if data.fold_groups is None else len(np.unique(data.fold_groups)))


def _scores(model: Any, X: Any, classes: Any) -> Any:
    """Return a fold's decision values, with a column for each class, even one that it lacks."""
    values = model.decision_function(X)
    if classes is None or len(classes) == 2:
        return values
    spread = np.zeros((len(values), len(classes)))
    spread[:, classes.searchsorted(model.classes_)] = (
        np.outer(values, [-1, 1]) if values.ndim == 1 else values
    )
    return spread


def _score(model: Any, held: TrainingData, options: Namespace) -> float:
    try:
        return float(get_scorer(options.scorer)(model, held.X, held.y, sample_weight=held.weight))
    except ValueError:  # the fold lacks a class, and the mean is over the others
        return np.nan


def cross_validate(
    fit: Callable[[TrainingData], Any], data: TrainingData, options: Namespace
) -> tuple[Outcome, str] | None:
    """Return the held-out answers and a phrase for how rows were held out, or None if none are."""
    n, units = data.X.shape[0], _count_units(data)
    k, kind = options.cv or usual_folds(data), "rows" if data.groups is None else "groups"
    if k > units:
        raise ValueError(f"--cv {k} is more folds than the {units} {kind}. Use fewer.")
    if options.cv == 0 or k < 2 or (options.cv is None and n < 2 * FOLDS):
        return None
    many = _MANY_TUNED_ROWS if options.tune or data.is_automatic else _MANY_ROWS
    count = 1 if not options.cv and n > many else k
    classes = np.unique(data.y) if data.task == "classify" and data.y.ndim == 1 else None
    tests, predictions, scores, scored = [], [], [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit on all rows says what there is to say
        splits = splitter(data, k, options.seed).split(np.zeros(n), data.y, data.fold_groups)
        for train, test in progress(
            "cross-validation", "fold", iterable=islice(splits, count), total=count
        ):
            if not len(test):
                continue
            tests.append(test)
            part, held = data.rows(train), data.rows(test)
            if classes is not None and len(np.unique(part.y)) == 1:  # the rest are held out
                predictions.append(np.repeat(part.y[:1], len(test)))
                scores.append(np.zeros((len(test), len(classes))[: 1 + (len(classes) > 2)]))
                continue
            predictions.append((model := fit(part)).predict(held.X))
            scores.append(
                predictions[-1] if data.task == "regress" else _scores(model, held.X, classes)
            )
            if options.scoring:
                scored.append(_score(model, held, options))
    held, predicted = data.rows(np.concatenate(tests)), np.concatenate(predictions)
    truth, names = held.y, data.outputs or [data.origin["target"] or "target"]
    if classes is not None:
        truth, predicted = classes.searchsorted(truth), classes.searchsorted(predicted)
        names = [data.origin["spellings"].get(label, str(label)) for label in classes.tolist()]
    folds = np.repeat(range(len(tests)), [len(test) for test in tests])
    scored = [score for score in scored if not np.isnan(score)]
    if options.scoring and not scored:
        raise ValueError(
            f"--scoring {options.scoring} has no value in any fold. It may need every class in "
            "each. Leave it out."
        )
    others = {options.scoring: float(np.mean(scored))} if scored else {}
    outcome = Outcome(
        data.task, names, truth, predicted, np.concatenate(scores), held.weight, folds, others
    )
    how = (
        f"each held out in {k}-fold cross-validation" if count > 1 else "held out from a trial fit"
    )
    return outcome, how if data.groups is None else f"{how}, by group"
