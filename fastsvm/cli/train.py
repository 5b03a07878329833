"""``fastsvm train``: from a file to a saved model, and an account of it."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold

from ..estimators.classifiers import SVC
from ..estimators.one_class import OneClassSVM
from ..estimators.regressors import SVR
from ..io import TableModel
from ..io.archive import write_model
from ..io.atomic import replacing
from ..kernels.steps import PARAMETERS
from ..tuning.estimators import SVCCV, SVRCV
from .describe import SCORE_NAMES, fact_lines, model_facts
from .output import as_json, counted, listed, print_lines, progress, refuse_overwriting, score_text
from .picture import Picture
from .source import opened
from .training_data import TrainingData, read_training_data

# The library's own default would flag half of the rows.
_OUTLIER_SHARE = 0.05
_TUNING_FOLDS = 5
_TASK_OPTIONS = {
    "C": ("classify", "regress"),
    "epsilon": ("regress",),
    "nu": ("outliers",),
    "balanced": ("classify",),
    "search": ("classify", "regress"),
}


def _given_parameters(options: Namespace, task: str) -> dict[str, Any]:
    """An option that would have no effect is a misunderstanding, so it is refused."""
    names = (*_TASK_OPTIONS, "gamma", "degree", "coef0")
    values = {name: getattr(options, name) for name in names}
    given = {name: v for name, v in values.items() if v is not None and v is not False}
    for name in given:
        if name in _TASK_OPTIONS and task not in _TASK_OPTIONS[name]:
            tasks = " or ".join(_TASK_OPTIONS[name])
            raise ValueError(f"--{name} is for --task {tasks}, and the task here is {task}.")
        if name not in _TASK_OPTIONS and name not in PARAMETERS[options.kernel]:
            raise ValueError(f"the {options.kernel} kernel has no --{name}. Leave it out.")
    if "search" in given and not options.tune:
        raise ValueError("--search chooses how --tune searches. Pass --tune too.")
    if given.pop("balanced", False):
        given["class_weight"] = "balanced"
    return given


def _folds(data: TrainingData, k: int, seed: int) -> Any:
    """Shuffled, as files are often sorted."""
    stratify = data.task == "classify" and np.unique(data.y, return_counts=True)[1].max() >= k
    return (StratifiedKFold if stratify else KFold)(k, shuffle=True, random_state=seed)


def _estimator(data: TrainingData, options: Namespace) -> Any:
    given = {"kernel": options.kernel, **_given_parameters(options, data.task)}
    if data.task == "outliers":
        tuned = {"gamma": "gram_variance"} if options.tune else {}
        return OneClassSVM(**{"nu": _OUTLIER_SHARE, **tuned, **given})
    if data.task == "classify":
        given |= {"probability": options.probability, "random_state": options.seed}
    if not options.tune:
        return (SVC if data.task == "classify" else SVR)(**given)
    for name in given.keys() & {"C", "gamma", "epsilon"}:
        given[f"{name}s"] = [given.pop(name)]
    folds = _folds(data, min(_TUNING_FOLDS, max(data.X.shape[0] // 2, 2)), options.seed)
    return (SVCCV if data.task == "classify" else SVRCV)(cv=folds, **given)


def _score(data: TrainingData, predicted: Any) -> float:
    if data.task == "outliers":
        return float(np.mean(predicted > 0))
    return float((accuracy_score if data.task == "classify" else r2_score)(data.y, predicted))


def _cross_validate(model: TableModel, data: TrainingData, options: Namespace) -> float:
    """The score of the pooled held-out predictions. Each fold prepares and tunes afresh."""
    n_rows = data.X.shape[0]
    if options.cv > n_rows:
        raise ValueError(f"--cv {options.cv} is more folds than the {n_rows} rows. Use fewer.")
    model = clone(model)
    if data.task == "classify":
        model.set_params(estimator__probability=False)
    rows = getattr(data.X, "iloc", data.X)
    predicted = np.ones(n_rows) if data.y is None else np.empty_like(data.y)
    splits = _folds(data, options.cv, options.seed).split(predicted, data.y)
    for train, test in progress("cross-validation", "fold", iterable=splits, total=options.cv):
        y = None if data.y is None else data.y[train]
        if data.task == "classify" and len(labels := np.unique(data.y[train])) == 1:
            predicted[test] = labels[0]  # the other class's only row is held out
        else:
            predicted[test] = model.fit(rows[train], y).predict(rows[test])
    return _score(data, predicted)


def _fit(data: TrainingData, options: Namespace) -> tuple[TableModel, dict[str, float]]:
    estimator = _estimator(data, options).set_params(n_jobs=options.threads)
    missing = "median" if options.missing == "median" else "error"
    model = TableModel(estimator, scale=options.scale, missing=missing)
    scores = {"cv_score": _cross_validate(model, data, options)} if options.cv else {}
    estimator.set_params(verbose=sys.stderr.isatty())
    model.fit(data.X, data.y)
    model._origin = data.origin | {"missing": options.missing}
    # These belong to this run, and not to the machine that predicts.
    for part in (estimator, model.estimator_, getattr(model.estimator_, "best_estimator_", None)):
        if part is not None:
            part.set_params(verbose=False, n_jobs=None)
    return model, scores


def _free_name(data: str) -> str:
    """A file that was not named is never overwritten."""
    stem = "model" if data == "-" else Path(data).stem
    names = chain([f"{stem}.fsvm"], (f"{stem}-{number}.fsvm" for number in count(2)))
    return next(name for name in names if not Path(name).exists())


def _lines(facts: dict[str, Any], data: TrainingData, options: Namespace) -> Iterator[Any]:
    yield "data", f"{counted(facts['n_samples'], 'row')}, {data.form}"
    if data.n_dropped:
        yield "dropped", f"{counted(data.n_dropped, 'row')} with missing values"
    for names, reason in ((data.row_names, "row names"), (data.dates, "dates")):
        if names:
            yield "left out", f"{listed(names)} ({reason}; --keep overrules)"
    yield from fact_lines(facts)
    name = facts["score_name"]
    yield f"training {name}", score_text(name, facts["training_score"])
    if options.cv:
        yield f"{options.cv}-fold {name}", score_text(name, facts["cv_score"])
    yield "saved", listed(list(filter(None, [facts["model"], options.plot])))


def run(options: Namespace) -> None:
    output = options.output or _free_name(options.data)
    refuse_overwriting(output, options.data)
    refuse_overwriting(options.plot, options.data, output)
    picture = Picture(options.plot) if options.plot else None
    with ExitStack() as files:  # opened first, so that a bad path is found before the work
        model_file = files.enter_context(replacing(output))
        picture_file = files.enter_context(replacing(options.plot)) if picture else None
        with opened(options.data, options.encoding) as source:
            data = read_training_data(source, options)
        model, scores = _fit(data, options)
        predicted = model.predict(data.X)
        write_model(model, model_file)
        if picture and picture_file:
            picture.save(picture_file, model, data, predicted)
    facts = model_facts(model) | scores
    facts |= {
        "n_samples": data.X.shape[0],
        "n_dropped": data.n_dropped,
        "row_names": data.row_names,
        "dates": data.dates,
        "score_name": SCORE_NAMES[data.task],
        "training_score": _score(data, predicted),
        "model": output,
    }
    if options.json:
        print(as_json(facts))
    else:
        print_lines(_lines(facts, data, options))
