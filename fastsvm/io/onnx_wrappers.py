"""The ONNX graphs of estimators that hold others. Any that is not listed here is refused."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import sklearn
from sklearn import ensemble
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._estimator import Estimator
from ..analysis.sources import column_positions
from ..table.model import TableModel
from .nesting import parts
from .onnx_graph import Graph, Results, Rows
from .onnx_models import MODELS, sigmoid
from .onnx_steps import STEPS, through_skl2onnx

# From 1.10 on, CalibratedClassifierCV prefers a model's probabilities to its decision values.
_CALIBRATES_LOGITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


def write(graph: Graph, X: Rows, model: Any) -> Results:
    """Add the nodes of any fitted model."""
    for kind in type(model).__mro__:
        if kind in _WRAPPERS:
            return _WRAPPERS[kind](graph, X, model)
        if kind in MODELS:
            graph.models.append(model)
            return MODELS[kind](graph, graph.matrix(X), model)
        if kind in STEPS:
            return STEPS[kind](graph, graph.matrix(X), model)
    if hasattr(model, "best_estimator_"):
        return write(graph, X, model.best_estimator_)
    if any(isinstance(part, Estimator) for part in parts(model)):
        raise ValueError(
            f"ONNX cannot express this {type(model).__name__} around an SVM or a feature map. Use "
            f"{', '.join(kind.__name__ for kind in _WRAPPERS)} or a refitted search, or convert "
            "the models inside it one at a time."
        )
    return through_skl2onnx(graph, X, model)


def result(results: Results, model: Any, *methods: str) -> str:
    """That of the first of these methods that the model has."""
    method = next((name for name in methods if hasattr(model, name)), methods[0])
    if method not in results:
        raise ValueError(f"ONNX cannot express the {method} of this {type(model).__name__}.")
    return results[method]


def _response(graph: Graph, X: Rows, model: Any, *methods: str) -> str:
    """As scikit-learn's wrappers take it: of two classes, only the second has a column."""
    scores = result(write(graph, X, model), model, *methods)
    return graph.take(scores, [-1]) if len(getattr(model, "classes_", ())) == 2 else scores


def _transformed(graph: Graph, X: Rows, step: Any) -> Rows:
    is_identity = isinstance(step, FunctionTransformer) and step.func is None
    if step in (None, "passthrough") or is_identity:
        return X
    return result(write(graph, X, step), step, "transform")


def _mean(graph: Graph, tensors: list[str], weights: Any = None) -> str:
    if weights is not None:
        tensors = [graph("Mul", x, float(w)) for x, w in zip(tensors, weights, strict=True)]
    total = len(tensors) if weights is None else sum(weights)
    return graph("Div", reduce(partial(graph, "Add"), tensors), float(total))


def _pipeline(graph: Graph, X: Rows, model: Any) -> Results:
    for _, step in model.steps[:-1]:
        if not hasattr(step, "fit_resample"):  # a resampler acts only in a fit
            X = _transformed(graph, X, step)
    if hasattr(model[-1], "predict"):
        return write(graph, X, model[-1])
    return {"transform": graph.matrix(_transformed(graph, X, model[-1]))}


def _side_by_side(graph: Graph, model: Any, branches: list[tuple[str, Any, Rows]]) -> Results:
    weights, blocks = model.transformer_weights or {}, []
    for name, step, X in branches:
        if step != "drop":
            block = graph.matrix(_transformed(graph, X, step))
            blocks.append(graph("Mul", block, float(weights[name])) if name in weights else block)
    return {"transform": graph.matrix(blocks)}


def _column_transformer(graph: Graph, X: Rows, model: Any) -> Results:
    branches = [
        (name, step, graph.columns(X, places))
        for name, step, columns in model.transformers_
        if (places := column_positions(model, columns)).size
    ]
    return _side_by_side(graph, model, branches)


def _table_model(graph: Graph, X: Rows, model: Any) -> Results:
    blocks, fills = [], model.missing == "median"
    if len(model.columns_):
        numbers = graph.matrix(graph.columns(X, model.columns_))
        if fills:
            numbers = graph("Where", graph("IsNaN", numbers), model.median_, numbers)
        blocks.append(graph("Div", graph("Sub", numbers, model.centre_), model.scale_))
    for name, words in model.categories_.items():
        places = {word: place for place, word in enumerate(words)}
        if places:
            places.setdefault("", places[model._commonest[name]] if fills else -1)
            codes = graph.lookup(X[model.feature_names_in_.tolist().index(name)], places)
            blocks.append(graph.cast(graph("Equal", codes, np.arange(len(words)))))
    results = write(graph, blocks, model.estimator_)
    if not is_regressor(model):
        return results
    scaled = graph("Mul", results["predict"], model.target_scale_)
    return {"predict": graph("Add", scaled, model.target_centre_)}


def _calibration_curve(graph: Graph, score: str, curve: Any) -> str:
    if hasattr(curve, "a_"):
        return sigmoid(graph, score, curve.a_, curve.b_)
    x, y = curve.X_thresholds_.astype(float), curve.y_thresholds_.astype(float)
    score = graph("Clip", score, x[0], x[-1])
    piece = graph.total(graph.cast(graph("GreaterOrEqual", score, np.append(x[1:], np.inf))))
    piece = graph.cast(piece, np.int64)
    slopes = np.append(np.diff(y) / np.diff(x), 0.0)
    start, height, slope = (graph("Gather", values, piece) for values in (x, y, slopes))
    return graph("Add", height, graph("Mul", slope, graph("Sub", score, start)))


def _uncalibrated(graph: Graph, X: Rows, model: Any, method: str) -> str:
    if not (_CALIBRATES_LOGITS and hasattr(model, "predict_proba")):
        return _response(graph, X, model, "decision_function", "predict_proba")
    shares = _response(graph, X, model, "predict_proba")
    if method == "isotonic":
        return shares
    shares = graph("Clip", shares, np.finfo(float).eps, 1 - np.finfo(float).eps)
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
        _calibration_curve(graph, graph.take(scores, [place]), curve)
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
    method = "predict_proba" if getattr(model, "voting", None) == "soft" else "predict"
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
    blocks += [graph.matrix(X)] * model.passthrough
    return write(graph, graph.matrix(blocks), model.final_estimator_)


def _bagging(graph: Graph, X: Rows, model: Any) -> Results:
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    predictions = [_response(graph, graph.columns(X, seen), m, "predict") for m, seen in members]
    return {"predict": _mean(graph, predictions)}


_WRAPPERS: dict[type, Callable[[Graph, Rows, Any], Results]] = {
    Pipeline: _pipeline,
    ColumnTransformer: _column_transformer,
    FeatureUnion: lambda graph, X, model: _side_by_side(
        graph, model, [(name, step, X) for name, step in model.transformer_list]
    ),
    TableModel: _table_model,
    FrozenEstimator: lambda graph, X, model: write(graph, X, model.estimator),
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
