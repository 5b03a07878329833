"""The ONNX graphs of other libraries' steps.

Those that usually precede an SVM are written here, because scaling in float32 loses digits.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer

from .onnx_graph import OPSETS, Graph, Results, Rows, session


def _standardised(graph: Graph, X: str, centre: Any, scale: Any) -> Results:
    X = graph("Sub", X, 0.0 if centre is None else centre)
    return {"transform": X if scale is None else graph("Div", X, scale)}


def _min_max(graph: Graph, X: str, step: Any) -> Results:
    X = graph("Add", graph("Mul", X, step.scale_), step.min_)
    return {"transform": graph("Clip", X, *map(float, step.feature_range)) if step.clip else X}


def _max_abs(graph: Graph, X: str, step: Any) -> Results:
    X = graph("Div", X, step.scale_)
    return {"transform": graph("Clip", X, -1.0, 1.0) if getattr(step, "clip", False) else X}


def _principal_components(graph: Graph, X: str, step: Any) -> Results:
    scale = np.sqrt(step.explained_variance_).clip(np.finfo(float).eps) if step.whiten else 1.0
    return {"transform": graph("MatMul", graph("Sub", X, step.mean_), step.components_.T / scale)}


def _imputed(graph: Graph, X: str, step: Any) -> Results:
    if X in graph.text:
        return through_skl2onnx(graph, X, step)
    marker = step.missing_values
    is_number = isinstance(marker, Real) and not np.isnan(float(marker))
    gaps = graph("Equal", X, float(marker)) if is_number else graph("IsNaN", X)
    values = step.statistics_.astype(float)
    blocks = [graph.take(graph("Where", gaps, values, X), np.flatnonzero(~np.isnan(values)))]
    if step.add_indicator:
        blocks.append(graph.take(graph.cast(gaps), step.indicator_.features_))
    return {"transform": graph.matrix(blocks)}


def _monomials(graph: Graph, X: str, step: Any) -> Results:
    width, degrees = step.n_features_in_, step.powers_.sum(axis=1)
    factors = np.full((len(degrees), max(degrees.max(), 1)), width)  # that column will hold 1
    for places, powers in zip(factors, step.powers_, strict=True):
        places[: powers.sum()] = np.repeat(np.arange(width), powers)
    X = graph("Pad", X, [0, 0, 0, 1], 1.0)
    return {"transform": reduce(partial(graph, "Mul"), (graph.take(X, each) for each in factors.T))}


def _binned(graph: Graph, X: str, step: Any) -> Results:
    graph.may_jump = True
    # Values and edges are rounded alike, so that a value on an edge stays in its bin.
    X, blocks = graph.cast(graph.cast(X, graph.dtype)), []
    for column, edges in enumerate(step.bin_edges_):
        ends = np.append(edges[1:-1], np.inf).astype(graph.dtype)
        bins = graph.total(graph.cast(graph("GreaterOrEqual", graph.take(X, [column]), ends)))
        if step.encode != "ordinal":
            bins = graph.cast(graph("Equal", graph.cast(bins, np.int64), np.arange(len(ends))))
        blocks.append(bins)
    return {"transform": graph.matrix(blocks)}


STEPS: dict[type, Callable[[Graph, str, Any], Results]] = {
    preprocessing.StandardScaler: lambda graph, X, step: _standardised(
        graph, X, step.mean_ if step.with_mean else None, step.scale_
    ),
    preprocessing.RobustScaler: lambda graph, X, step: _standardised(
        graph, X, step.center_, step.scale_
    ),
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.PolynomialFeatures: _monomials,
    preprocessing.KBinsDiscretizer: _binned,
    SimpleImputer: _imputed,
    PCA: _principal_components,
    SelectorMixin: lambda graph, X, step: {"transform": graph.take(X, step.get_support(True))},
}


def onnx_labels(classes: Any) -> Any:
    """Return the labels as int64 or as text."""
    labels = np.array(classes.tolist())
    if labels.dtype.kind not in "biufU" or classes.dtype.kind in "Mm":
        raise ValueError(
            f"ONNX cannot express the label {classes[0]!r}. Fit the model on integers or text."
        )
    return labels.astype(object if labels.dtype.kind == "U" else np.int64)


def _converted(step: Any, inputs: list[tuple[bool, int]], dtype: Any) -> Any:
    """Return skl2onnx's model of a step, given whether each input is text, and its width."""
    name = type(step).__name__
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
    except ImportError as error:
        raise ImportError(
            f"The step {name} needs skl2onnx, which failed to import: {error}. Install a release "
            "of skl2onnx that suits your scikit-learn, or apply that step outside the graph."
        ) from error
    numbers = DoubleTensorType if dtype is np.float64 else FloatTensorType
    types = [
        (f"X{place}", (StringTensorType if is_text else numbers)([None, width]))
        for place, (is_text, width) in enumerate(inputs)
    ]
    options = {id(step): {"zipmap": False}} if is_classifier(step) else None
    try:
        return convert_sklearn(step, name, types, target_opset=OPSETS, options=options)
    except Exception as error:  # its converters raise all kinds
        raise ValueError(
            f"ONNX cannot express the step {name}. skl2onnx says: {type(error).__name__}: {error}"
        ) from error


def _runnable(step: Any, inputs: list[tuple[bool, int]], dtype: Any) -> Any:
    """Return skl2onnx's model of a step in this type, or in float32 if onnxruntime needs that."""
    if dtype is np.float64:
        with suppress(Exception):  # the errors of onnxruntime share no other base
            model = _converted(step, inputs, dtype)
            session(model)
            return model
    return _converted(step, inputs, np.float32)


def through_skl2onnx(graph: Graph, X: Rows, step: Any) -> Results:
    """Add a step as skl2onnx writes it, in the type of the graph's ends where that can be run."""
    tensors = [X] if isinstance(X, str) else X
    if len({tensor in graph.text for tensor in tensors}) == 1:
        tensors = [graph.matrix(X)]
    width = getattr(step, "n_features_in_", 1) // len(tensors)
    inputs = [(tensor in graph.text, width) for tensor in tensors]
    graph.may_jump |= not graph.text.issuperset(tensors)
    converted = _runnable(step, inputs, graph.dtype)
    # These operators fail on an empty batch. An encoder might not know the zeros that stand in.
    operators = {node.op_type for node in converted.graph.node}
    is_encoder = operators & {"OneHotEncoder", "LabelEncoder"} or graph.text.intersection(tensors)
    if operators & {"Scan", "Reshape"} and not is_encoder and not hasattr(step, "predict"):

        def transformed(rows: str) -> str:
            return graph.cast(graph.include(converted, [rows])[-1].name)

        return {"transform": graph.by_rows(transformed, tensors[0])}
    outputs = graph.include(converted, tensors)
    last = outputs[-1].name
    if outputs[-1].type.tensor_type.elem_type == TensorProto.STRING:
        graph.text.add(last)
    else:
        last = graph.cast(last)
    if len(outputs) == 1:
        return {"predict" if hasattr(step, "predict") else "transform": last}
    labels = outputs[0].name
    if is_classifier(step):
        places = {label: place for place, label in enumerate(onnx_labels(step.classes_).tolist())}
        labels = graph.lookup(graph("Reshape", labels, [-1]), places)
    methods = ("predict_proba", "decision_function", "transform")
    return {"predict": labels, next((m for m in methods if hasattr(step, m)), "scores"): last}
