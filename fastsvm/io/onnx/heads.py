"""The ONNX graphs that turn an expansion's values into answers, for each kind of head."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ..._model import heads
from ..._model.pairs import LEAST_PROBABILITY, class_pairs, pair_signs, pair_table
from ..._types import Indices
from ..parts import Part
from .graph import Graph, Results


def head_results(graph: Graph, values: str, part: Part) -> Results:
    """Return the answers for one expansion's own classes, or for its standardised targets."""
    match head := part.head:
        case heads.Vote():
            return _vote(graph, values, head, part)
        case heads.OneVsRest():
            return _one_vs_rest(graph, values, head, part)
        case heads.Labels():
            is_on = graph.cast(graph("Greater", values, 0.0), np.int64)
            results = {"predict": is_on, "decision_function": values}
            if part.has_probabilities:
                curves = head.calibration
                results["predict_proba"] = sigmoid(graph, values, curves.a, curves.b)
            return results
        case heads.Quantiles():
            return {"predict": _sorted(graph, values, head.ranks)}
        case heads.Regression():
            return {"predict": values}
    labels = graph("Where", graph("Greater", values, 0.0), 1, -1)
    return {"predict": labels, "decision_function": values}


def sigmoid(graph: Graph, decisions: str, slope: Any, offset: Any) -> str:
    """Return Platt's 1 / (1 + exp(A·f + B))."""
    exponent = graph("Add", graph("Mul", decisions, slope), offset)
    return graph("Reciprocal", graph("Add", graph("Exp", exponent), 1.0))


def _couple(graph: Graph, wins: str, present: Indices, k: int) -> str:
    """Return the classes' probabilities, from those with which each pair's first class wins.

    The system is that of csrc/kernel/one_vs_one.c. It is definite, so it needs no pivoting.
    """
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

    def eliminate(body: Graph, system: str, turn: str) -> str:
        place = body("Unsqueeze", turn, [0])
        row = body("Gather", system, place, axis=1)
        row = body("Div", row, body("Gather", row, place, axis=2))
        unit = body("Gather", np.eye(m), place, axis=1)
        column = body("Sub", body("Gather", system, place, axis=2), unit)
        return body("Sub", system, body("Mul", column, row))

    system = graph.repeated(eliminate, m, system, 3)
    solved = graph("Max", graph("Gather", system, m, axis=2), 0.0)
    solved = graph("MatMul", solved, np.eye(k)[present])
    return graph("Div", solved, graph.total(solved))


def _rivals(k: int) -> Indices:
    """Return the other k − 1 classes, in a row for each class."""
    return np.arange(k - 1) + (np.arange(k - 1) >= np.arange(k)[:, None])


def class_leads(graph: Graph, values: str, k: int) -> str:
    """Return, for each row, class and rival, the pair's value in favour of that class."""
    signs = pair_signs(k)
    return graph("Mul", graph.take(values, pair_table(k)), -signs if k == 2 else signs)


def _vote(graph: Graph, values: str, head: heads.Vote, part: Part) -> Results:
    k = len(head.classes)
    leads = class_leads(graph, values, k)

    def votes(ranks: Indices) -> str:
        """Count each class's wins. A value of exactly 0 goes to the class of the higher rank."""
        least = np.where(ranks[:, None] > ranks[_rivals(k)], -graph.tiny, 0.0)
        return graph.total(graph.cast(graph("Greater", leads, least)), axis=2, keep=False)

    confidence = graph.total(leads, axis=2, keep=False)
    divisor = graph("Mul", graph("Add", graph("Abs", confidence), 1.0), 3.0)
    scores = graph("Add", votes(-np.arange(k)), graph("Div", confidence, divisor))
    order = np.arange(k) if head.order is None else head.order
    winner = graph("Gather", order, graph.best(graph.take(votes(np.argsort(order)), order)))
    results = {
        "predict": graph.best(scores) if part.breaks_ties and k > 2 else winner,
        "decision_function": values if part.shows_pairs or k == 2 else scores,
    }
    if part.has_probabilities and (curves := head.calibration) is not None:
        wins = sigmoid(graph, values, -curves.a if k == 2 else curves.a, curves.b)
        wins = graph("Clip", wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        couple = partial(_couple, graph, present=np.flatnonzero(~head.absent), k=k)
        results["predict_proba"] = graph.by_rows(couple, wins)
    return results


def _one_vs_rest(graph: Graph, scores: str, head: heads.OneVsRest, part: Part) -> Results:
    results, calibration, k = {}, head.calibration, len(head.classes)
    if k == 2:
        if part.has_probabilities:
            second = sigmoid(graph, scores, calibration.a, calibration.b)
            results["predict_proba"] = graph.matrix([graph("Sub", 1.0, second), second])
        winners = graph.best(graph.matrix([graph("Neg", scores), scores]))
        return results | {"predict": winners, "decision_function": scores}
    if part.has_probabilities:
        logits = graph("Mul", scores, np.full(k, 1 / calibration.temperature))
        lowest_offset = np.finfo(graph.precision).min / 2  # for a class that is absent
        logits = graph("Add", logits, calibration.offsets.clip(min=lowest_offset))
        results["predict_proba"] = graph("Softmax", logits, axis=1)
    if head.absent.any():
        lowest = graph("ReduceMin", graph.take(scores, np.flatnonzero(~head.absent)), axes=[1])
        below = graph("Sub", lowest, graph("Max", graph("Abs", lowest), 1.0))
        scores = graph("Where", graph.cast(graph.constant(head.absent), bool), below, scores)
    return results | {"predict": graph.best(scores), "decision_function": scores}


def _sorted(graph: Graph, values: str, ranks: Indices) -> str:
    """Return each row's values of these ranks, sorted by a network of minima and maxima."""
    columns = [graph.take(values, [place]) for place in range(len(ranks))]
    for low, high in combinations(range(len(ranks)), 2):
        pair = columns[low], columns[high]
        columns[low], columns[high] = graph("Min", *pair), graph("Max", *pair)
    return graph.matrix([columns[rank] for rank in ranks])
