"""AutoSVC and AutoSVR."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._estimator import View
from .._help import returns
from .._model.conformal import rounded_up
from .._parameters import CLASS_WEIGHT, Rule
from .._types import Array, Data
from .._validation import check_class_weight, check_labels, check_targets
from .base import AutoSVM
from .fitting import Target

_UNIT_BITS = 20  # of the scale by which a target is standardised


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSVC(ClassifierMixin, AutoSVM):
    """A classifier for a table as it comes, which chooses its own metric, kernel, loss and C.

    Columns may hold numbers at any scale, categories, booleans, dates, ids, free text and gaps. The
    result is an ordinary SVM behind input steps, so :func:`certify`, :func:`explain`,
    :func:`compress` and the exports take it.

    Parameters
    ----------
    scoring : str or callable, default=None
        A scorer of scikit-learn, by which candidates are compared. By default it is the log loss,
        or for a regression the squared error, which tell them apart better than accuracy does.
    class_weight : dict or "balanced", default=None
        The price of missing a row of each class. It moves the thresholds of ``predict`` and
        ``decision_function``, and leaves the probabilities true to the classes' shares.
    max_time : float, default=None
        Seconds, after which the best model so far is returned. That may be a candidate, which saw
        only some of the rows. ``converged_`` is then False, and :func:`certify` does not accept it.
    n_jobs : int, default=None
        As for :class:`SVC`.
    verbose : bool, default=False
        Whether to show the progress.
    random_state : int or RandomState, default=0
        Chooses the held-out rows, and the batches from which the metric is learnt.

    Attributes
    ----------
    estimator_ : estimator
        The SVM of the rows that ``prepare`` returns.
    best_params_ : dict
        Its ``kernel``, ``loss``, ``C`` and ``gamma``. ``metric_share`` is 1 for the learnt metric,
        0 for the one that learning starts from, and None for columns that are only scaled.
    best_score_ : float
        The score of the held-out rows, as ``score`` measures it.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the variation of the decision function.
    converged_ : bool
        Whether the final fit met its tolerance.
    error_bound_ : float
        Only after :func:`compress`: its bound on how far a value of the SVM has moved.
    classes_, n_features_in_, feature_names_in_
        As for :class:`SVC`.

    References
    ----------
    Chapelle, Vapnik, Bousquet and Mukherjee (2002), "Choosing multiple parameters for support
    vector machines".

    Examples
    --------
    >>> import pandas as pd
    >>> from fastsvm import AutoSVC
    >>> grams = [5, 7, 6, None, 8, 150, 170, 160, 140, 180]
    >>> fruit = pd.DataFrame({"grams": grams, "skin": ["red"] * 7 + ["green"] * 3})
    >>> model = AutoSVC().fit(fruit, ["cherry"] * 5 + ["apple"] * 5)
    >>> model.predict(pd.DataFrame({"skin": ["green"], "grams": [155]})).tolist()
    ['apple']
    """

    _rules: ClassVar[dict[str, Rule]] = AutoSVM._rules | {"class_weight": CLASS_WEIGHT}

    class_weight: Any = None

    classes_ = View("estimator.classes_", settable=False)
    _usual_score = ClassifierMixin.score
    score = AutoSVM.score  # not the mixin's, which knows nothing of `scoring`

    def _target(self, X: Data, y: Data, weight: Array) -> Target:
        classes, labels = check_labels(self, X, y)
        prices = check_class_weight(self.class_weight, classes, labels, weight)
        return Target(classes[labels], labels, classes, prices)

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return the likeliest class, or with ``class_weight`` that of the least expected price."""
        return self._svm.predict(self.prepare(X))

    @returns("ndarray of shape (n_samples,) or (n_samples, n_classes)")
    def decision_function(self, X: Data) -> Array:
        """Return each class's score. Two classes share one, which is positive for the second."""
        return np.asarray(self._svm.decision_function(self.prepare(X)))

    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each of ``classes_``, as calibrated on held-out rows."""
        return np.asarray(self._svm.predict_proba(self.prepare(X)))

    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of ``predict_proba``."""
        return np.asarray(self._svm.predict_log_proba(self.prepare(X)))


def _has_noise(model: Any) -> bool:
    if model._fitted is not None and model._fitted.noise is None:
        raise AttributeError("It was compressed, and only the original was tried on held-out rows.")
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSVR(RegressorMixin, AutoSVM):
    """A regressor for a table as it comes, with intervals that follow the noise.

    It reads columns and chooses its model as :class:`AutoSVC` does.

    Parameters
    ----------
    scoring, max_time, n_jobs, verbose, random_state
        As for :class:`AutoSVC`.

    Attributes
    ----------
    estimator_ : estimator
        The SVM of the rows that ``prepare`` returns, and of the standardised target.
    best_params_, best_score_, feature_importances_, converged_, error_bound_
        As for :class:`AutoSVC`.
    n_features_in_, feature_names_in_
        As for :class:`SVC`.

    References
    ----------
    Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-free predictive inference
    for regression".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import AutoSVR
    >>> X = np.random.default_rng(0).uniform(0, 6, (300, 3))
    >>> model = AutoSVR().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.5, 2.0, 3.0]]).round(1), int(model.feature_importances_.argmax())
    (array([1.]), 0)
    """

    _usual_score = RegressorMixin.score
    score = AutoSVM.score  # not the mixin's, which knows nothing of `scoring`

    def _target(self, X: Data, y: Data, weight: Array) -> Target:
        y = check_targets(self, X, y)
        unit = np.ldexp(0.5, np.frexp(np.abs(y).max())[1])  # so that no square overflows
        centre = np.average(y / unit, weights=weight)
        scale = np.sqrt(np.average((y / unit - centre) ** 2, weights=weight)) or 1.0
        # Rounded, so that the order of the sums, or weights in place of copies, changes no bit.
        scale = float(rounded_up(np.asarray(scale), _UNIT_BITS))
        step = np.ldexp(1.0, np.frexp(scale)[1] - _UNIT_BITS)
        centre = np.round(centre / step) * step
        return Target(y, (y / unit - centre) / scale, centre=centre * unit, scale=scale * unit)

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Array:
        """Return the predicted targets."""
        fitted = self._require_fitted()
        values = self._svm.predict(self.prepare(X))
        return np.asarray(fitted.target_centre + fitted.target_scale * values)

    @available_if(_has_noise)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Data, confidence_level: float = 0.9) -> Array:
        """Return intervals that hold a share of new targets, and are wider where noise is larger.

        They are conformal, so the share holds over all rows like the training rows. With too few
        held-out rows for that share, they are infinite. A compressed model has none.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix
        confidence_level : float, default=0.9

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        fitted, rows = self._require_fitted(), self.prepare(X)
        ends = fitted.noise.intervals(self._svm.predict(rows), rows, confidence_level)
        return np.asarray(fitted.target_centre + fitted.target_scale * ends)
