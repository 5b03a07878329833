"""`LocalSVC` and `LocalSVR`."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._estimator import View
from .._help import returns
from .._model.fitted import FittedKernelSVM
from .._model.local import Cell, LocalModel
from .._model.partition import Partition, grouped
from .._model.ranking import prior_strengths
from .._parameters import BOOLEAN, Rule, check_parameters, integer
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.formulation import Formulation
from .._solvers.partition import find_cells
from .._types import Array, Data, Indices
from ..estimators.base import CertifiedEstimator
from ..estimators.classifiers import SVC
from ..estimators.kernel_base import KernelParameters
from ..estimators.probability import wants_probability
from ..estimators.regressors import SVR
from ..kernels.algebra import Kernel
from .cell import CellTask, class_shares, fit_cell
from .fitted import FittedLocal


@dataclass(eq=False, repr=False)
class LocalSVM(KernelParameters, CertifiedEstimator):
    """A local SVM. A subclass names the `_estimator` of its cells, and has its parameters."""

    _estimator: ClassVar[Any]
    _fitted_kind = FittedLocal
    _rules: ClassVar[dict[str, Rule]] = {"cell_size": integer(2), "tune": BOOLEAN}

    cell_size: int = 8000
    tune: bool = False
    _: KW_ONLY
    C: float = 1.0

    gamma_ = View("gamma", settable=False)
    error_bound_ = View("error_bound", settable=False)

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
        """Return an unfitted estimator of one cell. The whole fit shows progress and keeps time."""
        shared = {name: getattr(self, name) for name in self._estimator._rules}
        return self._estimator(**shared | {"verbose": False, "max_time": None})

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        """Return the problem of all rows, of which each cell takes its part."""
        formulation: Formulation = self._template()._formulate(X, y, sample_weight)
        return formulation

    def _model(self, partition: Partition, cells: list[Cell], whole: Formulation) -> LocalModel:
        """Return the model that these cells make up."""
        return LocalModel(partition=partition, cells=cells)

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedLocal:
        X, features = backend.read(self, X)
        whole, template = self._formulate(X, y, sample_weight), self._template()
        kernel, gamma = None, 0.0
        if isinstance(self.kernel, str | Kernel):  # settling a callable takes its whole Gram matrix
            _, kernel, gamma = template._resolve_kernel(backend, X, whole.sample_weight, job)
        template.gamma = gamma
        weighted = whole.problems.rows
        partition, cell_of = find_cells(X, kernel, weighted, self.cell_size, backend.cells_of, job)
        n_cells = partition.n_cells
        rows, places = grouped(cell_of, n_cells), grouped(cell_of[weighted], n_cells)
        resumes = earlier is not None and len(earlier.fits) == n_cells
        needs_statistics = n_cells > 1 and not whole.problems.regresses

        def task(cell: int) -> CellTask:
            formulation = whole.restricted(rows[cell], places[cell])
            last = earlier.of_cell(cell) if resumes else None
            return CellTask(template, formulation, last, self.tune, needs_statistics)

        work = [(rows[cell], partial(task, cell)) for cell in range(n_cells)]
        cells, fits = zip(*backend.map_cells(fit_cell, X, work, job), strict=True)
        model = self._model(partition, list(cells), whole)
        return FittedLocal(features=features, model=model, fits=list(fits), gamma=gamma)

    def _cell_parameters(self, cell: FittedKernelSVM) -> dict[str, Any]:
        """Return the parameters, other than C, in which a cell differs from the template."""
        return {"gamma": cell.model.gamma}

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """Each cell's exact model, as an estimator whose fitted attributes are read-only."""
        fitted, template = self._require_fitted(), self._template()
        return tuple(
            template._with(_fitted=cell, C=fit.C, **self._cell_parameters(cell))
            for cell, fit in zip(fitted.labelled_cells, fitted.fits, strict=True)
        )

    def _predict(self, X: Data, answer: str = "decisions", break_ties: bool = False) -> Any:
        X = self._check_new_data(X)
        with Job(self.n_jobs) as job:
            return self._fitted.model.predict(X, job, answer, break_ties)

    @returns("ndarray of shape (n_samples,)")
    def apply(self, X: Data) -> Indices:
        """Return each row's cell, as an index into ``estimators_``."""
        X = self._check_new_data(X)
        with Job(self.n_jobs) as job:
            return np.asarray(self._fitted.model.partition.cells_of(X, job))


@dataclass(eq=False, repr=False)
class LocalSVC(ClassifierMixin, LocalSVM):
    """An exact :class:`SVC` in each cell of a partition, for data of any size.

    Time and memory grow linearly with the rows. Each row is predicted by its own cell, so the
    decision function jumps at the borders. The report has a line for each binary model of each
    cell, and claims nothing about the whole problem.

    Parameters
    ----------
    cell_size : int, default=8000
        The rows in a typical cell. Cells follow the clusters of the data as the kernel sees it, and
        may be up to about twice as large. Larger cells are slower, and better on smooth data.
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
    loss, multi_class, random_state
        As for :class:`SVC`.

    Attributes
    ----------
    estimators_ : tuple of SVC
        The model of each cell, on the classes of that cell. A cell of one class also lists one that
        it lacks. Their fitted attributes are read-only.
    n_iter_ : int
        Pair updates, in all cells.
    classes_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`SVC`.
    error_bound_ : float
        Only after :func:`compress`: the largest bound of any cell. It holds for the binary models
        of ``estimators_``, and not for the class scores, which jump where a prediction changes.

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
    loss: str = "hinge"
    solver: str = "auto"
    multi_class: str = "ovo"
    probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    _estimator = SVC

    classes_ = View("model.classes")

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        # One-vs-rest has a target for every row and class, so each cell states that for its own.
        whole: Formulation = (
            self._template()._with(multi_class="ovo")._formulate(X, y, sample_weight)
        )
        has_classes = whole.labels is not None
        if has_classes and not self._has_pairs(whole) and self.decision_function_shape == "ovo":
            raise ValueError(
                'decision_function_shape="ovo" shows pairs, and multi_class="ovr" fits none. '
                "Change either."
            )
        return whole

    def _has_pairs(self, whole: Formulation) -> bool:
        """Return whether the model of all rows is one-vs-one."""
        is_binary = len(whole.described["classes"]) == 2
        return whole.labels is not None and (self.multi_class == "ovo" or is_binary)

    def _model(self, partition: Partition, cells: list[Cell], whole: Formulation) -> LocalModel:
        classes, priors = whole.described["classes"], class_shares(whole)
        shares = [c.widened(c.statistics.shares, len(classes)) for c in cells if c.statistics]
        sizes = np.array([cell.model.shape_fit[0] for cell in cells], float)
        return LocalModel(
            partition=partition,
            cells=cells,
            classes=classes,
            priors=priors,
            prior_strengths=prior_strengths(shares, sizes, priors) if shares else None,
            has_pairs=self._has_pairs(whole),
        )

    def _cell_parameters(self, cell: FittedKernelSVM) -> dict[str, Any]:
        parameters = super()._cell_parameters(cell)
        if self.class_weight and cell.class_weight is not None:
            # "balanced" was worked out on all rows, and a dict may name classes of other cells.
            weights = zip(cell.model.classes.tolist(), cell.class_weight.tolist(), strict=True)
            parameters["class_weight"] = dict(weights)
        return parameters

    @returns("ndarray of shape (n_samples,) or (n_samples, n_labels)")
    def predict(self, X: Data) -> Any:
        """Return the class, or the labels, that the model of each row's cell predicts."""
        model = self._require_fitted().model
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return model.labels_of(self._predict(X, "winners", self.break_ties))

    def decision_function(self, X: Data) -> Array:
        """Return scores that can be compared from one cell to another.

        They rank rows by how common a class is in the row's cell, and by how far the row's decision
        value stands out there. For margins, see :func:`margin_summary`. A model of only
        one cell gives the values of :class:`SVC`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray
            With two classes, of shape (n_samples,) and positive for ``classes_[1]``. Otherwise a
            column for each class or label, which is positive where that is predicted. With
            ``decision_function_shape="ovo"``, the cell's own value for each pair, positive for its
            first class, and ±1 if the cell has only one of the two.
        """
        model = self._require_fitted().model
        has_many_pairs = model.has_pairs and len(model.classes) > 2
        by_pair = has_many_pairs and self.decision_function_shape == "ovo"
        return np.asarray(self._predict(X, "decisions" if by_pair else "scores", self.break_ties))

    @available_if(wants_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each of ``classes_``. It needs ``probability=True``.

        Each cell counts one more row, split as the classes are overall. So a class that a cell
        has never seen is unlikely there, but not impossible.
        """
        if not self._require_fitted().model.has_probabilities:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return np.asarray(self._predict(X, "probabilities"))

    @available_if(wants_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of ``predict_proba``."""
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
    C, epsilon, loss, degree, coef0, tol, shrinking, verbose, max_iter
        As for :class:`SVR`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    estimators_ : tuple of SVR
        The model of each cell. Their fitted attributes are read-only.
    n_iter_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`LocalSVC`.
    error_bound_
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
    loss: str = "epsilon_insensitive"

    _estimator = SVR

    @returns("ndarray of shape (n_samples,) or (n_samples, n_outputs)")
    def predict(self, X: Data) -> Array:
        """Return the targets that the model of each row's cell predicts."""
        values = self._predict(X)
        return np.asarray(values[:, 0] if values.shape[1] == 1 else values)
