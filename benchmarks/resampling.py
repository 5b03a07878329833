"""Searchlights, permutation tests and cross-validation behind a scaler.

scikit-learn has as many worker processes as fastsvm has threads, and they have started already.
"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import model_selection, svm
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm

from . import options
from .datasets import leukemia
from .tables import markdown
from .timing import least_seconds

# The work, our call and scikit-learn's. Each returns scores.
Row = tuple[str, Callable[[], Any], Callable[[], Any]]
N_GROUPS, N_SCANS = 6, 96


def _pipelines(name: str) -> list[Any]:
    return [make_pipeline(StandardScaler(), getattr(each, name)()) for each in (fastsvm, svm)]


def _scans(n_voxels: int, seed: int) -> tuple[Any, Any]:
    """Return noisy voxels, of which a twentieth respond to the class."""
    random, y = np.random.default_rng(seed), np.arange(N_SCANS) % 2
    noise = random.normal(size=(N_SCANS, n_voxels + 1))
    response = 0.6 * np.outer(y, random.random(n_voxels) < 0.05)
    return 1000 + 10 * (noise[:, 1:] + 0.5 * noise[:, :-1] + response), y


def _by_groups(n_rows: int) -> dict[str, Any]:
    groups = np.arange(n_rows) * N_GROUPS // n_rows
    return {"groups": groups, "cv": model_selection.LeaveOneGroupOut(), "scoring": "roc_auc"}


def _mean_score(model: Any, X: Any, y: Any, subsets: Any, **folds: Any) -> list[float]:
    return [model_selection.cross_val_score(model, X[:, s], y, **folds).mean() for s in subsets]


def searchlights(folder: Path, threads: int, seed: int) -> Iterator[Row]:
    X, y = _scans(1032, seed)
    subsets, folds = np.arange(1000)[:, None] + np.arange(33), _by_groups(N_SCANS)

    def in_workers(model: Any) -> Any:
        parts = np.array_split(subsets, threads)  # as nilearn divides them
        calls = (delayed(_mean_score)(model, X, y, part, **folds) for part in parts)
        return np.concatenate(Parallel(threads)(calls))

    for name in ("LinearSVC", "SVC"):
        ours, theirs = _pipelines(name)
        call = partial(fastsvm.searchlight, ours, X, y, subsets, n_jobs=threads, **folds)
        yield f"1,000 subsets of 33 voxels, `{name}`", call, partial(in_workers, theirs)


def _permuted_scores(library: Any, *arguments: Any, **folds: Any) -> Any:
    return library.permutation_test_score(*arguments, **folds)[1]


def permutations(folder: Path, threads: int, seed: int) -> Iterator[Row]:
    X, y = leukemia(folder)
    order = np.random.default_rng(seed).permutation(len(y))  # so that each group has both classes
    sets = {
        "3,000 voxels": _scans(3000, seed),
        "all_leukemia": (X[order], y[order]),
    }
    for name, data in sets.items():
        kinds = {"groups": _by_groups(len(data[1])), "stratified": {"cv": 6, "scoring": "roc_auc"}}
        for kind, folds in kinds.items():
            ours, theirs = (
                partial(_permuted_scores, library, model, *data, n_jobs=threads, **folds)
                for library, model in zip(
                    (fastsvm, model_selection), _pipelines("LinearSVC"), strict=True
                )
            )
            yield f"100 permutations, {name}, {kind}", ours, theirs


def scores(folder: Path, threads: int, seed: int) -> Iterator[Row]:
    data = load_breast_cancer(return_X_y=True)
    ours, theirs = (
        partial(library.cross_val_score, model, *data, n_jobs=threads)
        for library, model in zip((fastsvm, model_selection), _pipelines("SVC"), strict=True)
    )
    yield "`cross_val_score` of `SVC` on breast cancer", ours, theirs


PARTS = {part.__name__: part for part in (scores, searchlights, permutations)}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_threads(parser)
    options.add_cases(parser, PARTS)
    parser.add_argument("--seed", type=int, default=0, help="of the generated data (default: 0)")


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return a call's seconds and its scores. A quick one is repeated."""
    results = []
    seconds = least_seconds(lambda: results.append(call()))
    if repeat := min(int(1 / seconds), 20):
        seconds = least_seconds(call, repeat=repeat)
    return seconds, results[0]


def run(args: Namespace) -> None:
    warnings.simplefilter("ignore")
    next(scores(args.data, args.threads, args.seed))[2]()  # starts the workers
    table = []
    for name in options.chosen(PARTS, args.case):
        for work, *calls in PARTS[name](args.data, args.threads, args.seed):
            (ours, found), (theirs, expected) = map(_timed, calls)
            figures = f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.3g}x"
            table.append([work, *figures, f"{np.abs(found - expected).max():.2g}"])
    print(markdown(["Work", "fastsvm", "scikit-learn", "Speed-up", "Largest difference"], table))
