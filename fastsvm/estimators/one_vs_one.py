"""Classification with a binary model for each pair of classes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from .._estimator import View
from .._help import returns
from .._model.pairs import class_pairs
from .._parameters import BOOLEAN, CLASS_WEIGHT, RANDOM_STATE, Rule, one_of
from .._solvers.calibration import with_calibration_folds
from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class, scaled_weights
from .._types import Array, Data, Indices
from .._validation import check_class_weight, check_labels, check_sample_weight
from .kernel_base import KernelSVM
from .probability import Probabilities, wants_probability


@dataclass(kw_only=True, eq=False, repr=False)
class OneVsOneSVM(ClassifierMixin, KernelSVM, Probabilities):
    """The base of SVC and NuSVC, which differ in the bounds that their `_box` gives."""

    _rules: ClassVar[dict[str, Rule]] = {
        **KernelSVM._rules,
        "probability": BOOLEAN | one_of("deprecated"),
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _one_class_note: ClassVar[str] = ""

    probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    classes_ = View("model.classes")
    class_weight_ = View("class_weight", settable=False)
    probA_ = View("model.prob_a", np.empty(0))
    probB_ = View("model.prob_b", np.empty(0))

    @property
    def class_pairs_(self) -> Any:
        """Return the two classes of each binary model."""
        if self._fitted is not None and not self._fitted.model.has_pairs:
            raise AttributeError("class_pairs_ is only available when fitted one-vs-one")
        return self.classes_[class_pairs(len(self.classes_))]

    @abstractmethod
    def _box(self, labels: Indices, weight: Array) -> tuple[str, Array, float]:
        """Return the formulation's name, each row's bound, and ν. Raise if they are infeasible."""

    def _classification(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        """Return the formulation without the folds for probabilities."""
        classes, labels = check_labels(self, X, y)
        weight = sample_weight = check_sample_weight(sample_weight, len(labels))
        by_class = check_class_weight(
            self.class_weight, classes, labels, weight, self._one_class_note
        )
        if self.class_weight:
            weight = scaled_weights(by_class[labels], weight)
        name, bounds, nu = self._box(labels, weight)
        rows, starts = rows_by_class(bounds, labels, len(classes))
        return Formulation(
            Problems(name, rows, starts, bounds[rows], nu=nu),
            sample_weight,
            bounds,
            labels=labels.astype(np.int32),
            class_weight=by_class,
            described={"classes": classes, "present": starts[1:] > starts[:-1]},
            is_balanced=isinstance(self.class_weight, str),
        )

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        formulation = self._classification(X, y, sample_weight)
        if wants_probability(self):
            return with_calibration_folds(formulation, check_random_state(self.random_state))
        return formulation

    def decision_function(self, X: Data) -> Array:
        """Return the decision values of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the kernel values against the training rows.

        Returns
        -------
        ndarray
            With two classes, of shape (n_samples,) and positive for ``classes_[1]``.
            Otherwise a column for each class or label, or with ``decision_function_shape="ovo"``
            one for each of ``class_pairs_``, positive for its first class.
        """
        model = self._require_fitted().model
        if not model.has_pairs:
            return np.asarray(self._predict(X, "scores"))
        if len(model.classes) == 2:
            return np.asarray(self._predict(X)[:, 0])
        by_class = self.decision_function_shape == "ovr"
        return np.asarray(self._predict(X, "scores" if by_class else "decisions"))

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return the class with the most votes. Ties go to the first, unless ``break_ties``."""
        model = self._require_fitted().model
        classes = model.classes
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and model.has_pairs and len(classes) > 2:
            return classes[self._predict(X, "scores").argmax(axis=1)]
        return model.labels_of(self._predict(X, "winners"))
