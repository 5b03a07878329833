"""``fastsvm evaluate``: how good a model is on a file that has the answers."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..io.atomic import replacing
from .models import origin_of, outputs_of, ready_model, spelt_classes, task_of
from .new_data import Batch, read_batches
from .output import as_json, print_lines, refuse_overwriting
from .picture import Picture, draw_outcome
from .quality import Outcome, assess, quality_lines
from .targets import read_weights


def _answers(batch: Batch, task: str) -> tuple[Any, ...]:
    """Return the truth, predictions, scores and weights of the rows that can be scored."""
    model, predicted = batch.model, batch.model.predict(batch.X)
    scores = predicted if task == "regress" else model.decision_function(batch.X)
    weight = np.ones(len(predicted))
    if batch.extra is not None:
        weight = read_weights(batch.extra, batch.decimal).fillna(0).to_numpy()[batch.usable]
    if task == "outliers":
        return predicted, predicted, scores, weight
    if batch.truth is None:
        target = origin_of(model)["target"]
        named = f" {target!r}" if target else ""
        raise ValueError(
            f"the file lacks the target{named}, so there is nothing to "
            "compare with. Use `fastsvm predict`."
        )
    known, truth = batch.targets()
    if task == "classify" and predicted.ndim == 1:
        labels = (
            model.classes_ if model.classes_.dtype.kind in "iuf" else model.classes_.astype(str)
        )
        truth = pd.Index(labels).get_indexer(truth)
        predicted = model.classes_.searchsorted(predicted)
    return truth, predicted[known], scores[known], weight[known]


def run(options: Namespace) -> None:
    refuse_overwriting(options.plot, options.data, options.model)
    picture, model = Picture(options.plot) if options.plot else None, ready_model(options)
    task = task_of(model)
    parts = [
        _answers(batch, task)
        for batch in read_batches(model, options, options.weight)
        if batch.usable.any()
    ]
    if not sum(part[-1].sum() for part in parts):
        raise ValueError(f"{options.data} has no row with both its features and its target.")
    truth, predicted, scores, weight = map(np.concatenate, zip(*parts, strict=True))
    if task == "classify" and truth.ndim == 1:
        names = spelt_classes(model)
    else:
        numbered = [str(k + 1) for k in range(truth[0].size)] if truth.ndim == 2 else None
        names = outputs_of(model) or numbered or [origin_of(model)["target"] or "target"]
    outcome = Outcome(task, names, truth, predicted, scores, weight)
    quality = assess(outcome)
    if picture:
        with replacing(options.plot) as stream:
            draw_outcome(picture.axes, outcome, Path(options.data).name)
            picture.save(stream)
    if options.json:
        print(as_json({"task": task, **quality}))
    else:
        print_lines(quality_lines(quality, f"from {options.data}"))
