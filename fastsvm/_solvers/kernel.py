"""Solves a batch of kernel problems in one call of the core, and makes a model of the result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._model.kernel import KernelModel
from .._model.pairs import public_sign
from .._model.reports import Reports
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import sparse_output, without_empty_columns
from ..kernels.algebra import LINEAR, Kernel, embed
from .problems import Problems

_COPIED_VALUES = 2**16  # converted to float64 at once, which bounds the temporary copy


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_iter: int = -1
    cache_size: float = 200.0
    shrinking: bool = True
    history: bool = False
    solver: str = "block_smo"  # or, for C-SVC, "platt" or "gradient"
    products: bool = False  # whether the solutions keep Kβ, in float64 on every row


@dataclass(frozen=True)
class Start:
    """Earlier solutions on the same rows, for a warm start: see csrc/batch/start.h.

    The new bounds are `growth` times as large as theirs were.
    """

    coef: Array
    products: Array | None  # None unless the kernel and the data were the same
    scale: Array
    drift: Array
    growth: float = 1.0


@dataclass(frozen=True)
class Solutions:
    """The fields of fsvm_batch_solutions. Each model is f(x) = Σ coef·K(row, x) + bias."""

    coef: Array  # for each variant, a matrix in the layout of LIBSVM's dual_coef
    bias: Array
    scale: Array
    epsilon: Array
    squared_norm: Array
    tolerance: Array
    rounding: Array
    drift: Array
    reports: Reports
    products: Array | None = None  # f − bias, shaped as coef
    sigmoids: Array | None = None
    held_out: Array | None = None  # the values behind the sigmoids or NaN, shaped as coef
    fold_stops: Indices | None = None
    # By the problem's number, w as a matrix of one row, where it is known better than Σ coef·x.
    weights: dict[int, Matrix] = field(default_factory=dict)
    profile: Array | None = None

    def models_of(self, variants: slice) -> slice:
        """Return the numbers of the binary models of these variants."""
        (first, end, _), count = variants.indices(len(self.coef)), len(self.bias) // len(self.coef)
        return slice(first * count, end * count)


def _solutions(results: dict[str, Any]) -> Solutions:
    reports = Reports(**results.pop("reports"), histories=results.pop("histories", None))
    return Solutions(reports=reports, **results)


def _weights_as_row(w: Array, columns: Indices | None, X: Matrix) -> Matrix:
    """Return w, given on `columns` or on all, as a matrix of one row in the format of X."""
    if not sp.issparse(X):
        return w[None]
    (used,) = w.nonzero()
    indices = used if columns is None else columns[used]
    return sp.csr_array((w[used], indices, [0, len(used)]), shape=(1, X.shape[1]))


def solve(
    X: Matrix,
    kernel: Kernel | None,
    problems: Problems,
    start: Start | None,
    settings: Settings,
    job: Job,
) -> Solutions:
    """Return the solutions of all the problems. If `kernel` is None, X is the Gram matrix."""
    data, columns = without_empty_columns(X, 2) if kernel == LINEAR else (X, None)
    growth = start.growth if start else 1.0
    program: tuple[Any, ...] = ()
    if kernel:
        embedding = embed(kernel, data.shape[1])
        program, data = embedding.program, embedding.rows(data)
    results = _core.solve_batch(data, program, problems, start, growth, settings, job.execution())
    results["weights"] = {p: _weights_as_row(w, columns, X) for p, w in results["weights"].items()}
    job.models_done += len(results["bias"])
    return _solutions(results)


def evaluate(
    problem: Problems, beta: Array, products: Array, like: Solutions, tol: float
) -> Solutions:
    """Return β as a solution of one problem, with the certificate that its products Kβ give.

    The tolerance and the allowance for rounding are those of the similar solution `like`.
    """
    limits = tol, float(like.tolerance[0]), float(like.rounding[0])
    return _solutions(_core.evaluate(problem, beta, products, *limits, Job(1).execution()))


def _widened_rows(X: Matrix, rows: Indices) -> Matrix:
    """Return X[rows] in float64, without first copying them all in X's own type."""
    if not isinstance(X, np.ndarray):
        return X[rows]
    if X.dtype == np.float64:
        # On a few rows `take` is quicker, but it copies all of an X that is not in C order.
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    out = np.empty((len(rows), X.shape[1]))
    step = _COPIED_VALUES // X.shape[1] + 1
    for first in range(0, len(rows), step):
        out[first : first + step] = X[rows[first : first + step]]
    return out


def model_of(
    X: Matrix,
    kernel: Any,
    problems: Problems,
    solutions: Solutions,
    variants: slice = slice(None),
    **fields: Any,
) -> KernelModel:
    """Return the model that has these variants as its outputs, in scikit-learn's signs.

    `fields` are those of the model that no solver knows.
    """
    sign = public_sign(len(problems.class_starts) - 1)
    pairs = solutions.models_of(variants)
    coef = solutions.coef[variants].reshape(-1, len(problems.rows))
    (places,) = np.logical_or.reduce(coef).nonzero()  # quicker than `any` in a small fit
    coef = coef.take(places, axis=1) if len(places) < coef.shape[1] else coef
    if sign < 0:
        coef = 0.0 - coef  # -coef would turn each 0 into -0
    support = problems.rows[places]
    ends = places.searchsorted(problems.class_starts)
    vectors = _widened_rows(X, support) if isinstance(kernel, Kernel) else np.empty((0, 0))
    if sp.issparse(vectors):
        # As in scikit-learn, the coefficients are then sparse too, with their zeros stored.
        n_rows, m = coef.shape
        entries = (
            coef.ravel(),
            np.tile(np.arange(m, dtype=np.int32), n_rows),
            m * np.arange(n_rows + 1),
        )
        vectors, coef = sparse_output(vectors), sparse_output(entries, coef.shape)
    solved = [p for p in solutions.weights if pairs.start <= p < pairs.stop]
    if solved:
        stack = sp.vstack if sp.issparse(vectors) else np.vstack
        fields["solved_weights"] = sign * stack([solutions.weights[p] for p in solved])
        fields["solved_pairs"] = np.array(solved) - pairs.start
    if not isinstance(kernel, Kernel) and np.isfinite(solutions.squared_norm[pairs]).all():
        fields["squared_norms"] = solutions.squared_norm[pairs]
    return KernelModel(
        kernel=kernel,
        support=support.astype(np.int32),
        support_vectors=vectors,
        n_support=(ends[1:] - ends[:-1]).astype(np.int32),
        dual_coef=coef,
        intercept=sign * solutions.bias[pairs],
        **fields,
    )
