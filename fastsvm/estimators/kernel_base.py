"""What the five kernel estimators share: the kernel, the stored expansion, prediction."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._parameters import BOOLEAN, CALLABLE, DEGREE, FINITE, POSITIVE, Rule, integer, one_of
from .._runtime import Job, affordable_mebibytes
from .._solvers.formulations import DualProblem
from .._solvers.routing import Task, solve
from .._solvers.smo import Settings, Solution
from .._solvers.starts import DualState, best_growth, cold_start, warm_start
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, check_features, count_rows, sparse_output
from ..kernels.algebra import LINEAR, PARAMETERS, Kernel
from ..kernels.diagnostics import require_psd
from ..kernels.expansion import ROUNDING, Expansion
from ..kernels.gamma import GAMMA, resolve_gamma
from ..kernels.matrices import row_products
from .base import BaseSVM
from .derivatives import Derivatives
from .gram_input import call_kernel, dense_gram, training_gram
from .linear_kernel import pack_primal, solved_weights, weight_vectors
from .offsets import large_offsets, shifted
from .pairs import pair_table

_LEAST_PRODUCTS = 0.01


def _fingerprint(X: Matrix, kernel: Kernel | None) -> str:
    digest = hashlib.sha256(f"{kernel!r}{X.shape}".encode())
    for part in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


class KernelSVM(Derivatives, BaseSVM):
    """A subclass states its problems, and lays their solutions out as `dual_coef_`.

    Beside the public attributes, a fitted model has `_kernel` (a Kernel, a callable or
    "precomputed") and `_bounds`, the size of each row's box before `_scales` divides it.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **BaseSVM._rules,
        "kernel": one_of(*PARAMETERS, "precomputed") | CALLABLE,
        "degree": DEGREE,
        "gamma": GAMMA,
        "coef0": FINITE,
        "shrinking": BOOLEAN,
        "cache_size": POSITIVE,
        "max_iter": integer(-1),
        "check_psd": BOOLEAN,
    }
    # Whether the coefficients add up to 0, so that a linear model's weights ignore a shift of X.
    _balanced: ClassVar[bool] = True
    kernel: Any
    degree: int
    gamma: str | float
    coef0: float
    shrinking: bool
    cache_size: float
    max_iter: int
    check_psd: bool
    _bounds: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    # Fitting

    def _check_training_data(self, X: Data) -> Data:
        """A callable may take anything, such as strings, so its input is left alone."""
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            return X
        return check_features(self, X, reset=True)

    def _set_kernel(self, X: Data, sample_weight: Array, job: Job) -> Matrix:
        """Settle the kernel, and return what the solver reads: X, or its Gram matrix."""
        data = self._resolve_kernel(X, sample_weight, job)
        if self.check_psd:
            require_psd(data, self._native_kernel, self._bounds, job)
        return data

    def _resolve_kernel(self, X: Data, sample_weight: Array, job: Job) -> Matrix:
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (count_rows(X),)
        self._kernel, self.gamma_ = self.kernel, 0.0
        for name in ("_X_train", "_shift"):
            self.__dict__.pop(name, None)
        if isinstance(self.kernel, Kernel):
            return self._without_offsets(X)
        if callable(self.kernel):
            self._X_train = X
            return training_gram(call_kernel(self.kernel, X, X))
        if self.kernel == "precomputed":
            return training_gram(dense_gram(X))
        if self.kernel != "linear":
            self.gamma_ = self._resolve_gamma(X, sample_weight, job)
        self._kernel = Kernel(self.kernel, self.gamma_, self.degree, self.coef0)
        return self._without_offsets(X)

    def _resolve_gamma(self, X: Matrix, sample_weight: Array, job: Job) -> float:
        return resolve_gamma(self.gamma, X, sample_weight, job)

    def _without_offsets(self, X: Matrix) -> Matrix:
        """`_keep_solutions` and `_keep_intercepts` put back what this takes off."""
        shift = large_offsets(X) if self._balanced and self._kernel == LINEAR else None
        if shift is None:
            return X
        self._shift = shift
        return shifted(X, -shift)

    @property
    def _native_kernel(self) -> Kernel | None:
        return self._kernel if isinstance(self._kernel, Kernel) else None

    def _settings(self) -> Settings:
        return Settings(
            float(self.tol),
            int(self.max_iter),
            affordable_mebibytes(float(self.cache_size)),
            bool(self.shrinking),
            bool(self.history),
        )

    def _earlier_model(self, n_rows: int) -> dict[str, Any] | None:
        """What a warm start needs of the last fit. Call before any of it is replaced."""
        if not (self.warm_start and "_bounds" in vars(self)) or len(self._bounds) > n_rows:
            return None
        return {
            "coefs": [self._signed_coef(model) for model in range(len(self._reports))],
            "bounds": self._bounds,
            "scales": self._scales,
            "products": vars(self).get("_products"),
        }

    def _start(self, problem: DualProblem, model: int, earlier: dict[str, Any] | None) -> DualState:
        """Variables at a bound tend to stay there, so the old ones grow with the box."""
        if earlier is None or not earlier["coefs"][model][1].any():
            return cold_start(problem)
        support, coef = earlier["coefs"][model]
        beta = np.zeros(len(self._bounds))
        beta[support] = coef
        old, new = earlier["bounds"][support].max(), self._bounds[support].max()
        growth = earlier["scales"][model] * (new / old if max(old, new) < np.inf else 1.0)
        beta = beta[problem.rows]
        rows, own_coef, products = (earlier["products"] or {}).get(model, (None, None, None))
        if not (np.array_equal(rows, problem.rows) and np.array_equal(own_coef, beta)):
            return warm_start(problem, growth * beta)
        growth = best_growth(problem, beta, products, growth)
        # Products come from residuals and keep the targets' rounding, which growth would magnify.
        if np.abs(products).max() < _LEAST_PRODUCTS * np.abs(problem.target).max():
            return warm_start(problem, growth * beta)
        return warm_start(problem, growth * beta, growth * products)

    def _fingerprint_of(self, data: Matrix) -> str:
        return _fingerprint(data, self._native_kernel)

    def _solve(
        self,
        data: Matrix,
        problems: Iterable[tuple[int, DualProblem]],
        earlier: dict[str, Any] | None,
        job: Job,
        scale: float = 1.0,
    ) -> Iterator[Solution]:
        """Solve the numbered binary models. They come back in the same order."""
        # On the same data and kernel, the next warm start needs no pass over the kernel.
        fingerprint = self._fingerprint_of(data) if self.warm_start else None
        if earlier and vars(self).get("_fingerprint") != fingerprint:
            earlier = {**earlier, "products": None}
        self._fingerprint = fingerprint
        tasks = ((problem, self._start(problem, model, earlier)) for model, problem in problems)
        settings = replace(self._settings(), verdicts="exact" if self.warm_start else "screened")
        return self._solve_tasks(data, tasks, settings, job, scale)

    def _solve_tasks(
        self, data: Matrix, tasks: Iterable[Task], settings: Settings, job: Job, scale: float = 1.0
    ) -> Iterator[Solution]:
        return solve(data, self._native_kernel, tasks, settings, job, scale)

    def _keep_solutions(
        self, data: Matrix, solutions: list[Solution], support: Indices, dual_coef: Array
    ) -> None:
        self.support_ = support.astype(np.int32)
        vectors = data[support] if self._native_kernel else np.empty((0, 0))
        self.support_vectors_ = shifted(vectors, self._shift) if "_shift" in vars(self) else vectors
        self.dual_coef_ = dual_coef
        if sp.issparse(self.support_vectors_):
            self.support_vectors_ = sparse_output(self.support_vectors_)
            self.dual_coef_ = sparse_output(np.ones(dual_coef.shape))  # zeros stay stored
            self.dual_coef_.data[:] = dual_coef.ravel()
        self._scales = np.array([solution.scale for solution in solutions])
        self._products = None
        if self.warm_start:
            self._products = {m: (s.rows, s.coef, s.products) for m, s in enumerate(solutions)}
        self._keep_reports([s.report for s in solutions], [s.history for s in solutions])
        self.fit_status_ = int(not self.converged_)
        weights = solved_weights(solutions, support, vectors if "_shift" in vars(self) else None)
        self._primal = pack_primal(
            weights, self._public_sign(), self.dual_coef_, self.support_vectors_
        )

    def _keep_intercepts(self, intercepts: Array) -> None:
        """Call last: only the weights that prediction will use cancel the shift exactly."""
        shift = self.__dict__.pop("_shift", None)
        self.intercept_ = (
            intercepts if shift is None else intercepts - self._weight_vectors() @ shift
        )

    def _keep_only_solution(self, data: Matrix, solution: Solution) -> None:
        is_support = solution.coef != 0
        self._keep_solutions(
            data, [solution], solution.rows[is_support], solution.coef[None, is_support]
        )
        self.n_support_ = np.array([is_support.sum()], dtype=np.int32)
        self._keep_intercepts(np.array([solution.bias]))
        self.n_iter_: Any = solution.report["n_iter"]

    # The fitted model

    def _signed_coef(self, model: int) -> tuple[Indices, Array]:
        """One binary model's training rows and their coefficients, with the solver's signs."""
        return self.support_, as_dense(self.dual_coef_)[0]

    def _beta(self, model: int) -> Array:
        support, coef = self._signed_coef(model)
        beta = np.zeros(len(self._bounds))
        beta[support] = coef
        return beta

    def _public_sign(self) -> float:
        """What the solver's coefficients are multiplied by in `dual_coef_`."""
        return 1.0

    def _n_groups(self) -> int:
        return 1

    def _layout(self) -> tuple[Array, Indices, Any]:
        """The coefficients, where each group of vectors starts, and the output of each line."""
        coefficients, table = as_dense(self.dual_coef_), pair_table(self._n_groups())
        starts = np.zeros(len(self.n_support_) + 1, dtype=np.int64)
        np.add.accumulate(self.n_support_, out=starts[1:])
        if len(self.n_support_) != len(table) or coefficients.shape != (table.shape[1], starts[-1]):
            raise ValueError(
                f"The fitted attributes of {type(self).__name__} were altered and disagree: "
                f"dual_coef_ has shape {coefficients.shape}, and n_support_ is "
                f"{self.n_support_}."
            )
        return coefficients, starts, table

    def _weight_vectors(self) -> Matrix:
        """A linear kernel's w, a row for each binary model."""
        vectors = as_matrix(self.support_vectors_)
        return weight_vectors(self._layout(), self.dual_coef_, vectors, vars(self).get("_primal"))

    @property
    def coef_(self) -> Any:
        """The weights of the features, a row for each binary model. Linear kernel only."""
        if vars(self).get("_kernel") != LINEAR:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._weight_vectors()
        if sp.issparse(coef):
            coef = sparse_output(coef)
            coef.sort_indices()
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    # Derivatives

    def _orientation(self) -> float:
        """What turns a column of `_decisions` into a function with the second class positive."""
        return -1.0 if self._n_groups() > 2 else 1.0

    def _expansion(self, model: int) -> Expansion:
        self._check_model_index(model)
        if (kernel := self._native_kernel) is None:
            raise ValueError(
                "A callable or precomputed kernel has no known derivatives. Fit with a "
                "built-in kernel, or with an expression of fastsvm.Kernel."
            )
        coefficients, starts, table = self._layout()
        coef = np.zeros(starts[-1])
        for group, line in np.argwhere(table == model):
            members = slice(starts[group], starts[group + 1])
            coef[members] = self._orientation() * coefficients[line, members]
        vectors = as_matrix(self.support_vectors_)
        if not coef.all():
            vectors, coef = vectors[coef != 0], coef[coef != 0]
        if kernel != LINEAR:
            return Expansion(kernel, vectors, coef)
        weights = self._orientation() * as_dense(self._weight_vectors()[[model]])[0]
        return Expansion(kernel, vectors, coef, weights)

    def _binary_decision(self, X: Data, model: int) -> Array:
        return self._orientation() * self._decisions(self._check_new_data(X))[:, model]

    def _squared_norm(self, X: Data, model: int) -> float:
        self._check_model_index(model)
        if self._native_kernel:
            return super()._squared_norm(X, model)
        self._check_trained_here("rkhs_distance with a precomputed kernel")
        # The Gram matrix is gone, but the dual objective is −pᵀα − ½‖w‖².
        problem = self._textbook_problem(model)
        terms = problem["linear_term"] * problem["alpha"]
        value = -2 * float(terms.sum() + self._reports[model]["dual_objective"])
        return value if abs(value) > ROUNDING * np.abs(terms).sum() else 0.0

    # Prediction

    def _check_new_data(self, X: Data) -> Data:
        self._check_fitted()
        return X if "_X_train" in vars(self) else check_features(self, X, reset=False)

    def _decisions(self, X: Data) -> Array:
        """A column for each binary model, for rows that `_check_new_data` has passed."""
        kernel = self._native_kernel
        if kernel == LINEAR:
            with Job(self.n_jobs) as job:
                sums = row_products(X, self._weight_vectors(), job)
        else:
            if "_X_train" in vars(self):
                X = call_kernel(self._kernel, X, self._X_train)
            coefficients, starts, table = self._layout()
            sums = np.empty((X.shape[0], len(self._reports)))
            with Job(self.n_jobs) as job:
                _core.kernel_sums(
                    kernel.program if kernel else (),
                    as_matrix(self.support_vectors_) if kernel else self.support_,
                    coefficients,
                    starts,
                    table,
                    X if kernel else dense_gram(X),
                    sums,
                    job.execution(),
                )
        sums += self.intercept_
        if not np.isfinite(sums).all():
            raise ValueError(
                "The decision values are not finite: X is so large that they would overflow "
                "float64, or the fitted attributes were altered."
            )
        return sums
