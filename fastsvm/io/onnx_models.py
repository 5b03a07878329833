"""The ONNX graphs of fastsvm's estimators and feature maps, in float64."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._model.pairs import LEAST_PROBABILITY, class_pairs, pair_table
from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix
from ..estimators.kernel_base import KernelSVM
from ..estimators.linear_base import LinearSVM
from ..estimators.pegasos import PegasosSVC
from ..kernels.algebra import LINEAR, Kernel
from ..kernels.approximations import Nystroem, RBFSampler
from ..kernels.centring import KernelCenterer
from ..kernels.steps import Step, Term, evaluate
from .onnx_graph import Graph, Results

# Up to this γ‖z‖², expanding ‖x − z‖² into products leaves a kernel value 12 digits.
_MOST_EXPANDED = 1e4
_TINY = float(np.finfo(float).tiny)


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
            terms = body("Div", terms, body("Max", body("Add", stored, row), _TINY))
        return body.total(terms, keep=False)

    return graph.by_rows(lambda rows: graph.scan(of_row, {rows: (np.float64, 1)}), X)


def _scaled_distances(graph: Graph, X: str, term: Term, vectors: Array, factor: float) -> str:
    # The factor goes into the vectors: onnxruntime would round one beside a MatMul to float32.
    centre = vectors.mean(axis=0)
    centred = vectors - centre
    norms = factor * (centred**2).sum(axis=1)
    if not term.is_smooth or np.abs(norms).max() > _MOST_EXPANDED:
        return graph("Mul", _distances(graph, X, vectors, term.measure), factor)
    X = graph("Sub", X, centre)
    products = graph("Add", graph("MatMul", X, -2 * factor * centred.T), norms)
    return graph("Add", products, graph("Mul", graph.total(graph("Mul", X, X)), factor))


def _of_product(graph: Graph, step: Step, products: Callable[[float], str]) -> str:
    """`products(factor)` are those of x·z with that factor."""
    if step.name == "linear":
        return products(1.0)
    affine = graph("Add", products(step.gamma), step.coef0)
    if step.name == "poly":
        return graph("Pow", affine, float(step.degree))
    if step.name == "sigmoid":
        return graph("Tanh", affine)
    raise ValueError(f'ONNX cannot express the kernel {step.name!r}. Use kernel="precomputed".')


def _normalised(graph: Graph, X: str, measure: str, vectors: Array) -> str:
    own, norms = graph.total(graph("Mul", X, X)), (vectors**2).sum(axis=1)
    if measure == "cosine":
        units = vectors / np.sqrt(np.maximum(norms, _TINY))[:, None]
        return graph("Div", graph("MatMul", X, units.T), graph("Sqrt", graph("Max", own, _TINY)))
    products = graph("MatMul", X, vectors.T)
    divisor = graph("Sub", graph("Add", own, norms), products)
    return graph("Where", graph("Greater", divisor, 0.0), graph("Div", products, divisor), 1.0)


def _term_values(graph: Graph, X: str, term: Term, vectors: Array) -> str:
    """exp(−γ·distance) follows from a kernel's descriptor. Any other needs a formula here."""
    step = term.scalar_step
    if term.columns:
        X, vectors = graph.take(X, term.columns), vectors[:, term.columns]
    if term.scales is not None:
        X, vectors = graph("Mul", X, term.scales), vectors * term.scales
    if term.is_exponential:
        return graph("Exp", _scaled_distances(graph, X, term, vectors, -step.gamma))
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


def _kernel_values(graph: Graph, X: str, kernel: Kernel, vectors: Matrix) -> str:
    graph.reserve(vectors.shape)
    return _expression(graph, kernel, partial(_term_values, graph, X, vectors=as_dense(vectors)))


def _diagonal(graph: Graph, X: str, term: Term) -> str:
    X = graph.take(X, term.columns) if term.columns else X
    norms = graph.total(graph("Mul", X, X))
    if term.measure == "product":
        return _of_product(graph, term.step, partial(graph, "Mul", norms))
    return graph.cast(graph("Greater", norms, 0.0 if term.measure == "cosine" else -1.0))


def _kernel_sums(graph: Graph, X: str, model: Any) -> str:
    """Return a column for each binary model, without its intercept."""
    kernel, coefficients = model._kernel, as_dense(model.dual_coef_)
    if not isinstance(kernel, Kernel | str):
        raise ValueError(
            "ONNX cannot express a callable kernel. Fit the model with a fastsvm.Kernel "
            'expression, or with kernel="precomputed".'
        )
    if kernel == LINEAR:
        return graph("MatMul", X, as_matrix(model.coef_).T)
    if coefficients.size == 0:
        return graph("MatMul", X, np.zeros((model.n_features_in_, len(model.intercept_))))
    if isinstance(kernel, str):  # precomputed
        values = graph.take(X, model.support_)
    else:
        values = _kernel_values(graph, X, kernel, model.support_vectors_)
    if (k := len(model.n_support_)) <= 2:
        return graph("MatMul", values, coefficients.T)
    # A class's vectors meet only its own k − 1 pairs. A class that has none takes a zero.
    by_class = []
    for group in np.split(np.arange(coefficients.shape[1]), np.cumsum(model.n_support_)[:-1]):
        lines = coefficients[:, group].T if len(group) else np.zeros((1, k - 1))
        by_class.append(graph("MatMul", graph.take(values, group if len(group) else [0]), lines))
    sums, (first, second) = graph.matrix(by_class), class_pairs(k).T
    halves = first * (k - 1) + second - 1, second * (k - 1) + first
    return graph("Add", *(graph.take(sums, places) for places in halves))


def _couple(graph: Graph, wins: str, present: Indices, k: int) -> str:
    """The system of `calibration.couple`, solved by Gauss-Jordan elimination. It is definite."""
    losses = graph("Sub", 1.0, wins)
    if k == 2:
        return graph.matrix([wins, losses])
    (first, second), m = class_pairs(k).T, len(present)
    places = np.zeros((k, k), dtype=int)
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    r = graph.take(graph.matrix([wins, losses]), places[np.ix_(present, present)])
    r = graph("Mul", r, 1 - np.eye(m))
    system = graph("Sub", 1.0, graph("Mul", r, graph("Transpose", r, perm=[0, 2, 1])))
    system = graph("Add", system, graph("Mul", graph.total(graph("Mul", r, r)), np.eye(m)))
    system = graph("Pad", system, [0, 0, 0, 0, 0, 1], 1.0)

    def eliminate(body: Graph, system: str, place: str) -> str:
        row = body("Gather", system, place, axis=1)
        row = body("Div", row, body("Gather", row, place, axis=2))
        unit = body("Gather", np.eye(m), place, axis=1)
        column = body("Sub", body("Gather", system, place, axis=2), unit)
        return body("Sub", system, body("Mul", column, row))

    pivots = graph.constant(np.arange(m)[:, None])
    system = graph.scan(eliminate, {system: (np.float64, 3), pivots: (np.int64, 1)})
    solved = graph("Max", graph("Gather", system, m, axis=2), 0.0)
    solved = graph("MatMul", solved, np.eye(k)[present])
    return graph("Div", solved, graph.total(solved))


def _one_vs_one(graph: Graph, decisions: str, model: Any) -> Results:
    k = len(model.classes_)
    pairs = graph("Neg", decisions) if k == 2 else decisions
    rivals = np.arange(k - 1) + (np.arange(k - 1) >= np.arange(k)[:, None])
    signs = np.sign(rivals - np.arange(k)[:, None]).astype(float)
    leads = graph("Mul", graph.take(pairs, pair_table(k)), signs)

    def votes(ranks: Indices) -> str:
        """A decision of exactly 0 goes to the class of the higher rank."""
        least = np.where(ranks[:, None] > ranks[rivals], -np.finfo(float).tiny, 0.0)
        return graph.total(graph.cast(graph("Greater", leads, least)), axis=2, keep=False)

    confidence = graph.total(leads, axis=2, keep=False)
    divisor = graph("Mul", graph("Add", graph("Abs", confidence), 1.0), 3.0)
    scores = graph("Add", votes(-np.arange(k)), graph("Div", confidence, divisor))
    fitted = model._fitted.model
    order = np.arange(k) if fitted.class_order is None else fitted.class_order
    winner = graph("Gather", order, graph.best(graph.take(votes(np.argsort(order)), order)))
    results = {"predict": graph.best(scores) if model.break_ties and k > 2 else winner}
    if k == 2:
        results["decision_function"] = graph.matrix([pairs, decisions])
    else:
        results["decision_function"] = scores if model.decision_function_shape == "ovr" else pairs
    if hasattr(model, "predict_proba") and model.probA_.size:
        wins = sigmoid(graph, pairs, model.probA_, model.probB_)
        wins = graph("Clip", wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        couple = partial(_couple, graph, present=np.flatnonzero(~fitted.absent), k=k)
        results["predict_proba"] = graph.by_rows(couple, wins)
    return results


def sigmoid(graph: Graph, decisions: str, slope: Any, offset: Any) -> str:
    """Platt's 1 / (1 + exp(A·f + B))."""
    exponent = graph("Add", graph("Mul", decisions, slope), offset)
    return graph("Reciprocal", graph("Add", graph("Exp", exponent), 1.0))


def _one_vs_rest(graph: Graph, scores: str, model: Any) -> Results:
    fitted, results = model._fitted.model, {"decision_function": scores}
    has_probabilities = hasattr(model, "predict_proba") and fitted.has_probabilities
    if has_probabilities and fitted.temperature is None:
        results["predict_proba"] = sigmoid(graph, scores, fitted.prob_a, fitted.prob_b)
    if fitted.label_values is not None:
        return results | {"predict": graph.cast(graph("Greater", scores, 0.0), np.int64)}
    if len(fitted.classes) == 2:
        both = graph.matrix([graph("Neg", scores), scores])
        if positive := results.get("predict_proba"):
            results["predict_proba"] = graph.matrix([graph("Sub", 1.0, positive), positive])
        shown = both if isinstance(model, PegasosSVC) else scores
        return results | {"predict": graph.best(both), "decision_function": shown}
    if has_probabilities:
        logits = graph("Mul", scores, np.full(len(fitted.classes), 1 / fitted.temperature))
        logits = graph("Add", logits, fitted.logit_offsets.clip(min=-1e300))
        results["predict_proba"] = graph("Softmax", logits, axis=1)
    if (absent := fitted.absent).any():
        lowest = graph("ReduceMin", graph.take(scores, np.flatnonzero(~absent)), axes=[1])
        below = graph("Sub", lowest, graph("Max", graph("Abs", lowest), 1.0))
        scores = graph("Where", graph.cast(graph.constant(absent), bool), below, scores)
    return results | {"predict": graph.best(scores), "decision_function": scores}


def _sorted(graph: Graph, values: str, ranks: Indices) -> str:
    """Return each row's values of these ranks, sorted by a network of minima and maxima."""
    columns = [graph.take(values, [place]) for place in range(len(ranks))]
    for low, high in combinations(range(len(ranks)), 2):
        pair = columns[low], columns[high]
        columns[low], columns[high] = graph("Min", *pair), graph("Max", *pair)
    return graph.matrix([columns[rank] for rank in ranks])


def _kernel_svm(graph: Graph, X: str, model: Any) -> Results:
    fitted = model._fitted.model
    decisions = graph("Add", _kernel_sums(graph, X, model), model.intercept_)
    if is_classifier(model):
        return (_one_vs_one if fitted.has_pairs else _one_vs_rest)(graph, decisions, model)
    if np.ndim(fitted.quantiles):
        return {"predict": _sorted(graph, decisions, fitted.quantiles.argsort().argsort())}
    if is_regressor(model):
        return {"predict": decisions}
    if fitted.radius is not None:
        diagonal = _expression(graph, fitted.kernel, partial(_diagonal, graph, X))
        decisions = graph("Sub", graph("Add", decisions, decisions), diagonal)
    labels = graph("Where", graph("Greater", decisions, 0.0), 1, -1)
    return {"predict": labels, "decision_function": decisions}


def _hyperplanes(graph: Graph, X: str, model: Any) -> Results:
    weights = as_matrix(model.coef_.reshape(-1, model.n_features_in_))
    scores = graph("Add", graph("MatMul", X, weights.T), model.intercept_)
    return {"predict": scores} if is_regressor(model) else _one_vs_rest(graph, scores, model)


def _fourier_features(graph: Graph, X: str, model: Any) -> Results:
    # onnxruntime has long had a float64 Sin, and only lately a Cos.
    offsets = model.random_offset_.astype(float) + math.pi / 2
    waves = graph("Sin", graph("Add", graph("MatMul", X, model.random_weights_), offsets))
    amplitudes = np.full(len(offsets), math.sqrt(2 / len(offsets)))
    return {"transform": graph("Mul", waves, amplitudes)}


def _landmark_features(graph: Graph, X: str, model: Any) -> Results:
    values = _kernel_values(graph, X, model.kernel_, model.components_)
    return {"transform": graph("MatMul", values, model.projection_)}


def _centred_gram(graph: Graph, X: str, model: Any) -> Results:
    centred = graph("Sub", X, model.K_fit_rows_)
    return {"transform": graph("Sub", centred, graph("ReduceMean", centred, axes=[1]))}


MODELS: dict[type, Callable[[Graph, str, Any], Results]] = {
    KernelSVM: _kernel_svm,
    LinearSVM: _hyperplanes,
    PegasosSVC: _hyperplanes,
    RBFSampler: _fourier_features,
    Nystroem: _landmark_features,
    KernelCenterer: _centred_gram,
}
