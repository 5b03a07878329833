"""The ONNX graphs of other libraries' estimators, which skl2onnx writes."""

from contextlib import suppress
from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn.base import is_classifier

from ..._estimator import Estimator
from ..._sklearn_svm import unpatched
from ..codes import predicts
from ..nesting import nested_estimators
from .graph import OPSETS, Graph, Results, Rows, session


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
        with unpatched():  # skl2onnx finds its converters by class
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
    if any(isinstance(part, Estimator) for part in nested_estimators(step)):
        raise ValueError(
            f"ONNX cannot express this {type(step).__name__}: no ONNX operators are known for what "
            "it does with the SVM or feature map inside it. Convert that model by itself, or use "
            "a pipeline, search, calibrator, or voting or stacking ensemble."
        )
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
    if operators & {"Scan", "Reshape"} and not is_encoder and not predicts(step):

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
        return {"predict" if predicts(step) else "transform": last}
    labels = outputs[0].name
    if is_classifier(step):
        places = {label: place for place, label in enumerate(onnx_labels(step.classes_).tolist())}
        labels = graph.lookup(graph("Reshape", labels, [-1]), places)
    methods = ("predict_proba", "decision_function", "transform")
    return {"predict": labels, next((m for m in methods if hasattr(step, m)), "scores"): last}
