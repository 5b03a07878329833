"""``fastsvm demo``: a table and three plain models on scikit-learn's data, beside its own."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn import datasets, metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from .. import __version__
from .._runtime import build_info
from .._sklearn_svm import SKLEARN_SVMS
from .._types import Array
from ..auto.estimators import AutoSVC
from ..estimators.classifiers import SVC
from ..estimators.one_class import OneClassSVM
from ..estimators.regressors import SVR

_REPEATS = 7
_SHARE_OF_GAPS = 0.1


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


def _ranking_score(model: Any, X: Array, is_positive: Any) -> float:
    return float(metrics.roc_auc_score(is_positive, model.decision_function(X)))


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


def _milliseconds(call: Callable[..., Any], *arguments: Any, repeats: int = _REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _show_table() -> None:
    """Compare AutoSVC on raw columns with gaps. They are an array, which needs no pandas."""
    tumours = datasets.load_breast_cancer()
    is_gap = np.random.RandomState(0).random_sample(tumours.data.shape) < _SHARE_OF_GAPS
    X, X_test, y, y_test = _split(np.where(is_gap, np.nan, tumours.data), tumours.target)
    print(f"\nA table: breast tumours in raw units, with {_SHARE_OF_GAPS:.0%} of the cells erased")
    print(f"{X.shape[0]} rows of {X.shape[1]} columns. Each model is fitted once, on one thread")
    print(f"  {'':44}{'held-out accuracy':>18}{'ROC AUC':>9}{'fit, ms':>9}")
    ours = AutoSVC(n_jobs=1)
    prepared = make_pipeline(
        SimpleImputer(strategy="median"), StandardScaler(), SKLEARN_SVMS["SVC"]()
    )
    for name, model in (
        ("fastsvm's AutoSVC", ours),
        ("scikit-learn's SVC, filled in and scaled", prepared),
        ("scikit-learn's HistGradientBoosting", HistGradientBoostingClassifier(random_state=0)),
    ):
        fit = _milliseconds(model.fit, X, y, repeats=1)
        accuracy, area = (score(model, X_test, y_test) for score in (_own_score, _ranking_score))
        print(f"  {name:44}{accuracy:18.4f}{area:9.4f}{fit:9.0f}")
    chosen = ours.best_params_
    print(f"  chosen: the {chosen['kernel']} kernel, {chosen['loss']} and C={chosen['C']:.3g}")
    leading = tumours.feature_names[np.argsort(-ours.feature_importances_)[:3]]
    print(f"  most important: {', '.join(leading)}")
    _show_certificate(ours)


def _show(task: Task) -> None:
    name = task.estimator.__name__
    ours = task.estimator(**task.parameters)
    theirs = SKLEARN_SVMS[name](**task.parameters)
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
    _show_certificate(ours)


def _show_certificate(ours: Any) -> None:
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
        f"scikit-learn {sklearn.__version__}. All times are measured now."
    )
    # On so few rows, threads only slow gradient boosting down, most of all on a busy machine.
    with threadpool_limits(1):
        _show_table()
    print(f"\nPlain SVMs follow, with the median time of {_REPEATS} runs.")
    for task in _tasks():
        _show(task)
    print("\nThese data sets are tiny. A plain SVM's lead grows with the number of rows.")
