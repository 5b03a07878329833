"""The ONNX graph of a local model, in which each row is computed only by its own cell.

Each cell is first written as a graph of its own. Cells whose graphs differ only in their constants
then share one loop, which takes those constants from tables and visits the cells that have rows.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._model.heads import CLASSIFIERS, Labels, Vote
from ..._model.partition import Partition
from ..._model.resolve import Resolved
from ..parts import Part, Widening, count_decisions
from .graph import Graph, Results
from .heads import class_leads, head_results
from .values import expansion_values


class _CellGraph(NamedTuple):
    number: int
    nodes: list[Any]
    constants: dict[str, Any]


def local_results(graph: Graph, X: str, svm: Resolved, parts: list[Part]) -> Results:
    """Return the answers of a local model."""
    assert svm.local is not None
    partition, graph.may_jump = svm.local.partition, True
    n_decisions, is_labels = count_decisions(svm, parts[0]), isinstance(svm.head, Labels)
    widths = {"predict": n_decisions}
    if isinstance(svm.head, CLASSIFIERS):
        widths = {"predict": n_decisions if is_labels else 1, "decision_function": n_decisions}
        if parts[0].has_probabilities:
            widths["predict_proba"] = len(svm.local.classes)

    prefix, kinds = graph.name("cell") + "/", dict[Any, list[_CellGraph]]()
    for number, part in enumerate(parts):
        cell = Graph(graph.dtype, graph.precision, prefix)
        results = _cell_results(cell, f"{prefix}rows", part, n_decisions)
        cell("Concat", *(results[method] for method in widths), axis=1, name=f"{prefix}answers")
        nodes, constants = cell.needed([f"{prefix}answers"])
        code = b"".join(node.SerializeToString() for node in nodes)
        kind = code, tuple((x.dtype, x.ndim) for x in constants.values())
        kinds.setdefault(kind, []).append(_CellGraph(number, nodes, constants))

    def answers_of(rows: str) -> str:
        cell_of = _cells_of(graph, rows, partition)
        shape = graph("Concat", graph("Shape", rows, end=1), [sum(widths.values())], axis=0)
        answers = graph("Expand", 0.0, shape)
        for cells in kinds.values():
            places = np.full(len(parts), -1)
            places[[cell.number for cell in cells]] = np.arange(len(cells))
            place_of = graph("Gather", places, cell_of)
            occupied = graph("Unique", place_of)
            occupied = graph("Compress", occupied, graph("GreaterOrEqual", occupied, 0), axis=0)
            visit = partial(_visit, cells, prefix, rows, place_of, occupied)
            answers = graph.repeated(visit, graph("Size", occupied), answers, 2)
        return answers

    answers = graph.by_rows(answers_of, X)
    columns = np.split(np.arange(sum(widths.values())), np.cumsum([*widths.values()])[:-1])
    results = {
        method: graph.take(answers, own) for method, own in zip(widths, columns, strict=True)
    }
    if isinstance(svm.head, CLASSIFIERS):
        predicted = results["predict"] if is_labels else graph.take(answers, 0)
        results["predict"] = graph.cast(predicted, np.int64)
    return results


def _visit(
    cells: list[_CellGraph],
    prefix: str,
    X: str,
    place_of: str,
    occupied: str,
    body: Graph,
    answers: str,
    turn: str,
) -> str:
    """Return the answers, with those of one more cell's rows filled in."""
    place = body("Gather", occupied, turn)
    rows = body("Transpose", body("NonZero", body("Equal", place_of, place)))
    body("Gather", X, body.take(rows, 0), name=f"{prefix}rows")
    for name in cells[0].constants:
        body("Identity", _entry(body, [cell.constants[name] for cell in cells], place), name=name)
    body.nodes += cells[0].nodes
    return body("ScatterND", answers, rows, f"{prefix}answers")


def _entry(graph: Graph, arrays: list[Any], place: str) -> str:
    """Return arrays[place]. They have one type and rank, but their shapes may differ."""
    if all(np.array_equal(array, arrays[0]) for array in arrays[1:]):
        return graph.constant(arrays[0])
    if len({array.shape for array in arrays}) == 1:
        return graph("Gather", np.stack(arrays), place)
    bounds = np.cumsum([0, *(array.size for array in arrays)])[:, None]
    start, end = graph("Gather", bounds[:-1], place), graph("Gather", bounds[1:], place)
    flat = graph("Slice", np.concatenate([array.ravel() for array in arrays]), start, end)
    shape = graph("Gather", [array.shape for array in arrays], place)
    return graph("Reshape", flat, shape, allowzero=1)


def _cells_of(graph: Graph, X: str, partition: Partition) -> str:
    """Return each row's cell. All nodes are scored at once, and then each level is descended."""
    metric, scores, n_children = partition.metric, partition.scores, partition.n_children
    if metric.columns is not None:
        X = graph("Mul", graph.take(X, metric.columns), metric.scales)
    if metric.normalizes:
        lengths = graph("Sqrt", graph.total(graph("Mul", X, X)))
        X = graph("Div", X, graph("Max", lengths, graph.tiny))
    values = graph("Add", graph("MatMul", X, scores.weights.T), scores.intercepts)
    if scores.slopes.any():
        projection = graph.total(graph("Mul", X, np.cos(np.arange(scores.weights.shape[1]))))
        values = graph("Add", values, graph("Mul", projection, scores.slopes))

    # A leaf counts as its own only child, so that a row stays there.
    nodes, ends = np.arange(len(n_children)), 1 + n_children.cumsum()
    firsts = np.where(n_children > 0, ends - n_children, nodes)
    lasts = np.where(n_children > 0, ends - 1, nodes)
    node = graph("Expand", [[0]], graph("Shape", graph.take(values, [0])))
    level = slice(0, 1)
    while widest := n_children[level].max(initial=0):
        children = graph("Add", graph("Gather", firsts, node), np.arange(widest))
        children = graph("Min", children, graph("Gather", lasts, node))
        best = graph("ArgMax", graph("GatherElements", values, children, axis=1), axis=1)
        node = graph("GatherElements", children, best, axis=1)
        level = slice(level.stop, ends[level.stop - 1])
    return graph("Gather", partition.cell_of_leaf, graph.take(node, 0))


def _widened(graph: Graph, own: str, widening: Widening) -> str:
    sources = np.full(len(widening.base), -1)  # the other columns take an added column of zeros
    sources[widening.places] = np.arange(len(widening.places))
    padded = graph("Pad", graph("Mul", own, widening.factors), [0, 0, 0, 1])
    return graph("Add", graph.take(padded, sources), widening.base)


def _cell_results(graph: Graph, X: str, part: Part, n_decisions: int) -> Results:
    """Return a cell's answers for all the classes, each as a matrix of real numbers."""
    values = expansion_values(graph, X, part.model)
    results = head_results(graph, values, part)
    if part.classes is None or part.probability_widening is None:
        return results
    if isinstance(part.head, Labels):
        is_predicted = graph.cast(results["predict"], bool)
        results["predict"] = graph.cast(results["predict"])
    else:
        winners = graph("Gather", part.classes[:, None], results["predict"])
        is_predicted = graph("Equal", winners, np.arange(len(part.probability_widening.base)))
        results["predict"] = graph.cast(winners)
    if part.has_probabilities:
        results["predict_proba"] = _widened(
            graph, results["predict_proba"], part.probability_widening
        )
    if part.pairs is not None:
        results["decision_function"] = _widened(graph, values, part.pairs)
    elif part.evidence is not None:
        margins = results["decision_function"]
        if isinstance(part.head, Vote):  # a class's margin is the value of its worst pair
            leads = class_leads(graph, values, len(part.classes))
            margins = graph("ReduceMin", leads, axes=[2], keepdims=0)
        scores = _comparable_scores(graph, _widened(graph, margins, part.evidence), is_predicted)
        # Two classes share one score, which is that of the second.
        results["decision_function"] = graph.take(scores, np.arange(-n_decisions, 0))
    return results


def _comparable_scores(graph: Graph, evidence: str, is_predicted: str) -> str:
    """Return the scores of _model/ranking.py, without asinh, which onnxruntime lacks in float64."""
    signs = graph("Where", is_predicted, 1.0, -1.0)
    half = graph("Mul", graph("Mul", evidence, signs), 0.5)
    large = graph(
        "Add", graph("Abs", half), graph("Sqrt", graph("Add", graph("Mul", half, half), 1.0))
    )
    sizes = graph("Where", graph("Greater", half, 0.0), large, graph("Reciprocal", large))
    return graph("Mul", sizes, signs)
