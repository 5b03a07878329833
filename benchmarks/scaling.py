"""From one row to a million, and from one thread to two."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import sklearn.svm
from sklearn.datasets import load_iris

import fastsvm

from . import memory, options
from .datasets import Stored
from .libraries import FASTSVM
from .suites import core, wide
from .tables import MIB, markdown
from .timing import median_seconds, medians_in_turns

CASES = {case.name: case for case in (*core.CASES, *wide.CASES)}
Row = list[str]


def latency(folder: Path) -> Iterator[Row]:
    yield ["call", "fastsvm, µs", "scikit-learn, µs", "speed-up"]
    X, y = CASES["letter"].source.load(folder)
    models = [module.SVC(C=10).fit(X, y) for module in (fastsvm, sklearn.svm)]
    iris = load_iris(return_X_y=True)
    calls = {
        "predict one row of letter": [partial(model.predict, X[:1]) for model in models],
        "fit iris": [partial(module.SVC().fit, *iris) for module in (fastsvm, sklearn.svm)],
    }
    for title, pair in calls.items():
        ours, theirs = (1e6 * median_seconds(call, 500) for call in pair)
        yield [title, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]


def at_once(*calls: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(lambda call: call(), calls))


def threads(folder: Path) -> Iterator[Row]:
    """Yield the speed-ups on two threads, and that of two separate fits at once as their limit."""
    yield ["case", "one thread, s", "two, s", "speed-up", "the machine's limit"]
    for name, repeat in (("covtype", 9), ("a9a", 25), ("california", 25)):
        data = CASES[name].source.load(folder)
        fit, twin, shared = (partial(CASES[name].build(FASTSVM, n).fit, *data) for n in (1, 1, 2))
        one, two, both = medians_in_turns([fit, shared, partial(at_once, fit, twin)], repeat)
        yield [name, f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}", f"{2 * one / both:.2f}"]


def kernel_size(folder: Path) -> Iterator[Row]:
    yield [
        "case",
        "rows",
        "fit, s",
        "support vectors",
        "time × 10 rows",
        "n·nSV × 10 rows",
        "peak, MiB",
        "bound",
    ]
    skin = replace(CASES["magic"], name="skin", source=Stored("skin", "std"))
    for case, n_rows in (
        (CASES["mnist"], 60_000),
        (CASES["mnist-parity"], 60_000),
        (skin, 245_057),
    ):
        seconds, support = [], []
        for rows in (n_rows // 10, n_rows):
            sized = replace(case, source=replace(case.source, rows=rows))
            model = sized.build(FASTSVM, 2)
            seconds.append(median_seconds(partial(model.fit, *sized.source.load(folder)), 3))
            support.append(len(model.support_))
        peak = memory.measure(sized, folder, 2)
        yield [
            case.name,
            f"{n_rows:,}",
            f"{seconds[1]:.3g}",
            f"{support[1]:,}",
            f"{seconds[1] / seconds[0]:.0f}",
            f"{10 * support[1] / support[0]:.0f}",
            *(f"{peak[key] / MIB:.0f}" for key in ("peak_bytes", "bound_bytes")),
        ]


def linear_size(folder: Path) -> Iterator[Row]:
    yield ["loss, 30 features", "100,000 rows, s", "1,000,000, s", "ratio", "peak / size of X"]
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10**6, 30))
    y = X @ rng.standard_normal(30) + 3 * rng.standard_normal(len(X)) > 0
    for loss in ("hinge", "squared_hinge"):
        model = fastsvm.LinearSVC(loss=loss, n_jobs=2)
        few, many = (median_seconds(partial(model.fit, X[:n], y[:n]), 3) for n in (10**5, 10**6))
        peak = memory.added_peak_bytes(model.fit, X, y) / X.nbytes
        yield [loss, f"{few:.3g}", f"{many:.3g}", f"{many / few:.1f}", f"{peak:.2f}"]


TABLES = {table.__name__: table for table in (latency, threads, kernel_size, linear_size)}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, TABLES)


def run(args: Namespace) -> None:
    for name in options.chosen(TABLES, args.case):
        header, *rows = TABLES[name](args.data)
        print(markdown(header, rows), end="\n\n", flush=True)
