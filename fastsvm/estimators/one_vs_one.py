"""Classification with a binary model for each pair of classes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from .._parameters import BOOLEAN, CLASS_WEIGHT, RANDOM_STATE, Rule, one_of
from .._runtime import Job
from .._solvers.formulations import DualProblem, c_classification, scaled_weights
from .._solvers.smo import Solution, constant_solution
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, check_class_weight, check_labels, check_sample_weight
from .calibration import couple, fit_sigmoid, held_out_decisions, stratified_folds
from .kernel_base import KernelSVM
from .pairs import (
    class_pairs,
    contested_pairs,
    lay_out,
    one_vs_rest_scores,
    ranked_winners,
    winners,
)

# Values held at once while the pairs' decisions turn into classes or probabilities.
_VALUES_PER_BATCH = 2**22


def _wants_probability(estimator: Any) -> bool:
    """scikit-learn's default, the string "deprecated", means no."""
    return not isinstance(estimator.probability, str) and bool(estimator.probability)


def _require_probability(estimator: Any) -> bool:
    if not _wants_probability(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _without_zeros(solution: Solution) -> Solution:
    """With many classes, whole solutions would take far more memory than the model."""
    is_support = solution.coef != 0
    return replace(
        solution,
        rows=solution.rows[is_support],
        coef=solution.coef[is_support],
        products=solution.products[is_support],
    )


def _require_a_margin(solutions: list[Solution], n_classes: int) -> None:
    without = sum(solution.report["stop_reason"] == "no_margin" for solution in solutions)
    if without == n_classes * (n_classes - 1) // 2:
        raise ValueError(
            "The dual coefficients or intercepts are not finite, because this nu leaves "
            "no margin: the classes overlap by more than it allows. Raise nu."
        )


class OneVsOneSVM(ClassifierMixin, KernelSVM):
    """Each pair is solved with its first class positive.

    With two classes the public attributes are then negated, as scikit-learn's are.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **KernelSVM._rules,
        "probability": BOOLEAN | one_of("deprecated"),
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _one_class_note: ClassVar[str] = ""
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    @abstractmethod
    def _dual_problem(self, rows: Indices, signs: Array) -> DualProblem: ...

    @abstractmethod
    def _box(self, weight: Array) -> Array:
        """Each row's bound. Raises if no solution can meet them."""

    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None:
        X = self._check_training_data(X)
        classes, labels = check_labels(self, X, y)
        sample_weight = check_sample_weight(sample_weight, len(labels))
        same_classes = np.array_equal(classes, vars(self).get("classes_", ()))
        earlier = self._earlier_model(len(labels)) if same_classes else None
        self.classes_, self._labels = classes, labels.astype(np.int32)
        self.class_pairs_ = classes[class_pairs(len(classes))]
        self.class_weight_ = check_class_weight(
            self.class_weight, classes, labels, sample_weight, self._one_class_note
        )
        weight = scaled_weights(self.class_weight_[labels], sample_weight)
        self._bounds = self._box(weight)
        data = self._set_kernel(X, sample_weight, job)

        problems = (
            (model, self._dual_problem(rows, signs))
            for model, rows, signs in self._contested_pairs()
        )
        solved = self._solve(data, problems, earlier, job)
        if not (self.warm_start or _wants_probability(self)):
            solved = map(_without_zeros, solved)
        present = np.bincount(labels, weight) > 0
        solutions = [
            next(solved)
            if present[i] and present[j]
            else constant_solution(float(present[i]) - float(present[j]), self._settings())
            for i, j in class_pairs(len(classes)).tolist()
        ]
        _require_a_margin(solutions, int(present.sum()))
        self._keep_pairs(data, solutions)
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        if _wants_probability(self):
            self._calibrate(data, solutions, sample_weight, job)

    def _contested_pairs(self) -> Iterator[tuple[int, Indices, Array]]:
        return contested_pairs(self._labels, self._bounds, len(self.classes_))

    def _public_sign(self) -> float:
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _keep_pairs(self, data: Matrix, solutions: list[Solution]) -> None:
        k = len(self.classes_)
        support, dual_coef = lay_out(solutions, self._labels, k, self._public_sign())
        self._keep_solutions(data, solutions, support, dual_coef)
        self.n_support_ = np.bincount(self._labels[support], minlength=k).astype(np.int32)
        self._keep_intercepts(self._public_sign() * np.array([s.bias for s in solutions]))
        counts = [min(s.report["n_iter"], 2**31 - 1) for s in solutions]
        self.n_iter_ = np.array(counts, dtype=np.int32)

    def _calibrate(
        self, data: Matrix, solutions: list[Solution], sample_weight: Array, job: Job
    ) -> None:
        folds = stratified_folds(self._labels, self._bounds, check_random_state(self.random_state))
        # The folds start from products that may be in float32, as their own verdicts are.
        # ν-SVC's folds solve its equivalent C-SVC, which is feasible in every fold.
        models = {
            model: (
                c_classification(rows, signs, self._bounds[rows] / self._scales[model]),
                solutions[model],
            )
            for model, rows, signs in self._contested_pairs()
        }
        decisions = held_out_decisions(
            partial(self._solve_tasks, data), list(models.values()), folds, self._settings(), job
        )
        self.probA_, self.probB_ = np.zeros(len(solutions)), np.zeros(len(solutions))
        for (model, (problem, _)), values in zip(models.items(), decisions, strict=True):
            self.probA_[model], self.probB_[model] = fit_sigmoid(
                values, problem.target, sample_weight[problem.rows]
            )

    def _present_classes(self) -> Indices:
        """Those that had weight in the fit."""
        if "_imported" in vars(self):
            return np.arange(len(self.classes_))
        return np.flatnonzero(np.bincount(self._labels, self._bounds > 0))

    def _n_groups(self) -> int:
        return len(self.classes_)

    def _pair_of(self, model: int) -> tuple[int, int]:
        first, later = 0, len(self.classes_) - 1
        while model >= later:
            first, model, later = first + 1, model - later, later - 1
        return first, first + 1 + model

    def _signed_coef(self, model: int) -> tuple[Indices, Array]:
        i, j = self._pair_of(model)
        starts = np.concatenate([[0], np.cumsum(self.n_support_)])
        first, second = slice(starts[i], starts[i + 1]), slice(starts[j], starts[j + 1])
        lines = as_dense(as_matrix(self.dual_coef_)[[j - 1, i]])
        return (
            np.concatenate([self.support_[first], self.support_[second]]),
            self._public_sign() * np.concatenate([lines[0, first], lines[1, second]]),
        )

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        i, j = self._pair_of(model)
        rows = np.flatnonzero((self._labels == i) | (self._labels == j))
        return {
            "alpha": np.abs(self._beta(model)[rows]),
            "signs": np.where(self._labels[rows] == j, 1.0, -1.0),
            "upper": self._bounds[rows] / self._scales[model],
            "linear_term": np.full(len(rows), -1.0),
            "indices": rows,
            "equality_rhs": 0.0,
        }

    def _from_pairs(self, X: Data, reduce: Callable[[Array], Any]) -> Any:
        """Reduce the pairs' decisions, first class positive, a batch of rows at a time."""
        X = self._check_new_data(X)
        step = max(_VALUES_PER_BATCH // len(self.classes_) ** 2, 256)
        if "_X_train" in vars(self) or X.shape[0] <= step:
            return reduce(self._public_sign() * self._decisions(X))
        batches = (X[first : first + step] for first in range(0, X.shape[0], step))
        return np.concatenate([reduce(self._public_sign() * self._decisions(b)) for b in batches])

    def decision_function(self, X: Data) -> Array:
        """Evaluate the decision function.

        Returns
        -------
        ndarray
            With two classes, of shape (n_samples,) and positive for ``classes_[1]``.
            Otherwise a column for each class, or with ``decision_function_shape="ovo"``
            one for each of ``class_pairs_``, positive for its first class.
        """
        self._check_fitted()
        k = len(self.classes_)
        if k > 2 and self.decision_function_shape == "ovr":
            return np.asarray(self._from_pairs(X, lambda pairs: one_vs_rest_scores(pairs, k)))
        decisions = self._decisions(self._check_new_data(X))
        return decisions[:, 0] if k == 2 else decisions

    def predict(self, X: Data) -> Any:
        """The class with the most votes. A tie goes to the first, unless ``break_ties``."""
        self._check_fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        k = len(self.classes_)
        order = vars(self).get("_imported", {}).get("class_order")
        if order and not (self.break_ties and k > 2):
            return self.classes_[self._from_pairs(X, lambda pairs: ranked_winners(pairs, order))]
        return self.classes_[self._from_pairs(X, lambda pairs: winners(pairs, k, self.break_ties))]

    @available_if(_require_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Array:
        """The probability of each of ``classes_``. Needs ``probability=True``.

        ``predict`` stays the SVM's own decision, so near a boundary it may name another
        class than the likeliest.
        """
        self._check_fitted()
        if self.probA_.size == 0:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        present = self._present_classes()
        k = len(self.classes_)
        return np.asarray(
            self._from_pairs(X, lambda pairs: couple(pairs, self.probA_, self.probB_, present, k))
        )

    @available_if(_require_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Array:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))
