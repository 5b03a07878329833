from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.float64]
# A 2-D float64 array, or a CSR matrix whose int32 indices rise within each row.
_Matrix: TypeAlias = Any
# Postfix steps of (name, gamma, coef0, degree). With none, the kernel is precomputed.
_Program: TypeAlias = Sequence[tuple[str, float, float, int]]
# The threads, the seconds until the solvers must stop, and a callback. The callback is given the
# models done, the iterations and the violation, and returns whether to stop.
_Execution: TypeAlias = tuple[int, float, Callable[[int, int, float], bool] | None]

VERSION: str
SIMD: str
COMPILER: str
OPENMP: int
MAX_KERNEL_STEPS: int
MAX_KERNEL_STACK: int

# Arrays by name. Those under "reports" are the fields of `Reports`.
_Results: TypeAlias = dict[str, Any]

def solve_batch(
    X: _Matrix,
    program: _Program,
    problems: Any,
    start: Any,
    growth: float,
    settings: Any,
    execution: _Execution,
    /,
) -> _Results:
    """Solve `Problems` from a `Start`, if there is one. Return the fields of `Solutions`."""

def solve_subsets(
    X: _Matrix,
    problems: Any,
    program: _Program,
    settings: Any,
    linear: Any,
    execution: _Execution,
    /,
) -> _Results:
    """Solve splits on subsets of the columns. Return the held-out "values", and the "stops"."""

def scale_columns(
    X: _Array, columns: Any, copies: _Array, scaler: Any, out: _Array, execution: _Execution, /
) -> None:
    """Write some columns of X, scaled by a `Scaler` that is fitted on copies of the rows."""

def evaluate(
    problems: Any,
    coef: _Array,
    products: _Array,
    tol: float,
    tolerance: float,
    rounding: float,
    execution: _Execution,
    /,
) -> _Results:
    """Return the fields of `Solutions` for a given point of one problem, and solve nothing.

    The stop reason is "running" unless the point has converged.
    """

def fit_sigmoid(
    signs: _Array, weights: _Array, fitted: _Array, folds: Any, by_fold: _Array, accuracy: float, /
) -> _Results:
    """Return Platt's A and B as "sigmoid", and the values that they fit as "held_out"."""

def solve_linear(
    X: _Matrix, problems: Any, w: _Array, beta: _Array, settings: Any, execution: _Execution, /
) -> _Results:
    """Solve `LinearProblems` from w and beta, in place. For the L1 penalty X is transposed."""

def evaluate_linear(
    X: _Matrix, problems: Any, w: _Array, beta: _Array, l1: bool, execution: _Execution, /
) -> _Results: ...
def solve_crammer_singer(
    X: _Matrix,
    labels: NDArray[np.integer[Any]],
    n_classes: int,
    cost: _Array,
    intercept_scale: float,
    w: _Array,
    beta: _Array,
    settings: Any,
    execution: _Execution,
    /,
) -> _Results: ...
def evaluate_crammer_singer(
    X: _Matrix,
    labels: NDArray[np.integer[Any]],
    n_classes: int,
    cost: _Array,
    intercept_scale: float,
    w: _Array,
    beta: _Array,
    execution: _Execution,
    /,
) -> _Results: ...
def pegasos_epoch(
    X: _Matrix,
    order: NDArray[np.integer[Any]],
    labels: NDArray[np.integer[Any]],
    weights: _Array,
    models: tuple[int, int, _Array, _Array],
    rule: tuple[float, float, float, int, bool],
    execution: _Execution,
    /,
) -> None:
    """Step through the rows in order, as csrc/linear/pegasos.h describes.

    models is (n_models, first_class, sums, lags), and rule is (alpha, delay, steps_done,
    batch_size, fit_intercept).
    """

def allowed_threads() -> int: ...
def processors() -> int: ...
def simulate_threads(on: bool, /) -> float: ...
def available_simd() -> list[str]: ...
def is_clean(X: _Matrix, /) -> bool:
    """Return whether a quick test shows that X is a _Matrix, not empty and all finite.

    Huge finite values can fail the test too.
    """

def asymmetry(K: _Array, execution: _Execution, /) -> float:
    """Return how far K is from symmetric, relative to its entries, or NaN if one is not finite."""

def variance(X: _Matrix, weights: _Array | None, execution: _Execution, /) -> float: ...
def kernel_matrix(
    program: _Program, X: _Matrix, Y: _Matrix | None, out: _Array, execution: _Execution, /
) -> None:
    """Fill out with K(X, Y). Y=None stands for X, and gives exact symmetry."""

def kernel_gradients(
    program: _Program,
    vectors: _Matrix,
    coefficients: _Array,
    X: _Matrix,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Fill out, of X's shape, with the gradient of Σ coefficient·K(vector, x) at each row."""

def shapley_values(
    players: NDArray[np.integer[Any]],
    n_players: int,
    gammas: _Array,
    vectors: _Array,
    coefficients: _Array,
    X: _Array,
    background: _Array,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Add Shapley values to out, of shape (rows, players, outputs): see csrc/kernel/shapley.h."""

def fourier_cosines(
    angles: _Array, phases: _Array, amplitude: float, execution: _Execution, /
) -> bool:
    """Replace angles by amplitude·cos(angles + phases). Return False if one was too large."""

def product(
    X: _Matrix, right: _Array, transposed: bool, out: _Array, execution: _Execution, /
) -> None:
    """Fill out with X @ right, or with X @ right.T."""

def interpolate(
    X: _Array,
    columns: NDArray[np.integer[Any]],
    knots: _Array,
    heights: _Array,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Fill out[:, j] as `np.interp(X[:, columns[j]], knots[:, j], heights[:, j])` would."""

def invert(matrix: _Array, out: _Array, execution: _Execution, /) -> None:
    """Fill out with the inverse of a positive definite matrix."""

def distance_gradients(
    squared: bool, X: _Array, weights: _Array, out: _Array, execution: _Execution, /
) -> None:
    """Fill out[j] with Σᵢ weights[i, j]·(X[i] − X[j]), or unless `squared` with the signs'."""

def kernel_products(
    program: _Program,
    X: _Matrix,
    columns: NDArray[np.integer[Any]],
    weights: _Array,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Add K(X, X[columns]) @ weights to out, in the precision of a fit's kernel rows on X."""

def kernel_predictor(
    n_features: int,
    program: _Program,
    vectors: _Matrix,
    dual_coef: _Array,
    n_support: NDArray[np.integer[Any]],
    intercepts: _Array,
    execution: _Execution,
    /,
) -> object:
    """Return a predictor that threads may share.

    For a precomputed kernel, `vectors` lists columns of X.
    """

def linear_predictor(
    n_features: int, weights: _Matrix, by_output: bool, features: Any, intercepts: _Array, /
) -> object:
    """Return a predictor for weights laid out as fsvm_hyperplanes in csrc/kernel/predictor.h."""

def predict(predictor: object, X: _Matrix, voting: Any, execution: _Execution, /) -> Any:
    """Return the decision values of X, or the answer that a `Voting` computes from them."""

def vote(decisions: _Array, voting: Any, /) -> Any: ...
def term_parameters() -> dict[str, tuple[str, ...]]:
    """Return the names of each built-in kernel's parameters."""

def term_properties(step: tuple[str, float, float, int], /) -> tuple[str, bool, bool, bool]:
    """Return a kernel's measure, and whether it is semidefinite, smooth and exp(−γ·measure)."""

def term_derivatives(step: tuple[str, float, float, int], measures: _Array, out: _Array, /) -> None:
    """Fill out, (3, *measures.shape), with K and its first two derivatives in the measure."""

def kernel_exponents(program: _Program, X: _Matrix, out: _Array, execution: _Execution, /) -> None:
    """Fill out with log2 of the Gram matrix of a lone kernel exp(−γ·distance)."""

def exponentiate(exponents: _Array, ratio: float, out: _Array, execution: _Execution, /) -> None:
    """Fill out with 2 ** (ratio * exponents): the Gram matrix at γ times a positive ratio."""

def gram_sums(
    program: _Program,
    X: _Matrix,
    weights: _Array,
    ratios: _Array,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Fill out with wᵀKw, for a lone kernel exp(−γ·distance) at γ times each positive ratio."""
