"""`explain`: why a model says what it does of each row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.pairs import class_pairs
from .._runtime import Job, require_memory
from .._types import Array, Data, Indices
from .._validation import as_dense, as_matrix, take_rows
from ..kernels.algebra import LINEAR, is_of_distances
from ..kernels.shapley import Game, kernel_values, no_exact_method
from .sources import through

_BACKGROUND_ROWS = 50


@dataclass(frozen=True, eq=False)
class Explanation:
    """Shaped as in ``shap.Explanation``, which takes ``**vars(explanation)``.

    With one output, `values` is (rows, features) and `base_values` is (rows,). With several, both
    have a last axis for them, which `output_names` names.
    """

    values: Array
    base_values: Array
    data: Any
    feature_names: list[str]
    output_names: list[str] | None


@dataclass(frozen=True)
class _Seen:
    """An estimator, the rows and the background as it sees them, and the units of its output."""

    model: Any
    parts: tuple[Data, Data]
    sources: Indices
    centre: Any = 0.0
    scale: Any = 1.0

    def innermost(self) -> "_Seen":
        model, parts, sources = self.model, self.parts, self.sources
        if hasattr(model, "best_estimator_"):
            return replace(self, model=model.best_estimator_).innermost()
        if isinstance(model, Pipeline):
            for _, step in model.steps[:-1]:
                sources = through(step, sources)
                parts = tuple(map(step.transform, parts)) if hasattr(step, "transform") else parts
            return _Seen(model[-1], parts, sources).innermost()
        if hasattr(model, "target_scale_"):  # a TableModel
            prepared = tuple(map(model.prepare, parts))
            units = (model.target_centre_, model.target_scale_)
            return _Seen(
                model.estimator_, prepared, sources[model._sources(parts[0])], *units
            ).innermost()
        return self


def _values(model: Any, game: Game, job: Job) -> Array:
    if isinstance(model, LinearModel):
        return game.linear_values(model.weights)
    if not model.has_formula:
        raise no_exact_method("a callable or precomputed kernel hides its formula")
    if model.radius is not None and not is_of_distances(model.kernel):
        raise no_exact_method("a sphere has them only with a kernel of a distance")
    if model.kernel == LINEAR:
        return game.linear_values(model.weights)
    coef = model.coef_by_output() * (1 if model.radius is None else 2)
    return kernel_values(game, model.kernel, as_matrix(model.support_vectors), coef, job)


def _output_names(model: Any) -> list[str]:
    if isinstance(model, KernelModel) and model.has_pairs:
        return [f"{a} against {b}" for a, b in model.classes[class_pairs(len(model.classes))]]
    names = model.classes if model.classes is not None else getattr(model, "quantiles", None)
    return [str(name) for name in (range(model.n_outputs) if names is None else names)]


def _as_rows(X: Data) -> Data:
    rows = X if hasattr(X, "columns") else X.tocsr() if sp.issparse(X) else np.asarray(X)
    if len(rows.shape) != 2:
        raise ValueError(
            f"explain needs rows of features, not the shape {rows.shape}. For one, pass X[[i]]."
        )
    return rows


def explain(model: Any, X: Data, background: Data = None) -> Explanation:
    """The exact interventional Shapley values of a decision function or a prediction.

    A row's values add up to its output less the mean output on the background. A one-vs-one
    classifier of three or more classes has an output for each pair, as ``decision_function`` does
    with ``decision_function_shape="ovo"``.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted. It is linear, or has a kernel made of sums and products of RBF, Laplacian and χ²
        kernels, to which linear and Tanimoto kernels may be added. A pipeline's steps may scale,
        impute, encode or select columns. A one-hot column counts as one feature.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    background : {array-like, sparse matrix}, default=None
        The rows that stand for an unknown feature. By default a fixed sample of 50 rows of X, so
        give some if X has few. The time is in proportion to their number.

    Returns
    -------
    Explanation
        With ``values``, ``base_values``, ``data``, ``feature_names`` and ``output_names``, which
        ``shap.Explanation(**vars(explanation))`` takes.

    Examples
    --------
    >>> from fastsvm import SVR, explain
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0, 0], [1, 0], [0, 1]], [0, 2, 3])
    >>> explain(model, [[1, 2]], background=[[0, 0]]).values.round(6)
    array([[2., 6.]])
    """
    check_is_fitted(model)
    X = _as_rows(X)
    (n, d), names = X.shape, getattr(X, "columns", getattr(model, "feature_names_in_", None))
    if background is None:  # the legacy generator, because its stream is the same in every NumPy
        background = take_rows(
            X, np.sort(np.random.RandomState(0).permutation(n)[:_BACKGROUND_ROWS])
        )
    seen = _Seen(model, (X, _as_rows(background)), np.arange(d)).innermost()
    svm, inner = seen.model, getattr(getattr(seen.model, "_fitted", None), "model", None)
    if not isinstance(inner, KernelModel | LinearModel):
        raise no_exact_method(f"{type(svm).__name__} is not one SVM of fastsvm")
    require_memory(n, d * inner.n_outputs, "The explanation", "Pass fewer rows at a time.")
    rows, others = (as_matrix(svm._check_new_data(part)) for part in seen.parts)
    with Job(getattr(svm, "n_jobs", None)) as job:
        unsorted = replace(inner, quantiles=None) if isinstance(inner, KernelModel) else inner
        unsorted.predict(rows, job)  # which refuses what the kernel cannot take
        values = seen.scale * _values(inner, Game(rows, others, seen.sources, d), job)
        base = np.tile(
            seen.centre + seen.scale * unsorted.predict(others, job).mean(axis=0), (n, 1)
        )
    is_single = inner.n_outputs == 1
    return Explanation(
        values[..., 0] if is_single else values,
        base[:, 0] if is_single else base,
        as_dense(X) if sp.issparse(X) else np.asarray(X),
        [f"x{j}" for j in range(d)] if names is None else [str(name) for name in names],
        None if is_single else _output_names(inner),
    )
