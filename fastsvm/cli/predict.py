"""``fastsvm predict``: one prediction a row, and the score if the target is there."""

import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from ..io import TableModel
from ..io.atomic import replacing
from .cells import to_numbers, to_words
from .describe import SCORE_NAMES, read_model, spelt_classes, svm_of, task_of
from .new_data import Batch, read_batches
from .output import as_json, counted, print_lines, progress, refuse_overwriting, score_text
from .source import opened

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
    loss: float = 0.0
    mean: float = 0.0
    spread: float = 0.0  # the target's sum of squared deviations

    def add(self, batch: Batch, predicted: Any) -> None:
        self.n_rows += len(batch.usable)
        self.n_skipped += len(batch.usable) - len(predicted)
        if self.task == "outliers":
            self.n_scored += len(predicted)
            self.loss += np.count_nonzero(predicted < 0)
        elif batch.truth is not None:
            self._compare(batch, predicted)

    def _compare(self, batch: Batch, predicted: Any) -> None:
        if self.task == "regress" or batch.model.classes_.dtype.kind in "iuf":
            truth = to_numbers(batch.truth, batch.decimal)[batch.usable]
        else:
            origin = getattr(batch.model, "_origin", {})
            literal = origin.get("target") in origin.get("literal", ())
            truth = to_words(batch.truth, literal, spelt_classes(batch.model))[batch.usable]
            predicted = predicted.astype(str)
        predicted, truth = predicted[truth.notna().to_numpy()], truth.dropna().to_numpy()
        before, self.n_scored = self.n_scored, self.n_scored + len(truth)
        if self.task == "classify":
            self.loss += np.count_nonzero(truth != predicted)
        elif len(truth):  # Chan's update, which survives a large mean
            shift, share = truth.mean() - self.mean, len(truth) / self.n_scored
            self.loss += ((truth - predicted) ** 2).sum()
            self.spread += len(truth) * truth.var() + shift**2 * before * share
            self.mean += shift * share

    def facts(self) -> dict[str, Any]:
        worst = self.spread if self.task == "regress" else self.n_scored
        return {
            "task": self.task,
            "n_samples": self.n_rows,
            "n_skipped": self.n_skipped,
            "n_scored": self.n_scored,
            "score_name": SCORE_NAMES[self.task],
            "score": float(1 - self.loss / worst) if worst else None,
        }


def _spread_out(texts: list[str], usable: Any, gap: str) -> list[str]:
    """A skipped row keeps its place."""
    rows = np.full(len(usable), gap, dtype=object)
    rows[usable] = texts
    return list(rows)


def _spelt(model: Any, predicted: Any, quote: Callable[[str], str]) -> list[str]:
    if task_of(model) != "classify":
        return list(map(str, predicted.tolist()))
    cells = dict(zip(model.classes_.tolist(), map(quote, spelt_classes(model)), strict=True))
    return [cells[label] for label in predicted.tolist()]


def _joined(probabilities: Any) -> list[str]:
    return [",".join(f"{value:.6g}" for value in row) for row in probabilities.tolist()]


class _CsvWriter:
    def __init__(self, write: Callable[[str], Any], model: Any, probability: bool) -> None:
        self.write = write
        names = ["prediction", *map(csv_cell, spelt_classes(model))] if probability else []
        self.header = [",".join(names)] * probability  # held back until a row has been read
        self.gap = "," * (len(names) - 1) or '""'  # readers skip a line with nothing on it

    def add(self, batch: Batch, predicted: Any, probabilities: Any) -> None:
        rows = _spelt(batch.model, predicted, csv_cell)
        if probabilities is not None:
            rows = list(map(",".join, zip(rows, _joined(probabilities), strict=True)))
        self.write("\n".join([*self.header, *_spread_out(rows, batch.usable, self.gap), ""]))
        self.header = []


class _JsonWriter:
    """Its lists wait on disk, so that memory stays bounded and a failure prints nothing."""

    def __init__(self, files: ExitStack, probability: bool) -> None:
        keys = ["predictions", *["probabilities"] * probability]
        self.lists = {key: files.enter_context(TemporaryFile("w+")) for key in keys}  # noqa: SIM115

    def add(self, batch: Batch, predicted: Any, probabilities: Any) -> None:
        columns = [_spelt(batch.model, predicted, as_json)]
        if probabilities is not None:
            columns.append([f"[{row}]" for row in _joined(probabilities)])
        for stream, items in zip(self.lists.values(), columns, strict=True):
            stream.write(", " * bool(stream.tell()))
            stream.write(", ".join(_spread_out(items, batch.usable, "null")))

    def print(self, facts: dict[str, Any]) -> None:
        print(as_json(facts).removesuffix("}"), end="")
        for key, stream in self.lists.items():
            print(f', "{key}": [', end="")
            stream.seek(0)
            shutil.copyfileobj(stream, sys.stdout)
            print("]", end="")
        print("}")


def _ready_model(options: Namespace) -> Any:
    model = read_model(options.model, options.zero_based)
    if task_of(model) == "transform":
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which predicts nothing.")
    if options.probability and not hasattr(svm_of(model), "predict_proba"):
        raise ValueError(
            f"{options.model} has no probabilities. Only a classifier has, unless it was "
            "trained with --no-probability."
        )
    options.missing = options.missing or getattr(model, "_origin", {}).get("missing", "error")
    if isinstance(model, TableModel):
        model.missing = "median"  # the reader has dealt with the other two
    elif options.missing == "median":
        raise ValueError("only a model from `fastsvm train` has medians. Use --missing drop.")
    return model


def _predict_file(model: Any, options: Namespace, writer: Any) -> dict[str, Any]:
    tally = _Tally(task_of(model))
    with opened(options.data, options.encoding) as source, progress("predict", " rows") as bar:
        for batch in read_batches(model, source, options):
            predicted, probabilities = np.empty(0), np.empty((0, 0))
            if batch.usable.any():
                predicted = batch.model.predict(batch.X)
                if options.probability:
                    probabilities = batch.model.predict_proba(batch.X)
            tally.add(batch, predicted)
            writer.add(batch, predicted, probabilities if options.probability else None)
            bar.update(len(batch.usable))
    return tally.facts() | ({"classes": spelt_classes(model)} if options.probability else {})


def _summary(facts: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if facts["n_skipped"]:
        lines.append(("left empty", f"{counted(facts['n_skipped'], 'row')} with missing values"))
    if (score := facts["score"]) is not None:
        name = facts["score_name"]
        lines.append((name, f"{score_text(name, score)} on {counted(facts['n_scored'], 'row')}"))
    return lines


def run(options: Namespace) -> None:
    refuse_overwriting(options.output, options.data, options.model)
    model = _ready_model(options)
    with ExitStack() as files:
        if options.json and not options.output:
            lists = _JsonWriter(files, options.probability)
            lists.print(_predict_file(model, options, lists))
            return
        write: Callable[[str], Any] = sys.stdout.write
        if options.output:
            stream = files.enter_context(replacing(options.output))
            write = lambda text: stream.write(text.encode())  # noqa: E731
        facts = _predict_file(model, options, _CsvWriter(write, model, options.probability))
    if options.json:
        print(as_json(facts))
    elif lines := _summary(facts):
        sys.stdout.flush()
        print_lines(lines, sys.stdout if options.output else sys.stderr)
