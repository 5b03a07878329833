"""C for the values of a model's binary models: `$_values(z, out)`, of prepared features z."""

import textwrap
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.kernel import KernelModel
from .._model.pairs import pair_table
from .._types import Matrix
from .._validation import as_dense, as_matrix
from ..kernels.steps import Term, evaluate
from .c_source import function, number, table

_SIGNATURE = "static void $_values(const double *z, double *out)"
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
# Of the sums m, p (the product), x and v (the two squares), and of the parameters.
_FORMULAS = {
    "linear": "{m}",
    "poly": "pow({gamma} * {m} + {coef0}, {degree})",
    "sigmoid": "tanh({gamma} * {m} + {coef0})",
    "matern": "$_matern(sqrt((4 * {degree} + 2) * {gamma} * fmax({m}, 0)), {degree})",
    "cosine": "({x} > 0 && {v} > 0 ? {p} / (sqrt({x}) * sqrt({v})) : 0)",
    "tanimoto": "({x} + {v} > 0 ? {p} / ({x} + {v} - {p}) : 1)",
}
_DENSE_LOOP = """for (long j = 0; j < $_n_prepared; j++) {
    const double a = z[j], b = $_entries[i * $_n_prepared + j];"""
_SPARSE_LOOP = """for (long e = $_starts[i]; e < $_starts[i + 1]; e++) {
    const long j = $_columns[e];
    const double a = z[j], b = $_entries[e];"""
# A sum that corrections have brought below this share of its start has lost four digits, as with
# a column of large offsets. The vector's sums are then taken again, over all the features.
_DIRECT_SUMS = """\
int has_cancelled = 0;
for (int k = 0; k < {count}; k++)
    has_cancelled |= fabs(s[k]) < 1e-4 * start[k];
if (has_cancelled) {{
    for (int k = 0; k < {count}; k++)
        s[k] = 0;
    for (long j = 0, e = $_starts[i]; j < $_n_prepared; j++) {{
        const int is_stored = e < $_starts[i + 1] && $_columns[e] == j;
        $_add(s, 1, j, z[j], is_stored ? $_entries[e++] : 0);
    }}
}}"""
_MATERN = function(
    "static double $_matern(double s, int degree)",
    "return (1 + (degree > 0) * s + (degree > 1) * s * s / 3) * exp(-s);",
)


def _stored(rows: Matrix) -> tuple[list[str], bool, str]:
    """Return the rows' tables, whether they are sparse, and a loop over the entries of row i."""
    entries = as_matrix(sp.csr_array(rows))
    if entries.nnz > _MOST_DENSITY * rows.shape[0] * rows.shape[1]:
        return [table("$_entries", as_dense(rows))], False, _DENSE_LOOP
    parts = {"entries": entries.data, "columns": entries.indices, "starts": entries.indptr}
    return [table(f"$_{name}", values) for name, values in parts.items()], True, _SPARSE_LOOP


def _block(opening: str, *lines: str) -> str:
    return "\n".join([opening, *(textwrap.indent(line, "    ") for line in lines), "}"])


def linear_source(weights: Matrix, intercept: Any) -> list[str]:
    tables, _, loop = _stored(weights)
    rows = _block(
        "for (long i = 0; i < $_n_models; i++) {",
        "out[i] = 0;",
        _block(loop, "out[i] += a * b;"),
        "out[i] += $_intercepts[i];",
    )
    intercepts = np.broadcast_to(intercept, weights.shape[0]).astype(float)
    return [*tables, table("$_intercepts", intercepts), function(_SIGNATURE, rows)]


class _Sums:
    """The sums over the features that a kernel's terms need, and the tables of their weights."""

    def __init__(self, n_features: int) -> None:
        self._n_features = n_features
        self.addends: dict[str, int] = {}
        self.weights: dict[bytes, tuple[str, Any]] = {}

    def _sum(self, kind: str, term: Term) -> str:
        addend, gamma = _ADDENDS[kind], term.step.gamma
        if term.columns or type(gamma) is tuple:
            ratios = np.array(gamma) / (max(gamma) or 1.0) if type(gamma) is tuple else None
            columns = term.columns or range(self._n_features)
            weights = np.bincount(columns, ratios, self._n_features).astype(float)
            name, _ = self.weights.setdefault(
                weights.tobytes(), (f"$_weights_{len(self.weights)}", weights)
            )
            addend = f"{name}[j] * {addend}"
        return f"s[{self.addends.setdefault(addend, len(self.addends))}]"

    def formula(self, term: Term) -> str:
        step = term.scalar_step
        if term.measure in _ADDENDS:
            sums = {"m": self._sum(term.measure, term)}
        else:
            kinds = {"p": "product", "x": "row_square", "v": "vector_square"}
            sums = {letter: self._sum(kind, term) for letter, kind in kinds.items()}
        formula = "exp(-{gamma} * {m})" if term.is_exponential else _FORMULAS.get(step.name)
        if formula is None:
            raise ValueError(f"to_c cannot express the kernel {step.name!r}.")
        return formula.format(
            gamma=number(step.gamma), coef0=number(step.coef0), degree=step.degree, **sums
        )


def kernel_source(model: KernelModel) -> list[str]:
    """Return the tables and functions of a kernel model.

    With sparse vectors, each sum starts from its value at b = 0, and the entries correct it.
    The intercepts are added last, so that a large one does not round each term.
    """
    sums = _Sums(model.support_vectors.shape[1])
    kernel = evaluate(
        model.kernel.program,
        sums.formula,
        "({} + {})".format,
        "({} * {})".format,
        lambda value, factor: f"({number(factor)} * {value})",
    )
    tables, is_sparse, loop = _stored(as_matrix(model.support_vectors))
    count, n_lines = len(sums.addends), model.dual_coef.shape[0]
    add = function(
        "static void $_add(double *s, double sign, long j, double a, double b)",
        "(void)j;",
        *(f"s[{place}] += sign * ({addend});" for addend, place in sums.addends.items()),
    )
    start = f"double start[{count}] = {{0}}, s[{count}];"
    if is_sparse:
        start += "\nfor (long j = 0; j < $_n_prepared; j++)\n    $_add(start, 1, j, z[j], 0);"
        addition = [
            _block(loop, "$_add(s, -1, j, a, 0);", "$_add(s, 1, j, a, b);"),
            _DIRECT_SUMS.format(count=count),
        ]
    else:
        addition = [_block(loop, "$_add(s, 1, j, a, b);")]
    vector = _block(
        "for (long i = $_groups[group]; i < $_groups[group + 1]; i++) {",
        f"for (int k = 0; k < {count}; k++)\n    s[k] = start[k];",
        *addition,
        f"const double value = {kernel};",
        f"for (long line = 0; line < {n_lines}; line++)",
        f"    out[$_outputs[group * {n_lines} + line]] +=",
        f"        $_coefficients[i * {n_lines} + line] * value;",
    )
    sphere = f"""
        for (int k = 0; k < {count}; k++)
            s[k] = 0;
        for (long j = 0; j < $_n_prepared; j++)
            $_add(s, 1, j, z[j], z[j]);
        out[0] = 2 * out[0] - {kernel};
    """
    n_groups = len(model.n_support)
    return [
        *tables,
        *(table(name, weights) for name, weights in sums.weights.values()),
        table("$_groups", model.class_starts),
        table("$_outputs", pair_table(n_groups) if model.is_grouped else np.arange(n_lines)),
        table("$_coefficients", as_dense(model.dual_coef).T),
        table("$_intercepts", model.intercept),
        *([_MATERN] if "$_matern" in kernel else []),
        add,
        function(
            _SIGNATURE,
            start,
            "for (long m = 0; m < $_n_models; m++)\n    out[m] = 0;",
            _block(f"for (long group = 0; group < {n_groups}; group++) {{", vector),
            "for (long m = 0; m < $_n_models; m++)\n    out[m] += $_intercepts[m];",
            "" if model.radius is None else sphere,
        ),
    ]
