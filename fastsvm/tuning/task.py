"""An estimator and its data, as cross-validation needs them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from .._runtime import Job
from .._solvers.backend import LOCAL
from .._solvers.cross_validator import CrossValidator
from .._solvers.folds import Folds
from .._solvers.formulation import Formulation
from .._solvers.grams import Grams
from .._solvers.offsets import large_offsets, shifted
from .._types import Array, Data, Indices
from .._validation import Features, check_training_data
from ..kernels.algebra import LINEAR, Kernel
from ..kernels.steps import PARAMETERS


class Kernels(NamedTuple):
    """The kernel values that folds share, and the kernel at any γ, or at None if it has none."""

    grams: Grams
    kernel_at: Callable[[Any], Kernel | None]


def _formulate(estimator: Any, rows: Data, y: Data, sample_weight: Data) -> Formulation:
    # Without folds for probabilities, as a CrossValidator draws each fold's own.
    formulation: Formulation = estimator._with(probability=False)._formulate(rows, y, sample_weight)
    return formulation


@dataclass(frozen=True)
class Task:
    """Translates between the estimator's methods and the answers of a CrossValidator."""

    estimator: Any
    rows: Data
    features: Features
    formulation: Formulation

    @staticmethod
    def read(estimator: Any, X: Data, y: Data, sample_weight: Data) -> "Task":
        """Check the data as a fit would. X becomes float64 in C order, as folds often take rows."""
        rows, features = estimator._read(replace(LOCAL, read=check_training_data), X)
        return Task(estimator, rows, features, _formulate(estimator, rows, y, sample_weight))

    def relabelled(self, y: Data) -> Formulation:
        """Return the formulation for another y."""
        return _formulate(self.estimator, self.rows, y, self.weight)

    @cached_property
    def classes(self) -> Any:
        """The classes or the numbers of the labels. A regression has none."""
        classes = self.formulation.classes
        # Before scikit-learn 1.10, splitters and metrics refuse NumPy's StringDType.
        return classes.astype(object) if len(classes) and classes.dtype.kind == "T" else classes

    @property
    def weight(self) -> Array:
        return self.formulation.sample_weight

    @property
    def has_gamma(self) -> bool:
        kernel = self.estimator.kernel
        return isinstance(kernel, str) and "gamma" in PARAMETERS.get(kernel, ())

    @cached_property
    def truth(self) -> Any:
        """y, with each class as its number and each label as 0 or 1."""
        labels, targets = self.formulation.labels, self.formulation.targets
        if labels is not None:
            return labels
        assert targets is not None
        return (targets > 0).astype(np.intp) if len(self.classes) else targets

    @cached_property
    def y(self) -> Any:
        return self.decoded(self.truth)

    def decoded(self, predictions: Any) -> Any:
        """Return predictions that are coded like `truth` in the terms of y."""
        names = self.formulation.described.get("label_values", self.classes)
        return names[predictions] if len(names) else predictions

    def answer_name(self, method: str | None) -> str:
        """Return the name of the folds' answer from which a method's output follows."""
        if not len(self.classes):
            return "decisions"
        if method in ("predict_proba", "predict_log_proba"):
            return "probabilities"
        is_vote = self.formulation.has_pairs and len(self.classes) > 2
        if method != "decision_function":
            return "scores" if is_vote and self.estimator.break_ties else "winners"
        by_class = is_vote and self.estimator.decision_function_shape == "ovr"
        return "decisions" if self.formulation.has_pairs and not by_class else "scores"

    def predictions(self, answers: dict[str, Any]) -> Any:
        """Return the predictions among the folds' answers, coded like `truth`."""
        values = answers[answer := self.answer_name("predict")]
        if answer == "scores":
            return values.argmax(axis=1)
        return values.reshape(len(values), *self.truth.shape[1:])

    def output_of(self, method: str, answers: dict[str, Any]) -> Any:
        """Return what a method of each fold's model gives for its held-out rows."""
        if method == "predict":
            return self.decoded(self.predictions(answers))
        values = answers[self.answer_name(method)]
        if method == "predict_log_proba":
            with np.errstate(divide="ignore"):
                return np.log(values)
        return values[:, 0] if values.shape[1] == 1 else values

    def classes_trained_on(self, folds: Folds) -> Indices:
        """Return the number of classes among each fold's training rows."""
        totals = folds.sum_by_class(self.truth, len(self.classes), np.ones(len(self.weight)))
        return np.asarray(np.count_nonzero(totals, axis=1))

    def error_costs(self, held_out: Indices) -> Array:
        """Return the price of an error on each row, which class weights are part of.

        A score without them would pick a C that undoes them. "balanced" counts the held-out rows.
        """
        formulation, labels = self.formulation, self.formulation.labels
        if not len(self.classes) or not self.estimator.class_weight:
            return self.weight
        if labels is None or not formulation.is_balanced:
            return np.asarray(formulation.bounds.reshape(len(self.weight), -1).mean(axis=1))
        totals = np.bincount(labels[held_out], self.weight[held_out], len(self.classes))
        return np.asarray(self.weight / np.where(totals, totals, np.inf)[labels])

    def kernel_data(self, job: Job) -> tuple[Data, Kernel | None]:
        """Return what the solver reads: rows and a kernel at γ = 1, or a Gram matrix and None."""
        at_one = self.estimator._with(gamma=1.0)
        data, kernel, _ = at_one._resolve_kernel(LOCAL, self.rows, self.weight, job)
        # Only the intercept sees these offsets, and they would drown the rest in rounding.
        offsets = large_offsets(data) if kernel == LINEAR else None
        return (data if offsets is None else shifted(data, -offsets)), kernel

    def kernels(self, data: Data, fixed: Kernel | None, gammas: Sequence[Any] = ()) -> Kernels:
        """Return a store of kernel values of the `kernel_data`, for points at these `gammas`."""
        model = self.estimator

        @cache
        def kernel_at(gamma: Any) -> Kernel | None:
            return (
                fixed if gamma is None else Kernel(model.kernel, gamma, model.degree, model.coef0)
            )

        numbers = set(without_rules(gammas))
        # The exponents are stored at the largest γ, and each other γ rescales them.
        share_distances = len(numbers) > 1 and all(type(gamma) is float for gamma in numbers)
        largest = kernel_at(max(numbers)) if share_distances else None
        settings = replace(model._settings(), products=True, history=False)
        return Kernels(Grams(data, settings, largest), kernel_at)

    def cross_validator(
        self, folds: Folds, kernels: Kernels, job: Job, tol_follows_spread: bool = False
    ) -> CrossValidator:
        """Return the CrossValidator of this task on these folds."""
        random_state = self.estimator.random_state if len(self.classes) else None
        return CrossValidator(
            self.formulation,
            folds,
            *kernels,
            job,
            tol_follows_spread=tol_follows_spread,
            random_state=random_state,
        )

    def own_point(self) -> dict[str, Any]:
        """Return the point at which a CrossValidator solves the estimator as it stands."""
        if not self.has_gamma:
            return {}
        gamma = self.estimator.gamma
        return {"gamma": gamma if isinstance(gamma, str) else as_candidate(gamma)}


def without_rules(candidates: Iterable[Any]) -> list[Any]:
    """Return the candidates that are values, and not names of rules such as "scale"."""
    return [each for each in candidates if not isinstance(each, str)]


def as_candidate(value: Any) -> float | tuple[float, ...]:
    """Return a number or an array in a form that can be hashed and compared."""
    return tuple(map(float, value)) if np.ndim(value) else float(value)
