"""C that turns the values f of an expansion into answers, with a handler for each kind of head.

Each adds the functions `decision` and `prediction`, and for a classifier `probabilities`.
"""

import numpy as np

from ..._model import heads
from ..._model.pairs import LEAST_PROBABILITY
from ..parts import Part
from .source import Unit

_COPY = "for (long m = 0; m < @n_models; m++)\n    out[m] = f[m];"
_SCORES = "double scores[@max_n_classes];\n@decision(f, scores);"
_LARGEST = """
    long best = 0;
    for (long c = 1; c < @n_classes; c++)
        best = scores[c] > scores[best] ? c : best;
    out[0] = (double)best;
"""
_IN_TARGET_UNITS = """
    for (long m = 0; m < @n_models; m++)
        out[m] = @centres[m] + @scales[m] * f[m];
"""
_SIGMOIDS = """
    for (long m = 0; m < @n_models; m++)
        out[m] = 1 / (1 + exp(@slopes[m] * f[m] + @offsets[m]));
"""
_SOFTMAX = """
    double top = -HUGE_VAL;
    @decision(f, out);
    for (long c = 0; c < @n_classes; c++) {
        out[c] = out[c] / @temperature + @offsets[c];
        top = fmax(top, out[c]);
    }
    for (long c = 0; c < @n_classes; c++)
        out[c] = exp(out[c] - top);
"""
_SORT = """
    double sorted[@max_n_models];
    for (long i = 0; i < @n_models; i++) {
        long j = i;
        for (; j > 0 && sorted[j - 1] > f[i]; j--)
            sorted[j] = sorted[j - 1];
        sorted[j] = f[i];
    }
    for (long i = 0; i < @n_models; i++)
        out[i] = @centres[i] + @scales[i] * sorted[@ranks[i]];
"""
_BELOW_ALL = """
    double lowest = HUGE_VAL;
    for (long c = 0; c < @n_classes; c++)
        lowest = @present[c] ? fmin(lowest, out[c]) : lowest;
    for (long c = 0; c < @n_classes; c++)
        out[c] = @present[c] ? out[c] : lowest - fmax(fabs(lowest), 1);
"""
_NORMALISE = """
    double total = 0;
    for (long c = 0; c < @n_classes; c++)
        total += out[c];
    for (long c = 0; c < @n_classes; c++)
        out[c] /= total;
"""
_CLASS_SCORES = """
    double confidence[@max_n_classes] = {0};
    for (long c = 0; c < @n_classes; c++)
        out[c] = 0;
    for (long i = 0, m = 0; i < @n_classes; i++) {
        for (long j = i + 1; j < @n_classes; j++, m++) {
            out[f[m] >= 0 ? i : j] += 1;
            confidence[i] += f[m];
            confidence[j] -= f[m];
        }
    }
    for (long c = 0; c < @n_classes; c++)
        out[c] += confidence[c] / (3 * (fabs(confidence[c]) + 1));
"""
# The ranks settle a decision of exactly 0, and tied votes, as they do in LIBSVM.
_VOTE = """
    double scores[@max_n_classes];
    for (long c = 0; c < @n_classes; c++)
        scores[c] = -(double)@ranks[c] / (double)@n_classes;
    for (long i = 0, m = 0; i < @n_classes; i++) {
        for (long j = i + 1; j < @n_classes; j++, m++) {
            const double lead = @n_classes == 2 ? -f[m] : f[m];
            scores[lead > 0 || (lead == 0 && @ranks[i] > @ranks[j]) ? i : j] += 1;
        }
    }
"""
# The system of csrc/kernel/one_vs_one.c, by Gauss-Jordan elimination. It is definite.
_COUPLE = f"""
    double q[@max_n_classes][@max_n_classes + 1] = {{{{0}}}};
    for (long i = 0, m = 0; i < @n_classes; i++) {{
        q[i][i] += 1;
        q[i][@n_classes] = @present[i];
        for (long j = i + 1; j < @n_classes; j++, m++) {{
            const double lead = @n_classes == 2 ? -f[m] : f[m];
            const double raw = 1 / (1 + exp(@slopes[m] * lead + @offsets[m]));
            const double r = fmin(fmax(raw, {LEAST_PROBABILITY}), 1 - {LEAST_PROBABILITY});
            const double counts = @present[i] && @present[j];
            q[i][j] = q[j][i] = counts * (1 - r * (1 - r));
            q[i][i] += counts * (1 - r) * (1 - r);
            q[j][j] += counts * r * r;
        }}
    }}
    for (long pivot = 0; pivot < @n_classes; pivot++) {{
        for (long i = 0; i < @n_classes; i++) {{
            const double factor = i == pivot ? 0 : q[i][pivot] / q[pivot][pivot];
            for (long j = pivot; j <= @n_classes; j++)
                q[i][j] -= factor * q[pivot][j];
        }}
    }}
    for (long c = 0; c < @n_classes; c++)
        out[c] = fmax(q[c][@n_classes] / q[c][c], 0);
"""


def add_head(unit: Unit, part: Part) -> None:
    """Add the functions that answer for one expansion's own classes or targets."""
    head = part.head
    if isinstance(head, heads.CLASSIFIERS):
        unit.define(n_classes=len(part.model.classes), present=~part.model.absent)
        if isinstance(calibration := head.calibration, heads.Sigmoids):
            unit.define(slopes=calibration.a, offsets=calibration.b)
        elif calibration is not None:
            unit.define(temperature=float(calibration.temperature), offsets=calibration.offsets)
    match head:
        case heads.Vote():
            _add_vote(unit, head, part)
        case heads.OneVsRest() if len(head.classes) != 2:
            unit.function("decision", _COPY, _BELOW_ALL)
            unit.function("prediction", _SCORES, _LARGEST)
            unit.function("probabilities", _SOFTMAX, _NORMALISE)
        case heads.OneVsRest() | heads.Labels():
            unit.function("decision", _COPY)
            unit.function("prediction", "out[0] = f[0] > 0;")
            both = "out[1] = out[0];\nout[0] = 1 - out[1];"
            unit.function(
                "probabilities", _SIGMOIDS, "" if isinstance(head, heads.Labels) else both
            )
        case heads.Regression():
            _add_regression(unit, head, part.model.n_outputs)
        case heads.Threshold():
            unit.function("decision", _COPY)
            unit.function("prediction", "out[0] = f[0] > 0 ? 1 : -1;")


def _add_vote(unit: Unit, head: heads.Vote, part: Part) -> None:
    k = len(head.classes)
    unit.define(ranks=np.arange(k) if head.order is None else head.order.argsort())
    unit.function("decision", _CLASS_SCORES if k > 2 and not part.shows_pairs else _COPY)
    unit.function("prediction", _SCORES if k > 2 and part.breaks_ties else _VOTE, _LARGEST)
    unit.function("probabilities", _COUPLE, _NORMALISE)


def _add_regression(unit: Unit, head: heads.Regression, count: int) -> None:
    unit.define(centres=head.centre * np.ones(count), scales=head.scale * np.ones(count))
    if isinstance(head, heads.Quantiles):
        unit.define(ranks=head.ranks)
    unit.function("decision", _SORT if isinstance(head, heads.Quantiles) else _IN_TARGET_UNITS)
    unit.function("prediction", "double all[@max_n_models];\n@decision(f, all);\nout[0] = all[0];")
