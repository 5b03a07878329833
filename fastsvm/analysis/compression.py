"""`compress`: the same decision function from far fewer vectors, to within a known bound."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._model.fitted import Imported
from .._model.heads import Threshold, value_factor
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.resolve import resolve
from .._parameters import check_parameters, integer
from .._runtime import Job
from .._types import Array, Indices
from .._validation import as_matrix, sparse_output
from ..kernels.reduced_set import reduce
from .detectors import NormalRows

_SOURCE = "a larger model, by compression"
# The cell with the largest error gains this share of its vectors at a time. A smaller step shares
# the vectors more evenly, and repeats more work.
_GROWTH = 0.25


class _Projection(NamedTuple):
    model: KernelModel
    error: float  # the bound on ‖w − w̃‖ for the worst of its binary models
    can_improve: bool  # whether more vectors would lower that


def _can_project(model: Any) -> bool:
    return isinstance(model, KernelModel) and model.has_formula and model.kernel.is_psd


def _on_vectors(model: KernelModel, kept: Indices, coef: Array) -> KernelModel:
    """Return the model with only these of its vectors, and a row of `coef` for each output."""
    vectors = as_matrix(model.support_vectors)[kept]
    shares_vectors, is_sparse = model.has_pairs and model.n_outputs > 1, sp.issparse(vectors)
    counts = [len(kept)] if shares_vectors else np.diff(kept.searchsorted(model.class_starts))
    return replace(
        model.edited("dual_coef", sparse_output(coef) if is_sparse else coef),
        support=model.support[kept],
        support_vectors=sparse_output(vectors) if is_sparse else vectors,
        n_support=np.array(counts, np.int32),
        lines_are_pairs=shares_vectors,
    )


def _projection(model: KernelModel, n_vectors: int, job: Job) -> _Projection:
    """Return the model's projection on at most this many of its vectors."""
    if n_vectors >= len(model.support):
        return _Projection(model, 0.0, can_improve=False)
    vectors = as_matrix(model.support_vectors)
    found = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    smaller = _on_vectors(model, found.kept, found.coef)
    return _Projection(smaller, float(found.distances(1.0).max()), len(found.kept) == n_vectors)


def _projections(models: list[KernelModel], n_vectors: int, job: Job) -> list[_Projection]:
    """Return projections with at most `n_vectors` in all, shared so that the worst error is low."""
    if len(models) == 1 or n_vectors >= sum(len(model.support) for model in models):
        return [_projection(model, n_vectors, job) for model in models]
    if n_vectors < (least := sum(len(model.support) > 0 for model in models)):
        raise ValueError(
            f"n_vectors={n_vectors} is too few. It counts the vectors of all cells together, and "
            f"each of the {least} cells that have any needs its own. Pass at least {least}."
        )
    found = [_projection(model, 1, job) for model in models]
    while spare := n_vectors - sum(len(each.model.support) for each in found):
        if not (improvable := [cell for cell, each in enumerate(found) if each.can_improve]):
            break
        worst = max(improvable, key=lambda cell: found[cell].error)
        count = len(found[worst].model.support)
        found[worst] = _projection(
            models[worst], count + min(math.ceil(_GROWTH * count), spare), job
        )
    return found


def _reduced_detector(fitted: Any, n_vectors: int, job: Job) -> tuple[Any, _Projection]:
    """Return a detector's fitted value and projection, adjusted to flag as many rows as before."""
    model = fitted.model
    vectors = as_matrix(model.support_vectors)
    found = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    rows = NormalRows(fitted, _on_vectors(model, found.kept, found.coef), job)
    smaller = _on_vectors(model, found.kept, rows.factor * found.coef)
    error = float(found.distances(rows.factor).max()) * value_factor(model.head)
    return fitted.with_held_out_scores(rows.moved_scores), _Projection(smaller, error, False)


def compress(model: Any, n_vectors: int) -> Any:
    """Return an estimator of the same kind with fewer support vectors, chosen from its own.

    Its binary models share the vectors, and keep their intercepts. Like an imported model, it
    claims nothing of a fit. A one-class model's coefficients are scaled so that it flags about the
    same share of rows as before.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted, with a built-in kernel that is positive semidefinite. A search gives its best
        estimator. An automatic model that chose the linear kernel has no vectors to drop, and
        keeps its answers. The model is left as it is.
    n_vectors : int
        The most vectors to keep in all. A local model's go to the cells with the largest errors,
        and each cell that has any needs at least one.

    Returns
    -------
    estimator
        The SVM's ``error_bound_`` is ‖w − w̃‖, for the worst of its binary models. No binary model's
        value, and so no regression's prediction, changes by more than that times √K(x, x). Scores
        that jump where a winner changes have no such bound: those made of one-vs-one votes, and a
        LocalSVC's, whose binary models are in ``estimators_``. A regressor loses its
        ``predict_interval``, as the held-out errors were those of the larger model.

    References
    ----------
    Schölkopf et al. (1999), "Input space versus feature space in kernel-based methods".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVR, compress
    >>> X = np.linspace(0, 6, 500)[:, None]
    >>> model = SVR(epsilon=0).fit(X, np.sin(X[:, 0]) + np.cos(500 * X[:, 0]))
    >>> small = compress(model, 12)
    >>> change = abs(small.predict(X) - model.predict(X)).max()
    >>> len(small.support_), bool(change < small.error_bound_)
    (12, True)
    """
    check_parameters("compress", {"n_vectors": integer(1)}, {"n_vectors": n_vectors})
    svm = resolve(model)
    fitted, models = svm._fitted, svm.expansions
    if not models:
        raise ValueError(f"compress needs a kernel SVM of fastsvm. Got {svm.estimator!r} instead.")
    # Whoever leaves the kernel to the model cannot know beforehand that it will be linear.
    chose_linear = isinstance(svm.model, LinearModel) and "kernel" in (svm.best_params or ())
    if not chose_linear and not all(map(_can_project, models)):
        raise ValueError(
            "compress projects support vectors in a feature space, so it needs a kernel SVM with a "
            f"built-in kernel that is positive semidefinite. Got {svm.estimator!r} instead."
        )
    with Job(svm.n_jobs) as job:
        if chose_linear:
            found = [_Projection(models[0], 0.0, can_improve=False)]
        elif isinstance(svm.head, Threshold) and n_vectors < len(models[0].support):
            fitted, *found = _reduced_detector(fitted, int(n_vectors), job)
        else:
            found = _projections(models, int(n_vectors), job)
    bound = max(each.error for each in found) + (fitted.error_bound or 0.0)
    fitted = fitted.with_expansions(
        [each.model for each in found], Imported(source=_SOURCE, error_bound=bound)
    )
    return svm.rewrap(svm.estimator._with(_fitted=fitted))
