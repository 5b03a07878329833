"""`LocalSVC` and `LocalSVR`."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._estimator import View
from .._help import returns
from .._model.partition import grouped
from .._parameters import BOOLEAN, Rule, check_parameters, integer
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.formulation import Formulation
from .._solvers.partition import find_cells
from .._types import Array, Data, Indices, Matrix
from ..estimators.base import CertifiedEstimator
from ..estimators.classifiers import SVC
from ..estimators.kernel_base import KernelParameters
from ..estimators.regressors import SVR
from .cell import CellTask, fit_cell
from .fitted import FittedLocal


def _priors(stated: Formulation) -> Any:
    """Each class's or label's share of all the weight. None for a regression."""
    shares = stated.sample_weight / stated.sample_weight.sum()
    if stated.labels is not None:
        return np.bincount(stated.labels, shares)
    if stated.targets is None or stated.problems.regresses:
        return None
    return np.einsum("i,ij->j", shares, stated.targets > 0)


@dataclass(eq=False, repr=False)
class LocalSVM(KernelParameters, CertifiedEstimator):
    """A subclass names the `_estimator` of its cells, and has all the parameters of that."""

    _estimator: ClassVar[Any]
    _fitted_kind = FittedLocal
    _rules: ClassVar[dict[str, Rule]] = {"cell_size": integer(2), "tune": BOOLEAN}

    cell_size: int = 8000
    tune: bool = False
    _: KW_ONLY
    C: float = 1.0

    estimators_ = View("estimators")
    gamma_ = View("gamma", settable=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, self._rules | self._estimator._rules, vars(self))
        if self.kernel == "precomputed":
            raise ValueError(
                f"{type(self).__name__} finds its cells from the features, which a precomputed "
                "kernel hides. Pass the rows, with a built-in kernel or a callable."
            )

    def _template(self) -> Any:
        shared = {name: getattr(self, name) for name in self._estimator._rules}
        return self._estimator(**shared | {"verbose": False, "max_time": None})

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedLocal:
        X, features = backend.read(self, X)
        template = self._template()
        stated = template._formulate(X, y, sample_weight)
        weight, weighted = stated.sample_weight, stated.problems.rows
        template.gamma = template._resolve_gamma(backend, X, weight, job)
        partition, cell_of = find_cells(X, weighted, self.cell_size, backend.cells_of, job)
        count = partition.n_cells
        lasts = [each._fitted for each in earlier.estimators] if earlier else []
        rows, places = grouped(cell_of, count), grouped(cell_of[weighted], count)

        def task(cell: int) -> CellTask:
            last = lasts[cell] if len(lasts) == count else None
            return CellTask(template, stated.restricted(rows[cell], places[cell]), last, self.tune)

        cells = [(rows[cell], partial(task, cell)) for cell in range(count)]
        return FittedLocal(
            features=features,
            partition=partition,
            estimators=backend.map_cells(fit_cell, X, cells, job),
            gamma=template.gamma,
            priors=_priors(stated),
        )

    def _locate(self, X: Data) -> tuple[Matrix, Indices]:
        X = self._check_new_data(X)
        with Job(self.n_jobs) as job:
            return X, self._fitted.partition.cells_of(X, job)

    def _ask_cells(self, method: str, X: Matrix, cell_of: Indices) -> Any:
        """Each row's answer from the model of its own cell."""
        names = ("n_jobs", "decision_function_shape", "break_ties")
        settings = {name: getattr(self, name) for name in names if hasattr(self, name)}
        cells, labels = np.unique(cell_of, return_inverse=True)
        groups = grouped(labels, len(cells))
        parts = [
            getattr(self.estimators_[cell]._with(**settings), method)(X[rows])
            for cell, rows in zip(cells, groups, strict=True)
        ]
        answers = np.empty_like(joined := np.concatenate(parts))
        answers[np.concatenate(groups)] = joined
        return answers

    @returns("ndarray of shape (n_samples,)")
    def apply(self, X: Data) -> Indices:
        """Each row's cell, as an index into ``estimators_``."""
        return self._locate(X)[1]

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """What the model of each row's cell predicts."""
        return self._ask_cells("predict", *self._locate(X))


def _has_probability(model: Any) -> bool:
    return hasattr(model._template(), "predict_proba")


@dataclass(eq=False, repr=False)
class LocalSVC(ClassifierMixin, LocalSVM):
    """An exact :class:`SVC` in each cell of a partition, for data of any size.

    Time and memory grow linearly with the rows. Each row is predicted by its own cell, so the
    decision function jumps at the borders. The report has a line for each binary model of each
    cell, and claims nothing about the whole problem.

    Parameters
    ----------
    cell_size : int, default=8000
        The rows in a typical cell. Cells follow the clusters of the data, and may be up to about
        twice as large. Larger cells are slower, and more accurate on smooth data.
    tune : bool, default=False
        Whether each cell cross-validates its own C and γ, starting from those given.
    kernel : str, Kernel or callable, default="rbf"
        As for :class:`SVC`, but not "precomputed".
    gamma : {"scale", "auto", "gram_variance"} or float, default="scale"
        A rule is applied to all the rows, as "balanced" class weights are.
    cache_size : float, default=200
        MiB of kernel rows for each cell that is being fitted, of which there is one a thread.
    C, degree, coef0, tol, shrinking, verbose, max_iter, n_jobs, warm_start, max_time, history
        As for :class:`SVC`.
    check_psd, solver, probability, class_weight, decision_function_shape, break_ties
        As for :class:`SVC`.
    multi_class, random_state
        As for :class:`SVC`.

    Attributes
    ----------
    estimators_ : list of SVC
        The model of each cell. All have the same classes, whichever the cell holds.
    n_iter_ : int
        Pair updates, in all cells.
    classes_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    References
    ----------
    Hsieh, Si and Dhillon (2014), "A divide-and-conquer solver for kernel support vector machines".

    Meister and Steinwart (2016), "Optimal learning rates for localized SVMs".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import LocalSVC
    >>> X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    >>> model = LocalSVC(cell_size=500).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.predict([[0.5, 0.5], [0.5, -0.5]]), model.converged_
    (array([ True, False]), True)
    """

    _: KW_ONLY
    solver: str = "auto"
    multi_class: str = "ovo"
    probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    _estimator = SVC

    classes_ = View("classes")

    @returns("ndarray")
    def decision_function(self, X: Data) -> Array:
        """That of each row's cell. A pair of classes that the cell has only one of gives ±1."""
        return np.asarray(self._ask_cells("decision_function", *self._locate(X)))

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """The probability of each of ``classes_``. Needs ``probability=True``.

        Each cell counts one more row, split as the classes are overall. So a class that a cell
        has never seen is unlikely there, but not impossible.
        """
        X, cell_of = self._locate(X)
        own = self._ask_cells("predict_proba", X, cell_of)
        extra = 1 / (1 + np.array([each.shape_fit_[0] for each in self.estimators_])[cell_of, None])
        return np.asarray((1 - extra) * own + extra * self._fitted.priors)

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_log_proba(self, X: Data) -> Array:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))


@dataclass(eq=False, repr=False)
class LocalSVR(MultiOutputMixin, RegressorMixin, LocalSVM):
    """An exact :class:`SVR` in each cell of a partition, for data of any size.

    Each row is predicted by its own cell, so the prediction jumps at the borders. The report has a
    line for each cell, and claims nothing about the whole problem.

    Parameters
    ----------
    cell_size, tune, kernel, gamma, cache_size
        As for :class:`LocalSVC`.
    C, epsilon, degree, coef0, tol, shrinking, verbose, max_iter
        As for :class:`SVR`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    estimators_ : list of SVR
        The model of each cell.
    n_iter_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`LocalSVC`.

    References
    ----------
    Meister and Steinwart (2016), "Optimal learning rates for localized SVMs".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import LocalSVR
    >>> X = np.linspace(0, 20, 2000)[:, None]
    >>> model = LocalSVR(cell_size=500, gamma=1, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[8.0]]).round(1)
    array([1.])
    """

    _: KW_ONLY
    epsilon: float = 0.1

    _estimator = SVR
