"""`compress`: the same decision function from far fewer vectors, to within a known bound."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._model.fitted import Imported
from .._model.kernel import KernelModel
from .._parameters import check_parameters, integer
from .._runtime import Job
from .._validation import as_matrix, sparse_output
from ..kernels.reduced_set import reduce

_SOURCE = "a larger model, by compression"


def _reduced(model: KernelModel, n_vectors: int, job: Job) -> tuple[KernelModel, float]:
    if n_vectors >= len(model.support):
        return model, 0.0
    vectors = as_matrix(model.support_vectors)
    kept, coef, errors = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    shares_vectors, is_sparse = model.has_pairs and model.n_outputs > 1, sp.issparse(vectors)
    counts = [len(kept)] if shares_vectors else np.diff(kept.searchsorted(model.class_starts))
    smaller = replace(
        model.edited("dual_coef", sparse_output(coef) if is_sparse else coef),
        support=model.support[kept],
        support_vectors=sparse_output(vectors[kept]) if is_sparse else vectors[kept],
        n_support=np.array(counts, np.int32),
        lines_are_pairs=shares_vectors,
    )
    return smaller, float(errors.max()) * (1 if model.radius is None else 2)


def compress(model: Any, n_vectors: int) -> Any:
    """An estimator of the same kind with fewer support vectors, chosen from its own.

    Its binary models share the vectors, and keep their intercepts. Like an imported model, it
    claims nothing of a fit.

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
    check_is_fitted(model)
    if hasattr(model, "best_estimator_"):
        return compress(model.best_estimator_, n_vectors)
    result = copy.copy(model)
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        result.steps = [*copy.deepcopy(steps), (name, compress(last, n_vectors))]
        return result
    if hasattr(model, "target_scale_"):  # a TableModel
        result._fitted = replace(model._fitted, estimator=compress(model.estimator_, n_vectors))
        return result
    inner = getattr(getattr(model, "_fitted", None), "model", None)
    if not (isinstance(inner, KernelModel) and inner.has_formula and inner.kernel.is_psd):
        raise ValueError(
            "compress needs one kernel SVM of fastsvm, with a built-in kernel that is positive "
            f"semidefinite. Got {model!r} instead."
        )
    with Job(model.n_jobs) as job:
        smaller, error = _reduced(inner, int(n_vectors), job)
    origin = Imported(source=_SOURCE, error_bound=error + (model._fitted.error_bound or 0.0))
    result._fitted = replace(
        model._fitted, model=smaller, reports=None, record=None, imported=origin
    )
    return result
