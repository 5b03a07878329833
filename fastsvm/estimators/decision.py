"""A fitted model's decision function and its calculus, for kernel and linear models alike."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from .._estimator import Estimator, View
from .._runtime import Job
from .._types import Array, Data
from .._validation import check_new_data, count_rows

_ONE_THREAD = Job(1)


class DecisionFunction(Estimator):
    """An estimator whose fitted value has a `model`, with the methods that evaluate it."""

    intercept_ = View("model.intercept")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _job(self) -> Job:
        """Return the job for one prediction. An estimator that has `n_jobs` overrides this."""
        return Job()

    def _predict(self, X: Data, answer: str = "decisions") -> Any:
        """Return a column for each binary model, or the answer that the model's head gives."""
        fitted = self._require_fitted()
        X = check_new_data(self, fitted.features, X, for_core=True)
        if count_rows(X) == 1:  # counting the free threads would add a quarter to its time
            return fitted.model.predict(X, _ONE_THREAD, answer)
        with self._job() as job:
            return fitted.model.predict(X, job, answer)

    def _model_with(self, number: int) -> Any:
        """Return the model, after checking that it has a binary model of this number."""
        model = self._require_fitted().model
        if not (isinstance(number, Integral) and 0 <= number < model.n_outputs):
            raise ValueError(
                f"model must be an int from 0 to {model.n_outputs - 1}, one for each binary model. "
                f"Got {number!r} instead."
            )
        return model

    def decision_gradient(self, X: Data, model: int = 0) -> Array:
        """Return the gradient of the decision function, or of a prediction, at each row.

        The Laplacian kernel has kinks, where sign(0) counts as 0. Callable and precomputed
        kernels have no gradient.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        model : int, default=0
            Where there are several binary models: the index into ``class_pairs_``, whose second
            class is the positive one, or else that of the class, label, target or quantile.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from fastsvm import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0.0], [1.0]], [0, 1])
        >>> model.decision_gradient([[0.3]]).round(6)
        array([[2.]])
        """
        expansion = self._model_with(model).expansion(model)
        with self._job() as job:
            return np.asarray(expansion.gradients(self._check_new_data(X), job))

    def decision_hessian(self, X: Data, model: int = 0) -> Array:
        """Return the second derivatives of the decision function at each row.

        Laplacian, callable and precomputed kernels have none.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        model : int, default=0
            As for :meth:`decision_gradient`.

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_features)

        Examples
        --------
        >>> from fastsvm import SVC
        >>> model = SVC(kernel="poly", degree=2, gamma=1, C=10).fit([[0.0], [1.0]], [0, 1])
        >>> model.decision_hessian([[0.3]]).round(6)  # f(x) = 2x² − 1
        array([[[4.]]])
        """
        return np.asarray(
            self._model_with(model).expansion(model).hessians(self._check_new_data(X))
        )

    def rkhs_distance(self, X: Data, model: int = 0) -> Array:
        """Return each row's signed distance from the boundary in feature space, f(x) / ‖w‖.

        Only for a linear kernel is that a distance in the space of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        model : int, default=0
            As for :meth:`decision_gradient`.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from fastsvm import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0.0], [1.0]], [0, 1])
        >>> model.rkhs_distance([[0.0], [3.0]]).round(6)
        array([-0.5,  2.5])
        """
        fitted = self._model_with(model)
        with self._job() as job:
            squared_norm = fitted.squared_norm(model, self._check_new_data(X), job)
        if squared_norm < 0:
            raise ValueError(
                f"The squared norm of w is {squared_norm:.3g}: the kernel is indefinite, so it "
                "has no distances. Use decision_function, or a positive semidefinite kernel."
            )
        if squared_norm == 0:
            raise ValueError(
                "The norm of w is zero: the model is a constant, with no boundary to measure "
                "from. Raise C, lower epsilon, or use features that tell the rows apart."
            )
        return np.asarray(self._predict(X)[:, model] * fitted.orientation / math.sqrt(squared_norm))
