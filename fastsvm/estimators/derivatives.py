"""The calculus of a fitted model's decision function, for kernel and linear models alike."""

import math
from abc import ABCMeta, abstractmethod

from .._runtime import Job
from .._types import Array, Data
from ..kernels.expansion import Expansion


class Derivatives(metaclass=ABCMeta):
    """A subclass gives each binary model as an expansion, without its intercept."""

    @abstractmethod
    def _check_new_data(self, X: Data) -> Data: ...

    @abstractmethod
    def _expansion(self, model: int) -> Expansion:
        """Raises if there is no such model, or its kernel has no formula."""

    @abstractmethod
    def _binary_decision(self, X: Data, model: int) -> Array:
        """f, with its intercept, for rows as the user gave them."""

    def _squared_norm(self, X: Data, model: int) -> float:
        """‖w‖², or 0 if it is only rounding error. X may help to tell."""
        with Job(getattr(self, "n_jobs", None)) as job:
            return self._expansion(model).squared_norm(job)

    def decision_gradient(self, X: Data, model: int = 0) -> Array:
        """The gradient of the decision function, or of a regressor's prediction, at each row.

        The Laplacian kernel has kinks, where sign(0) counts as 0. Callable and precomputed
        kernels have no gradient.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        model : int, default=0
            With more than two classes: for a kernel classifier, the index into
            ``class_pairs_``, whose second class is the positive one; for a linear
            classifier, the index of the class.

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
        expansion = self._expansion(model)
        with Job(getattr(self, "n_jobs", None)) as job:
            return expansion.gradients(self._check_new_data(X), job)

    def decision_hessian(self, X: Data, model: int = 0) -> Array:
        """The second derivatives of the decision function at each row.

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
        return self._expansion(model).hessians(self._check_new_data(X))

    def rkhs_distance(self, X: Data, model: int = 0) -> Array:
        """Each row's signed distance from the boundary in feature space, f(x) / ‖w‖.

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
        squared_norm = self._squared_norm(X, model)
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
        return self._binary_decision(X, model) / math.sqrt(squared_norm)
