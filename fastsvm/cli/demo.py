"""``fastsvm demo``: three models on scikit-learn's bundled data, timed beside its own."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
import sklearn.svm
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from .. import __version__
from .._runtime import build_info
from .._types import Array
from ..estimators.classifiers import SVC
from ..estimators.one_class import OneClassSVM
from ..estimators.regressors import SVR

_REPEATS = 7


@dataclass(frozen=True)
class Task:
    title: str
    estimator: Any
    parameters: dict[str, float]
    X: Array
    X_test: Array
    y: Any
    y_test: Any
    score_name: str
    score: Callable[[Any, Array, Any], float]


def _split(X: Array, y: Any) -> tuple[Array, Array, Any, Any]:
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    return X, X_test, y, y_test


def _own_score(model: Any, X: Array, y: Any) -> float:
    return float(model.score(X, y))


def _ranking_score(model: Any, X: Array, is_inlier: Any) -> float:
    return float(metrics.roc_auc_score(is_inlier, model.decision_function(X)))


def _tasks() -> Iterator[Task]:
    digits = _split(*datasets.load_digits(return_X_y=True))
    yield Task("Classifier: handwritten digits", SVC, {"C": 10}, *digits, "accuracy", _own_score)

    diabetes = _split(*datasets.load_diabetes(return_X_y=True))
    parameters = {"C": 50.0, "epsilon": 10.0}
    yield Task("Regressor: diabetes progression", SVR, parameters, *diabetes, "r2", _own_score)

    X, X_test, benign, benign_test = _split(*datasets.load_breast_cancer(return_X_y=True))
    scaler = StandardScaler().fit(X[benign == 1])
    tumours = scaler.transform(X[benign == 1]), scaler.transform(X_test), None, benign_test
    title = "Outlier detector: malignant tumours, having seen only benign ones"
    yield Task(title, OneClassSVM, {"nu": 0.1}, *tumours, "ROC AUC", _ranking_score)


def _milliseconds(call: Callable[..., Any], *arguments: Any) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _show(task: Task) -> None:
    name = task.estimator.__name__
    ours = task.estimator(**task.parameters)
    theirs = getattr(sklearn.svm, name)(**task.parameters)
    print(f"\n{task.title}\n{ours} on {task.X.shape[0]} rows of {task.X.shape[1]} features")
    print(f"  {'':14}{'held-out ' + task.score_name:>18}{'fit, ms':>10}{'predict, ms':>13}")
    times = []
    for library, model in (("fastsvm", ours), ("scikit-learn", theirs)):
        fit = _milliseconds(model.fit, task.X, task.y)
        predict = _milliseconds(model.predict, task.X_test)
        score = task.score(model, task.X_test, task.y_test)
        print(f"  {library:14}{score:18.4f}{fit:10.2f}{predict:13.2f}")
        times.append((fit, predict))
    fit, predict = np.divide(times[1], times[0])
    print(f"  {'speed-up':32}{fit:9.1f}x{predict:12.1f}x")

    reports = ours.optimization_report()
    print(
        f"  certificate: {'converged' if ours.converged_ else 'NOT converged'}, KKT violation "
        f"{max(report['kkt_violation'] for report in reports):.1e}, relative duality gap "
        f"{max(report['relative_duality_gap'] for report in reports):.1e}"
        + f" (worst of {len(reports)} pairs)"
        * (len(reports) > 1)
    )


def run(options: Namespace) -> None:
    info = build_info()
    print(
        f"fastsvm {__version__} (simd: {info['simd']}, threads: {info['threads']}) beside "
        f"scikit-learn {sklearn.__version__}. Times are medians of {_REPEATS} runs, made now."
    )
    for task in _tasks():
        _show(task)
    print("\nThese data sets are tiny. The lead grows with the number of rows.")
