"""`predict_proba`, for a classifier with the parameter `probability`."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._help import returns
from .._types import Array, Data
from .decision import DecisionFunction


def wants_probability(estimator: Any) -> bool:
    """Return whether `probability` is on. scikit-learn's default, "deprecated", means off."""
    return not isinstance(estimator.probability, str) and bool(estimator.probability)


def _require_probability(estimator: Any) -> bool:
    if not wants_probability(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Probabilities(DecisionFunction):
    @available_if(_require_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each of ``classes_``, or that each label is on.

        It needs ``probability=True``. ``predict`` stays the SVM's own decision, so near a boundary
        it may name another class than the likeliest.
        """
        if not self._require_fitted().model.has_probabilities:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return np.asarray(self._predict(X, "probabilities"))

    @available_if(_require_probability)  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))
