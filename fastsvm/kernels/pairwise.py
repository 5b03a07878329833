"""Kernel matrices, from the same parameters as the estimators take."""

from typing import Any

from .._parameters import DEGREE, FINITE, check_parameters, instance_of, one_of
from .._runtime import Job
from .._types import Array, Data, Matrix
from .._validation import check_matrix
from .algebra import Kernel, kernel_matrix
from .gamma import GAMMA, resolve_gamma
from .steps import PARAMETERS

KERNEL_RULES = {
    "kernel": one_of(*PARAMETERS) | instance_of(Kernel),
    "gamma": GAMMA,
    "degree": DEGREE,
    "coef0": FINITE,
}


def resolve_kernel(
    kernel: str | Kernel, gamma: Any, degree: int, coef0: float, X: Matrix, job: Job
) -> Kernel:
    """Return the Kernel that an estimator's parameters stand for. A rule for γ is applied to X."""
    if isinstance(kernel, Kernel):
        return kernel
    value = resolve_gamma(gamma, X, None, job, kernel) if "gamma" in PARAMETERS[kernel] else 0.0
    return Kernel(kernel, value, degree, coef0)


def pairwise_kernel(
    X: Data,
    Y: Data = None,
    kernel: Any = "rbf",
    gamma: Any = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> Array:
    """Return the kernel's values between the rows of X and those of Y.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples_X, n_features)
    Y : {array-like, sparse matrix} of shape (n_samples_Y, n_features), default=None
        None stands for X, and gives an exactly symmetric matrix for half the work.
    kernel : str or Kernel, default="rbf"
        A name that :class:`Kernel` lists. A Kernel object has parameters of its own, and ignores
        the next three.
    gamma : str, float or array-like, default="scale"
        As for :class:`SVC`. A rule is applied to Y, if there is one. So
        ``pairwise_kernel(X_test, X_train)`` has the γ of ``pairwise_kernel(X_train)``.
    degree : int, default=3
    coef0 : float, default=0.0

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)

    Examples
    --------
    >>> from fastsvm import pairwise_kernel
    >>> pairwise_kernel([[0.0], [1.0]], gamma=1.0).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    given = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0}
    check_parameters("pairwise_kernel", KERNEL_RULES, given)
    rows = check_matrix(X)
    others = None if Y is None or Y is X else check_matrix(Y, "Y")
    with Job() as job:
        chosen = resolve_kernel(
            kernel, gamma, degree, coef0, rows if others is None else others, job
        )
        return kernel_matrix(chosen, rows, others, job)
