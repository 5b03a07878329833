"""`compress`: a model of far fewer vectors."""

from typing import Any

from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.resolve import resolve
from .._parameters import NONE, check_parameters, integer
from .._runtime import Job
from .._types import Data
from ..io.c.export import footprint
from .choice import Compression
from .rows import given_rows
from .sizes import within


def _can_project(model: Any) -> bool:
    return isinstance(model, KernelModel) and model.has_formula and model.kernel.is_psd


def compress(
    model: Any,
    n_vectors: int | None = None,
    X: Data = None,
    y: Data = None,
    *,
    max_bytes: int | None = None,
) -> Any:
    """Return an estimator of the same kind with fewer support vectors, chosen from its own.

    With training rows, the vectors are chosen and fitted for the model's task, and so are its
    probabilities or its threshold. That may also lower γ. Without them, it comes as near to the
    model as its vectors tell. Like an imported model, the result claims nothing of a fit.

    A one-vs-one classifier of four or more classes becomes one-vs-rest, which is smaller, unless it
    has ``decision_function_shape="ovo"``. Without rows, it keeps its pairs if they do better.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted, with a built-in kernel that is positive semidefinite. A search gives its best
        estimator. An automatic model that chose the linear kernel has no vectors to drop, and
        keeps its answers. The model is left as it is.
    n_vectors : int, default=None
        The most vectors to keep in all. A local model's go to the cells with the largest errors,
        and each cell that has any needs at least one.
    X, y : default=None
        The training rows, as the model's ``fit`` took them. Without y, the model's own answers
        are the targets, which suits a model that was fitted with ``sample_weight``.
    max_bytes : int, default=None
        In place of ``n_vectors``, the most bytes of constants in ``to_c(..., dtype="float32")``.

    Returns
    -------
    estimator
        No binary model's value, and so no regression's prediction, changes by more than the SVM's
        ``error_bound_`` times the larger of 1 and √K(x, x). It is None if pairs have given way to
        classes. Scores that jump where a winner changes have no such bound: those made of
        one-vs-one votes, and a LocalSVC's, whose binary models are in ``estimators_``. A regressor
        loses its ``predict_interval``, as the held-out errors were those of the larger model.

    References
    ----------
    Schölkopf et al. (1999), "Input space versus feature space in kernel-based methods".

    Keerthi, Chapelle and DeCoste (2006), "Building support vector machines with reduced classifier
    complexity".

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastsvm import SVC, compress
    >>> X, y = load_digits(return_X_y=True)
    >>> small = compress(SVC().fit(X[::2], y[::2]), 30, X[::2], y[::2])
    >>> small.dual_coef_.shape, bool(small.score(X[1::2], y[1::2]) > 0.94)
    ((10, 30), True)
    """
    rules = dict.fromkeys(["n_vectors", "max_bytes"], integer(1) | NONE)
    check_parameters("compress", rules, {"n_vectors": n_vectors, "max_bytes": max_bytes})
    if (n_vectors is None) == (max_bytes is None):
        raise ValueError("compress needs either n_vectors or max_bytes, and not both.")
    if X is None and y is not None:
        raise ValueError("compress got y without X. Pass the training rows too.")
    svm = resolve(model)
    if not (models := svm.expansions):
        raise ValueError(
            f"compress needs a kernel SVM of fastsvm. Got {svm.estimator!r} of another library, "
            "which io.from_sklearn may convert."
        )
    # Whoever leaves the kernel to the model cannot know beforehand that it will be linear.
    chose_linear = isinstance(svm.model, LinearModel) and "kernel" in (svm.best_params or ())
    if not chose_linear and not all(map(_can_project, models)):
        raise ValueError(
            "compress projects support vectors in a feature space, so it needs a kernel SVM with a "
            f"built-in kernel that is positive semidefinite. Got {svm.estimator!r} instead."
        )
    with Job(svm.n_jobs) as job:
        rows = None if X is None else given_rows(svm, X, y, job)
        work = Compression(svm, rows, max_bytes is not None, job)
        if max_bytes is None:
            return work.compressed(int(n_vectors or 0)) if svm.n_vectors else work.unchanged()
        if not svm.n_vectors:
            return within(max_bytes, range(1), lambda _: model, lambda _: work.unchanged())
        if footprint(model).constants <= max_bytes:
            return work.unchanged()
        least = sum(len(each.support) > 0 for each in models)
        return within(max_bytes, range(least, svm.n_vectors + 1), work.mocked, work.compressed)
