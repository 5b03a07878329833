"""Searches beside scikit-learn's."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn import svm
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

import fastsvm

from . import memory, options, tables
from .case import Case
from .datasets import Data, Generated, Matrix, Stored, Vector, path_of
from .libraries import FASTSVM, PEERS
from .timing import seconds_of, time_in_turns

PARTS = ("svmguide1", "a9a", "digits", "logs", "logs-grid", "memory")
HEADER = ("Case", "Search", "Points", "Seconds", "Speed-up", "Best", "CV score", "Test score")
SKLEARN = PEERS["scikit-learn"]
LOGS_TRAINING_ROWS = 1000
CLASS_FOLDS = StratifiedKFold(shuffle=True, random_state=0)
TARGET_FOLDS = KFold(shuffle=True, random_state=0)
# MiB for two matrices of the memory case's rows, for one, and for none.
BUDGETS = (600, 300, 50)


def powers(first: int, last: int, step: int = 1) -> list[float]:
    return [2.0**power for power in range(first, last + 1, step)]


def svmguide1(folder: Path | None) -> tuple[Data, None]:
    X, y = Stored("svmguide1", "raw").load(folder)
    return (MinMaxScaler((-1, 1)).fit_transform(X), y), None


def a9a(folder: Path | None) -> tuple[Data, None]:
    X, y = Stored("a9a", "raw").load(folder)
    return (X[:2000], y[:2000]), None


def digits(folder: Path | None) -> tuple[Data, None]:
    X, y = load_digits(return_X_y=True)
    return (X / 16, y), None


def logs(folder: Path | None) -> tuple[Data, Data]:
    """Return the training and test rows, standardised by the training rows alone."""
    X, y = Stored("logs", "raw").load(folder)
    train, test = slice(LOGS_TRAINING_ROWS), slice(LOGS_TRAINING_ROWS, None)
    X = X[:, np.ptp(X[train], axis=0) > 0]
    X = StandardScaler().fit(X[train]).transform(X)
    y = (y - y[train].mean()) / y[train].std()
    return (X[train], y[train]), (X[test], y[test])


def grid_by_scikit_learn(X: Matrix, y: Vector, threads: int) -> Any:
    grid = {"C": powers(-5, 15, 2), "gamma": powers(-15, 3, 2)}
    return GridSearchCV(svm.SVC(), grid, cv=CLASS_FOLDS, n_jobs=threads).fit(X, y)


def pooled_r2(point: dict[str, float], X: Matrix, y: Vector) -> float:
    return float(r2_score(y, cross_val_predict(svm.SVR(**point), X, y, cv=TARGET_FOLDS)))


@dataclass
class FastResult:
    best_params_: dict[str, float]
    best_score_: float
    cv_results_: dict[str, Any]
    score: Callable[[Matrix, Vector], float]


def fast_by_scikit_learn(X: Matrix, y: Vector, threads: int) -> FastResult:
    """Return scikit-learn's best of the 58 points that search="fast" tries on a standardised y."""
    distances, gammas = euclidean_distances(X, squared=True), powers(-20, 10)
    best = {"C": 3.0, "gamma": max(gammas, key=lambda gamma: np.exp(-gamma * distances).var())}
    tried = []
    for name, values in {"epsilon": powers(-10, 0), "C": powers(-5, 10), "gamma": gammas}.items():
        line = [{**best, name: value} for value in values]
        scores = joblib.Parallel(threads)(joblib.delayed(pooled_r2)(p, X, y) for p in line)
        best = line[int(np.argmax(scores))]
        tried += line
    return FastResult(best, max(scores), {"params": tried}, svm.SVR(**best).fit(X, y).score)


def row(case: str, name: str, result: Any, seconds: float, speedup: str, test: Any) -> list[str]:
    best = sorted(result.best_params_.items())
    return [
        case,
        name,
        str(len(result.cv_results_["params"])),
        f"{seconds:.3g}",
        speedup,
        ", ".join(f"{key}=2^{np.log2(value):.3g}" for key, value in best),
        f"{result.best_score_:.4f}",
        f"{result.score(*test):.4f}" if test else tables.MISSING,
    ]


def race(case: str, args: Namespace) -> list[list[str]]:
    pruned = partial(fastsvm.SVCCV, cv=CLASS_FOLDS)
    fast = partial(fastsvm.SVRCV, search="fast", cv=TARGET_FOLDS)
    load, estimator, peer = {
        "svmguide1": (svmguide1, pruned, grid_by_scikit_learn),
        "a9a": (a9a, pruned, grid_by_scikit_learn),
        "digits": (digits, pruned, grid_by_scikit_learn),
        "logs": (logs, fast, fast_by_scikit_learn),
    }[case]
    (X, y), test = load(args.data)
    X, y = X[: args.rows], y[: args.rows]
    calls = {
        FASTSVM: partial(estimator(n_jobs=args.threads).fit, X, y),
        SKLEARN: partial(peer, X, y, args.threads),
    }
    timers = time_in_turns(case, calls, args.threads, args.repeat)
    ours, theirs = (timers[library].summary()["median"] for library in calls)
    return [
        row(case, FASTSVM.name, timers[FASTSVM].result, ours, f"{theirs / ours:.1f}x", test),
        row(case, SKLEARN.name, timers[SKLEARN].result, theirs, "", test),
    ]


def full_grid(args: Namespace) -> list[str]:
    (X, y), test = logs(args.data)
    model = fastsvm.SVRCV(search="grid", cv=TARGET_FOLDS, n_jobs=args.threads, verbose=True)
    seconds = seconds_of(model.fit, X[: args.rows], y[: args.rows])
    return row("logs", "fastsvm, full grid", model, seconds, "", test)


def memory_case(budget: int, rows: int | None) -> Case:
    source = Generated(partial(make_classification, rows or 6000, 100, random_state=0))
    params = {"Cs": [0.5, 2], "gammas": [0.003, 0.01], "cache_size": budget}
    return Case(f"cache_size={budget}", "search", source, "SVCCV", params)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, PARTS)
    options.add_repeat(parser, 5)
    options.add_threads(parser)
    options.add_rows(parser)


def run(args: Namespace) -> bool:
    cases = options.chosen(PARTS, args.case)
    for case in cases:
        if case == "memory":
            memory.check_platform()
        elif case != "digits":
            path_of(case.removesuffix("-grid"), args.data)

    with threadpool_limits(args.threads):
        rows = [line for case in PARTS[:4] if case in cases for line in race(case, args)]
        if "logs-grid" in cases:
            rows.append(full_grid(args))
    if rows:
        print(tables.markdown(HEADER, rows), end="\n\n")
    if "memory" not in cases:
        return False
    peaks = [memory.measure(memory_case(size, args.rows), None, args.threads) for size in BUDGETS]
    return memory.print_peaks(peaks)
