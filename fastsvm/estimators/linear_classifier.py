"""Linear support vector classification."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.utils import check_random_state

from .._estimator import View
from .._model.fitted import FittedLinearSVM
from .._model.records import LinearRecord
from .._parameters import BOOLEAN, CLASS_WEIGHT, POSITIVE, Rule, check_parameters, one_of
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.calibration import calibrate_linear
from .._solvers.linear import CrammerSingerProblem, LinearProblems
from .._solvers.offsets import large_offsets, shifted_columns
from .._solvers.problems import scaled_weights
from .._types import Array, Data, Matrix
from .._validation import (
    check_class_weight,
    check_labels,
    check_matrix,
    check_sample_weight,
    has_columns,
)
from .hyperplanes import HyperplaneClassifier
from .linear_base import LinearSolution, LinearSVM, starting_hyperplanes, with_duals
from .one_vs_rest import read_labels
from .probability import Probabilities

# The folds only feed a sigmoid or a temperature, which a smaller gap would not change.
_FOLD_GAP = 1e-3


def _with_origin(hyperplanes: Array, origin: Array) -> Array:
    """Return the same hyperplanes, each ending in its intercept, as functions of X − origin."""
    moved = hyperplanes.copy()
    moved[..., -1] += hyperplanes[..., :-1] @ origin
    return moved


@dataclass(eq=False, repr=False)
class LinearSVC(HyperplaneClassifier, LinearSVM, Probabilities):
    """Linear support vector classification, in place of ``sklearn.svm.LinearSVC``.

    It minimises ½‖w‖² + ½(b/s)² + Σ Cᵢ·lossᵢ, with s = ``intercept_scaling``, and reaches the
    optimum on any scale of data. y may also be a matrix of 0 and 1, with a column for each label.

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
        Orders the rows for coordinate descent, and for the folds. None is a fixed order.
    max_iter : int, default=1000
        The most Newton steps and passes over the data for one binary model.
    penalize_intercept : bool, default=True
        False drops the intercept's term, as ``SVC(kernel="linear")`` does.
    solver : {"auto", "dual_cd", "newton", "interior_point"}, default="auto"
        "auto" picks by the data's shape, and switches when the gap stalls.
    probability : bool, default=False
        Whether to fit ``predict_proba`` too, on five folds: a softmax with a temperature, or for
        two classes and for labels Platt's sigmoid.
    n_jobs, warm_start, max_time, history
        As for :class:`SVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_binary_models, n_features)
    intercept_ : ndarray of shape (n_binary_models,), or 0.0 without one
    n_iter_ : int
        The most of any binary model.
    classes_, temperature_, n_features_in_, feature_names_in_
        As for :class:`SVC`.
    converged_ : bool
        Whether the relative duality gap of every binary model is within ``tol``.
    optimization_history_ : list of ndarray
        With ``history=True``, checkpoints of each binary model. The columns are iterations,
        the dual objective, the relative duality gap, active rows and seconds.

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008), "LIBLINEAR: a library for large linear classification".

    Examples
    --------
    >>> from fastsvm import LinearSVC
    >>> model = LinearSVC(loss="hinge", fit_intercept=False).fit([[-2.0], [2.0]], [0, 1])
    >>> model.coef_.round(9), model.converged_
    (array([[0.5]]), True)
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    multi_class: str = "ovr"
    class_weight: Any = None
    probability: bool = False

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearSVM._rules,
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": CLASS_WEIGHT,
        "probability": BOOLEAN,
    }

    temperature_ = View("model.temperature")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.multi_class != "crammer_singer"
        return tags

    def _check_combination(self, crammer_singer: bool) -> None:
        """Raise ValueError if the parameters are each valid but do not go together."""
        if not crammer_singer:
            self._check_dual(self.penalty, self.loss)
        if (crammer_singer or self.penalty == "l1") and self.solver != "auto":
            raise ValueError(
                f'solver={self.solver!r} cannot fit penalty="l1" or multi_class="crammer_singer". '
                'Use solver="auto".'
            )
        if crammer_singer and self._intercept_scale() == math.inf:
            raise ValueError(
                'multi_class="crammer_singer" always penalises its intercepts. In place of '
                "penalize_intercept=False, use a large intercept_scaling."
            )

    def _formulate(
        self, X: Matrix, y: Data, sample_weight: Data
    ) -> tuple[LinearRecord, Array, Any]:
        """Return the record, the rows' own weights, and the model's fields that follow from y."""
        crammer_singer = self.multi_class == "crammer_singer"
        if has_columns(y):
            if crammer_singer:
                raise ValueError(
                    'Several labels need multi_class="ovr". Or y should be a 1d array.'
                )
            signs, row_weight, weight, described = read_labels(
                X, y, sample_weight, self.class_weight
            )
            rows = {"targets": signs}
        else:
            classes, labels = check_labels(self, X, y)
            row_weight = check_sample_weight(sample_weight, len(labels))
            by_class = check_class_weight(self.class_weight, classes, labels, row_weight)
            weight = row_weight * by_class[labels]
            rows = {"labels": labels.astype(np.int32)}
            described = {"classes": classes, "present": np.bincount(labels, weight) > 0}
        record = LinearRecord(
            bounds=scaled_weights(float(self.C), weight),
            crammer_singer=crammer_singer,
            penalty="l2" if crammer_singer else self.penalty,
            squared=not crammer_singer and self.loss == "squared_hinge",
            intercept_scale=self._intercept_scale(),
            **cast(Any, rows),
        )
        return record, row_weight, described

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedLinearSVM:
        self._check_combination(self.multi_class == "crammer_singer")
        X, features = backend.read(self, X)
        record, weight, described = self._formulate(X, y, sample_weight)
        same_classes = earlier and np.array_equal(earlier.model.classes, described["classes"])
        earlier = self._usable_start(earlier, record, X, record.n_planes) if same_classes else None
        means = backend.column_means(X, weight)

        def fit(model: LinearSVC, record: LinearRecord, earlier: Any, job: Job) -> FittedLinearSVM:
            solve = model._crammer_singer if record.crammer_singer else model._one_vs_rest
            solved = solve(backend, X, record, described.get("present"), earlier, job)
            coef = solved.hyperplanes[:, :-1]
            return model._fitted_value(features, solved, coef, means, **described)

        if not self.probability:
            return fit(self, record, earlier, job)
        whole = fit(self, record, earlier, job.part(0.5))
        rough = self._with(tol=max(self.tol, _FOLD_GAP))

        def values_of(held: Any, share: float) -> Array:
            """Return the decision values of all rows, by a model fitted without the `held` ones."""
            fitted = whole
            if held.any():
                part = replace(record, bounds=(record.bounds.T * ~held).T)
                fitted = fit(rough, part, whole, job.part(share, watched=False))
            return np.asarray(fitted.model.predict(X, job))

        random = check_random_state(0 if self.random_state is None else self.random_state)
        calibration = calibrate_linear(values_of, record, weight, random)
        return replace(whole, model=replace(whole.model, **calibration))

    def _one_vs_rest(
        self, backend: Backend, X: Matrix, record: Any, present: Any, earlier: Any, job: Job
    ) -> LinearSolution:
        """Return the solution with a hyperplane for each class or label, or one for two classes."""
        scale = record.intercept_scale

        def problems_of(some: range) -> LinearProblems:
            cost = record.for_output(some.start).bounds
            return LinearProblems(record.signs(some), cost, True, record.squared, scale)

        hyperplanes = starting_hyperplanes(earlier, record.n_planes, X)
        # The core centres far-off columns only under the squared penalty.
        offsets = large_offsets(X) if record.penalty == "l1" and scale == math.inf else None
        if offsets is not None:
            X = shifted_columns(X, -offsets)
            hyperplanes = _with_origin(hyperplanes, offsets)
        # The problems of one call share their costs, so labels with their own go one at a time.
        step = 1 if record.bounds.ndim == 2 else 0
        solved = self._solve_each(backend, X, problems_of, hyperplanes, record, earlier, job, step)
        return (
            solved
            if offsets is None
            else solved._replace(hyperplanes=_with_origin(hyperplanes, -offsets))
        )

    def _crammer_singer(
        self, backend: Backend, X: Matrix, record: Any, present: Any, earlier: Any, job: Job
    ) -> LinearSolution:
        """Return the solution of the joint problem of all classes.

        A class without weight takes no part: its score would change the others' losses.
        """
        n, d = X.shape
        k = int(present.sum())
        w, beta = np.zeros((k, d + 1)), np.zeros(n * k)
        if earlier and np.array_equal(earlier.model.present, present):
            beta = earlier.record.beta(0, n * k)
            hyperplanes = earlier.model.hyperplanes()
            if len(hyperplanes) == 1:
                w[:] = [-hyperplanes[0] / 2, hyperplanes[0] / 2]
            else:
                w[:] = hyperplanes[present]
        labels = np.maximum(np.cumsum(present)[record.labels] - 1, 0)
        problem = CrammerSingerProblem(labels, k, record.bounds, record.intercept_scale)
        reports = backend.solve_linear(X, problem, w, beta, self._settings("l2"), job)
        hyperplanes = np.zeros((len(present), d + 1))
        hyperplanes[present] = w
        record = with_duals(record, [(np.flatnonzero(beta), beta[beta != 0])])
        if len(hyperplanes) == 2:  # two classes have one hyperplane, the difference of their scores
            hyperplanes = hyperplanes[1:] - hyperplanes[:1]
        return LinearSolution(hyperplanes, record, reports)


def l1_min_c(
    X: Data,
    y: Data,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Return the C at and below which a classifier with an L1 penalty is all zeros.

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
        intercept = intercept_scaling * abs(signs.sum()) if fit_intercept else 0.0
        steepest = max(steepest, float(np.abs(X.T @ signs).max()), float(intercept))
    if steepest == 0:
        raise ValueError(
            "Ill-posed l1_min_c calculation: l1 will always select zero coefficients for this data"
        )
    return (0.5 if loss == "squared_hinge" else 2.0) / steepest
