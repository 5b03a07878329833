"""The γ whose RBF Gram matrix varies most (Kaneko and Funatsu, 2015)."""

import numpy as np

from .. import _core
from .._parameters import N_JOBS, NON_NEGATIVE, check_grid, check_parameters
from .._runtime import Job
from .._types import Array, Data, Matrix
from .._validation import check_matrix, check_sample_weight
from .algebra import Kernel
from .units import gamma_power, units_of


def powers_of_two(first: int, last: int, step: int = 1) -> Array:
    return np.array([2.0**power for power in range(first, last + 1, step)])


CANDIDATES = powers_of_two(-20, 10)
MOST_ROWS = 4000

# A variance is a difference of two means, so below this it is only rounding error.
_ROUNDING = 1e-13


def _sample(X: Matrix, weight: Array) -> tuple[Matrix, Array]:
    """Return up to MOST_ROWS of the rows that have weight, and their weights."""
    rows = np.flatnonzero(weight)
    if len(rows) > MOST_ROWS:
        # The legacy generator, because its stream is the same in every NumPy.
        rows = np.sort(np.random.RandomState(0).permutation(rows)[:MOST_ROWS])
    return X[rows], weight[rows]


def gram_variances(X: Matrix, weight: Array, gammas: Array, job: Job) -> Array:
    """Return the variance of all entries of the RBF Gram matrix, at each γ."""
    scaled = weight / weight.max()
    # The square of the kernel at γ is the kernel at 2γ, so means are all that is needed.
    distinct, place = np.unique(np.concatenate([gammas, 2 * gammas]), return_inverse=True)
    means = np.ones(len(distinct))
    first = 1 if distinct[0] == 0 else 0  # at γ = 0 every entry is 1
    _core.gram_sums(
        Kernel("rbf", distinct[-1]).program,
        X,
        scaled / scaled.sum(),
        distinct[first:] / distinct[-1],
        means[first:],
        job.execution(),
    )
    mean, mean_square = means[place].reshape(2, -1)
    return np.asarray(mean_square - mean**2)


def most_varied_gamma(
    X: Matrix, weight: Array | None, gammas: Array | None, job: Job, kernel: str = "rbf"
) -> float:
    """Return the best of a kernel's candidates, which by default follow the units of X.

    Each stands for the RBF kernel that has the same γ on standardised data.
    """
    X, weight = _sample(X, np.ones(X.shape[0]) if weight is None else weight)
    size = units_of(X, weight).size
    power = gamma_power(kernel)
    gammas = CANDIDATES / size**power if gammas is None else gammas
    variances = gram_variances(X, weight, gammas / size ** (2 - power), job)
    if variances.max() < _ROUNDING:
        return float(gammas.max())  # every entry is near 1, where the variance grows as γ²
    return float(gammas[np.argmax(variances >= variances.max() * (1 - _ROUNDING))])


def gram_variance_gamma(
    X: Data, gammas: Data = None, *, sample_weight: Data = None, n_jobs: int | None = None
) -> float:
    """Return the γ whose RBF Gram matrix has the largest variance.

    That kernel tells near rows from far ones best. It needs no targets, so it also suits
    :class:`OneClassSVM`. One pass over the distances serves all candidates, and no matrix
    is stored. Above 4,000 rows, a fixed random sample of 4,000 stands for them.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    gammas : array-like, default=None
        The candidates, by default 2⁻²⁰, 2⁻¹⁹ … 2¹⁰ for standardised features, and in other
        units moved by a power of two. Of equals, the first wins.
    sample_weight : array-like of shape (n_samples,), default=None
        A row counts as this many copies of itself.
    n_jobs : int, default=None
        Threads, as for :class:`SVC`.

    Returns
    -------
    float

    Examples
    --------
    >>> from fastsvm import gram_variance_gamma
    >>> gram_variance_gamma([[0.0], [0.1], [2.0], [2.1]])
    2.0
    """
    check_parameters("gram_variance_gamma", {"n_jobs": N_JOBS}, {"n_jobs": n_jobs})
    if gammas is not None:
        gammas = np.array(check_grid("gram_variance_gamma", "gammas", gammas, NON_NEGATIVE))
    X = check_matrix(X)
    weight = check_sample_weight(sample_weight, X.shape[0])
    with Job(n_jobs) as job:
        return most_varied_gamma(X, weight, gammas, job)
