"""The ONNX graphs of input steps, with a handler for each kind of step."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from ..._model import inputs
from ..._types import Array
from ..codes import CodedInputs, Vocabulary
from ..numerics import normal_quantile_series
from .foreign import through_skl2onnx
from .graph import Graph, Rows
from .values import expansion_values


def prepared(graph: Graph, X: Rows, coded: CodedInputs) -> Rows:
    """Return the rows after all the steps. Columns of categories are first turned into codes."""
    if not isinstance(X, str):
        words = coded.vocabularies
        X = [_codes(graph, x, words[j]) if j in words else x for j, x in enumerate(X)]
    return _transformed(graph, X, coded.chain)


def _codes(graph: Graph, text: str, vocabulary: Vocabulary) -> str:
    """Return the code of each word. The empty string is a gap, unless it is a category."""
    gap = -2
    table = {"": gap} | {str(word): code for word, code in vocabulary.codes.items()}
    codes = graph.lookup(text, table)
    return graph("Where", graph("Equal", codes, gap), np.nan, graph.cast(codes))


def _transformed(graph: Graph, X: Rows, step: inputs.InputStep) -> Rows:
    """Return the output of any step. Those that are handled here may be given text."""
    match step:
        case inputs.Chain():
            return reduce(partial(_transformed, graph), step.steps, X)
        case inputs.Branches():
            return graph.matrix([graph.matrix(_transformed(graph, X, b)) for b in step.branches])
        case inputs.Select():
            return graph.columns(X, step.columns)
        case inputs.AsText():
            raise ValueError(
                "ONNX cannot express a table's free text, as no standard operator splits words by "
                "Python's rules for Unicode. Leave that column out, or use to_sklearn."
            )
        case inputs.CountWords():
            counter = CountVectorizer(vocabulary=step.words, **step.options).fit([""])
            return through_skl2onnx(graph, X, counter)["transform"]
        case inputs.Opaque():
            results = through_skl2onnx(graph, X, step.transformer)
            if "transform" not in results:
                name = type(step.transformer).__name__
                raise ValueError(f"ONNX cannot express the transform of this {name}.")
            return results["transform"]
    return _computed(graph, graph.matrix(X), step)


def _computed(graph: Graph, X: str, step: inputs.InputStep) -> str:
    """Return the output of a step that takes a matrix of numbers."""
    match step:
        case inputs.Affine():
            product = graph("Mul", graph("Sub", X, step.centre), step.factor * np.ones(1))
            return graph("Div", product, step.divisor * np.ones(1))
        case inputs.Clip():
            clipped = graph("Clip", X, float(step.low), float(step.high))
            return _keeping_gaps(graph, X, clipped)
        case inputs.Impute():
            return graph("Where", _equal(graph, X, step.missing), step.values, X)
        case inputs.IsMissing():
            return graph.cast(_equal(graph, X, step.missing))
        case inputs.PiecewiseLinear():
            return _keeping_gaps(graph, X, _interpolated(graph, X, step))
        case inputs.NormalScores():
            return _keeping_gaps(graph, X, _normal_scores(graph, X, step.margin))
        case inputs.Bins():
            return graph.cast(_count_knots(graph, X, step.edges, inclusive=True))
        case inputs.OneHot():
            places = _looked_up(graph, X, step.places, step.unknown)
            repeated = graph.take(places, np.repeat(np.arange(len(step.widths)), step.widths))
            own = np.concatenate([np.arange(width, dtype=float) for width in step.widths])
            return graph.cast(graph("Equal", repeated, own))
        case inputs.Ordinal():
            return _looked_up(graph, X, step.codes, step.unknown)
        case inputs.TfIdf():
            if step.sublinear:
                X = graph("Where", graph("Greater", X, 0.0), graph("Add", graph("Log", X), 1.0), X)
            X = graph("Mul", X, step.idf)
            return _normalised(graph, X, step.norm) if step.norm else X
        case inputs.Normalize():
            return _normalised(graph, X, step.norm)
        case inputs.CentreRows():
            centred = graph("Sub", X, step.centre)
            return graph("Sub", centred, graph("ReduceMean", centred, axes=[1]))
        case inputs.Monomials():
            X = graph("Pad", X, [0, 0, 0, 1], 1.0)  # the column −1
            return reduce(partial(graph, "Mul"), (graph.take(X, each) for each in step.factors.T))
        case inputs.LinearMap():
            return graph("MatMul", graph("Sub", X, step.centre), step.matrix)
        case inputs.Waves():
            # onnxruntime has long had a float64 Sin, and only lately a Cos.
            phases = step.phases.astype(float) + math.pi / 2
            waves = graph("Sin", graph("Add", graph("MatMul", X, step.frequencies), phases))
            return graph("Mul", waves, np.full(len(phases), step.amplitude))
        case inputs.KernelMap():
            return expansion_values(graph, X, step.model)
    raise ValueError(f"ONNX cannot express the step {type(step).__name__} on these columns.")


def _keeping_gaps(graph: Graph, X: str, result: str) -> str:
    return graph("Where", graph("IsNaN", X), X, result)


@np.errstate(over="ignore")
def _rounded(graph: Graph, values: Array) -> Array:
    return values.astype(graph.dtype)


def _equal(graph: Graph, X: str, values: Array) -> str:
    """Return where X has these values, NaN included. Both are rounded as the graph's input is."""
    is_gap = graph("And", graph("IsNaN", X), graph.cast(graph.constant(np.isnan(values)), bool))
    if np.isnan(values).all():
        return is_gap
    X = graph.cast(graph.cast(X, graph.dtype))
    return graph("Or", is_gap, graph("Equal", X, _rounded(graph, values)))


def _looked_up(graph: Graph, X: str, tables: tuple[dict[Any, Any], ...], unknown: Any) -> str:
    """Return, for each cell, the entry of its column's table, or that column's `unknown`."""
    columns = []
    for column, (table, otherwise) in enumerate(zip(tables, unknown, strict=True)):
        keys = np.array([*table], float)
        graph.needs_float64 |= len(np.unique(_rounded(graph, keys))) < len(np.unique(keys))
        is_key = _equal(graph, graph.take(X, [column]), keys)
        # The first match wins, and the added last column matches any value.
        matches = graph("Pad", graph.cast(is_key), [0, 0, 0, 1], 1.0)
        entries = np.array([*table.values(), otherwise], float)
        columns.append(graph("Gather", entries, graph("ArgMax", matches, axis=1)))
    return graph.matrix(columns)


def _knots_at(graph: Graph, knots: str, places: str, n_columns: int) -> str:
    """Return knots[places[i, j], j], from the knots in one flat tensor."""
    flat = graph("Add", graph("Mul", places, n_columns), np.arange(n_columns))
    return graph("Gather", knots, flat)


def _count_knots(graph: Graph, X: str, knots: Array, inclusive: bool) -> str:
    """Return, by bisection, how many of its column's knots lie below each value, or up to it."""
    graph.may_jump = True
    n_bits, n_columns = len(knots).bit_length(), knots.shape[1]
    padding = np.full((2**n_bits - len(knots), n_columns), np.inf)
    flat = graph.constant(np.vstack([knots, padding]).ravel())
    count = graph.constant(np.zeros(n_columns, int))
    for step in 2 ** np.arange(n_bits)[::-1]:
        last = _knots_at(graph, flat, graph("Add", count, step - 1), n_columns)
        is_passed = graph("LessOrEqual" if inclusive else "Less", last, X)
        count = graph("Where", is_passed, graph("Add", count, step), count)
    return count


def _interpolated(graph: Graph, X: str, step: inputs.PiecewiseLinear) -> str:
    (n_knots, n_columns), heights = step.knots.shape, step.heights
    low, high = (_count_knots(graph, X, step.knots, inclusive) for inclusive in (False, True))
    # Between two knots, these are the earlier and the later. On a run of equal ones, they are its
    # last and its first.
    places = graph("Max", graph("Sub", high, 1), 0), graph("Min", low, n_knots - 1)
    flat = graph.constant(step.knots.ravel())
    start, end = (_knots_at(graph, flat, place, n_columns) for place in places)
    share = graph("Div", graph("Sub", X, start), graph("Sub", end, start))
    share = graph("Where", graph("Greater", high, low), 0.5, share)
    flat = graph.constant(heights.ravel())
    first, second = (_knots_at(graph, flat, place, n_columns) for place in places)
    inside = graph("Add", first, graph("Mul", share, graph("Sub", second, first)))
    if step.reach:
        is_first = graph("Less", graph("Sub", X, step.reach), step.knots[0])
        is_last = graph("Greater", graph("Add", X, step.reach), step.knots[-1])
    else:
        is_first, is_last = graph("Equal", low, 0), graph("Equal", high, n_knots)
    return graph("Where", is_first, heights[0], graph("Where", is_last, heights[-1], inside))


def _normal_scores(graph: Graph, X: str, margin: float) -> str:
    shift, stretch, terms = normal_quantile_series(margin)
    tail = graph("Max", graph("Min", X, graph("Sub", 1.0, X)), margin)
    root = graph("Sqrt", graph("Mul", graph("Log", tail), -2.0))
    t = graph("Add", graph("Mul", root, stretch), shift)
    score = graph.constant(terms[-1])
    for term in terms[-2::-1]:
        score = graph("Add", graph("Mul", score, t), term)
    return graph("Where", graph("Less", X, 0.5), graph("Neg", score), score)


def _normalised(graph: Graph, X: str, norm: str) -> str:
    if norm == "l2":
        sizes = graph("Sqrt", graph.total(graph("Mul", X, X)))
    else:
        sizes = graph("Abs", X)
        sizes = graph.total(sizes) if norm == "l1" else graph("ReduceMax", sizes, axes=[1])
    return graph("Div", X, graph("Where", graph("Greater", sizes, 0.0), sizes, 1.0))
