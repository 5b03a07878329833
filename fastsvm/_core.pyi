from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.float64]
# A 2-D float64 array, or a CSR matrix whose int32 indices rise within each row.
_Matrix: TypeAlias = Any
# Postfix steps of (name, gamma, coef0, degree). With none, the kernel is precomputed.
_Program: TypeAlias = Sequence[tuple[str, float, float, int]]
# Threads, seconds until a solver winds up, and a callback. That is given the models
# done, the iterations and the violation, and answers whether to wind up.
_Execution: TypeAlias = tuple[int, float, Callable[[int, int, float], bool] | None]

VERSION: str
SIMD: str
COMPILER: str
OPENMP: int
MAX_KERNEL_STEPS: int
MAX_KERNEL_STACK: int

class _Outcome(TypedDict):
    """The fields of fsvm_certificate and fsvm_solution, in csrc/smo/problem.h."""

    bias: float
    epsilon: float
    violation: float
    quadratic: float
    linear: float
    norm: float
    total: float
    gap: float
    shortfall: float
    box_violation: float
    magnitude: float
    stop_reason: str
    n_iter: int
    rounds: int
    verdicts: int
    single_entries: int
    double_entries: int
    seconds: tuple[float, ...]  # by fsvm_phase
    checkpoints: int

class _LinearOutcome(TypedDict):
    """The fields of fsvm_linear_solution and its certificate, in csrc/linear/problem.h."""

    primal: float
    gap: float
    violation: float
    equality_residual: float
    method: str
    stop_reason: str
    n_iter: int
    checkpoints: int

def solve_linear(
    X: _Matrix,
    problems: tuple[Any, ...],
    states: tuple[Any, ...],
    settings: Any,
    execution: _Execution,
    /,
) -> list[_LinearOutcome]:
    """Solve each LinearProblem from its LinearState. For the L1 penalty X is transposed."""

def solve_joint(
    X: _Matrix,
    labels: NDArray[np.integer[Any]],
    n_classes: int,
    cost: _Array,
    intercept_scale: float,
    state: Any,
    settings: Any,
    execution: _Execution,
    /,
) -> _LinearOutcome: ...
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
def available_simd() -> list[str]: ...
def is_clean(X: _Matrix, /) -> bool:
    """True only if X is a _Matrix with some values, all finite. It may be False for huge ones."""

def variance(X: _Matrix, weights: _Array | None, execution: _Execution, /) -> float: ...
def kernel_matrix(
    program: _Program, X: _Matrix, Y: _Matrix | None, out: _Array, execution: _Execution, /
) -> None:
    """Fill out, (len(X), len(Y)). Y=None stands for X, and gives exact symmetry."""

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

def cosine_waves(
    angles: _Array, phases: _Array, amplitude: float, execution: _Execution, /
) -> bool:
    """angles = amplitude·cos(angles + phases). False if some were too large for that."""

def product(
    X: _Matrix, right: _Array, transposed: bool, out: _Array, execution: _Execution, /
) -> None:
    """Fill out with X @ right, or with X @ right.T."""

def spectrum(K: _Array, values: _Array, vectors: _Array | None, execution: _Execution, /) -> None:
    """Fill in the rising eigenvalues of a finite K's symmetric part, and its vectors as rows."""

def rough_products(
    program: _Program,
    X: _Matrix,
    columns: NDArray[np.integer[Any]],
    weights: _Array,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Add K(X, X[columns]) @ weights to out, in the precision that would steer a fit on X."""

def kernel_sums(
    program: _Program,
    vectors: _Matrix,
    coefficients: _Array,
    group_starts: NDArray[np.integer[Any]],
    outputs: NDArray[np.int32],
    X: _Matrix,
    out: _Array,
    execution: _Execution,
    /,
) -> None:
    """Fill out, (len(X), n_outputs), with sums of coefficients times kernel values.

    coefficients is (lines, vectors). Line l of the vectors of group g adds to column
    outputs[g, l]. For a precomputed kernel, vectors lists columns of X.
    """

def kernel_exponents(program: _Program, X: _Matrix, out: _Array, execution: _Execution, /) -> None:
    """Fill out with log2 of the Gram matrix of a lone RBF or Laplacian kernel."""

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
    """Fill out with wᵀKw, for a lone RBF or Laplacian kernel at γ times each positive ratio."""

def solve_duals(
    X: _Matrix,
    program: _Program,
    problems: tuple[Any, ...],
    states: tuple[Any, ...],
    tol: float,
    max_iter: int,
    cache_bytes: float,
    shrinking: bool,
    execution: _Execution,
    method: str = "block_smo",
    verdicts: str = "exact",
    /,
) -> list[_Outcome]:
    """Solve each DualProblem from its DualState, whose arrays are overwritten.

    The other methods, "platt" and "gradient", are for C-SVC only. "judge" only certifies each
    start by its residual, and reads no value of X.
    """
