"""A linear SVM for data that streams past in chunks."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .. import _core
from .._estimator import View
from .._help import returns
from .._model.stream import FittedPegasos, Stream
from .._parameters import BOOLEAN, CLASS_WEIGHT, POSITIVE, RANDOM_STATE, Rule, integer
from .._runtime import Job
from .._solvers.means import column_means
from .._types import Array, Data, Indices, Matrix
from .._validation import check_class_weight, check_labels, check_sample_weight, check_training_data
from .decision import DecisionFunction
from .hyperplanes import HyperplaneClassifier


def _labels_of(classes: Any, X: Matrix, y: Data) -> Indices:
    """Return each row's index among the stream's classes, which must include all of y."""
    y = column_or_1d(y, warn=True)
    check_consistent_length(X, y)
    known = np.isin(y, classes)
    if not known.all():
        raise ValueError(f"y has labels that are not in classes: {np.unique(y[~known])}.")
    return np.asarray(np.searchsorted(classes, y))


@dataclass(eq=False, repr=False)
class PegasosSVC(HyperplaneClassifier, DecisionFunction):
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
    coef_, intercept_, classes_, n_features_in_, feature_names_in_
        As for :class:`LinearSVC`.
    n_iter_ : int
        Passes so far, counting each chunk as one.
    t_ : int
        Steps so far.

    References
    ----------
    Shalev-Shwartz et al. (2011), "Pegasos: primal estimated sub-gradient solver for SVM".

    Examples
    --------
    >>> from fastsvm import PegasosSVC
    >>> model = PegasosSVC(alpha=0.1, random_state=0)
    >>> for chunk in range(10):
    ...     _ = model.partial_fit([[-1.0], [1.0]], ["no", "yes"], classes=["no", "yes"])
    >>> model.predict([[2.0]]).tolist()
    ['yes']
    """

    alpha: float = 1e-4
    max_iter: int = 20
    batch_size: int = 1
    average: bool = True
    fit_intercept: bool = True
    class_weight: Any = None
    random_state: Any = None

    if TYPE_CHECKING:  # or the dataclass would list it among the parameters
        _fitted: FittedPegasos | None = field(init=False)
    _fitted_kind = FittedPegasos
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": POSITIVE,
        "max_iter": integer(1),
        "batch_size": integer(1, 2**31 - 1),
        "average": BOOLEAN,
        "fit_intercept": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
    }

    n_iter_ = View("stream.n_iter")
    t_ = View("stream.t")

    @returns("self")
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> "PegasosSVC":
        """Start afresh, and make ``max_iter`` passes over the data."""
        self._check_parameters()
        X, features = check_training_data(self, X)
        classes, labels = check_labels(self, X, y)
        weight = check_sample_weight(sample_weight, len(labels))
        by_class = check_class_weight(self.class_weight, classes, labels, weight)
        stream = self._learn(
            self._new_stream(X, classes), X, labels, weight, by_class, self.max_iter
        )
        model = stream.model(classes, self.average, column_means(X, weight))
        self._fitted = FittedPegasos(features=features, model=model, stream=stream)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> "PegasosSVC":
        """Make one pass over a chunk.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, default=None
            All the classes of the stream. The first call must give them.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's loss.

        Returns
        -------
        self
        """
        self._check_parameters()
        if isinstance(self.class_weight, str):
            raise ValueError(
                'class_weight="balanced" is not supported for partial_fit, as a chunk hides '
                "the classes' sizes. Pass a dict, such as compute_class_weight gives on a sample."
            )
        if self._fitted is None:
            X, features = check_training_data(self, X)
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            classes = np.array(unique_labels(classes))
            stream = self._new_stream(X, classes)
        else:
            X = self._check_new_data(X)
            features, stream = self._fitted.features, self._fitted.stream
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the last call to partial_fit, "
                    f"which was {self.classes_!r}."
                )
            classes = self.classes_
        labels = _labels_of(classes, X, y)
        each = np.arange(len(classes))  # one row of each class, since a chunk may lack some
        by_class = check_class_weight(self.class_weight, classes, each, np.ones(len(each)))
        weight = check_sample_weight(sample_weight, len(labels))
        stream = self._learn(stream, X, labels, weight, by_class, 1)
        model = stream.model(classes, self.average, self._running_means(X, weight))
        self._fitted = FittedPegasos(features=features, model=model, stream=stream)
        return self

    def _running_means(self, X: Matrix, weight: Array) -> Array | None:
        """Return the columns' means over the earlier chunks and this one, if the model has them.

        A column's mean is stored only once it has a weight, and counts as 0 until then.
        """
        if self._fitted is None:
            return column_means(X, weight)
        earlier = self._fitted.model.mean
        if earlier is None:
            return None
        share = float(weight.sum() / (weight.sum() + self._fitted.stream.total_weight))
        before: Array = earlier.as_array(X.shape[1])
        return (1 - share) * before + share * column_means(X, weight)

    def _new_stream(self, X: Matrix, classes: Any) -> Stream:
        zeros = np.zeros((1 if len(classes) == 2 else len(classes), X.shape[1] + 1))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        totals = np.zeros(len(classes))
        return Stream(
            sums=zeros, lags=zeros, seed=seed, alpha=float(self.alpha), class_totals=totals
        )

    def _learn(
        self, old: Stream, X: Matrix, labels: Indices, weight: Array, by_class: Array, passes: int
    ) -> Stream:
        """Return the stream's state after this many more passes over the rows of X."""
        if self.alpha != old.alpha:
            raise ValueError(
                f"alpha was {old.alpha} for the earlier chunks, and is now {self.alpha}. Every "
                "step so far depends on it: set it back, or start again with fit or a clone."
            )
        rows = np.flatnonzero(weight)
        total_weight = old.total_weight + float(weight.sum())
        total_rows = old.total_rows + len(rows)
        cost = weight * by_class[labels] * (total_rows / total_weight)
        # With this delay, the first step moves a typical row's own decision value by about 1.
        delay = old.delay or float(
            ((row_norms(X, squared=True) + self.fit_intercept) * cost)[rows].mean() / old.alpha + 1
        )
        sums, lags = np.array(old.sums), np.array(old.lags)
        t = old.t
        models = (len(sums), int(len(by_class) == 2), sums, lags)
        with Job() as job:
            for epoch in range(old.n_iter, old.n_iter + passes):
                order = np.random.default_rng([old.seed, epoch]).permutation(rows)
                rule = (old.alpha, delay, t, self.batch_size, self.fit_intercept)
                _core.pegasos_epoch(X, order, labels, cost, models, rule, job.execution())
                t += -(-len(rows) // int(self.batch_size))
        return replace(
            old,
            sums=sums,
            lags=lags,
            n_iter=old.n_iter + int(passes),
            t=t,
            delay=delay,
            class_totals=old.class_totals + np.bincount(labels, cost, len(by_class)),
            total_weight=total_weight,
            total_rows=total_rows,
        )
