"""The ONNX graph of a whole model: its input steps, and then an SVM or an ensemble of models."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import sklearn
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multioutput import MultiOutputRegressor

from ..._estimator import Estimator
from ..._model.heads import Regression, Vote
from ..._model.resolve import Resolved, resolve
from ...estimators.pegasos import PegasosSVC
from ..codes import all_steps, coded, predicts
from ..float32 import require_constants, require_jumps
from ..folding import folded
from ..jumps import rounding_after
from ..parts import parts_of
from .foreign import through_skl2onnx
from .graph import Graph, Results, Rows
from .heads import head_results, sigmoid
from .inputs import prepared
from .local import local_results
from .values import expansion_values

# From 1.10 on, CalibratedClassifierCV prefers a model's probabilities to its decision values.
_CALIBRATES_LOGITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


def write(graph: Graph, X: Rows, model: Any) -> Results:
    """Add the nodes of any fitted model, and return its answers."""
    svm = resolve(model)
    graph.models += [x for x in (*svm.transformers, svm.estimator) if isinstance(x, Estimator)]
    inputs = coded(all_steps(svm), svm.n_features if isinstance(X, str) else len(X))
    chain, outer = inputs.chain, graph.rounding
    if graph.precision == np.float32:
        require_jumps(chain, rounding_after(chain, outer))
        steps, svm = folded(chain, svm)
        require_constants(steps, svm)
        inputs = replace(inputs, chain=steps)
    X = prepared(graph, X, inputs)
    # The members of an ensemble may have jumps of their own, which follow these steps.
    graph.rounding = rounding_after(chain, outer)
    graph.needs_float64 |= graph.rounding.needs_float64
    results = _estimator_results(graph, X, svm)
    graph.rounding = outer
    return results


def _estimator_results(graph: Graph, X: Rows, svm: Resolved) -> Results:
    """Return the answers of the innermost estimator, for rows that have passed the input steps."""
    if not predicts(svm.estimator):
        return {"transform": graph.matrix(X)}
    if svm.model is not None or svm.local is not None:
        results = _svm_results(graph, graph.matrix(X), svm)
    else:
        known = (_ENSEMBLES[kind] for kind in type(svm.estimator).__mro__ if kind in _ENSEMBLES)
        results = next(known, through_skl2onnx)(graph, X, svm.estimator)
    head = svm.head
    if isinstance(head, Regression) and (np.any(head.centre) or np.any(head.scale != 1)):
        return {"predict": graph("Add", graph("Mul", results["predict"], head.scale), head.centre)}
    return results


def _svm_results(graph: Graph, X: str, svm: Resolved) -> Results:
    parts = parts_of(svm)
    if svm.local is None:
        results = head_results(graph, expansion_values(graph, X, parts[0].model), parts[0])
    else:
        results = local_results(graph, X, svm, parts)
    # As skl2onnx does for their equals, these give each of two classes a column of scores.
    has_both = isinstance(svm.head, Vote) or isinstance(svm.estimator, PegasosSVC)
    if has_both and len(svm.estimator.classes_) == 2:
        second = results["decision_function"]
        results["decision_function"] = graph.matrix([graph("Neg", second), second])
    return results


def result(results: Results, model: Any, *methods: str) -> str:
    """Return the tensor of the first of these methods that the model has."""
    method = next((name for name in methods if hasattr(model, name)), methods[0])
    if method not in results:
        raise ValueError(f"ONNX cannot express the {method} of this {type(model).__name__}.")
    return results[method]


def _response(graph: Graph, X: Rows, model: Any, *methods: str) -> str:
    """Return a member's answer as scikit-learn's ensembles take it: one column for two classes."""
    scores = result(write(graph, X, model), model, *methods)
    return graph.take(scores, [-1]) if len(getattr(model, "classes_", ())) == 2 else scores


def _mean(graph: Graph, tensors: list[str], weights: Any = None) -> str:
    if weights is not None:
        tensors = [graph("Mul", x, float(w)) for x, w in zip(tensors, weights, strict=True)]
    total = len(tensors) if weights is None else sum(weights)
    return graph("Div", reduce(partial(graph, "Add"), tensors), float(total))


def _calibration_curve(graph: Graph, score: str, curve: Any, method: str) -> str:
    if method == "sigmoid":
        return sigmoid(graph, score, curve.a_, curve.b_)
    x, y = curve.X_thresholds_.astype(float), curve.y_thresholds_.astype(float)
    score = graph("Clip", score, x[0], x[-1])
    piece = graph.total(graph.cast(graph("GreaterOrEqual", score, np.append(x[1:], np.inf))))
    piece = graph.cast(piece, np.int64)
    slopes = np.append(np.diff(y) / np.diff(x), 0.0)
    start, height, slope = (graph("Gather", values, piece) for values in (x, y, slopes))
    return graph("Add", height, graph("Mul", slope, graph("Sub", score, start)))


def _uncalibrated(graph: Graph, X: Rows, model: Any, method: str) -> str:
    """Return the scores that scikit-learn gives to the calibrators of this method."""
    if not (_CALIBRATES_LOGITS and hasattr(model, "predict_proba")):
        return _response(graph, X, model, "decision_function", "predict_proba")
    shares = _response(graph, X, model, "predict_proba")
    if method == "isotonic":
        return shares
    margin = float(np.finfo(graph.precision).eps)
    shares = graph("Clip", shares, margin, 1 - margin)
    if method == "temperature" and len(model.classes_) > 2:
        return graph("Log", shares)
    logits = graph("Log", graph("Div", shares, graph("Sub", 1.0, shares)))
    return graph("Div", logits, 2.0) if method == "temperature" else logits


def _calibrated_fold(graph: Graph, X: Rows, fold: Any) -> str:
    scores = _uncalibrated(graph, X, fold.estimator, fold.method)
    k = len(fold.classes)
    if fold.method == "temperature":
        logits = graph.matrix([graph("Neg", scores), scores]) if k == 2 else scores
        return graph("Softmax", graph("Mul", logits, float(fold.calibrators[0].beta_)))
    columns = [
        _calibration_curve(graph, graph.take(scores, [place]), curve, fold.method)
        for place, curve in enumerate(fold.calibrators)
    ]
    if k == 2:
        return graph.matrix([graph("Sub", 1.0, columns[0]), columns[0]])
    places = np.searchsorted(fold.classes, fold.estimator.classes_)[: len(columns)]
    shares = graph("MatMul", graph.matrix(columns), np.eye(k)[places])
    total = graph.total(shares)
    return graph("Where", graph("Greater", total, 0.0), graph("Div", shares, total), 1 / k)


def _calibrated(graph: Graph, X: Rows, model: Any) -> Results:
    mean = _mean(graph, [_calibrated_fold(graph, X, f) for f in model.calibrated_classifiers_])
    return {"predict": graph.best(mean), "predict_proba": mean}


def _voting(graph: Graph, X: Rows, model: Any) -> Results:
    method = "predict_proba" if is_classifier(model) and model.voting == "soft" else "predict"
    ballots = [result(write(graph, X, voter), voter, method) for voter in model.estimators_]
    kept = [voter != "drop" for _, voter in model.estimators]
    weights = None if model.weights is None else np.compress(kept, model.weights)
    if not is_classifier(model):
        return {"predict": _mean(graph, ballots, weights)}
    if method == "predict":
        ballots = [graph("Gather", np.eye(len(model.classes_)), ballot) for ballot in ballots]
    mean = _mean(graph, ballots, weights)
    return {"predict": graph.best(mean), "scores" if method == "predict" else method: mean}


def _stacking(graph: Graph, X: Rows, model: Any) -> Results:
    members = zip(model.estimators_, model.stack_method_, strict=True)
    blocks = [_response(graph, X, member, method) for member, method in members]
    if model.passthrough:
        blocks.append(graph.matrix(X))
    return write(graph, graph.matrix(blocks), model.final_estimator_)


def _bagging(graph: Graph, X: Rows, model: Any) -> Results:
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    predictions = [_response(graph, graph.columns(X, seen), m, "predict") for m, seen in members]
    return {"predict": _mean(graph, predictions)}


_ENSEMBLES: dict[type, Callable[[Graph, Rows, Any], Results]] = {
    CalibratedClassifierCV: _calibrated,
    ensemble.VotingClassifier: _voting,
    ensemble.VotingRegressor: _voting,
    ensemble.StackingClassifier: _stacking,
    ensemble.StackingRegressor: _stacking,
    ensemble.BaggingRegressor: _bagging,
    MultiOutputRegressor: lambda graph, X, model: {
        "predict": graph.matrix([_response(graph, X, m, "predict") for m in model.estimators_])
    },
}
