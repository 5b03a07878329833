"""C for an expansion: `@values(z, out)` writes each binary model's value for the features z."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.kernel import KernelModel
from ..._model.linear import LinearModel
from ..._model.pairs import pair_table
from ..._types import Matrix
from ..._validation import as_dense, as_matrix
from ...kernels.algebra import LINEAR
from ...kernels.steps import Term, evaluate
from ..exchange import by_weights
from ..folding import near_one
from ..probes import placed
from .source import Unit, block, function

ROW_TO_ROW = "const double *z, double *out"
# Rows are stored by their entries if at most this share is not 0.
_MOST_DENSITY = 0.25
# What a feature adds to a sum, where the row has a and the vector b.
_ADDENDS = {
    "product": "a * b",
    "squared_distance": "(a - b) * (a - b)",
    "manhattan_distance": "fabs(a - b)",
    "chi2_distance": "(a + b > 0 ? (a - b) * (a - b) / (a + b) : 0)",
    "row_square": "a * a",
    "vector_square": "b * b",
}
# Each kernel is a formula in its parameters and in sums over the features: m is the kernel's own
# measure, p is the dot product, and x and v are the squared lengths of the row and the vector.
_FORMULAS = {
    "linear": "{m}",
    "poly": "pow({gamma} * {m} + {coef0}, {degree})",
    "sigmoid": "tanh({gamma} * {m} + {coef0})",
    "matern": "$_matern(sqrt((4 * {degree} + 2) * {gamma} * fmax({m}, 0)), {degree})",
    "cosine": "({x} > 0 && {v} > 0 ? {p} / (sqrt({x}) * sqrt({v})) : 0)",
    "tanimoto": "({x} + {v} > 0 ? {p} / ({x} + {v} - {p}) : 1)",
}
_DENSE_LOOP = """for (long j = 0; j < @width; j++) {
    const double a = z[j], b = @entries[i * @width + j];"""
_SPARSE_LOOP = """for (long e = @starts[i]; e < @starts[i + 1]; e++) {
    const long j = @columns[e];
    const double a = z[j], b = @entries[e];"""
# A sum that corrections have brought far below its start has lost digits, as with a column of large
# offsets. The vector's sums are then taken again, over all the features. A double can spare four
# digits, and a float only one.
_DIRECT_SUMS = """\
int has_cancelled = 0;
for (int k = 0; k < {count}; k++)
    has_cancelled |= fabs(s[k]) < {share} * start[k];
if (has_cancelled) {{
    for (int k = 0; k < {count}; k++)
        s[k] = 0;
    for (long j = 0, e = @starts[i]; j < @width; j++) {{
        const int is_stored = e < @starts[i + 1] && @columns[e] == j;
        @add(s, 1, j, z[j], is_stored ? @entries[e++] : 0);
    }}
}}"""
_ADD_TERMS = """\
for (long row = 0; row < @n_coef_rows; row++)
    out[@outputs[group * @n_coef_rows + row]] +=
        @coefficients[i * @n_coef_rows + row] * value;"""
# Kahan's sum. The vectors of one class come together, so a sum grows far beyond its final value,
# and a float would round away most digits of each further term.
_ADD_TERMS_WITH_CARRY = """\
for (long row = 0; row < @n_coef_rows; row++) {
    const long m = @outputs[group * @n_coef_rows + row];
    const double term = @coefficients[i * @n_coef_rows + row] * value + carry[m];
    const double sum = out[m] + term;
    carry[m] = term - (sum - out[m]);
    out[m] = sum;
}"""
MATERN = function(
    "static double $_matern(double s, int degree)",
    "return (1 + (degree > 0) * s + (degree > 1) * s * s / 3) * exp(-s);",
)


def store_rows(unit: Unit, rows: Matrix) -> str:
    """Add the rows' tables, and return the opening of a loop over the entries of row i."""
    entries = as_matrix(sp.csr_array(rows))
    unit.define(width=rows.shape[1])
    if entries.nnz > _MOST_DENSITY * rows.shape[0] * rows.shape[1]:
        unit.define(entries=as_dense(rows).astype(float))
        return _DENSE_LOOP
    unit.define(entries=entries.data.astype(float), columns=entries.indices, starts=entries.indptr)
    return _SPARSE_LOOP


def add_values(unit: Unit, model: KernelModel | LinearModel) -> None:
    """Add the function `values` of any expansion."""
    if isinstance(model, LinearModel) or (model.kernel == LINEAR and model.radius is None):
        add_linear_values(unit, model.weights, model.intercept)
    elif model.has_formula:
        _add_kernel_values(unit, by_weights(model) if model.kernel == LINEAR else model)
    elif callable(model.kernel):
        raise ValueError(
            "to_c cannot express a callable kernel, which is Python code. Fit the model with a "
            'fastsvm.Kernel expression, or with kernel="precomputed".'
        )
    else:
        weights = placed(model.coef_by_output(), model.support, model.shape_fit[1])
        add_linear_values(unit, weights, model.intercept)


def add_linear_values(unit: Unit, weights: Matrix, intercept: Any, result: str = "sum") -> None:
    """Add the function `values`, which writes this expression of each w·z + intercept."""
    n_models = weights.shape[0]
    unit.define(n_models=n_models, intercepts=np.broadcast_to(intercept, n_models).astype(float))
    rows = block(
        "for (long i = 0; i < @n_models; i++) {",
        "double sum = 0;",
        block(store_rows(unit, weights), "sum += a * b;"),
        "sum += @intercepts[i];",
        f"out[i] = {result};",
    )
    unit.function("values", rows, takes=ROW_TO_ROW)


class _Formula:
    """Writes a kernel as an expression of the sums s[k] over the features.

    Its numbers become fields of the unit, since cells that tuned their γ must share their code.
    """

    def __init__(self, unit: Unit, n_features: int, exp: str) -> None:
        self._unit, self._n_features = unit, n_features
        self._exponential = exp + "(-{gamma} * {m})"
        self._weights: dict[bytes, str] = {}
        self.addends: dict[str, int] = {}  # what each feature adds to a sum, and the sum's place

    def _field(self, stem: str, value: Any) -> str:
        name = f"{stem}{len(self._unit.fields)}"
        self._unit.define(**{name: value})
        return f"@{name}"

    def _sum(self, kind: str, term: Term) -> str:
        addend, gamma = _ADDENDS[kind], term.step.gamma
        if term.columns or type(gamma) is tuple:
            ratios = np.array(gamma) / (max(gamma) or 1.0) if type(gamma) is tuple else None
            columns = term.columns or range(self._n_features)
            weights = np.bincount(columns, ratios, self._n_features).astype(float)
            name = self._weights.setdefault(weights.tobytes(), self._field("weights", weights))
            addend = f"{name}[j] * {addend}"
        return f"s[{self.addends.setdefault(addend, len(self.addends))}]"

    def of_term(self, term: Term) -> str:
        step = term.scalar_step
        if term.measure in _ADDENDS:
            sums = {"m": self._sum(term.measure, term)}
        else:
            kinds = {"p": "product", "x": "row_square", "v": "vector_square"}
            sums = {letter: self._sum(kind, term) for letter, kind in kinds.items()}
        formula = self._exponential if term.is_exponential else _FORMULAS.get(step.name)
        if formula is None:
            raise ValueError(f"to_c cannot express the kernel {step.name!r}.")
        gamma, coef0 = self._field("gamma", step.gamma), self._field("coef", step.coef0)
        return formula.format(gamma=gamma, coef0=coef0, degree=step.degree, **sums)

    def scaled(self, value: str, factor: float) -> str:
        return f"({self._field('factor', factor)} * {value})"


def _add_kernel_values(unit: Unit, model: KernelModel) -> None:
    """Add the function `values` of a model whose kernel has a formula.

    With sparse vectors, each sum starts from its value at b = 0, and the entries correct it.
    The intercepts are added last, so that a large one does not round each term.
    """
    exp = "exp"
    if unit.is_float32 and (less_one := near_one(model)) is not None:
        model, exp = less_one, "expm1"
    formula = _Formula(unit, model.support_vectors.shape[1], exp)
    operators = "({} + {})".format, "({} * {})".format, formula.scaled
    kernel = evaluate(model.kernel.program, formula.of_term, *operators)
    count, n_groups, n_coef_rows = (
        len(formula.addends),
        len(model.n_support),
        model.dual_coef.shape[0],
    )
    unit.define(
        n_models=model.n_outputs,
        n_groups=n_groups,
        n_coef_rows=n_coef_rows,
        groups=model.class_starts,
        outputs=pair_table(n_groups) if model.is_grouped else np.arange(n_coef_rows),
        coefficients=as_dense(model.dual_coef).T,
        intercepts=model.intercept,
    )
    unit.function(
        "add",
        "(void)j;",
        *(f"s[{place}] += sign * ({addend});" for addend, place in formula.addends.items()),
        takes="double *s, double sign, long j, double a, double b",
    )
    start = f"double start[{count}] = {{0}}, s[{count}];"
    loop = store_rows(unit, as_matrix(model.support_vectors))
    if loop == _SPARSE_LOOP:
        start += "\nfor (long j = 0; j < @width; j++)\n    @add(start, 1, j, z[j], 0);"
        corrections = block(loop, "@add(s, -1, j, a, 0);", "@add(s, 1, j, a, b);")
        share = "0.1" if unit.is_float32 else "1e-4"
        sums = [corrections, _DIRECT_SUMS.format(count=count, share=share)]
    else:
        sums = [block(loop, "@add(s, 1, j, a, b);")]
    vector = block(
        "for (long i = @groups[group]; i < @groups[group + 1]; i++) {",
        f"for (int k = 0; k < {count}; k++)\n    s[k] = start[k];",
        *sums,
        f"const double value = {kernel};",
        _ADD_TERMS_WITH_CARRY if unit.is_float32 else _ADD_TERMS,
    )
    finish = "out[m] += @intercepts[m];"
    if unit.is_float32:
        finish = "out[m] = (out[m] + @intercepts[m]) + carry[m];"
    sphere = f"""
        for (int k = 0; k < {count}; k++)
            s[k] = 0;
        for (long j = 0; j < @width; j++)
            @add(s, 1, j, z[j], z[j]);
        out[0] = 2 * out[0] - {kernel};
    """
    unit.function(
        "values",
        "double carry[@max_n_models] = {0};" if unit.is_float32 else "",
        start,
        "for (long m = 0; m < @n_models; m++)\n    out[m] = 0;",
        block("for (long group = 0; group < @n_groups; group++) {", vector),
        f"for (long m = 0; m < @n_models; m++)\n    {finish}",
        "" if model.radius is None else sphere,
        takes=ROW_TO_ROW,
    )
