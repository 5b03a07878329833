"""Reads the problems of a kernel SVM, ours or scikit-learn's, off its public attributes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.heads import CLASSIFIERS, Quantiles, Regression, Sphere, Vote
from .._model.pairs import class_pairs
from .._model.resolve import Resolved
from .._runtime import Job
from .._solvers.problems import scaled_weights, target_scale
from .._types import Array, Data, Indices
from .._validation import as_dense, as_matrix, check_matrix, check_outputs
from ..kernels.algebra import LINEAR, Kernel, kernel_diagonal
from ..kernels.expansion import ROUNDING, Expansion
from ..kernels.pairwise import resolve_kernel
from ..kernels.precomputed import call_kernel
from .margins import label_indices, signs_and_weights
from .optimality import Claim, DualProblem, is_free
from .support import support_rows

# A claim, and what the model's tol is multiplied by in its library's stopping rule.
Criterion = tuple[Claim, float]


class KernelClaims:
    """The binary models of a fitted estimator, on its training data."""

    def __init__(self, resolved: Resolved, X: Data, weight: Array, job: Job) -> None:
        self.svm = svm = resolved.estimator
        self.head, self.ours = resolved.head, resolved.is_trained_here
        self.weight, self.job = weight, job
        self.kernel: Kernel | None = None
        if callable(svm.kernel) and not isinstance(svm.kernel, Kernel):
            self.data = call_kernel(svm.kernel, X, X)
        else:
            self.data = check_matrix(X)
            if svm.kernel != "precomputed":
                gamma = svm.gamma if resolved.model is None else svm.gamma_
                self.kernel = resolve_kernel(
                    svm.kernel, gamma, svm.degree, svm.coef0, self.data, job
                )
        support = support_rows(resolved, X, weight)
        if support is None:
            raise ValueError(
                f"X is not the data that this {type(svm).__name__} was fitted on, of shape "
                f"{svm.shape_fit_}. Pass the same rows in the same order, and their sample_weight."
            )
        self.support, self.coefficients = support, as_dense(svm.dual_coef_)
        self.planes = as_matrix(svm.coef_) if self.kernel == LINEAR else None

    def _products(self, model: int, rows: Indices, beta: Array) -> tuple[Array, float]:
        """Return Kβ and βᵀKβ on these rows."""
        if self.planes is not None:
            w = as_dense(self.planes[[model]])[0]
            return self.data[rows] @ w, float(w @ w)
        if self.kernel:
            expansion = Expansion(self.kernel, self.data[rows[beta != 0]], beta[beta != 0])
            products = expansion.values(self.data[rows], self.job)
        else:  # the solvers see only the symmetric part
            K = self.data if len(rows) == len(self.weight) else self.data[np.ix_(rows, rows)]
            products = (K @ beta + K.T @ beta) / 2
        return products, float(beta @ products)

    def _claim(self, model: int, problem: DualProblem, beta: Array) -> Claim:
        """Return what a binary model claims, given its problem under the plain loss.

        `beta` has a value for every row of the data.
        """
        if getattr(self.svm, "loss", "").startswith("squared"):
            problem = problem.with_squared_loss()
        products, squared_norm = self._products(model, problem.rows, beta[problem.rows])
        bias = float(self.svm.intercept_[model])
        errors = problem.target - bias - products  # an offset of the targets cancels exactly
        return Claim(problem, beta[problem.rows], errors, bias, squared_norm, 0.0)

    def _rounding(self, claim: Claim) -> float:
        """Return an estimate of the rounding error of f, for a model of all the rows."""
        used = np.flatnonzero(claim.beta)
        if self.kernel:
            magnitude = Expansion(self.kernel, self.data[used], claim.beta[used]).magnitude()
        else:
            magnitude = abs(self.data.diagonal()[used]).max(initial=0)
        terms = magnitude * np.abs(claim.beta).sum() + np.abs(claim.problem.target).max()
        return float(ROUNDING * terms * (8 + np.sqrt(len(claim.beta))))

    def _beta(self, coef: Array) -> Array:
        return np.bincount(self.support, coef, len(self.weight)).astype(np.float64)

    def _pairs(self, y: Data) -> Iterator[Criterion]:
        svm, labels = self.svm, label_indices(self.svm, y)
        is_nu = "C" not in svm.get_params()
        # scikit-learn's NuSVC ignores its class weights.
        weight = self.weight * (svm.class_weight_[labels] if self.ours or not is_nu else 1.0)
        owner = np.repeat(np.arange(len(svm.n_support_)), svm.n_support_)
        if not np.array_equal(svm.classes_[labels[self.support]], svm.classes_[owner]):
            raise ValueError("y does not match the model's support vectors. Pass the training y.")
        for model, (i, j) in enumerate(class_pairs(len(svm.classes_))):
            lines = self.coefficients
            beta = self._beta((owner == i) * lines[j - 1] + (owner == j) * lines[i])
            rows = np.flatnonzero((labels == i) | (labels == j))
            signs = np.where(labels[rows] == (j if len(svm.classes_) == 2 else i), 1.0, -1.0)
            # A ν-SVC is the C-SVC whose C makes Σα = νCΣw.
            C = np.abs(beta).sum() / (svm.nu * weight[rows].sum() or 1.0) if is_nu else svm.C
            bound = signs * scaled_weights(float(C or 1.0), weight[rows])
            name = "nu_svc" if is_nu and C else "c_svc"
            problem = DualProblem(name, rows, signs, bound.clip(max=0), bound.clip(min=0))
            unit = C if is_nu and not self.ours else 1.0
            yield self._claim(model, problem, beta), unit

    def one_vs_rest(self, sides: Iterable[tuple[Array, Array]]) -> Iterator[Criterion]:
        """Yield the criterion of each binary model, given its rows' signs and weights."""
        for model, (signs, weight) in enumerate(sides):
            bound = signs * scaled_weights(float(self.svm.C), weight)
            rows = np.arange(len(signs))
            problem = DualProblem("c_svc", rows, signs, bound.clip(max=0), bound.clip(min=0))
            yield self._claim(model, problem, self._beta(self.coefficients[model])), 1.0

    def _of_output(self, parameter: Any, model: int) -> float:
        """Return one output's value of a parameter that is a number, or has one for each."""
        return float(np.broadcast_to(parameter, len(self.coefficients))[model])

    def _regression(self, model: int, y: Array) -> Criterion:
        svm, beta = self.svm, self._beta(self.coefficients[model])
        bound, rows = scaled_weights(self._of_output(svm.C, model), self.weight), np.arange(len(y))
        if isinstance(self.head, Quantiles):
            quantile = self._of_output(svm.quantile, model)
            problem = DualProblem("quantile", rows, y, (quantile - 1) * bound, quantile * bound)
        elif "nu" in svm.get_params():
            problem = DualProblem("nu_svr", rows, y, -bound, bound, budget=svm.nu * bound.sum())
        else:
            epsilon = self._of_output(svm.epsilon, model)
            problem = DualProblem("epsilon_svr", rows, y, -bound, bound, epsilon)
        claim = self._claim(model, problem, beta)
        if "nu" in svm.get_params():
            epsilon = self._of_output(svm.epsilon_, model) if self.ours else _tube_width(claim)
            claim = replace(claim, problem=replace(problem, epsilon=epsilon))
        unit = min(target_scale(y[bound > 0], self.weight[bound > 0]), 1.0) if self.ours else 1.0
        return replace(claim, rounding=min(self._rounding(claim), svm.tol * unit)), unit

    def _sphere(self) -> Criterion:
        rows, total = np.arange(len(self.weight)), self.svm.nu * self.weight.sum()
        diagonal = kernel_diagonal(self.kernel, self.data) if self.kernel else self.data.diagonal()
        problem = DualProblem(
            "svdd", rows, diagonal / 2, np.zeros(len(rows)), self.weight / total, total=1.0
        )
        claim = self._claim(0, problem, self._beta(self.coefficients[0]))
        return claim, max(min(1 / total, 1.0), self._rounding(claim) / self.svm.tol)

    def _boundary(self) -> Criterion:
        is_normalised = self.svm.get_params().get("normalize", False)
        total = self.svm.nu * self.weight.sum() if is_normalised else 1.0
        rows = np.arange(len(self.weight))
        zeros, upper = np.zeros(len(rows)), self.weight / total
        problem = DualProblem(
            "one_class", rows, zeros, zeros, upper, total=self.svm.nu * upper.sum()
        )
        claim = self._claim(0, problem, self._beta(self.coefficients[0]))
        if not self.ours:
            return claim, 1.0
        # Our tol is relative to a small offset, and to a large one as far as rounding demands.
        return claim, min(abs(claim.bias), max(1 / total, self._rounding(claim) / self.svm.tol))

    def read(self, y: Data) -> Iterator[Criterion]:
        """Yield the criterion of each binary model."""
        if isinstance(self.head, Vote):
            yield from self._pairs(y)
        elif isinstance(self.head, CLASSIFIERS):
            yield from self.one_vs_rest(signs_and_weights(self.svm, y, self.weight))
        elif isinstance(self.head, Regression):
            targets = np.atleast_2d(check_outputs(self.svm, self.weight, y).T)
            if isinstance(self.head, Quantiles):
                targets = targets.repeat(len(self.coefficients), axis=0)
            if len(targets) != len(self.coefficients):
                raise ValueError("y has other columns than the model's. Pass the training y.")
            yield from (self._regression(model, each) for model, each in enumerate(targets))
        else:
            yield self._sphere() if isinstance(self.head, Sphere) else self._boundary()


def _tube_width(claim: Claim) -> float:
    """Return the ε of an imported ν-SVR: where its free vectors lie, or else the best one."""
    problem, sizes = claim.problem, np.abs(claim.errors)
    if (free := is_free(problem, claim.beta)).any():
        return max(float(np.mean((np.sign(claim.beta) * claim.errors)[free])), 0.0)
    order = np.argsort(-sizes)
    within = order[np.cumsum(problem.upper[order]) > problem.budget]
    return float(sizes[within[0]]) if len(within) else 0.0
