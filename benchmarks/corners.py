"""Unusual work, on which a fast library is most likely to lose its lead.

Each row is one call beside scikit-learn's, unless it names something else.
"""

import pickle
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastsvm

from . import options
from .datasets import Matrix, Stored, Vector, standardize
from .tables import markdown
from .timing import medians_in_turns, seconds_of

# The work, our call, and the call that it is set against.
Row = tuple[str, Callable[[], Any], Callable[[], Any]]
# A quick call is repeated for about this many seconds.
SECONDS = 0.5


def _pair(estimator: str, **params: Any) -> list[Any]:
    return [getattr(library, estimator)(**params) for library in (fastsvm, svm)]


def _fits(work: str, models: list[Any], X: Matrix, y: Vector) -> Row:
    ours, theirs = (partial(model.fit, X, y) for model in models)
    return work, ours, theirs


def _one_row(work: str, models: list[Any], X: Matrix, y: Vector) -> Row:
    ours, theirs = (partial(model.fit(X, y).predict, X[:1]) for model in models)
    return work, ours, theirs


def rows(folder: Path) -> Iterator[Row]:
    X, y = Stored("hiv", "raw", 8000, form=sp.csr_matrix).load(folder)
    yield _one_row("One row of sparse fingerprints", _pair("SVC", C=10), X, y)
    X, y = Stored("news20", "tfidf", 4000).load(folder)
    yield _one_row("One row of text, RBF", _pair("SVC", C=10), X, y)
    frame, y = load_wine(return_X_y=True, as_frame=True)
    yield _one_row("One row as a data frame", _pair("SVC"), frame, y)
    table = frame.join((frame.iloc[:, :5].rank() // 30).astype(str), rsuffix=" band")
    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    steps = make_column_transformer(numbers, remainder=OneHotEncoder())
    models = [fastsvm.TableModel(fastsvm.SVC()), make_pipeline(steps, svm.SVC())]
    yield _one_row("One row of a table with text, against a pipeline", models, table, y)


def laplacian(folder: Path) -> Iterator[Row]:
    for name, gamma in {"a9a": 0.07, "hiv": 0.02}.items():
        X, y = Stored(name, "raw", 16_000).load(folder)
        models = [fastsvm.SVC(kernel=kernel, gamma=gamma) for kernel in ("laplacian", "rbf")]
        yield _fits(f"The Laplacian on {name}'s bits, against our RBF", models, X, y)


def linear(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    X = (random.random((2000, 180)) < 0.25).astype(float)
    y = (X @ random.normal(size=(180, 3)) + 2 * random.normal(size=(2000, 3))).argmax(axis=1)
    yield _fits("`LinearSVC`, three classes of 2,000 × 180 bits", _pair("LinearSVC"), X, y)
    X, y = Stored("news20", "tfidf", target=standardize).load(folder)
    yield _fits("`LinearSVR` on tf-idf", _pair("LinearSVR"), X, y)


def noise_free(folder: Path) -> Iterator[Row]:
    x = np.random.default_rng(0).uniform(-1, 1, 2500)
    for reach in (1, 2, 3):
        models = _pair("SVR", C=100, gamma=30, epsilon=0)
        work = f"`SVR` of sin x on 2,500 rows within ±{reach}"
        yield _fits(work, models, reach * x[:, None], np.sin(reach * x))


def small(folder: Path) -> Iterator[Row]:
    X, y = load_wine(return_X_y=True)
    ours, theirs = (
        partial(lambda model: pickle.loads(pickle.dumps(model)), model.fit(X, y))
        for model in _pair("SVC")
    )
    yield "A small model's round trip through pickle", ours, theirs


PARTS = {part.__name__: part for part in (rows, laplacian, linear, noise_free, small)}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, PARTS)


def run(args: Namespace) -> None:
    table = []
    for name in options.chosen(PARTS, args.case):
        for work, *calls in PARTS[name](args.data):
            repeat = max(int(SECONDS / sum(map(seconds_of, calls))), 3)
            ours, theirs = medians_in_turns(calls, repeat)
            table.append([work, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.3g}x"])
    print(markdown(["Work", "Seconds", "Against", "Speed-up"], table))
