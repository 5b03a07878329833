"""Cross-validates one estimator on each of many subsets of the columns, or at each time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import model_selection
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.parallel import Parallel, delayed

from .._parameters import N_JOBS, RANDOM_STATE, check_parameters, integer
from .._solvers.folds import Fold
from .._solvers.subsets import Lists
from .._types import Array, Data, Indices, Matrix
from .._validation import take_rows
from .fold_fitter import fold_fitter
from .permutations import p_values, permuted_folds
from .progress import counting_bar
from .resampling import fold_name, mean_scores
from .scoring import SCORING, Scorer, batched_method
from .splits import CV, as_splits

_RULES = {
    "cv": CV,
    "scoring": SCORING,
    "n_permutations": integer(0),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
}
# Other estimators' subsets are handed to joblib this many at a time.
_SUBSETS_AT_ONCE = 256


def _indices(subset: Any, number: int, limit: int) -> Indices:
    """Return a subset, which may be a mask, as its indices."""
    array = np.asarray(subset)
    if array.dtype == bool and array.shape == (limit,):
        return np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(
            f"Subset {number} must be a list of positions, or a mask of length {limit}. It has "
            f"the shape {array.shape} and the type {array.dtype}."
        )
    return array.astype(np.intp, copy=False)


def _read_subsets(subsets: Any, limit: int, unit: str) -> Lists:
    """Return the checked subsets of `limit` columns or times."""
    if sp.issparse(subsets):
        if subsets.shape[1] != limit:
            raise ValueError(f"subsets has {subsets.shape[1]} columns, and X has {limit} {unit}s.")
        members = sp.csr_array(subsets) != 0
        lists = Lists(members.indices.astype(np.intp), members.indptr.astype(np.intp))
    else:
        each = [_indices(subset, number, limit) for number, subset in enumerate(subsets)]
        lists = Lists.of(each) if each else Lists(np.empty(0, np.intp), np.zeros(1, np.intp))
    if not len(lists):
        raise ValueError("subsets is empty.")
    if not (sizes := np.diff(lists.starts)).all():
        raise ValueError(f"Subset {sizes.argmin()} is empty. Each needs at least one {unit}.")
    if (is_outside := (lists.items < 0) | (lists.items >= limit)).any():
        place = is_outside.argmax()
        raise ValueError(
            f"Subset {lists.starts.searchsorted(place, 'right') - 1} has the index "
            f"{lists.items[place]}, and the {unit}s of X are 0 to {limit - 1}."
        )
    return lists


def _as_columns(X: Data, subsets: Any) -> tuple[Matrix, Lists]:
    """Return X as a matrix, and the columns of each subset in it."""
    X = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False, input_name="X")
    if X.ndim > 3 or (X.ndim == 2 and subsets is None):
        raise ValueError(
            f"X has the shape {X.shape}. Pass a matrix with subsets of its columns, or an array of "
            "shape (n_samples, n_channels, n_times)."
        )
    if X.ndim == 2:
        return X, _read_subsets(subsets, X.shape[1], "column")
    n_rows, n_channels, n_times = X.shape
    times = np.arange(n_times)[:, None] if subsets is None else subsets
    windows = _read_subsets(times, n_times, "time")
    columns = (windows.items[:, None] * n_channels + np.arange(n_channels)).ravel()
    by_time = X.transpose(0, 2, 1).reshape(n_rows, -1)
    return by_time, Lists(columns, windows.starts * n_channels)


def _without_unused(X: Matrix, subsets: Lists) -> tuple[Matrix, Lists]:
    """Return X without the columns that no subset has, such as voxels outside a mask."""
    is_used = np.bincount(subsets.items, minlength=X.shape[1]) > 0
    if is_used.all():
        return X, subsets
    return X[:, np.flatnonzero(is_used)], Lists(is_used.cumsum()[subsets.items] - 1, subsets.starts)


def _mean_scores_by_scikit_learn(
    estimator: Any,
    X: Matrix,
    y: Data,
    scoring: Any,
    permutations: Iterator[list[Fold]],
    subsets: Lists,
    n_jobs: int | None,
    advance: Callable[[int], object],
) -> Array:
    """Return what `mean_scores` does, from a separate fit for each fold."""
    means, cross_validate = [], delayed(model_selection.cross_val_score)
    with Parallel(n_jobs) as parallel:
        for permutation, folds in enumerate(permutations):
            labels = take_rows(y, folds[0].sources(np.arange(X.shape[0])))
            splits = as_splits(folds, X.shape[0])
            options = {"cv": splits, "scoring": scoring, "error_score": "raise"}
            for first in range(0, len(subsets), _SUBSETS_AT_ONCE):
                some = subsets[first : first + _SUBSETS_AT_ONCE]
                calls = (cross_validate(estimator, X[:, each], labels, **options) for each in some)
                scores = np.array(parallel(calls))
                if (are_undefined := np.isnan(scores).any(axis=0)).any():
                    name = fold_name(int(are_undefined.argmax()), permutation)
                    raise ValueError(
                        f"scoring={scoring!r} is undefined on {name}, which may hold out only one "
                        "class or one row. Use fewer or stratified folds, or another score."
                    )
                means.append(scores.mean(axis=1))
                advance(len(some))
    return np.concatenate(means).reshape(-1, len(subsets))


def searchlight(
    estimator: Any,
    X: Data,
    y: Data,
    subsets: Any = None,
    *,
    groups: Data = None,
    cv: Any = None,
    scoring: Any = None,
    n_permutations: int = 0,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Array | tuple[Array, Array, Array]:
    """Return the mean cross-validated score on each subset of the columns, or at each time.

    All subsets have the same folds and the same permutations. The fits run in batches for the
    estimators that :func:`cross_val_score` names, and any other is fitted fold by fold.

    Parameters
    ----------
    estimator : estimator or pipeline
    X : {array-like, sparse matrix}
        Of shape (n_samples, n_features), or (n_samples, n_channels, n_times).
    y : array-like of shape (n_samples,)
    subsets : list of array-like, or sparse matrix, default=None
        The positions of each subset's columns, or a matrix with a row for each subset that is not
        0 in its columns. If X has times, these are subsets of the times, each with all the
        channels, and the default is each time by itself.
    groups, cv, scoring
        As for :func:`cross_val_score`. Labels are permuted within each group.
    n_permutations : int, default=0
        How often to permute y, for p-values.
    random_state : int or RandomState, default=0
        Draws the permutations, which are those of :func:`permutation_test_score`.
    n_jobs : int, default=None
        Threads for the batches, or else joblib's workers. None keeps the estimator's own setting.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    scores : ndarray of shape (n_subsets,)
        Without permutations, this is all that is returned.
    permutation_scores : ndarray of shape (n_permutations, n_subsets)
    pvalues : ndarray of shape (n_subsets,)
        The share of the permutations whose best subset reaches each score, counting y itself as
        one that does. That bounds the chance of any false discovery among the subsets.

    References
    ----------
    Kriegeskorte, Goebel and Bandettini (2006), "Information-based functional brain mapping".

    Nichols and Holmes (2002), "Nonparametric permutation tests for functional neuroimaging".

    Examples
    --------
    >>> from fastsvm import LinearSVC, searchlight
    >>> X, y = [[-2, 1], [-1, 1], [1, 1], [2, 1]], [0, 0, 1, 1]
    >>> searchlight(LinearSVC(), X, y, [[0], [1]], cv=2)
    array([1. , 0.5])
    """
    given = cv, scoring, n_permutations, random_state, n_jobs
    check_parameters("searchlight", _RULES, dict(zip(_RULES, given, strict=True)))
    if y is None:
        raise ValueError("searchlight needs y, the labels or targets of the rows.")
    X, columns = _without_unused(*_as_columns(X, subsets))
    check_consistent_length(X, y, groups)
    method = batched_method(scoring, estimator, y)
    fitter = fold_fitter(estimator, X, y, method, n_jobs, has_subsets=True)
    y = fitter.task.y if fitter else y
    folds = permuted_folds(estimator, X, y, groups, cv, n_permutations, random_state)
    with counting_bar("searchlight", (n_permutations + 1) * len(columns), verbose) as advance:
        if fitter:
            with fitter:
                scorer = Scorer(scoring, estimator, fitter.task.classes)
                scores = mean_scores(fitter, scorer, folds, n_permutations + 1, columns, advance)
        else:
            scores = _mean_scores_by_scikit_learn(
                estimator, X, y, scoring, folds, columns, n_jobs, advance
            )
    if not n_permutations:
        return np.asarray(scores[0])
    return scores[0], scores[1:], p_values(scores[0], scores[1:].max(axis=1))
