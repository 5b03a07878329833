"""Linear support vector classification."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from .._parameters import BOOLEAN, CLASS_WEIGHT, POSITIVE, Rule, check_parameters, one_of
from .._runtime import Job
from .._solvers.formulations import row_bounds
from .._solvers.linear import LinearProblem, LinearState, solve_joint
from .._types import Array, Data, Matrix
from .._validation import (
    check_class_weight,
    check_labels,
    check_matrix,
    check_sample_weight,
)
from .hyperplanes import HyperplaneClassifier
from .linear_base import LinearSVM
from .offsets import large_offsets, shifted_columns


def _moved(planes: Array, origin: Array) -> Array:
    """The same hyperplanes, each ending in its intercept, as functions of X − origin."""
    moved = planes.copy()
    moved[..., -1] += planes[..., :-1] @ origin
    return moved


class LinearSVC(HyperplaneClassifier, LinearSVM):
    """Linear support vector classification, in place of ``sklearn.svm.LinearSVC``.

    It minimises ½‖w‖² + ½(b/s)² + Σ Cᵢ·lossᵢ, with s = ``intercept_scaling``, and reaches the
    optimum on any scale of data.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts ‖w‖₁ + |b|/s in place of the squares, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual : "auto" or bool, default="auto"
        Checked as scikit-learn checks it. ``solver`` is what chooses the method.
    tol : float, default=1e-4
        The largest (primal − dual) / primal that counts as converged.
    C : float, default=1.0
        The price of the loss.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        A model for each class against the rest, or one joint model. The second ignores
        ``penalty``, ``loss`` and ``dual``.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The larger it is, the less the intercept is penalised.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int or RandomState, default=None
        Orders the rows for coordinate descent. None is a fixed order.
    max_iter : int, default=1000
        The most Newton steps and passes over the data for one binary model.
    penalize_intercept : bool, default=True
        False drops the intercept's term, as ``SVC(kernel="linear")`` does.
    solver : {"auto", "dual_cd", "newton", "interior_point"}, default="auto"
        "auto" picks by the data's shape, and switches when the gap stalls.
    n_jobs, warm_start, max_time, history
        As for :class:`SVC`.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_
        As in scikit-learn.
    converged_ : bool
        Whether the relative duality gap of every binary model is within ``tol``.
    optimization_history_ : list of ndarray
        As for :class:`SVC`, with the relative duality gap as the violation.

    Examples
    --------
    >>> from fastsvm import LinearSVC
    >>> model = LinearSVC(loss="hinge", fit_intercept=False).fit([[-2.0], [2.0]], [0, 1])
    >>> model.coef_.round(9), model.converged_
    (array([[0.5]]), True)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearSVM._rules,
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        solver: str = "auto",
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        history: bool = False,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.penalize_intercept = penalize_intercept
        self.solver = solver
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.history = history

    def _checked_form(self) -> dict[str, Any]:
        joint = self.multi_class == "crammer_singer"
        form = {
            "joint": joint,
            "penalty": "l2" if joint else self.penalty,
            "squared": not joint and self.loss == "squared_hinge",
            "intercept_scale": self._intercept_scale(),
        }
        if not joint:
            self._check_dual(self.penalty, self.loss == "squared_hinge")
        if (joint or self.penalty == "l1") and self.solver != "auto":
            raise ValueError(
                f'solver={self.solver!r} cannot fit penalty="l1" or multi_class="crammer_singer". '
                'Use solver="auto".'
            )
        if joint and form["intercept_scale"] == math.inf:
            raise ValueError(
                'multi_class="crammer_singer" always penalises its intercepts. In place of '
                "penalize_intercept=False, use a large intercept_scaling."
            )
        return form

    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None:
        form = self._checked_form()
        X = self._check_training_data(X)
        classes, labels = check_labels(self, X, y)
        weight = check_sample_weight(sample_weight, len(labels))
        weight *= check_class_weight(self.class_weight, classes, labels, weight)[labels]
        same_classes = np.array_equal(classes, vars(self).get("classes_", ()))
        earlier = self._earlier_model(form, X.shape) if same_classes else None
        self.classes_, self._labels, self._form = classes, labels.astype(np.int32), form
        self._bounds = row_bounds(self.C, weight)
        self._weightless = np.bincount(labels, weight) == 0

        planes = (self._fit_jointly if form["joint"] else self._fit_each_class)(X, earlier, job)
        self.coef_ = planes[:, :-1].copy()
        self._keep_intercept(planes[:, -1])

    def _weightless_classes(self) -> Any:
        return vars(self).get("_weightless")

    def _signs(self, model: int) -> Array:
        positive = 1 if len(self.classes_) == 2 else model
        return np.asarray(np.equal(self._labels, positive) * 2.0 - 1.0)

    def _fit_each_class(self, X: Matrix, earlier: LinearSVM | None, job: Job) -> Array:
        starts = self._starts(earlier, 1 if len(self.classes_) == 2 else len(self.classes_))
        # The core centres far-off columns only under the squared penalty.
        movable = self._form["penalty"] == "l1" and self._form["intercept_scale"] == math.inf
        offsets = large_offsets(X) if movable else None
        if offsets is None:
            return self._solve_each_class(X, starts, job)
        starts = (LinearState(_moved(start.w, offsets), start.beta) for start in starts)
        return _moved(self._solve_each_class(shifted_columns(X, -offsets), starts, job), -offsets)

    def _solve_each_class(self, X: Matrix, starts: Iterable[LinearState], job: Job) -> Array:
        rows = np.arange(X.shape[0])
        squared, scale = self._form["squared"], self._form["intercept_scale"]
        tasks = (
            (LinearProblem(rows, self._signs(model), self._bounds, True, squared, scale), start)
            for model, start in enumerate(starts)
        )
        return self._keep_solutions(self._solve(X, tasks, job))

    def _fit_jointly(self, X: Matrix, earlier: LinearSVM | None, job: Job) -> Array:
        """A class without weight takes no part: blaming it would change the others' losses."""
        (n, d), present = X.shape, ~self._weightless
        labels = np.maximum(np.cumsum(present)[self._labels] - 1, 0)
        k = int(present.sum())
        start = LinearState(np.zeros((k, d + 1)), np.zeros((n, k)))
        if earlier is not None and np.array_equal(earlier._weightless, self._weightless):
            start.beta.flat[:] = earlier._beta(0, n * k)
            planes = earlier._hyperplanes()
            start.w[:] = [-planes[0] / 2, planes[0] / 2] if len(planes) == 1 else planes[present]

        scale = self._form["intercept_scale"]
        solution = solve_joint(X, labels, self._bounds, scale, start, self._settings(), job)
        planes = np.zeros((len(present), d + 1))
        planes[present] = self._keep_solutions([solution])
        return planes[1:] - planes[:1] if len(planes) == 2 else planes

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        if self._form["penalty"] != "l2" or self._form["joint"]:
            raise ValueError(
                "dual_problem() describes a quadratic program over a box, and the duals of "
                'penalty="l1" and multi_class="crammer_singer" are not of that form. '
                "optimization_report() has their objectives and gap."
            )
        n = len(self._labels)
        alpha = np.abs(self._beta(model, n))
        return self._box_problem(np.arange(n), self._signs(model), np.full(n, -1.0), alpha)


def l1_min_c(
    X: Data,
    y: Data,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The C at and below which a classifier with an L1 penalty is all zeros.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        The first is LinearSVC's, and the second logistic regression's.
    fit_intercept, intercept_scaling
        As the classifier will have them.

    Examples
    --------
    >>> from fastsvm import l1_min_c
    >>> l1_min_c([[-1.0], [1.0]], [0, 1])
    0.25
    """
    rules = {
        "loss": one_of("squared_hinge", "log"),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
    }
    given = {"loss": loss, "fit_intercept": fit_intercept, "intercept_scaling": intercept_scaling}
    check_parameters("l1_min_c", rules, given)
    X = check_matrix(X)
    classes, labels = check_labels(LinearSVC(), X, y)
    steepest = 0.0
    for label in range(len(classes)):
        signs = np.where(labels == label, 1.0, -1.0)
        intercept = fit_intercept * intercept_scaling * abs(signs.sum())
        steepest = max(steepest, float(np.abs(X.T @ signs).max()), float(intercept))
    if steepest == 0:
        raise ValueError(
            "Ill-posed l1_min_c calculation: l1 will always select zero coefficients for this data"
        )
    return (0.5 if loss == "squared_hinge" else 2.0) / steepest
