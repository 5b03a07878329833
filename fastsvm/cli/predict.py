"""``fastsvm predict``: one prediction a row, and the score if the target is there."""

import re
import shutil
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from ..io.atomic import replacing
from ..tuning.conformal import half_widths
from .models import SCORE_NAMES, has_probabilities, outputs_of, ready_model, spelt_classes, task_of
from .new_data import Batch, read_batches
from .output import as_json, counted, print_lines, progress, refuse_overwriting, score_text

_FORMULA = re.compile(r"\s*[-=+@＝＋－＠].", re.DOTALL)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def csv_cell(label: str) -> str:
    """A label as a cell that no spreadsheet takes for a formula, or splits in two."""
    if _FORMULA.match(label) and not _PLAIN_NUMBER.fullmatch(label):
        label = f"'{label}"
    return '"' + label.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', label) else label


@dataclass
class _Tally:
    """Accuracy, r² or the share of inliers, a batch at a time."""

    task: str
    n_rows: int = 0
    n_skipped: int = 0
    n_scored: int = 0
    loss: Any = 0.0  # these three have a value for each of several targets
    mean: Any = 0.0
    spread: Any = 0.0  # the target's sum of squared deviations

    def add(self, batch: Batch, predicted: Any) -> None:
        self.n_rows += len(batch.usable)
        self.n_skipped += len(batch.usable) - len(predicted)
        if self.task == "outliers":
            self.n_scored += len(predicted)
            self.loss += np.count_nonzero(predicted < 0)
        elif batch.truth is not None and len(predicted):
            self._compare(batch, predicted)

    def _compare(self, batch: Batch, predicted: Any) -> None:
        known, truth = batch.targets()
        predicted = predicted[known].astype(str) if truth.dtype == object else predicted[known]
        before, self.n_scored = self.n_scored, self.n_scored + len(truth)
        if not len(truth):
            return
        if self.task == "classify":
            self.loss += (truth != predicted).reshape(len(truth), -1).any(axis=1).sum()
        else:  # Chan's update, which survives a large mean
            shift, share = truth.mean(axis=0) - self.mean, len(truth) / self.n_scored
            self.loss += ((truth - predicted) ** 2).sum(axis=0)
            self.spread += len(truth) * truth.var(axis=0) + shift**2 * before * share
            self.mean += shift * share

    def facts(self) -> dict[str, Any]:
        worst = self.spread if self.task == "regress" else self.n_scored
        return {
            "task": self.task,
            "n_samples": self.n_rows,
            "n_skipped": self.n_skipped,
            "n_scored": self.n_scored,
            "score_name": SCORE_NAMES[self.task],
            "score": float(np.mean(1 - self.loss / worst)) if np.all(worst) else None,
        }


class _Block(NamedTuple):
    """Some columns of the output: their key in JSON, their names, and each row's texts."""

    key: str
    names: list[str]
    cells: Any
    is_text: bool = False
    is_list: bool = True  # in JSON


def _numbers(key: str, names: list[str], values: Any) -> _Block:
    cells = [
        [f"{value:.6g}" for value in row]
        for row in values.reshape(len(values), len(names)).tolist()
    ]
    return _Block(key, names, cells, is_list=values.ndim > 1)


def _half_widths(model: Any, level: float) -> Any:
    fitted = model._fitted
    if task_of(model) != "regress" or getattr(fitted, "errors", None) is None:
        raise ValueError(
            "--interval needs a regression's held-out errors. Train it again, without --cv 0."
        )
    widths = half_widths(fitted.errors, fitted.error_weights, level)
    if not np.isfinite(widths).all():
        raise ValueError(
            f"{len(fitted.errors)} held-out rows are too few for --interval {level}. Lower it."
        )
    return widths


def _check_requests(model: Any, options: Namespace) -> None:
    task = task_of(model)
    if (options.probability or options.threshold) and not has_probabilities(model):
        raise ValueError(
            f"{options.model} has no probabilities. Only a classifier has, unless it was "
            "trained with --no-probability."
        )
    if options.threshold and len(model.classes_) > 2 and not outputs_of(model):
        raise ValueError("--threshold is for two classes, or for labels. Use --probability.")
    if options.scores and task == "regress":
        raise ValueError(
            "--scores is for classes and outliers. A regression's are its predictions."
        )
    if options.interval:
        _half_widths(model, options.interval)


def _predictions(model: Any, X: Any, threshold: float | None) -> Any:
    if threshold is None:
        return model.predict(X)
    is_on = (model.predict_proba(X) >= threshold).astype(np.intp)
    return is_on if outputs_of(model) else model.classes_[is_on[:, 1]]


def _blocks(model: Any, X: Any, predicted: Any, options: Namespace) -> list[_Block]:
    """X is None if no row could be used."""
    outputs, classifies = outputs_of(model), task_of(model) == "classify"
    if predicted.ndim == 2 and not outputs:
        outputs = [str(k + 1) for k in range(predicted.shape[1])]
    classes = outputs or (spelt_classes(model) if classifies else [])
    cells = predicted.reshape(len(predicted), len(outputs or [0])).astype(str).tolist()
    if classifies and not outputs:
        cells = (
            [[classes[k]] for k in model.classes_.searchsorted(predicted).tolist()] if cells else []
        )
    blocks = [
        _Block(
            "predictions",
            outputs or ["prediction"],
            cells,
            classifies and not outputs,
            bool(outputs),
        )
    ]

    def values(method: str, width: int) -> Any:
        return np.empty((0, width)) if X is None else getattr(model, method)(X)

    if options.scores:
        names = [f"score {name}" for name in classes] if outputs or len(classes) > 2 else ["score"]
        blocks.append(_numbers("scores", names, values("decision_function", len(names))))
    if options.probability:
        names = [f"P({name})" for name in outputs] if outputs else classes
        blocks.append(_numbers("probabilities", names, values("predict_proba", len(names))))
    if options.interval:
        half = _half_widths(model, options.interval)
        ends = predicted.reshape(-1, len(half), 1) + half[:, None] * [-1, 1]
        names = [f"{name} {end}".strip() for name in outputs or [""] for end in ("lower", "upper")]
        blocks.append(_numbers("intervals", names, ends))
    return blocks


def _spread_out(texts: list[str], usable: Any, gap: str) -> list[str]:
    """A skipped row keeps its place."""
    rows = np.full(len(usable), gap, dtype=object)
    rows[usable] = texts
    return list(rows)


class _CsvWriter:
    def __init__(self, write: Callable[[str], Any]) -> None:
        self._write, self._has_begun = write, False

    def add(self, blocks: list[_Block], usable: Any, ids: Any) -> None:
        columns, names = [], [name for block in blocks for name in block.names]
        if ids is not None:
            columns, names = [list(map(csv_cell, ids))], [ids.name, *names]
        for block in blocks:
            quote = cache(csv_cell) if block.is_text else str
            rows = [",".join(map(quote, row)) for row in block.cells]
            columns.append(_spread_out(rows, usable, "," * (len(block.names) - 1)))
        header = [",".join(map(csv_cell, names))] * (len(names) > 1 and not self._has_begun)
        # Readers skip a line with nothing on it.
        lines = [",".join(row) or '""' for row in zip(*columns, strict=True)]
        self._write("\n".join([*header, *lines, ""]))
        self._has_begun = True


class _JsonWriter:
    """Its lists wait on disk, so that memory stays bounded and a failure prints nothing."""

    def __init__(self, files: ExitStack) -> None:
        self._lists: dict[str, Any] = defaultdict(lambda: files.enter_context(TemporaryFile("w+")))  # noqa: SIM115

    def add(self, blocks: list[_Block], usable: Any, ids: Any) -> None:
        columns = {} if ids is None else {"ids": list(map(as_json, ids))}
        for block in blocks:
            quote = cache(as_json) if block.is_text else str
            form = "[{}]" if block.is_list else "{}"
            rows = [form.format(",".join(map(quote, row))) for row in block.cells]
            columns[block.key] = _spread_out(rows, usable, "null")
        for key, items in columns.items():
            self._lists[key].write(", " * bool(self._lists[key].tell()) + ", ".join(items))

    def print(self, facts: dict[str, Any]) -> None:
        print(as_json(facts).removesuffix("}"), end="")
        for key, stream in self._lists.items():
            print(f', "{key}": [', end="")
            stream.seek(0)
            shutil.copyfileobj(stream, sys.stdout)
            print("]", end="")
        print("}")


def _predict_file(model: Any, options: Namespace, writer: Any) -> dict[str, Any]:
    tally = _Tally(task_of(model))
    with progress("predict", " rows") as bar:
        for batch in read_batches(model, options, options.id):
            X = batch.X if batch.usable.any() else None
            predicted = (
                np.empty(0) if X is None else _predictions(batch.model, X, options.threshold)
            )
            tally.add(batch, predicted)
            ids = None if batch.extra is None else batch.extra.fillna("").str.lstrip(" ")
            writer.add(_blocks(batch.model, X, predicted, options), batch.usable, ids)
            bar.update(len(batch.usable))
    has_classes = (
        options.probability or options.threshold or (options.scores and tally.task == "classify")
    )
    return tally.facts() | (
        {"classes": outputs_of(model) or spelt_classes(model)} if has_classes else {}
    )


def _summary(facts: dict[str, Any], options: Namespace) -> list[tuple[str, str]]:
    lines = []
    if options.threshold and len(facts["classes"]) == 2:
        lines.append(
            ("threshold", f"{facts['classes'][1]} from a probability of {options.threshold}")
        )
    if facts["n_skipped"]:
        lines.append(("left empty", f"{counted(facts['n_skipped'], 'row')} with missing values"))
    if (score := facts["score"]) is not None:
        name = facts["score_name"]
        lines.append((name, f"{score_text(name, score)} on {counted(facts['n_scored'], 'row')}"))
    return lines


def run(options: Namespace) -> None:
    refuse_overwriting(options.output, options.data, options.model)
    model = ready_model(options)
    _check_requests(model, options)
    with ExitStack() as files:
        if options.json and not options.output:
            lists = _JsonWriter(files)
            lists.print(_predict_file(model, options, lists))
            return
        write: Callable[[str], Any] = sys.stdout.write
        if options.output:
            stream = files.enter_context(replacing(options.output))
            write = lambda text: stream.write(text.encode())  # noqa: E731
        facts = _predict_file(model, options, _CsvWriter(write))
    if options.json:
        print(as_json(facts))
    elif lines := _summary(facts, options):
        sys.stdout.flush()
        print_lines(lines, sys.stdout if options.output else sys.stderr)
