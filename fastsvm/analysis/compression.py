"""`compress`: the same decision function from far fewer vectors, to within a known bound."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.fitted import Imported
from .._model.heads import Threshold, value_factor
from .._model.kernel import KernelModel
from .._model.resolve import resolve
from .._parameters import check_parameters, integer
from .._runtime import Job
from .._types import Array, Indices
from .._validation import as_matrix, sparse_output
from ..kernels.reduced_set import reduce
from .detectors import NormalRows

_SOURCE = "a larger model, by compression"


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


def _reduced(fitted: Any, n_vectors: int, is_detector: bool, job: Job) -> tuple[Any, float]:
    """Return the fitted value with fewer vectors, and how far that moves its worst output."""
    model = fitted.model
    if n_vectors >= len(model.support):
        return fitted, 0.0
    vectors = as_matrix(model.support_vectors)
    found = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    factor = 1.0
    if is_detector:
        rows = NormalRows(fitted, _on_vectors(model, found.kept, found.coef), job)
        factor = rows.factor
        fitted = rows.with_held_out_scores(fitted)
    smaller = _on_vectors(model, found.kept, factor * found.coef)
    error = float(found.distances(factor).max()) * value_factor(model.head)
    return replace(fitted, model=smaller), error


def compress(model: Any, n_vectors: int) -> Any:
    """Return an estimator of the same kind with fewer support vectors, chosen from its own.

    Its binary models share the vectors, and keep their intercepts. Like an imported model, it
    claims nothing of a fit. A one-class model's coefficients are scaled so that it flags about the
    same share of rows as before.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted, with a built-in kernel that is positive semidefinite. A search gives its best
        estimator. The model is left as it is.
    n_vectors : int
        The most vectors to keep.

    Returns
    -------
    estimator
        The SVM's ``error_bound_`` is ‖w − w̃‖, for the worst of its binary models. No decision value
        or prediction changes by more than that times √K(x, x).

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
    whole = svm.model
    if not (isinstance(whole, KernelModel) and whole.has_formula and whole.kernel.is_psd):
        raise ValueError(
            "compress needs one kernel SVM of fastsvm, with a built-in kernel that is positive "
            f"semidefinite. Got {svm.estimator!r} instead."
        )
    is_detector = isinstance(svm.head, Threshold)
    with Job(svm.n_jobs) as job:
        fitted, error = _reduced(svm.estimator._fitted, int(n_vectors), is_detector, job)
    origin = Imported(source=_SOURCE, error_bound=error + (fitted.error_bound or 0.0))
    fitted = replace(fitted, reports=None, record=None, imported=origin)
    return svm.rewrap(svm.estimator._with(_fitted=fitted))
