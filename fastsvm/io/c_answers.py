"""C for what users call: decisions, predictions and probabilities, from `$_evaluate(x, f)`."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._model.pairs import LEAST_PROBABILITY
from .c_source import function, number, table

_DECISION = "void $_decision(const double *x, double *out)"
_PREDICT = "double $_predict(const double *x)"
_PROBABILITIES = "void $_predict_proba(const double *x, double *out)"
_VALUES = "double f[$_n_models];\n$_evaluate(x, f);"
_SCORES = "double scores[$_n_classes];\n$_decision(x, scores);"
_LARGEST = """
    long best = 0;
    for (long c = 1; c < $_n_classes; c++)
        best = scores[c] > scores[best] ? c : best;
    return (double)best;
"""
_SORT = """
    for (long i = 1; i < $_n_models; i++) {
        for (long j = i; j > 0 && f[j - 1] > f[j]; j--) {
            const double larger = f[j - 1];
            f[j - 1] = f[j];
            f[j] = larger;
        }
    }
    for (long i = 0; i < $_n_models; i++)
        out[i] = f[$_ranks[i]];
"""
_BELOW_ALL = """
    double lowest = HUGE_VAL;
    for (long c = 0; c < $_n_classes; c++)
        lowest = $_present[c] ? fmin(lowest, out[c]) : lowest;
    for (long c = 0; c < $_n_classes; c++)
        out[c] = $_present[c] ? out[c] : lowest - fmax(fabs(lowest), 1);
"""
_SOFTMAX = """
    double top = -HUGE_VAL;
    $_decision(x, out);
    for (long c = 0; c < $_n_classes; c++) {{
        out[c] = out[c] / {temperature} + $_offsets[c];
        top = fmax(top, out[c]);
    }}
    for (long c = 0; c < $_n_classes; c++)
        out[c] = exp(out[c] - top);
"""
_NORMALISE = """
    double total = 0;
    for (long c = 0; c < $_n_classes; c++)
        total += out[c];
    for (long c = 0; c < $_n_classes; c++)
        out[c] /= total;
"""
_CLASS_SCORES = """
    double confidence[$_n_classes] = {0};
    for (long c = 0; c < $_n_classes; c++)
        out[c] = 0;
    for (long i = 0, m = 0; i < $_n_classes; i++) {
        for (long j = i + 1; j < $_n_classes; j++, m++) {
            out[f[m] >= 0 ? i : j] += 1;
            confidence[i] += f[m];
            confidence[j] -= f[m];
        }
    }
    for (long c = 0; c < $_n_classes; c++)
        out[c] += confidence[c] / (3 * (fabs(confidence[c]) + 1));
"""
# The ranks settle a decision of exactly 0, and tied votes, as they do in LIBSVM.
_VOTE = """
    double scores[$_n_classes];
    for (long c = 0; c < $_n_classes; c++)
        scores[c] = -(double)$_ranks[c] / $_n_classes;
    for (long i = 0, m = 0; i < $_n_classes; i++) {
        for (long j = i + 1; j < $_n_classes; j++, m++) {
            const double lead = $_n_classes == 2 ? -f[m] : f[m];
            scores[lead > 0 || (lead == 0 && $_ranks[i] > $_ranks[j]) ? i : j] += 1;
        }
    }
"""
# The system of csrc/kernel/one_vs_one.c, by Gauss-Jordan elimination. It is definite.
_COUPLE = f"""
    double q[$_n_classes][$_n_classes + 1] = {{{{0}}}};
    for (long i = 0, m = 0; i < $_n_classes; i++) {{
        q[i][i] += 1;
        q[i][$_n_classes] = $_present[i];
        for (long j = i + 1; j < $_n_classes; j++, m++) {{
            const double raw = $_sigmoid(m, $_n_classes == 2 ? -f[m] : f[m]);
            const double r = fmin(fmax(raw, {LEAST_PROBABILITY}), 1 - {LEAST_PROBABILITY});
            const double counts = $_present[i] && $_present[j];
            q[i][j] = q[j][i] = counts * (1 - r * (1 - r));
            q[i][i] += counts * (1 - r) * (1 - r);
            q[j][j] += counts * r * r;
        }}
    }}
    for (long pivot = 0; pivot < $_n_classes; pivot++) {{
        for (long i = 0; i < $_n_classes; i++) {{
            const double factor = i == pivot ? 0 : q[i][pivot] / q[pivot][pivot];
            for (long j = pivot; j <= $_n_classes; j++)
                q[i][j] -= factor * q[pivot][j];
        }}
    }}
    for (long c = 0; c < $_n_classes; c++)
        out[c] = fmax(q[c][$_n_classes] / q[c][c], 0);
"""
_PLAIN_DECISION = function(_DECISION, "$_evaluate(x, out);")


def _of_first(answer: str) -> str:
    return function(_PREDICT, "double f[$_n_models];\n$_decision(x, f);", f"return {answer};")


def _sigmoids(model: Any) -> list[str]:
    formula = "return 1 / (1 + exp($_slopes[m] * value + $_offsets[m]));"
    sigmoid = function("static double $_sigmoid(long m, double value)", formula)
    return [table("$_slopes", model.prob_a), table("$_offsets", model.prob_b), sigmoid]


def _one_vs_one(svm: Any, model: Any, has_probabilities: bool) -> tuple[int, list[str]]:
    k = len(model.classes)
    by_class = k > 2 and svm.decision_function_shape == "ovr"
    parts = [function(_DECISION, _VALUES, _CLASS_SCORES) if by_class else _PLAIN_DECISION]
    if by_class and svm.break_ties:
        parts.append(function(_PREDICT, _SCORES, _LARGEST))
    else:
        ranks = np.arange(k) if model.class_order is None else model.class_order.argsort()
        parts += [table("$_ranks", ranks), function(_PREDICT, _VALUES, _VOTE, _LARGEST)]
    if has_probabilities:
        parts += [*_sigmoids(model), table("$_present", ~model.absent)]
        parts.append(function(_PROBABILITIES, _VALUES, _COUPLE, _NORMALISE))
    return k if by_class else model.n_outputs, parts


def _one_vs_rest(model: Any, has_probabilities: bool) -> list[str]:
    if len(model.classes) != 2 and model.label_values is None:
        decision = function(_DECISION, "$_evaluate(x, out);", _BELOW_ALL)
        parts = [table("$_present", ~model.absent), decision, function(_PREDICT, _SCORES, _LARGEST)]
        if has_probabilities:
            softmax = _SOFTMAX.format(temperature=number(model.temperature))
            parts.append(table("$_offsets", model.logit_offsets.clip(min=-1e300)))
            parts.append(function(_PROBABILITIES, softmax, _NORMALISE))
        return parts
    parts = [_PLAIN_DECISION, _of_first("f[0] > 0")]
    if has_probabilities:
        each = "for (long m = 0; m < $_n_models; m++)\n    out[m] = $_sigmoid(m, f[m]);"
        both = "out[1] = $_sigmoid(0, f[0]);\nout[0] = 1 - out[1];"
        parts += [
            *_sigmoids(model),
            function(_PROBABILITIES, _VALUES, each if model.n_outputs > 1 else both),
        ]
    return parts


def answers_source(svm: Any, model: Any) -> tuple[int, list[str]]:
    """Return the number of values that `$_decision` writes, and the public functions."""
    has_probabilities = hasattr(svm, "predict_proba") and model.has_probabilities
    if getattr(model, "has_pairs", False):
        return _one_vs_one(svm, model, has_probabilities)
    if model.classes is not None:
        return model.n_outputs, _one_vs_rest(model, has_probabilities)
    parts = [_PLAIN_DECISION]
    if np.ndim(quantiles := getattr(model, "quantiles", 0.5)):
        parts = [
            table("$_ranks", np.argsort(np.argsort(quantiles))),
            function(_DECISION, _VALUES, _SORT),
        ]
    return model.n_outputs, [
        *parts,
        _of_first("f[0]" if is_regressor(svm) else "f[0] > 0 ? 1 : -1"),
    ]
