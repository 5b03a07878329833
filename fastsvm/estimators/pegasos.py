"""A linear SVM for data that streams past in chunks."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .. import _core
from .._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    POSITIVE,
    RANDOM_STATE,
    Rule,
    check_parameters,
    integer,
)
from .._runtime import Job
from .._state import Versioned
from .._types import Array, Data, Indices, Matrix
from .._validation import check_class_weight, check_features, check_labels, check_sample_weight
from .base import all_or_nothing
from .hyperplane_derivatives import HyperplaneDerivatives
from .hyperplanes import HyperplaneClassifier


class PegasosSVC(Versioned, HyperplaneDerivatives, HyperplaneClassifier, BaseEstimator):
    """A linear SVM by stochastic subgradient steps, with ``partial_fit`` for streams.

    It minimises (alpha/2)‖w‖² + mean hinge loss, with a free intercept, one class against the
    rest. It comes close to the optimum on scaled data, and has no certificate: where the data
    fit in memory, :class:`LinearSVC` is both faster and exact.

    Parameters
    ----------
    alpha : float, default=1e-4
        The penalty. It is 1 / (C · n_samples) in LinearSVC's terms.
    max_iter : int, default=20
        Passes over the data in ``fit``. ``partial_fit`` makes one.
    batch_size : int, default=1
        Rows in one step.
    average : bool, default=True
        Whether the model is a weighted mean of the iterates, which is far less noisy than the last.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
        Multiplies the loss of each class's rows. "balanced" needs all the data, and so ``fit``.
    random_state : int or RandomState, default=None
        Shuffles the rows of each pass.

    Attributes
    ----------
    coef_, intercept_, classes_
        As for :class:`LinearSVC`.
    n_iter_ : int
        Passes so far, counting each chunk as one.
    t_ : int
        Steps so far.

    Examples
    --------
    >>> from fastsvm import PegasosSVC
    >>> model = PegasosSVC(alpha=0.1, random_state=0)
    >>> for chunk in range(10):
    ...     _ = model.partial_fit([[-1.0], [1.0]], ["no", "yes"], classes=["no", "yes"])
    >>> model.predict([[2.0]]).tolist()
    ['yes']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": POSITIVE,
        "max_iter": integer(1),
        "batch_size": integer(1, 2**31 - 1),
        "average": BOOLEAN,
        "fit_intercept": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        alpha: float = 1e-4,
        max_iter: int = 20,
        batch_size: int = 1,
        average: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.average = average
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> "PegasosSVC":
        """Start afresh, and make ``max_iter`` passes over the data."""
        check_parameters("PegasosSVC", self._rules, self.__dict__)
        with all_or_nothing(self):
            X = check_features(self, X, reset=True)
            classes, labels = check_labels(self, X, y)
            weight = check_sample_weight(sample_weight, len(labels))
            by_class = check_class_weight(self.class_weight, classes, labels, weight)
            self._begin(classes)
            self._learn(X, labels, weight, by_class, self.max_iter)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> "PegasosSVC":
        """Make one pass over a chunk. The first call must list all the ``classes``."""
        check_parameters("PegasosSVC", self._rules, self.__dict__)
        if isinstance(self.class_weight, str):
            raise ValueError(
                'class_weight="balanced" is not supported for partial_fit, as a chunk hides '
                "the classes' sizes. Pass a dict, such as compute_class_weight gives on a sample."
            )
        with all_or_nothing(self):
            first = "classes_" not in vars(self)
            X = check_features(self, X, reset=first)
            if first and classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            if first:
                self._begin(unique_labels(classes))
            elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the last call to partial_fit, "
                    f"which was {self.classes_!r}."
                )
            labels = self._labels_of(X, y)
            each = np.arange(len(self.classes_))
            by_class = check_class_weight(
                self.class_weight, self.classes_, each, np.ones(len(each))
            )
            self._learn(X, labels, check_sample_weight(sample_weight, len(labels)), by_class, 1)
        return self

    def _labels_of(self, X: Matrix, y: Data) -> Indices:
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        known = np.isin(y, self.classes_)
        if not known.all():
            raise ValueError(f"y has labels that are not in classes: {np.unique(y[~known])}.")
        return np.asarray(np.searchsorted(self.classes_, y))

    def _begin(self, classes: Any) -> None:
        shape = (1 if len(classes) == 2 else len(classes), self.n_features_in_ + 1)
        self.classes_, self.n_iter_, self.t_ = classes, 0, 0
        self._sums, self._lags = np.zeros(shape), np.zeros(shape)
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._alpha, self._delay = float(self.alpha), 0.0
        self._class_totals, self._total_weight, self._total_rows = np.zeros(len(classes)), 0.0, 0

    def _weightless_classes(self) -> Any:
        return self._class_totals == 0 if self._class_totals.any() else None

    def _first_delay(self, X: Matrix, rows: Indices, pull: Array) -> float:
        """Such that the first step moves a typical row's own decision value by about 1."""
        squares = X.multiply(X).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
        return float(((squares + self.fit_intercept) * pull)[rows].mean() / self._alpha + 1)

    def _learn(
        self, X: Matrix, labels: Indices, weight: Array, by_class: Array, passes: int
    ) -> None:
        if self.alpha != self._alpha:
            raise ValueError(
                f"alpha was {self._alpha} for the earlier chunks, and is now {self.alpha}. Every "
                "step so far depends on it: set it back, or start again with fit or a clone."
            )
        rows = np.flatnonzero(weight)
        self._total_weight += float(weight.sum())
        self._total_rows += len(rows)
        pull = weight * by_class[labels] * (self._total_rows / self._total_weight)
        self._delay = self._delay or self._first_delay(X, rows, pull)
        self._class_totals = self._class_totals + np.bincount(labels, pull, len(self.classes_))
        self._sums, self._lags = self._sums.copy(), self._lags.copy()
        models = (len(self._sums), int(len(self.classes_) == 2), self._sums, self._lags)
        with Job() as job:
            for _ in range(passes):
                order = np.random.default_rng([self._seed, self.n_iter_]).permutation(rows)
                rule = (self._alpha, self._delay, self.t_, self.batch_size, self.fit_intercept)
                _core.pegasos_epoch(X, order, labels, pull, models, rule, job.execution())
                self.n_iter_ += 1
                self.t_ += -(-len(rows) // int(self.batch_size))
        self._read_model()

    def _read_model(self) -> None:
        """Undo the scaling that csrc/linear/pegasos.h describes."""
        t, sums, lags = float(self.t_), self._sums, self._lags
        with np.errstate(over="ignore", invalid="ignore"):
            if self.average:
                total = t * (t + 1) / 2 * ((2 * t + 1) / 3 + self._delay)
                coef = (t * (t + 1) / 2 * sums[:, :-1] - lags[:, :-1]) / (self._alpha * total)
                intercept = lags[:, -1] / total
            else:
                coef, intercept = (
                    sums[:, :-1] / (self._alpha * (t + self._delay)),
                    sums[:, -1].copy(),
                )
        if not (
            np.isfinite(self._delay) and np.isfinite(coef).all() and np.isfinite(intercept).all()
        ):
            raise ValueError("The steps would overflow float64. Scale the data, or raise alpha.")
        self.coef_, self.intercept_ = coef, intercept
