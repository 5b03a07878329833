"""``fastsvm predict``: one prediction a row, and the score if the target is there."""

import re
import shutil
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from .._model.resolve import resolve
from .._wording import counted
from ..io.atomic import replacing
from ..tuning.metrics import RunningAccuracy, RunningR2
from .models import SCORE_NAMES, outputs_of, ready_model, spelt_classes, task_of
from .new_data import Batch, read_batches
from .output import as_json, print_lines, progress, refuse_overwriting, score_text

_FORMULA = re.compile(r"\s*[-=+@＝＋－＠].", re.DOTALL)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def csv_cell(label: str) -> str:
    """Return a label as a cell that no spreadsheet takes for a formula, or splits in two."""
    if _FORMULA.match(label) and not _PLAIN_NUMBER.fullmatch(label):
        label = f"'{label}"
    return '"' + label.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', label) else label


class _Tally:
    """Counts the rows of a file, and scores them a batch at a time."""

    def __init__(self, task: str) -> None:
        self.task, self.n_rows, self.n_skipped = task, 0, 0
        self.running = RunningR2() if task == "regress" else RunningAccuracy()

    def add(self, batch: Batch, predicted: Any) -> None:
        self.n_rows += len(batch.usable)
        self.n_skipped += len(batch.usable) - len(predicted)
        if self.task == "outliers":  # the share of inliers is the accuracy if all rows are normal
            truth = np.ones(len(predicted))
        elif batch.truth is not None and len(predicted):
            known, truth = batch.targets()
            predicted = predicted[known].astype(str) if truth.dtype == object else predicted[known]
        else:
            return
        if len(truth):
            self.running.add(truth, predicted)

    def facts(self) -> dict[str, Any]:
        score = self.running.score()
        return {
            "task": self.task,
            "n_samples": self.n_rows,
            "n_skipped": self.n_skipped,
            "n_scored": self.running.count,
            "score_name": SCORE_NAMES[self.task],
            "score": None if np.isnan(score) else score,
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


def _check_requests(model: Any, options: Namespace) -> None:
    task = task_of(model)
    if (options.probability or options.threshold) and not resolve(model).has_probabilities:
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
    if options.interval and not hasattr(model, "predict_interval"):
        if task != "regress":
            cause = "This model is no regression."
        elif resolve(model).is_compressed:
            cause = "This model was compressed, and only the original has them."
        else:
            cause = "Train it again, without --cv 0."
        raise ValueError(f"--interval needs a regression's held-out errors. {cause}")


def _predictions(model: Any, X: Any, threshold: float | None) -> Any:
    if threshold is None:
        return model.predict(X)
    is_on = (model.predict_proba(X) >= threshold).astype(np.intp)
    return is_on if outputs_of(model) else model.classes_[is_on[:, 1]]


def _blocks(model: Any, X: Any, predicted: Any, options: Namespace) -> list[_Block]:
    """Return the columns of output that the options ask for. X is None if no row could be used."""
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

    def values(method: str, width: int, *arguments: Any) -> Any:
        return np.empty((0, width)) if X is None else getattr(model, method)(X, *arguments)

    if options.scores:
        names = [f"score {name}" for name in classes] if outputs or len(classes) > 2 else ["score"]
        blocks.append(_numbers("scores", names, values("decision_function", len(names))))
    if options.probability:
        names = [f"P({name})" for name in outputs] if outputs else classes
        blocks.append(_numbers("probabilities", names, values("predict_proba", len(names))))
    if options.interval:
        names = [f"{name} {end}".strip() for name in outputs or [""] for end in ("lower", "upper")]
        ends = values("predict_interval", len(names), options.interval)
        if not np.isfinite(ends).all():
            raise ValueError(
                f"the held-out rows are too few for --interval {options.interval}. Lower it."
            )
        blocks.append(_numbers("intervals", names, ends))
    return blocks


def _spread_out(texts: list[str], usable: Any, gap: str) -> list[str]:
    """Return a text for every row of the file, with `gap` for each that was skipped."""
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
        header = [",".join(map(csv_cell, names))] if len(names) > 1 and not self._has_begun else []
        # Readers skip a line with nothing on it.
        lines = [",".join(row) or '""' for row in zip(*columns, strict=True)]
        self._write("\n".join([*header, *lines, ""]))
        self._has_begun = True


class _JsonWriter:
    """Collects JSON lists on disk, so that memory stays bounded and a failure prints nothing."""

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
            separator = ", " if self._lists[key].tell() else ""
            self._lists[key].write(separator + ", ".join(items))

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
