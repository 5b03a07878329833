"""Kernel support vector classifiers."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .._parameters import POSITIVE_OR_INFINITE, SHARE, Rule, one_of
from .._solvers.formulations import DualProblem, c_classification, nu_classification, row_bounds
from .._solvers.smo import Settings
from .._types import Array, Indices
from .one_vs_one import OneVsOneSVM


class SVC(OneVsOneSVM):
    """C-support vector classification, in place of ``sklearn.svm.SVC``.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error. ``np.inf`` is the hard margin.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", a
        :class:`Kernel`, or a function of two data sets that returns their matrix.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto", "gram_variance"} or float, default="scale"
        "scale" is 1 / (n_features · variance of X), and "auto" is 1 / n_features.
        "gram_variance" is what :func:`gram_variance_gamma` gives.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged. It is relative to the
        problem's own scale where that is below 1.
    shrinking : bool, default=True
        Whether to set aside rows that look settled. All are checked at the end.
    cache_size : float, default=200
        MiB of kernel rows to keep. Kernels that are cheap to recompute use none.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most pair updates for one binary model, or -1 for no limit.
    n_jobs : int, default=None
        Threads. None takes what OpenMP and the CPU quota allow. Results never
        depend on it.
    warm_start : bool, default=False
        Whether to start from the last solution. The optimum is the same.
    max_time : float, default=None
        Seconds, after which the fit winds up with a usable model and a warning.
    history : bool, default=False
        Whether to keep ``optimization_history_``.
    check_psd : bool, default=False
        Whether to raise if the training Gram matrix is indefinite. That takes O(n³) time,
        unless the kernel is one that cannot be.
    solver : {"auto", "platt", "gradient"}, default="auto"
        The last two are slow textbook methods for the same problem: Platt's SMO, and
        projected gradient ascent, whose iterations are steps of all the variables.
    probability : bool, default=False
        Whether to fit ``predict_proba`` too, by Platt scaling on five folds.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair. Training is always one-vs-one.
    break_ties : bool, default=False
        Whether ``predict`` settles tied votes by the decision values.
    random_state : int or RandomState, default=None
        Shuffles the folds of ``probability``. Nothing else is random.

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_
        As in scikit-learn.
    class_pairs_ : ndarray of shape (n_pairs, 2)
        The classes of each binary model.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As in scikit-learn.
    gamma_ : float
        The value of γ that was used.
    converged_ : bool
        Whether ``tol`` holds on every row, verified in float64.
    optimization_history_ : list of ndarray
        With ``history=True``, checkpoints of each binary model. The columns are pair
        updates, the dual objective, the KKT violation, active rows and seconds.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> model = SVC(kernel="linear").fit([[-1.0], [1.0]], ["no", "yes"])
    >>> model.predict([[0.3]]).tolist(), model.converged_
    (['yes'], True)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **OneVsOneSVM._rules,
        "C": POSITIVE_OR_INFINITE,
        "solver": one_of("auto", "platt", "gradient"),
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        history: bool = False,
        check_psd: bool = False,
        solver: str = "auto",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.history = history
        self.check_psd = check_psd
        self.solver = solver

    def _settings(self) -> Settings:
        settings = super()._settings()
        return settings if self.solver == "auto" else replace(settings, method=self.solver)

    def _box(self, weight: Array) -> Array:
        return row_bounds(self.C, weight)

    def _dual_problem(self, rows: Indices, signs: Array) -> DualProblem:
        return c_classification(rows, signs, self._bounds[rows])


class NuSVC(OneVsOneSVM):
    """ν-support vector classification, in place of ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight is inside the margin, and at least this share
        is support vectors. It cannot exceed twice the smaller class's share of a pair.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.
    probability, class_weight, decision_function_shape, break_ties, random_state
        As for :class:`SVC`.

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_
        As in scikit-learn.
    class_pairs_ : ndarray of shape (n_pairs, 2)
        The classes of each binary model.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As in scikit-learn.
    gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    Examples
    --------
    >>> from fastsvm import NuSVC
    >>> NuSVC().fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]).predict([[3.5]])
    array([1])
    """

    _rules: ClassVar[dict[str, Rule]] = {**OneVsOneSVM._rules, "nu": SHARE}
    _one_class_note = " The specified nu is infeasible, as any other would be."

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        history: bool = False,
        check_psd: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.history = history
        self.check_psd = check_psd

    def _box(self, weight: Array) -> Array:
        totals = np.bincount(self._labels, weight)
        lightest, heaviest = totals[totals > 0].min(), totals.max()
        largest = 2 * lightest / (lightest + heaviest)
        if self.nu > largest * (1 + 1e-14):
            # Rounded down, so that the figure can be pasted.
            digits = 10 ** (5 - np.floor(np.log10(largest)))
            raise ValueError(
                f"specified nu is infeasible: nu={self.nu}, and the largest feasible nu is "
                f"{np.floor(largest * digits * (1 + 1e-15)) / digits:.6g}, twice the "
                "lightest class's share of its pair with the heaviest."
            )
        self._nu = float(self.nu)
        return weight

    def _dual_problem(self, rows: Indices, signs: Array) -> DualProblem:
        return nu_classification(rows, signs, self._bounds[rows], self._nu)

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        problem = super()._textbook_problem(model)
        contested = len(set(problem["signs"][problem["upper"] > 0])) == 2
        return {**problem, "nu_rhs": self._nu * float(problem["upper"].sum()) * contested}
