"""A kernel model with no trace of its training: the form in which libraries exchange one."""

import inspect
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._state import public_name
from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix, sparse_output
from ..estimators.pairs import class_pairs, pair_table
from ..kernels.algebra import Kernel
from .schema import check_state

# A share of the decision values, well below what the solver's tolerance leaves open.
_MOST_ROUNDING = 1e-7
SHARED_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")


@dataclass(frozen=True)
class Expansion:
    """In LIBSVM's signs: a positive value speaks for a pair's first class, also of two."""

    name: str  # of the estimator
    kernel: dict[str, Any]  # its kernel, gamma, degree and coef0
    n_features: int
    vectors: Matrix  # of shape (0, 0) for a precomputed kernel
    support: Indices
    counts: Indices  # of the vectors of each class, or of all
    coefficients: Array
    intercepts: Array
    classes: Any = None
    sigmoids: Array = field(default_factory=lambda: np.empty((2, 0)))  # A and B of each pair

    @property
    def public_sign(self) -> float:
        return -1.0 if len(self.counts) == 2 else 1.0

    def reordered(self, order: Indices) -> "Expansion":
        """The same classifier, with the present class `order[i]` as class i."""
        k = len(order)
        starts = np.concatenate([[0], np.cumsum(self.counts)])
        groups = [np.arange(starts[old], starts[old + 1]) for old in order]
        blocks = []
        for new, old in enumerate(order):
            others = np.delete(order, new)
            turned = (others > old) != (np.arange(k - 1) >= new)
            lines = self.coefficients[np.ix_(others - (others > old), groups[new])]
            blocks.append(np.where(turned[:, None], -lines, lines))
        first, second = order[class_pairs(k)].T
        pairs = pair_table(k)[first, second - (second > first)]
        signs, rows = np.where(first < second, 1.0, -1.0), np.concatenate(groups)
        sigmoids = self.sigmoids
        if sigmoids.size:  # 1 − σ(A·f + B) = σ(A·(−f) − B)
            sigmoids = np.array([sigmoids[0, pairs], signs * sigmoids[1, pairs]])
        return replace(
            self,
            vectors=self.vectors[rows] if self.vectors.shape[0] else self.vectors,
            support=self.support[rows],
            counts=self.counts[order],
            coefficients=np.hstack(blocks),
            intercepts=signs * self.intercepts[pairs],
            classes=self.classes[order],
            sigmoids=sigmoids,
        )


def shared_kernel(kernel: Any, target: str) -> dict[str, Any]:
    """A settled kernel as the four parameters that other libraries know."""
    if isinstance(kernel, Kernel) and len(kernel.program) == 1:
        step = kernel.program[0]
        if step.name in SHARED_KERNELS:
            degree = step.degree if step.name == "poly" else 3
            return {"kernel": step.name, "gamma": step.gamma, "degree": degree, "coef0": step.coef0}
    if isinstance(kernel, str) and kernel == "precomputed":
        return {"kernel": kernel, "gamma": 0.0, "degree": 3, "coef0": 0.0}
    what = f"the kernel {kernel!r}" if isinstance(kernel, Kernel) else "a callable kernel"
    raise ValueError(
        f"{target} cannot express {what}. Fit the model with one of {', '.join(SHARED_KERNELS)}."
    )


def expansion_of(model: Any, target: str) -> Expansion:
    """One of fastsvm's kernel estimators, for export to the named target."""
    check_is_fitted(model)
    kernel = shared_kernel(model._kernel, target)
    sigmoids = np.empty((2, 0))
    if hasattr(model, "predict_proba"):
        sigmoids = np.array([model.probA_, model.probB_])
    if sigmoids.size and len(model._present_classes()) < len(model.classes_):
        raise ValueError(
            f"{target} cannot express the probability 0 of a class that had no weight. Fit "
            "the model without that class's rows, or with probability=False."
        )
    sign = -1.0 if len(model.n_support_) == 2 else 1.0
    expansion = Expansion(
        public_name(model),
        kernel,
        model.n_features_in_,
        as_matrix(model.support_vectors_),
        model.support_,
        model.n_support_,
        sign * as_dense(model.dual_coef_),
        sign * model.intercept_,
        getattr(model, "classes_", None),
        sigmoids,
    )
    if kernel["kernel"] == "linear" and "_imported" not in vars(model) and _cancels(model):
        return _by_weights(expansion, model.coef_)
    return expansion


def _cancels(model: Any) -> bool:
    """Whether rounding spoils a sum of dot products with the vectors. Unscaled data does that."""
    vectors = as_matrix(model.support_vectors_)
    if vectors.shape[0] == 0:
        return False
    squares = (vectors * vectors).sum(axis=1)
    error = (
        np.finfo(float).eps * squares.max() * (abs(as_dense(model.dual_coef_))).sum(axis=1).max()
    )
    return bool(error > _MOST_ROUNDING * np.abs(model._decisions(vectors[:100])).max())


def _by_weights(expansion: Expansion, weights: Matrix) -> Expansion:
    """The same linear model, with each pair's w as the only vector of its first class."""
    k, n_pairs = len(expansion.counts), len(expansion.intercepts)
    first, second = class_pairs(max(k, 2)).T
    coefficients = np.zeros((max(k - 1, 1), n_pairs))
    coefficients[second - 1, np.arange(n_pairs)] = expansion.public_sign
    return replace(
        expansion,
        vectors=as_matrix(weights),
        support=np.arange(n_pairs),
        counts=np.bincount(first, minlength=k),
        coefficients=coefficients,
    )


def refuse_weightless_classes(model: Any, target: str) -> None:
    weightless = model._weightless_classes() if hasattr(model, "classes_") else None
    if weightless is not None and weightless.any():
        raise ValueError(
            f"{target} cannot express that the classes {model.classes_[weightless].tolist()} "
            "had no weight, and are never predicted. Fit the model without them."
        )


def shared_parameters(model: Any, kind: type) -> dict[str, Any]:
    """Those of the model's parameters that the other class has too."""
    known = inspect.signature(kind).parameters
    return {key: value for key, value in model.get_params(deep=False).items() if key in known}


def adopt(model: Any, source: str, n_models: int, **libsvm_details: Any) -> Any:
    """Mark a model whose fitted attributes were set by hand as imported, and check them."""
    model._reports, model.converged_ = [{} for _ in range(n_models)], None
    details = {"first_index": None, "class_order": None, "libsvm_lines": {}, **libsvm_details}
    model._imported = {"source": source, **details}
    check_state(type(model), vars(model))
    return model


def fill(model: Any, expansion: Expansion, n_rows: int) -> None:
    """Give a kernel estimator the fitted attributes that prediction needs."""
    name, *values = (expansion.kernel[key] for key in ("kernel", "gamma", "degree", "coef0"))
    model._kernel = name if name == "precomputed" else Kernel(name, *values)
    model.gamma_ = 0.0 if name in ("linear", "precomputed") else float(values[0])
    model.n_features_in_ = expansion.n_features
    model.shape_fit_ = (n_rows, expansion.n_features)
    vectors = expansion.vectors.copy()
    model.support_vectors_ = sparse_output(vectors) if sp.issparse(vectors) else vectors
    model.support_ = expansion.support.astype(np.int32)
    model.n_support_ = expansion.counts.astype(np.int32)
    model.dual_coef_ = expansion.public_sign * expansion.coefficients
    model.intercept_ = expansion.public_sign * expansion.intercepts
    if expansion.classes is not None:
        model.classes_ = expansion.classes.copy()
        model.class_pairs_ = model.classes_[class_pairs(len(model.classes_))]
        model.probA_, model.probB_ = (values.copy() for values in expansion.sigmoids)
        model.probability = bool(expansion.sigmoids.size)
