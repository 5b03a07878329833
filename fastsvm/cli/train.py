"""``fastsvm train``: from a file to a saved model, and an account of it."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from .._model.conformal import error_fields
from .._model.resolve import resolve
from .._wording import counted, listed
from ..auto.estimators import AutoSVC, AutoSVR
from ..estimators.classifiers import SVC
from ..estimators.one_class import OneClassSVM
from ..estimators.regressors import SVR
from ..io import TableModel
from ..io.archive import write_model
from ..io.atomic import replacing
from ..kernels.steps import PARAMETERS
from ..local.estimators import LocalSVC, LocalSVR
from ..table.read.source import opened
from ..tuning.estimators import SVCCV, SVRCV
from ..tuning.scoring import needs_probabilities
from .describe import fact_lines, model_facts
from .held_out import class_sizes, cross_validate, splitter, usual_folds
from .models import SCORE_NAMES, usual_score
from .output import as_json, print_lines, refuse_overwriting
from .picture import Picture, draw_outcome
from .quality import Outcome, assess, quality_lines
from .scoring import scorer_for
from .training_data import TrainingData, read_training_data

# The library's own default would flag half of the rows.
_OUTLIER_SHARE = 0.05
# Past this many rows, an exact kernel model takes minutes or more.
_MOST_EXACT_ROWS = 200_000
_TASK_OPTIONS = {
    "C": ("classify", "regress"),
    "epsilon": ("regress",),
    "nu": ("outliers",),
    "balanced": ("classify",),
    "search": ("classify", "regress"),
    "scoring": ("classify", "regress"),
    "local": ("classify", "regress"),
}


def _given_parameters(options: Namespace, task: str) -> dict[str, Any]:
    """Return the estimator's parameters that the options set, and refuse any that has no effect."""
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
    given.pop("local", None)
    if given.pop("balanced", False):
        given["class_weight"] = "balanced"
    return given


def _is_local(data: TrainingData, options: Namespace) -> bool:
    is_large = data.X.shape[0] > _MOST_EXACT_ROWS and options.kernel != "linear"
    return data.task != "outliers" and (is_large if options.local is None else options.local)


def _run_settings(options: Namespace, is_final: bool) -> dict[str, Any]:
    """Return the parameters that belong to this run, and not to the saved model."""
    return {"n_jobs": options.threads, "verbose": is_final and sys.stderr.isatty()}


def _estimator(data: TrainingData, options: Namespace, is_local: bool, is_final: bool) -> Any:
    given = {"kernel": options.kernel, **_given_parameters(options, data.task)}
    given |= _run_settings(options, is_final)
    searching = {name: given.pop(name) for name in ("search", "scoring") if name in given}
    searching["scoring"] = options.scorer
    if data.task == "outliers":
        tuned = {"gamma": "gram_variance"} if options.tune else {}
        return OneClassSVM(**{"nu": _OUTLIER_SHARE, **tuned, **given})
    if classifies := data.task == "classify":
        is_needed = is_final or (options.scoring and needs_probabilities(options.scoring))
        given |= {
            "probability": bool(options.probability and is_needed),
            "random_state": options.seed,
        }
    if is_local:
        return (LocalSVC if classifies else LocalSVR)(tune=options.tune, **given)
    if not options.tune:
        return (SVC if classifies else SVR)(**given)
    for name in given.keys() & {"C", "gamma", "epsilon"}:
        given[f"{name}s"] = [given.pop(name)]
    k = min(usual_folds(data), max(data.X.shape[0] // 2, 2))
    if options.scoring:  # many scores need each class in each fold
        k = min(k, max(min(class_sizes(data), default=k), 2))
    if k < 2:
        raise ValueError(
            "--tune needs at least two groups in each fit. Pass --cv 0, or no --group."
        )
    return (SVCCV if classifies else SVRCV)(
        cv=splitter(data, k, options.seed), **given, **searching
    )


def _fit_plain(
    options: Namespace, is_local: bool, data: TrainingData, is_final: bool = False
) -> TableModel:
    estimator = _estimator(data, options, is_local, is_final)
    missing = "median" if data.origin["missing"] == "median" else "error"
    metadata = {
        "sample_weight": data.weight,
        "groups": data.fold_groups if "cv" in estimator.get_params() else None,
    }
    model = TableModel(estimator, scale=options.scale, missing=missing, free_text=data.free_text)
    return model.fit(data.X, data.y, **{name: v for name, v in metadata.items() if v is not None})


def _fit_automatic(options: Namespace, data: TrainingData, is_final: bool = False) -> Any:
    given = _given_parameters(options, data.task) | _run_settings(options, is_final)
    given |= {"scoring": options.scorer, "random_state": options.seed}
    model = (AutoSVC if data.task == "classify" else AutoSVR)(**given)
    kinds = {
        name: "numbers" if cells.dtype.kind == "f" else "categories"
        for name, cells in data.X.items()
        if cells.notna().any()  # in a fold it may be empty, and the model then leaves it out
    }
    kinds |= dict.fromkeys(data.free_text, "sentences")
    return model._fit_with_kinds(data.X, data.y, data.weight, data.groups, kinds)


def _finished(model: Any, data: TrainingData, options: Namespace, outcome: Outcome | None) -> Any:
    """Return the model to save: with what later commands need, and without this run's settings."""
    svm, settings = resolve(model), {"verbose": False, "n_jobs": None}
    estimator = svm.estimator._with(**settings)
    if data.is_automatic or svm.search is not None:
        settings["scoring"] = options.scoring  # a file can hold the name, but no scorer
    if data.is_automatic:
        fitted = replace(model._fitted, estimator=estimator, origin=data.origin)
        return model._with(_fitted=fitted, **settings)
    fields: dict[str, Any] = {"origin": data.origin, "outputs": data.outputs}
    if outcome and data.task == "regress":
        weight = np.ones(len(outcome.truth)) if outcome.weight is None else outcome.weight
        fields |= error_fields(outcome.truth, outcome.predicted, weight)
    if svm.search is not None:
        search = replace(svm.search._fitted, best_estimator=estimator)
        estimator = svm.search._with(_fitted=search, **settings)
    fitted = replace(model._fitted, estimator=estimator, **fields)
    return model._with(_fitted=fitted, estimator=model.estimator._with(**settings))


def _free_name(data: str) -> str:
    """Return a name for the model, after the data file, that no existing file has."""
    stem = "model" if data == "-" else Path(data).stem
    names = chain([f"{stem}.fsvm"], (f"{stem}-{number}.fsvm" for number in count(2)))
    return next(name for name in names if not Path(name).exists())


def _lines(
    facts: dict[str, Any], data: TrainingData, options: Namespace, how: str
) -> Iterator[Any]:
    if quality := facts["held_out"]:
        yield from quality_lines(quality, how)
        if options.scoring in quality:
            yield options.scoring, f"{quality[options.scoring]:.3g}"
    else:
        yield "scored on", "no held-out rows. Judge the model with `fastsvm evaluate`"
    yield "", ""
    yield "data", f"{counted(facts['n_samples'], 'row')}, {data.form}"
    if data.n_dropped:
        yield "dropped", f"{counted(data.n_dropped, 'row')} with missing values"
    if data.n_filled:
        filling = "by the median or the commonest word"
        marking = ", and marked as gaps" if data.is_automatic else ""
        yield "filled in", f"{counted(data.n_filled, 'cell')}, {filling}{marking}"
    for names, reason in (
        (data.row_names, "row names; --keep overrules"),
        (data.dates, "dates; --keep overrules"),
        (data.empty, "no values"),
    ):
        if names:
            yield "left out", f"{listed(names)} ({reason})"
    yield from fact_lines(facts)
    if options.balanced:
        yield "note", "--balanced favours rare classes, so a label is no longer the likeliest class"
    if facts["estimator"].startswith("Local"):
        yield "note", "each region has a model of its own. --no-local fits one, which takes longer"
    yield "saved", listed(list(filter(None, [facts["model"], options.plot])))


def run(options: Namespace) -> None:
    output = options.output or _free_name(options.data)
    refuse_overwriting(output, options.data)
    refuse_overwriting(options.plot, options.data, output)
    if options.plot and options.cv == 0:
        raise ValueError("--plot draws held-out rows, and --cv 0 holds out none. Leave either out.")
    picture = Picture(options.plot) if options.plot else None
    with ExitStack() as files:  # opened first, so that a bad path is found before the work
        model_file = files.enter_context(replacing(output))
        picture_file = files.enter_context(replacing(options.plot)) if picture else None
        with opened(options.data, options.encoding) as source:
            data = read_training_data(source, options)
        options.scorer = scorer_for(data, options)
        options.kernel = options.kernel or "rbf"  # only now, as the reader asks if one was given
        fit = (
            partial(_fit_automatic, options)
            if data.is_automatic
            else partial(_fit_plain, options, _is_local(data, options))
        )
        model = fit(data, is_final=True)
        outcome, how = cross_validate(fit, data, options) or (None, "")
        model = _finished(model, data, options, outcome)
        write_model(model, model_file)
        if picture and picture_file:
            if outcome is None:
                raise ValueError("--plot draws held-out rows, and there are too few. Pass --cv 2.")
            draw_outcome(picture.axes, outcome)
            picture.save(picture_file)
    quality, name = outcome and assess(outcome), SCORE_NAMES[data.task]
    facts = model_facts(model) | {
        "held_out": quality,
        "n_samples": data.X.shape[0],
        "n_dropped": data.n_dropped,
        "n_filled": data.n_filled,
        "row_names": data.row_names,
        "dates": data.dates,
        "empty": data.empty,
        "score_name": name,
        "model": output,
    }
    facts |= {"cv_score": quality[name]} if quality else {}
    if options.json:
        print(as_json(facts | {"training_score": usual_score(model, data.X, data.y)}))
    else:
        print_lines(_lines(facts, data, options, how))
