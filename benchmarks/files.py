"""The command line on a large CSV file.

It times `fastsvm train`'s reading of a CSV file beside pandas alone, and `fastsvm --help`
beside importing scikit-learn, and measures `fastsvm predict`'s peak memory on two sizes of
file (Linux only). The exit status is 1 if a figure is over its bound.
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fastsvm import cli
from fastsvm.cli.arguments import parse
from fastsvm.cli.training_data import read_training_data
from fastsvm.table.read.source import opened

from . import memory, options
from .tables import MIB, markdown
from .timing import medians_in_turns

COLUMNS, WIDE = 20, (1000, 10_000)


def write_table(path: Path, shape: tuple[int, int], kind: str) -> str:
    random = np.random.default_rng(0)
    X = random.standard_normal((shape[0], shape[1] - 1)).round(4)
    table = pd.DataFrame(X).add_prefix("x")
    if kind in ("gaps", "NA"):
        table = table.mask(random.random(X.shape) < 0.05)
    if kind == "names":
        table["x1"] = np.where(X[:, 1] > 0, "north", "south")
        table.insert(0, "name", [f"Family{k}, Given{k % 97}" for k in range(len(X))])
    y = X[:, 0] + X[:, 2] if kind == "regression" else np.where(X[:, 0] > 0, "yes", "no")
    gap = "NA" if kind == "NA" else ""
    pd.concat([table, pd.Series(y, name="y")], axis=1).to_csv(path, index=False, na_rep=gap)
    return str(path)


def read_as_train_does(path: str) -> None:
    with opened(path, None) as source:
        read_training_data(source, parse(["train", path]))


def _peak_here(arguments: list[str]) -> float:
    sys.stdout = sys.stderr
    assert cli.main(arguments) == 0
    return memory.peak_bytes() / MIB


def peak_mebibytes(*arguments: str) -> float:
    return memory.in_fresh_process(_peak_here, list(arguments))


def measure(folder: Path, n_rows: int, repeat: int) -> list[tuple[str, float, float, float]]:
    """Return each target's name, our figure, the reference, and the largest ratio allowed."""
    figures = []
    kinds = "regression", "gaps", "NA", "names", "classification"
    for shape, kind in [(WIDE, kinds[-1]), *(((n_rows, COLUMNS), kind) for kind in kinds)]:
        path = write_table(folder / "whole.csv", shape, kind)
        name = f"{shape[1]:,} columns" if shape == WIDE else kind
        calls = [partial(read_as_train_does, path), partial(pd.read_csv, path)]
        figures.append((f"read, {name}, against pandas (s)", *medians_in_turns(calls, repeat), 2.0))

    start = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    commands = ["-m", "fastsvm", "--help"], ["-c", "import sklearn"]
    calls = [partial(start, [sys.executable, *command]) for command in commands]
    figures.append(("--help, against importing sklearn (s)", *medians_in_turns(calls, repeat), 1.0))

    model, output = str(folder / "model"), str(folder / "out.csv")
    peak_mebibytes("train", write_table(folder / "few.csv", (200, COLUMNS), kind), "-o", model)
    quarter = write_table(folder / "quarter.csv", (n_rows // 4, COLUMNS), kind)
    peaks = [peak_mebibytes("predict", model, data, "-o", output) for data in (path, quarter)]
    figures.append(("predict's peak, against a quarter of the rows (MiB)", *peaks, 1.2))
    return figures


def add_arguments(parser: ArgumentParser) -> None:
    options.add_rows(parser, 1_000_000)
    options.add_repeat(parser, 3)


def run(args: Namespace) -> bool:
    memory.check_platform()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), args.rows, args.repeat)
    rows = [
        [name, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}", str(bound)]
        for name, ours, theirs, bound in figures
    ]
    print(markdown(["", "fastsvm", "reference", "ratio", "bound"], rows))
    return any(ours > bound * theirs for _, ours, theirs, bound in figures)
