"""The ONNX graph of an expansion: each binary model's value for each row."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._model.kernel import KernelModel
from ..._model.linear import LinearModel
from ..._model.pairs import class_pairs
from ..._types import Array, Matrix
from ..._validation import as_dense, as_matrix
from ...kernels.algebra import LINEAR, Kernel
from ...kernels.steps import Step, Term, evaluate
from ..folding import near_one
from .graph import Graph

# Up to this γ‖z‖², expanding ‖x − z‖² into products leaves a kernel value 12 digits in
# float64, and 5 in float32.
_MOST_EXPANDED = {np.float64: 1e4, np.float32: 1e2}
# Up to this many classes, a float32 graph gives every pair a coefficient for every vector, so that
# it can mix the classes in each sum. With more, the classes are smaller, and so are their sums.
_MOST_MIXED_CLASSES = 10


def _distances(graph: Graph, X: str, vectors: Array, measure: str) -> str:
    """Return the distances to the vectors, found a row at a time to save memory."""

    def of_row(body: Graph, row: str) -> str:
        stored = body.constant(vectors)
        if measure == "chi2_distance":  # rounding before a scaler can take a value just below 0
            row = body("Max", row, 0.0)
        differences = body("Sub", stored, row)
        if measure == "manhattan_distance":
            return body.total(body("Abs", differences), keep=False)
        terms = body("Mul", differences, differences)
        if measure == "chi2_distance":
            terms = body("Div", terms, body("Max", body("Add", stored, row), graph.tiny))
        return body.total(terms, keep=False)

    return graph.by_rows(lambda rows: graph.stacked(of_row, rows, (graph.precision, 1), 1), X)


def _scaled_distances(graph: Graph, X: str, term: Term, vectors: Array, factor: float) -> str:
    """Return the factor times the distances, by a matrix product where that is accurate."""
    # The factor goes into the vectors: onnxruntime would round one beside a MatMul to float32.
    centre = graph.rounded(vectors.mean(axis=0))
    centred = vectors - centre
    norms = factor * (centred**2).sum(axis=1)
    if not term.is_smooth or np.abs(norms).max() > _MOST_EXPANDED[graph.precision]:
        return graph("Mul", _distances(graph, X, vectors, term.measure), factor)
    X = graph("Sub", X, centre)
    products = graph("Add", graph("MatMul", X, -2 * factor * centred.T), norms)
    return graph("Add", products, graph("Mul", graph.total(graph("Mul", X, X)), factor))


def _of_product(graph: Graph, step: Step, products: Callable[[float], str]) -> str:
    """Return a kernel of the dot product, where `products(factor)` gives factor·x·z."""
    if step.name == "linear":
        return products(1.0)
    affine = graph("Add", products(step.gamma), step.coef0)
    if step.name == "poly":
        return graph("Pow", affine, float(step.degree))
    if step.name == "sigmoid":
        return graph("Tanh", affine)
    raise ValueError(f'ONNX cannot express the kernel {step.name!r}. Use kernel="precomputed".')


def _normalised(graph: Graph, X: str, measure: str, vectors: Array) -> str:
    """Return the cosine or the Tanimoto kernel."""
    own, norms = graph.total(graph("Mul", X, X)), (vectors**2).sum(axis=1)
    if measure == "cosine":
        units = vectors / np.sqrt(np.maximum(norms, graph.tiny))[:, None]
        lengths = graph("Sqrt", graph("Max", own, graph.tiny))
        return graph("Div", graph("MatMul", X, units.T), lengths)
    products = graph("MatMul", X, vectors.T)
    divisor = graph("Sub", graph("Add", own, norms), products)
    return graph("Where", graph("Greater", divisor, 0.0), graph("Div", products, divisor), 1.0)


def _exp(graph: Graph, exponents: str, less_one: bool) -> str:
    """Return exp or expm1. ONNX lacks the latter, which is 2t / (1 − t) for t = tanh(x / 2)."""
    if not less_one:
        return graph("Exp", exponents)
    t = graph("Tanh", graph("Mul", exponents, 0.5))
    return graph("Div", graph("Add", t, t), graph("Sub", 1.0, t))


def _term_values(graph: Graph, X: str, term: Term, vectors: Array, less_one: bool) -> str:
    """Return one built-in kernel. All but those of the form exp(−γ·distance) need a case here."""
    step = term.scalar_step
    if term.columns:
        X, vectors = graph.take(X, term.columns), vectors[:, term.columns]
    if term.scales is not None:
        X, vectors = graph("Mul", X, term.scales), vectors * term.scales
    if term.is_exponential:
        return _exp(graph, _scaled_distances(graph, X, term, vectors, -step.gamma), less_one)
    if step.name == "matern":
        squares = _scaled_distances(graph, X, term, vectors, (4 * step.degree + 2) * step.gamma)
        s = graph("Sqrt", squares := graph("Max", squares, 0.0))
        linear = graph("Add", graph("Mul", s, float(step.degree > 0)), 1.0)
        polynomial = graph("Add", linear, graph("Mul", squares, (step.degree > 1) / 3))
        return graph("Mul", polynomial, graph("Exp", graph("Neg", s)))
    if term.measure in ("cosine", "tanimoto"):
        return _normalised(graph, X, term.measure, vectors)
    return _of_product(graph, step, lambda factor: graph("MatMul", X, factor * vectors.T))


def _expression(graph: Graph, kernel: Kernel, of_term: Callable[[Term], str]) -> str:
    add, multiply = partial(graph, "Add"), partial(graph, "Mul")
    return str(evaluate(kernel.program, of_term, add, multiply, multiply))


def _kernel_values(graph: Graph, X: str, kernel: Kernel, vectors: Matrix, less_one: bool) -> str:
    graph.reserve(vectors.shape)
    of_term = partial(_term_values, graph, X, vectors=as_dense(vectors), less_one=less_one)
    return _expression(graph, kernel, of_term)


def _diagonal(graph: Graph, X: str, term: Term) -> str:
    """Return a built-in kernel's K(x, x) for each row."""
    X = graph.take(X, term.columns) if term.columns else X
    norms = graph.total(graph("Mul", X, X))
    if term.measure == "product":
        return _of_product(graph, term.step, partial(graph, "Mul", norms))
    return graph.cast(graph("Greater", norms, 0.0 if term.measure == "cosine" else -1.0))


def _sums_by_pair(graph: Graph, values: str, model: KernelModel) -> str:
    """Return the sums of many pairs. A class's vectors meet only its own k − 1 pairs."""
    k, starts = len(model.n_support), model.class_starts
    # Old runtimes cannot multiply empty matrices. So each class also takes the vector after its
    # own, with coefficients of 0, and the last class takes a column of zeros.
    values = graph("Pad", values, [0, 0, 0, 1])
    coefficients = np.insert(as_dense(model.dual_coef).T, starts[1:], 0.0, axis=0)
    ranges = np.column_stack([starts[:-1], starts[1:] + 1])
    bounds = graph.constant(np.hstack([ranges, ranges + np.arange(k)[:, None]])[:, :, None])

    def of_class(body: Graph, own: str) -> str:
        start, end, first_row, end_row = (body("Gather", own, place) for place in range(4))
        rows = body("Slice", coefficients, first_row, end_row)
        return body("MatMul", body("Slice", values, start, end, [1]), rows)

    by_class = graph.stacked(of_class, bounds, (np.int64, 2), 2)
    sums = graph("Flatten", graph("Transpose", by_class, perm=[1, 0, 2]))
    first, second = class_pairs(k).T
    halves = first * (k - 1) + second - 1, second * (k - 1) + first
    return graph("Add", *(graph.take(sums, places) for places in halves))


def _mixed_sums(graph: Graph, X: str, model: KernelModel, less_one: bool) -> str:
    """Return the sums of a kernel's terms, shuffled and added in blocks, as float32 needs them.

    Class by class, a sum would grow far beyond its final value, and lose most digits of each
    further term. Shuffled terms keep it small, and √n blocks of √n terms keep it short.
    """
    count = len(model.support)
    side = math.ceil(math.sqrt(count))
    order = np.resize(np.random.default_rng(0).permutation(count), side * side)
    coefficients = model.coef_by_output().T[order]
    coefficients[count:] = 0.0  # these vectors only fill up the last blocks
    vectors = as_matrix(model.support_vectors)[order]

    def sums_of(rows: str) -> str:
        values = _kernel_values(graph, rows, model.kernel, vectors, less_one)
        blocks = graph("Transpose", graph("Reshape", values, [0, side, side]), perm=[1, 0, 2])
        sums = graph("MatMul", blocks, coefficients.reshape(side, side, -1))
        return graph.total(sums, axis=0, keep=False)

    return graph.by_rows(sums_of, X)  # old runtimes crash on blocks of no rows


def _sums(graph: Graph, X: str, model: KernelModel | LinearModel, less_one: bool) -> str:
    """Return a column for each binary model, without its intercept."""
    if isinstance(model, LinearModel) or model.kernel == LINEAR:
        return graph("MatMul", X, model.weights.T)
    if callable(model.kernel) and not model.has_formula:
        raise ValueError(
            "ONNX cannot express a callable kernel, which is Python code. Fit the model with a "
            'fastsvm.Kernel expression, or with kernel="precomputed".'
        )
    if len(model.support) == 0:
        return graph("MatMul", X, np.zeros((model.shape_fit[1], model.n_outputs)))
    if model.has_formula:
        if graph.precision == np.float32 and len(model.n_support) <= _MOST_MIXED_CLASSES:
            return _mixed_sums(graph, X, model, less_one)
        values = _kernel_values(graph, X, model.kernel, model.support_vectors, less_one)
    else:
        values = graph.take(X, model.support)
    if len(model.n_support) > 2:
        return _sums_by_pair(graph, values, model)
    return graph("MatMul", values, model.dual_coef.T)


def expansion_values(graph: Graph, X: str, model: KernelModel | LinearModel) -> str:
    """Return the value of each binary model. That of a sphere is 2f(x) − K(x, x)."""
    is_narrow = graph.precision == np.float32
    less_one = near_one(model) if is_narrow and isinstance(model, KernelModel) else None
    model = less_one or model
    sums = _sums(graph, X, model, less_one is not None)
    values = graph("Add", sums, model.intercept * np.ones(model.n_outputs))
    if isinstance(model, LinearModel) or model.radius is None:
        return values
    diagonal = _expression(graph, model.kernel, partial(_diagonal, graph, X))
    return graph("Sub", graph("Add", values, values), diagonal)
