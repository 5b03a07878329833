"""C for a local model: finding a row's cell, and widening a cell's answers to all the classes."""

from typing import Any

import numpy as np

from ..._model.heads import Labels, Vote
from ..._model.partition import Partition
from ..parts import Part, Widening
from .source import Linked, Unit, block
from .text import Piece
from .values import store_rows

_WIDEN = """
    for (long c = 0; c < @{name}_width; c++)
        wide[c] = @{name}_base[c];
    for (long c = 0; c < @{name}_count; c++)
        wide[@{name}_places[c]] += @{name}_factors[c] * own[c];
"""
# A class's margin is the value of its worst pair.
_WORST_PAIRS = """
    for (long c = 0; c < @n_classes; c++)
        own[c] = HUGE_VAL;
    for (long i = 0, m = 0; i < @n_classes; i++) {
        for (long j = i + 1; j < @n_classes; j++, m++) {
            const double lead = @n_classes == 2 ? -f[m] : f[m];
            own[i] = fmin(own[i], lead);
            own[j] = fmin(own[j], -lead);
        }
    }
"""
# As in _model/ranking.py. Two classes share one score, which is that of the second.
_COMPARABLE_SCORES = """
    for (long c = @evidence_width - @n_decisions; c < @evidence_width; c++) {{
        const double sign = {is_predicted} ? 1 : -1;
        *out++ = sign * exp(asinh(sign * wide[c] / 2));
    }}
"""
_OWN = "double own[@max_n_classes];"


def _widen(unit: Unit, name: str, widening: Widening) -> str:
    """Add the tables of a widening, and return the statements that turn `own` into `wide`."""
    fields = vars(widening) | {"width": len(widening.base), "count": len(widening.places)}
    unit.define(**{f"{name}_{key}": value for key, value in fields.items()})
    return _WIDEN.format(name=name)


def add_widening(unit: Unit, part: Part, n_decisions: int) -> None:
    """Add the functions that widen a classifier cell's answers to all the classes.

    They are `wide_prediction`, `wide_decision` and `wide_probabilities`. Other parts get none.
    """
    if not part.is_classifier_cell:
        return
    assert part.probability_widening is not None
    unit.define(classes=part.classes, n_decisions=n_decisions)
    is_labels = isinstance(part.head, Labels)
    to_class = "" if is_labels else "out[0] = (double)@classes[(long)out[0]];"
    unit.function("wide_prediction", "@prediction(f, out);", to_class)
    unit.function(
        "wide_probabilities",
        _OWN,
        "double *wide = out;\n@probabilities(f, own);",
        _widen(unit, "shares", part.probability_widening),
    )
    if part.pairs is not None:
        pairs = _widen(unit, "pairs", part.pairs)
        unit.function("wide_decision", "const double *own = f;\ndouble *wide = out;", pairs)
    elif part.evidence is not None:
        unit.function(
            "wide_decision",
            _OWN,
            "double wide[@max_evidence_width];",
            _WORST_PAIRS if isinstance(part.head, Vote) else "@decision(f, own);",
            _widen(unit, "evidence", part.evidence),
            "" if is_labels else "double winner;\n@wide_prediction(f, &winner);",
            _COMPARABLE_SCORES.format(
                is_predicted="f[c] > 0" if is_labels else "c == (long)winner"
            ),
        )
    else:
        unit.function("wide_decision", "@decision(f, out);")


def partition_source(partition: Partition, dtype: Any) -> list[Piece]:
    """Return `$_cells0_find(z, cell)`, which descends the tree to the cell of the features z."""
    unit, metric, scores = Unit(dtype), partition.metric, partition.scores
    unit.define(
        features=metric.columns,
        scales=metric.scales,
        intercepts=scores.intercepts,
        slopes=scores.slopes,
        children=np.append(1, 1 + partition.n_children.cumsum()),
        cells=partition.cell_of_leaf,
    )
    coordinate = "z[j]" if metric.columns is None else "z[@features[j]] * @scales[j]"
    length = f"""
        double length = 0;
        for (long j = 0; j < @width; j++)
            length += pow({coordinate}, 2);
        length = length > 0 ? sqrt(length) : 1;
    """
    coordinate += " / length" if metric.normalizes else ""
    projection = (
        f"for (long j = 0; j < @width; j++)\n    projection += {coordinate} * cos((double)j);"
    )
    child = block(
        "for (long i = first; i < end; i++) {",
        "double score = 0;",
        block(store_rows(unit, scores.weights).replace("z[j]", coordinate), "score += a * b;"),
        """
        score = score + @intercepts[i] + @slopes[i] * projection;
        if (i == first || score > best) {
            best = score;
            node = i;
        }
        """,
    )
    unit.function(
        "find",
        "long node = 0;\ndouble best = 0, projection = 0;",
        length if metric.normalizes else "",
        projection if scores.slopes.any() else "",
        block(
            "while (@children[node] < @children[node + 1]) {",
            "const long first = @children[node], end = @children[node + 1];",
            child,
        ),
        "*cell = @cells[node];",
        takes="const double *z, long *cell",
    )
    return Linked([unit], ["find"], "$_cells").pieces
