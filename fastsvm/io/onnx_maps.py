"""ONNX graphs of the feature maps, for which skl2onnx has no converters."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem, RBFSampler

from .._validation import as_dense

_FLOAT, _INT64 = 1, 7  # in onnx.TensorProto


class _Graph:
    """`graph("Add", x, 1.0)` adds a node, and names its result. A string names a tensor."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.scope, self.container = scope, container

    def constant(self, value: Any, kind: int = _FLOAT) -> str:
        name: str = self.scope.get_unique_variable_name("constant")
        self.container.add_initializer(name, kind, list(np.shape(value)), np.ravel(value))
        return name

    def __call__(self, operator: str, *operands: Any, output: str | None = None) -> str:
        inputs = [item if isinstance(item, str) else self.constant(item) for item in operands]
        result: str = output or self.scope.get_unique_variable_name(operator)
        name = self.scope.get_unique_operator_name(operator)
        self.container.add_node(operator, inputs, result, name=name, op_version=13)
        return result


def _fourier_features(graph: _Graph, sampler: Any, X: str) -> str:
    phases = graph("Add", graph("MatMul", X, sampler.random_weights_), sampler.random_offset_)
    return graph("Mul", graph("Cos", phases), math.sqrt(2 / sampler.n_components))


def _kernel_values(graph: _Graph, model: Any, X: str) -> str:
    landmarks = as_dense(model.components_)
    d = landmarks.shape[1]
    if model.kernel == "laplacian":
        rows = graph("Reshape", X, graph.constant([-1, 1, d], _INT64))
        distances = graph("MatMul", graph("Abs", graph("Sub", rows, landmarks)), np.ones(d))
        return graph("Exp", graph("Mul", distances, -model.gamma))
    if model.kernel == "rbf":  # centred, or float32 would lose the distances to an offset
        centre = landmarks.mean(axis=0)
        X, landmarks = graph("Sub", X, centre), landmarks - centre
        norms = graph("MatMul", graph("Mul", X, X), np.ones((d, 1)))
        norms = graph("Add", norms, (landmarks**2).sum(axis=1))
        distances = graph("Sub", norms, graph("MatMul", X, 2 * landmarks.T))
        return graph("Exp", graph("Mul", distances, -model.gamma))
    products = graph("MatMul", X, landmarks.T)
    if model.kernel == "linear":
        return products
    affine = graph("Add", graph("Mul", products, model.gamma), model.coef0)
    return graph("Pow", affine, model.degree) if model.kernel == "poly" else graph("Tanh", affine)


def _landmark_features(graph: _Graph, model: Any, X: str) -> str:
    return graph("MatMul", _kernel_values(graph, model, X), model.normalization_.T)


def _convert(build: Callable[..., str], scope: Any, operator: Any, container: Any) -> None:
    graph = _Graph(scope, container)
    features = build(graph, operator.raw_operator, operator.inputs[0].full_name)
    graph("Identity", features, output=operator.outputs[0].full_name)


def _set_shape(operator: Any) -> None:
    width = len(operator.raw_operator.get_feature_names_out())
    operator.outputs[0].type = type(operator.inputs[0].type)([None, width])


CONVERTERS = {
    RBFSampler: partial(_convert, _fourier_features),
    Nystroem: partial(_convert, _landmark_features),
}
SHAPES = dict.fromkeys(CONVERTERS, _set_shape)
