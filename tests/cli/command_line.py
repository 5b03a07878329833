"""Runs the command in this process, and the table that its tests share."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from fastsvm.cli import main

_random = np.random.RandomState(0)
X = np.round(_random.normal([1500, 0, 5], [400, 1, 2], size=(60, 3)), 2)
CITY = _random.choice(["Köln", "São Paulo", "York"], 60)
SIGNAL = (X[:, 0] - 1500) / 400 + X[:, 1] + (CITY == "York")
LABEL = np.where(SIGNAL > 0.3, "très bon", "bad")
HEADER = ["mass", "tilt", "größe", "city", "verdict"]
ROWS = [
    [*map(str, row), city, label] for row, city, label in zip(X.tolist(), CITY, LABEL, strict=True)
]
PLAIN = "--kernel", "rbf"


class Result(NamedTuple):
    status: int
    out: str
    err: str


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def write(content, name="data.csv"):
    content = content if isinstance(content, str | bytes) else as_text(content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def facts(*arguments):
    result = run(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


def train_by_default(content, *options):
    return facts("train", write(content), "-o", "model", *options)


def train(content, *options):
    """Train a plain SVM, which is quick, and which scikit-learn can check."""
    return train_by_default(content, *PLAIN, *options)


def complaint(*arguments):
    result = run(*arguments)
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("fastsvm: error: "), result.err
    return result.err
