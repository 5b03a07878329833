"""Checks and repairs of a Gram matrix by its eigenvalues, and the alignment of two of them."""

import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.utils import check_array

from .._runtime import Job, require_memory
from .._types import Array, Data, Matrix
from .._validation import as_dense
from .algebra import LINEAR, Kernel, kernel_matrix
from .matrices import eigenpairs_of, eigenvalues_of

# Kernel values come from distances that cancel, so they err by more than one rounding.
# Eigenvalues above minus this fraction of the largest count as that error.
_KERNEL_ERROR = 1e-10
_FEWER_ROWS = "Check a sample of the rows instead."


def check_gram(K: Data, name: str = "K") -> Array:
    """Return K as a dense float64 array, or raise if it is not square and finite."""
    K = check_array(
        K, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False, input_name=name
    )
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"{name} must be a square matrix, and has shape {K.shape}. Pass the kernel "
            "values of some rows against themselves, such as pairwise_kernel(X)."
        )
    require_memory(K.shape[0], K.shape[1], name, _FEWER_ROWS)
    gram = as_dense(K)
    if not np.isfinite(gram).all():
        raise ValueError(
            f"{name} must be finite, and holds NaN or infinity. Fill in missing values and "
            "scale the data before computing the kernel."
        )
    return gram


def negativity_allowance(eigenvalues: Array, from_single: bool = False) -> float:
    """Return an estimate of how far below 0 rounding takes a semidefinite matrix's eigenvalues.

    `from_single` says that the matrix was rounded to float32.
    """
    if from_single:
        return float(4 * np.finfo(np.float32).eps) * float(scipy.linalg.norm(eigenvalues))
    return _KERNEL_ERROR * float(np.abs(eigenvalues).max())


def gram_diagnostics(K: Data) -> dict[str, Any]:
    """Describe the spectrum of a Gram matrix, in O(n³) time.

    Parameters
    ----------
    K : array-like of shape (n_samples, n_samples)

    Returns
    -------
    dict
        ``eigenvalues`` of the symmetric part, in rising order; ``min_eigenvalue``;
        ``rank``, the number of them that exceed rounding error; ``condition_number``,
        infinite below full rank; ``symmetry_error``, the largest entry of abs(K − Kᵀ); and
        ``is_psd``, whether K is symmetric and positive semidefinite but for rounding.
        A float32 matrix is allowed the rounding of float32.

    Examples
    --------
    >>> from fastsvm import gram_diagnostics
    >>> found = gram_diagnostics([[1.0, 2.0], [2.0, 1.0]])
    >>> found["eigenvalues"], found["is_psd"]
    (array([-1.,  3.]), False)
    """
    from_single = (K if sp.issparse(K) else np.asarray(K)).dtype == np.float32
    K = check_gram(K)
    eigenvalues = eigenvalues_of(K)
    sizes = np.abs(eigenvalues)
    allowance = negativity_allowance(eigenvalues, from_single)
    noise = allowance if from_single else len(K) * np.finfo(float).eps * sizes.max()
    rank = int(np.count_nonzero(sizes > noise))
    asymmetry = max(float(np.abs(K[i, i:] - K[i:, i]).max()) for i in range(len(K)))
    return {
        "eigenvalues": eigenvalues,
        "min_eigenvalue": float(eigenvalues[0]),
        "rank": rank,
        "condition_number": float(sizes.max() / sizes.min()) if rank == len(K) else math.inf,
        "symmetry_error": asymmetry,
        "is_psd": bool(eigenvalues[0] >= -allowance and asymmetry <= allowance),
    }


def require_psd(data: Matrix, kernel: Kernel | None, weight: Array, job: Job) -> None:
    """Raise if the Gram matrix of the rows whose weight is not 0 is indefinite.

    If `kernel` is None, `data` is the precomputed Gram matrix of all the rows.
    """
    if kernel and kernel.is_psd:
        return
    rows = np.flatnonzero(weight)
    require_memory(3 * len(rows), len(rows), "check_psd=True", _FEWER_ROWS)
    if kernel:
        K = kernel_matrix(kernel, data[rows], None, job)
    else:
        K = data[np.ix_(rows, rows)].astype(np.float64, copy=False)
    # Validation has widened a float32 matrix by now, so only its values show what it was.
    with np.errstate(over="ignore"):
        from_single = np.array_equal(K, K.astype(np.float32))
    eigenvalues = eigenvalues_of(K, job.n_jobs)
    if eigenvalues[0] < -negativity_allowance(eigenvalues, from_single):
        raise ValueError(
            "The training Gram matrix is indefinite, not positive semidefinite: its "
            f"eigenvalues run from {eigenvalues[0]:.3g} to {eigenvalues[-1]:.3g}. Choose "
            "another kernel, repair the matrix with project_psd, or set check_psd=False "
            "to accept a local optimum."
        )


def project_psd(K: Data) -> Array:
    """Return the positive semidefinite matrix nearest to K, in the Frobenius norm.

    That is the symmetric part of K with its negative eigenvalues set to 0. It repairs one
    matrix and defines no kernel: it says nothing of the values for new rows.

    Parameters
    ----------
    K : array-like of shape (n_samples, n_samples)

    Returns
    -------
    ndarray of shape (n_samples, n_samples)

    Examples
    --------
    >>> from fastsvm import project_psd
    >>> project_psd([[1.0, 2.0], [2.0, 1.0]])
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    values, vectors = eigenpairs_of(check_gram(K))
    factor = vectors.T[:, values > 0] * np.sqrt(values[values > 0])
    with Job() as job:
        return kernel_matrix(LINEAR, factor, None, job)


def _unit_vector(K: Array, name: str, centered: bool) -> Array:
    """Return the entries of K, centred if asked, as one vector of unit length."""
    K = K / (np.abs(K).max() or 1.0)
    if centered:
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
    norm = np.linalg.norm(K)
    if norm <= 4 * len(K) * np.finfo(float).eps:
        when = " once centred" if centered else ""
        raise ValueError(
            f"{name} has a zero norm{when}, so it has no alignment "
            "with anything. Use a kernel that tells the rows apart."
        )
    return np.ravel(K / norm)


def kernel_alignment(K1: Data, K2: Data, centered: bool = True) -> float:
    """Return the cosine of the angle between two Gram matrices of the same rows.

    Parameters
    ----------
    K1, K2 : array-like of shape (n_samples, n_samples)
        With ``K2 = np.outer(y, y)``, the result says how well K1 suits the labels y.
    centered : bool, default=True
        Whether to centre both in feature space first, so that a shared offset does not
        count as likeness.

    Returns
    -------
    float
        From −1 to 1, and not negative if both matrices are positive semidefinite.

    Examples
    --------
    >>> from fastsvm import kernel_alignment
    >>> round(kernel_alignment([[1, 0], [0, 1]], [[1, 1], [1, 1]], centered=False), 4)
    0.7071
    """
    K1, K2 = check_gram(K1, "K1"), check_gram(K2, "K2")
    if K1.shape != K2.shape:
        raise ValueError(
            f"K1 has shape {K1.shape} and K2 has shape {K2.shape}. Compute both on the same rows."
        )
    cosine = _unit_vector(K1, "K1", bool(centered)) @ _unit_vector(K2, "K2", bool(centered))
    return float(np.clip(cosine, -1, 1))
