"""A kernel model: sums of kernel values around support vectors, laid out as in LIBSVM."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._parameters import (
    BOOLEAN,
    FINITE,
    NON_NEGATIVE,
    NONE,
    SHARE,
    Rule,
    instance_of,
    integer,
    one_of,
)
from .._runtime import Job
from .._state.fields import Sizes, any_array, floats, integers, require, within
from .._state.values import freeze
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, count_rows, sparse_output
from ..kernels.algebra import LINEAR, Kernel, embed, is_of_distances
from ..kernels.embedding import Embedding
from ..kernels.expansion import Expansion
from ..kernels.matrices import product
from ..kernels.precomputed import call_kernel, dense_gram, diagonal_of
from .base import Model, linear_predictor
from .heads import Quantiles, Sphere, Vote, value_factor
from .pairs import count_pairs, pair_entries, pair_table

# A linear kernel predicts by its weights, but by its vectors if the weights would be too many.
# Sparse weights repeat the entries of a vector in each pair that it supports.
_MOST_SPARSE_WEIGHTS = 2**25
# With more pairs than this for each vector, one product for each vector is less work.
_MOST_PAIRS_PER_VECTOR = 4
_SHAPE = Rule(
    "a shape",
    lambda value: type(value) is tuple and len(value) == 2 and all(map(integer(0).accepts, value)),
)
# On this few values weights save no time, and kernel sums round as a precomputed kernel's do.
_FEW_VALUES = 64
# The fields that no longer hold once the vectors or their coefficients are edited.
_DERIVED_FROM_VECTORS = (
    "solved_pairs",
    "solved_weights",
    "squared_norms",
    "origin",
    "moved_intercept",
)


def translated(X: Matrix, offsets: Array) -> Matrix:
    """Return X + offsets. Sparse rows stay sparse, and need not store the columns that move."""
    if not sp.issparse(X):
        return X + offsets
    ones = sp.csr_array(np.ones((X.shape[0], 1)))
    return sparse_output(as_matrix(X + ones @ sp.csr_array(offsets[None])))


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelModel(Model):
    """A kernel expansion, whose arrays mean what scikit-learn's attributes of those names do.

    Only a one-vs-one classifier has pairs, and groups its vectors by class. Any other model has one
    group, and a row of coefficients for each output. So has a compressed classifier, whose pairs
    all use all its vectors.
    """

    kernel: Annotated[Any, instance_of(Kernel) | one_of("precomputed")]  # or a callable
    gamma: Annotated[Any, NON_NEGATIVE | any_array("f", 1)] = 0.0
    shape_fit: Annotated[tuple[int, ...], _SHAPE]
    support: Annotated[Indices, integers("support vectors")]
    support_vectors: Annotated[Matrix, floats(None, None, sparse=True)]
    n_support: Annotated[Indices, integers("groups")]
    dual_coef: Annotated[Matrix, floats("lines", "support vectors", sparse=True)]
    intercept: Annotated[Array, floats("binary models")]
    lines_are_pairs: Annotated[bool, BOOLEAN] = False
    epsilon: Annotated[Any, FINITE | any_array("f", 1)] = None
    # A regression's quantile, or an array with one for each output.
    quantiles: Annotated[Any, SHARE | any_array("f", 1)] = None
    # If the model is a sphere, whose decision is radius² − ‖φ(x) − centre‖² = 2f(x) − K(x, x).
    radius: Annotated[float | None, NON_NEGATIVE] = None
    # On rows with a large offset, those two terms cancel. Such a sphere predicts as `moved`, which
    # measures rows from this origin, and has this intercept.
    origin: Annotated[Array | None, floats("features")] = None
    moved_intercept: Annotated[Array | None, floats("binary models")] = None
    # The classes in the order that settles tied votes, if that is not their own.
    class_order: Annotated[Indices | None, integers("classes")] = None
    # On unscaled data, Σ coef·x cancels. So w is kept where the fit had more digits of it.
    solved_pairs: Annotated[Indices | None, integers("solved")] = None
    solved_weights: Annotated[Matrix, floats("solved", "features", sparse=True)] = None
    # For a kernel without a formula: each ‖w‖², the rows that a callable is given as its second
    # argument, and which of those the support vectors are.
    squared_norms: Annotated[Array | None, floats("binary models")] = None
    callable_rows: Annotated[Data, NONE] = None
    callable_columns: Annotated[Indices | None, NONE] = None

    def edited(self, name: str, item: Any) -> "KernelModel":
        if name == "intercept" and self.moved_intercept is not None:
            moved = self.moved_intercept + (item - self.intercept)
            return replace(self, intercept=item, moved_intercept=moved)
        if name not in ("dual_coef", "support_vectors", "n_support"):
            return super().edited(name, item)
        derived: Any = dict.fromkeys(_DERIVED_FROM_VECTORS)
        return replace(self, **derived, **{name: item})

    @cached_property
    def moved(self) -> "KernelModel":
        """The same sphere, as a model of the rows less `origin`."""
        vectors = translated(self.support_vectors, -np.asarray(self.origin))
        return self.edited("support_vectors", vectors).edited("intercept", self.moved_intercept)

    def moved_back(self, origin: Array) -> "KernelModel":
        """Return this sphere of the rows less `origin`, as a model of the rows themselves."""
        sphere = self.edited("support_vectors", translated(self.support_vectors, origin))
        # Both forms must have the same value at the origin.
        value = self.predict(np.zeros((1, len(origin))), Job(1))[0]
        intercept = sphere.intercept + (value - sphere.predict(origin[None], Job(1))[0]) / 2
        return replace(sphere, intercept=intercept, origin=origin, moved_intercept=self.intercept)

    def _head(self) -> Any:
        if self.has_pairs:
            return Vote(self.classes, self.absent, self.class_order, self.calibration)
        if self.radius is not None:
            return Sphere(self.radius)
        return super()._head() if self.quantiles is None else Quantiles(levels=self.quantiles)

    @property
    def has_formula(self) -> bool:
        return isinstance(self.kernel, Kernel)

    @property
    def is_grouped(self) -> bool:
        return len(self.n_support) > 1

    @property
    def has_pairs(self) -> bool:
        return self.is_grouped or self.lines_are_pairs

    @property
    def n_outputs(self) -> int:
        return count_pairs(len(self.n_support)) if self.is_grouped else len(self.intercept)

    @property
    def orientation(self) -> float:
        """The sign that makes a pair's decision value positive for its second class."""
        return -1.0 if self.has_pairs and self.n_outputs > 1 else 1.0

    @property
    def class_starts(self) -> Indices:
        starts = np.concatenate([[0], np.cumsum(self.n_support)])
        if self.dual_coef.shape != (len(self.n_support) - 1 or self.n_outputs, starts[-1]):
            raise ValueError(
                "The fitted attributes were altered and disagree: dual_coef_ has shape "
                f"{self.dual_coef.shape}, and n_support_ is {self.n_support}."
            )
        return starts

    def pair_coef(self, pair: int) -> tuple[Indices, Array]:
        """Return the positions of a binary model's support vectors, and their coefficients."""
        lines, columns = pair_entries(self.class_starts, pair)
        chosen, lines = np.unique(lines if self.is_grouped else lines + pair, return_inverse=True)
        coef = as_dense(self.dual_coef[chosen])[lines, columns]
        return columns[coef != 0], coef[coef != 0]

    def coef_by_output(self) -> Array:
        """Return the coefficients of all the vectors, with a row for each binary model."""
        coef = np.zeros((self.n_outputs, len(self.support)))
        for output, line in enumerate(coef):
            columns, own = self.pair_coef(output)
            line[columns] = own
        return coef

    @cached_property
    def weights(self) -> Matrix:
        """A linear kernel's w, a row for each binary model. It is sparse if the vectors are."""
        vectors, by_pair = as_matrix(self.support_vectors), as_dense(self.dual_coef)
        k, n_vectors = len(self.n_support), self.class_starts[-1]
        if k > 2:
            lines, columns = np.nonzero(by_pair)
            pairs = pair_table(k)[np.repeat(np.arange(k), self.n_support)[columns], lines]
            entries = by_pair[lines, columns], (pairs, columns)
            by_pair = as_matrix(sp.csr_array(entries, shape=(count_pairs(k), n_vectors)))
        if sp.issparse(vectors):
            weights = sp.csr_array(by_pair) @ vectors
        else:
            weights = product(by_pair, vectors, Job(1))
        if self.solved_pairs is not None:
            rows = np.arange(weights.shape[0])
            rows[self.solved_pairs] = len(rows) + np.arange(len(self.solved_pairs))
            stack = sp.vstack if sp.issparse(weights) else np.vstack
            weights = stack([weights, self.solved_weights])[rows]
        weights = sparse_output(as_matrix(weights)) if sp.issparse(weights) else weights
        freeze(weights)
        return weights

    def _predicts_by_weights(self) -> bool:
        if self.kernel != LINEAR or self.solved_pairs is not None:
            return bool(self.kernel == LINEAR)
        vectors, n_lines = self.support_vectors, self.dual_coef.shape[0]
        if vectors.shape[0] * vectors.shape[1] <= _FEW_VALUES:
            return False
        is_small = not sp.issparse(vectors) or vectors.nnz * n_lines <= _MOST_SPARSE_WEIGHTS
        return bool(is_small and self.n_outputs <= _MOST_PAIRS_PER_VECTOR * vectors.shape[0])

    @cached_property
    def _embedding(self) -> Embedding:
        return embed(self.kernel, self.support_vectors.shape[-1])

    @cached_property
    def _predictor(self) -> Any:
        """The core's predictor. Threads that get here together each build one, and any serves."""
        if self._predicts_by_weights():
            return linear_predictor(self.weights, self.intercept)
        if self.has_formula:
            vectors = self._embedding.rows(as_matrix(self.support_vectors))
            inputs = vectors.shape[-1], self._embedding.program, vectors
        elif callable(self.kernel):
            inputs = count_rows(self.callable_rows), (), self.callable_columns
        else:
            inputs = self.shape_fit[1], (), self.support
        arrays = as_dense(self.dual_coef), self.n_support, self.intercept
        return _core.kernel_predictor(*inputs, *arrays, Job(1).execution())

    def predict(self, X: Data, job: Job, answer: str = "decisions") -> Any:
        """Return a column for each binary model, or the head's answer. X must be valid."""
        if self.origin is not None:
            return self.moved.predict(as_matrix(translated(X, -self.origin)), job, answer)
        if self.has_formula:
            rows = self._embedding.rows(X)
        elif callable(self.kernel):
            rows = call_kernel(self.kernel, X, self.callable_rows)
        else:
            rows = dense_gram(X)
        head = self.head
        voting = head.voting(answer) if isinstance(head, Vote) and answer != "decisions" else None
        values = _core.predict(self._predictor, rows, voting, job.execution())
        if isinstance(head, Sphere):
            return 2 * values - diagonal_of(self.kernel, X)[:, None]
        if isinstance(head, Quantiles):
            return head.uncrossed(values)
        return values if voting or answer == "decisions" else head.answer(values, answer)

    def expansion(self, pair: int) -> Expansion:
        """Return a binary model without its intercept, positive for its second class."""
        if not self.has_formula:
            raise ValueError(
                "A callable or precomputed kernel has no known derivatives. Fit with a "
                "built-in kernel, or with an expression of fastsvm.Kernel."
            )
        if isinstance(self.head, Sphere) and not is_of_distances(self.kernel):
            raise ValueError(
                "A sphere's decision function is a sum of kernel values only if K(x, x) is a "
                'constant. Fit it with a kernel of a distance, such as "rbf".'
            )
        columns, coef = self.pair_coef(pair)
        vectors = as_matrix(as_matrix(self.support_vectors)[columns])
        sign = self.orientation * value_factor(self.head)
        weights = sign * as_dense(self.weights[[pair]])[0] if self.kernel == LINEAR else None
        return Expansion(self.kernel, vectors, sign * coef, weights)

    @cached_property
    def importances(self) -> Array:
        """Each feature's share of the sum, over the binary models, of their sensitivities."""
        centre = replace(self, radius=None)  # a sphere's centre stands for it
        total = sum(centre.expansion(pair).sensitivities(Job()) for pair in range(self.n_outputs))
        shares = np.asarray(total / (np.sum(total) or 1.0))
        freeze(shares)
        return shares

    def squared_norm(self, pair: int, X: Data, job: Job) -> float:
        """Return ‖w‖², or 0 if it is only rounding error."""
        if self.has_formula:
            return self.expansion(pair).squared_norm(job)
        if self.squared_norms is None:
            raise ValueError(
                "With a callable or precomputed kernel, the norm of w is known only from a whole "
                "fit, and this model was imported, edited or cut short. Fit it again with fastsvm."
            )
        return float(self.squared_norms[pair])

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        vectors, n_outputs = sizes["support vectors"], sizes["binary models"]
        k = sizes.get("classes", 1) if self.has_pairs else 1
        groups = k if self.is_grouped else 1
        require(
            (sizes["groups"], sizes["lines"]) == (groups, groups - 1 or n_outputs)
            and self.has_pairs == (k > 1)
            and n_outputs == (count_pairs(k) if k > 1 else sizes.get("classes", max(n_outputs, 1))),
            "n_support, dual_coef and intercept do not fit the number of classes",
        )
        kinds = self.classes, self.radius, self.quantiles
        require(sum(each is not None for each in kinds) < 2, "it is of two kinds at once")
        if self.origin is not None or self.moved_intercept is not None:
            is_complete = self.origin is not None and self.moved_intercept is not None
            is_sphere = self.has_formula and isinstance(self.head, Sphere)
            require(is_complete and is_sphere, "the origin does not fit the model")
        for each in (self.epsilon, self.quantiles):
            require(np.shape(each) in ((), (n_outputs,)), "an output lacks its tube or quantile")
        if self.has_formula:
            embed(self.kernel, sizes["features"])
        counts = self.n_support.tolist()
        require(min(counts) >= 0 and sum(counts) == vectors, f"n_support is not {vectors} in all")
        shape = (vectors, sizes["features"]) if self.has_formula else (0, 0)
        require(self.support_vectors.shape == shape, f"support_vectors is not of shape {shape}")
        n_rows = sizes.setdefault("rows", self.shape_fit[0])
        require(self.shape_fit == (n_rows, sizes["features"]), "shape_fit is not the data's shape")
        require(within(self.support, n_rows), "support points outside the training rows")
        order = np.arange(k) if self.class_order is None else np.sort(self.class_order)
        require((order == np.arange(k)).all(), "class_order does not list each class once")
        if self.solved_pairs is not None or self.solved_weights is not None:
            require(
                within(self.solved_pairs, n_outputs)
                and sp.issparse(self.solved_weights) == sp.issparse(self.support_vectors)
                and self.solved_weights is not None,
                "the solved weights do not fit the binary models",
            )
