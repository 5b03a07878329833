"""Support vector machines that choose their own C, ε and γ."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._estimator import View
from .._help import returns
from .._model.conformal import intervals
from .._types import Array, Data
from ..estimators.classifiers import SVC
from ..estimators.regressors import SVR
from ..kernels.gram_variance import CANDIDATES, powers_of_two
from .search import BaseSearch


def _has_probability(search: "SVCCV") -> bool:
    return hasattr(search._best_or_unfitted(), "predict_proba")


@dataclass(eq=False, repr=False)
class SVCCV(ClassifierMixin, BaseSearch):
    """:class:`SVC` with C and γ chosen by cross-validation.

    It does the job of ``GridSearchCV`` without fitting each point from nothing: folds,
    class pairs and values of C share a kernel, and each fit starts from its neighbour. y may also
    be a matrix of 0 and 1, whose labels then share one point.

    The default grids are stated for standardised features, and follow the units of X. Candidates
    that you give are taken as they stand.

    Parameters
    ----------
    Cs : array-like, default=None
        The candidates for C, by default 2⁻⁵, 2⁻³ … 2¹⁵.
    gammas : array-like, default=None
        The candidates for γ, by default 2⁻¹⁵, 2⁻¹³ … 2³. Each may be a list with a value for each
        feature. A rule such as "scale" is worked out on each fold's training rows. Unused if the
        kernel has no γ to set.
    search : {"pruned", "grid", "fast"}, default="pruned"
        "pruned" walks outwards from the middle of the grid, and stops wherever the score has
        clearly fallen. "grid" tries every point. "fast" takes the candidate γ with the largest Gram
        variance, cross-validates C, and then γ. If γ gains much, it goes round again.
    refine_gamma : bool, default=True
        Whether the fast search ends by cross-validating γ.
    cv : int, splitter or list of (train, test) indices, default=5
        A number means that many stratified folds, shuffled with a fixed seed, or fewer if no class
        has so many rows. The copies of a row stay together. For a time series, pass a splitter such
        as ``TimeSeriesSplit``.
    scoring : str, scorer or callable, default=None
        None is accuracy, in which ``class_weight`` weights the rows as it does in the fits.
        Scores of predicted classes, and scikit-learn's losses, are taken once on all folds'
        held-out rows, pooled. Rankings and all others are averaged over the folds.
    cache_size : float, default=512
        MiB for distances, the Gram matrix and cached kernel rows together. The search does
        without whatever does not fit.
    verbose : bool, default=False
        Whether to show a progress bar over the whole search.
    max_time : float, default=None
        Seconds for the search and the refit. The best point so far is then chosen, with a warning.
    loss, kernel, degree, coef0, tol, shrinking, max_iter, n_jobs
        As for :class:`SVC`.
    multi_class, probability, class_weight, decision_function_shape, break_ties, random_state
        As for :class:`SVC`.

    Attributes
    ----------
    best_params_ : dict
        The first best point: of the grid, or of the fast search's last stage.
    best_score_ : float
    best_index_ : int
        Its row in ``cv_results_``.
    best_estimator_ : SVC
        Fitted at that point, on all rows. The search passes on its methods and fitted
        attributes, such as ``support_``, ``coef_`` and ``optimization_report``.
    cv_results_ : dict of columns
        ``params``, ``param_C``, ``param_gamma``, ``score``, ``converged`` (in every fold),
        ``n_iter`` (pair updates, over all folds) and ``stage``: "grid", or the parameter
        that the fast search was varying. Also ``GridSearchCV``'s ``split<k>_test_score``,
        ``mean_test_score`` and ``std_test_score``. Points that were skipped have no row. The scores
        of folds of under ten rows are stored only with the training record.
    cv_predictions_ : ndarray of shape (n_samples,)
        Each row's prediction at the best point, by the first fold that held it out. It is absent if
        some row never was, and is stored only with the training record.
    n_splits_ : int
    classes_, n_features_in_, feature_names_in_
        As for :class:`SVC`.

    References
    ----------
    Hsu, Chang and Lin (2003), "A practical guide to support vector classification".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsvm import SVCCV
    >>> model = SVCCV().fit(*load_iris(return_X_y=True))
    >>> model.best_score_ > 0.95, model.cv_predictions_.shape
    (True, (150,))
    """

    Cs: Data = None
    gammas: Data = None
    search: str = "pruned"
    cv: Any = 5
    scoring: Any = None
    _: KW_ONLY
    refine_gamma: bool = True
    loss: str = "hinge"
    multi_class: str = "ovo"
    probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    _estimator = SVC
    score = BaseSearch.score  # not the mixin's, which knows nothing of `scoring`
    classes_ = View("best_estimator.classes_")

    def _standard_grid(self) -> dict[str, Array]:
        return {"C": powers_of_two(-5, 15, 2), "gamma": powers_of_two(-15, 3, 2)}

    @returns("ndarray")
    def decision_function(self, X: Data) -> Array:
        """Return the decision values of ``best_estimator_``."""
        return np.asarray(self._best().decision_function(X))

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each of ``classes_``. Needs ``probability=True``."""
        return np.asarray(self._best().predict_proba(X))

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of ``predict_proba``."""
        return np.asarray(self._best().predict_log_proba(X))


@dataclass(eq=False, repr=False)
class SVRCV(MultiOutputMixin, RegressorMixin, BaseSearch):
    """:class:`SVR` with C, ε and γ chosen by cross-validation.

    The default grids follow the units of X, and scale with σ, the standard deviation of y. Several
    outputs share one place in the grid, each with its own σ: where those differ, C and ε are tuples
    with a value for each output. Candidates that you give are taken as they stand.

    Parameters
    ----------
    Cs : array-like, default=None
        The candidates for C, by default σ·(2⁻⁵, 2⁻⁴ … 2¹⁰). Under the squared loss, C has no units
        of the target, and σ is left out.
    epsilons : array-like, default=None
        The candidates for ε, by default σ·(2⁻¹⁰, 2⁻⁹ … 2⁰). Under the squared loss they are 0 and
        σ·(2⁻⁵, 2⁻⁴ … 2⁰).
    gammas : array-like, default=None
        The candidates for γ, by default 2⁻²⁰, 2⁻¹⁹ … 2¹⁰. Otherwise as for :class:`SVCCV`.
    search : {"pruned", "grid", "fast"}, default="pruned"
        "grid" tries all the thousands of points, and "pruned" those that could be the best, as for
        :class:`SVCCV`. "fast" is Kaneko and Funatsu's method. It starts from C = 3σ and the
        candidate γ with the largest Gram variance, and cross-validates ε, then C, then γ. It can
        miss an optimum that needs C and γ to move together.
    refine_gamma : bool, default=True
        Whether the fast search ends by cross-validating γ.
    cv : int, splitter or list of (train, test) indices, default=5
        A number means that many folds, shuffled with a fixed seed, in which the copies of a row
        stay together. For a time series, pass a splitter such as ``TimeSeriesSplit``.
    scoring : str, scorer or callable, default=None
        None is r². scikit-learn's metrics are taken once on all folds' held-out rows, pooled.
        Others are averaged over the folds.
    cache_size, verbose, max_time
        As for :class:`SVCCV`.
    loss
        As for :class:`SVR`.
    kernel, degree, coef0, tol, shrinking, max_iter, n_jobs
        As for :class:`SVC`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, n_splits_, n_features_in_, feature_names_in_
        As for :class:`SVCCV`.
    best_estimator_ : SVR
        Fitted at that point, on all rows. The search passes on its methods and fitted attributes.
    cv_results_ : dict of columns
        As for :class:`SVCCV`, with ``param_epsilon`` too.
    cv_predictions_
        As for :class:`SVCCV`.

    References
    ----------
    Kaneko and Funatsu (2015), "Fast optimization of hyperparameters for support vector regression
    models with highly predictive ability".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVRCV
    >>> X = np.random.default_rng(0).uniform(-3, 3, (100, 1))
    >>> model = SVRCV().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.0]]).round(2)
    array([0.84])
    """

    Cs: Data = None
    epsilons: Data = None
    gammas: Data = None
    search: str = "pruned"
    refine_gamma: bool = True
    cv: Any = 5
    scoring: Any = None
    _: KW_ONLY
    loss: str = "epsilon_insensitive"

    _estimator = SVR
    score = BaseSearch.score  # not the mixin's, which knows nothing of `scoring`

    def _standard_grid(self) -> dict[str, Array]:
        epsilons = powers_of_two(-10, 0)
        if self.loss != "epsilon_insensitive":
            # Small errors already cost next to nothing, so a narrow tube acts as none.
            epsilons = np.append(0.0, powers_of_two(-5, 0))
        return {"C": powers_of_two(-5, 10), "epsilon": epsilons, "gamma": CANDIDATES}

    def predict_interval(self, X: Data, confidence_level: float = 0.9) -> Array:
        """Return intervals that hold this share of new targets, from the held-out errors.

        Every row's interval has the same width, which is infinite if too few rows were held out
        for the level.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        confidence_level : float, default=0.9

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper ends.
        """
        fitted = self._require_fitted()
        if fitted.errors is None:
            raise ValueError("This search was stored without its held-out errors. Fit it again.")
        return intervals(self.predict(X), fitted.errors, fitted.error_weights, confidence_level)
