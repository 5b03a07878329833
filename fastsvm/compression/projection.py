"""Projects a model on some of its own vectors, which moves it the least in feature space."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._model.kernel import KernelModel
from .._runtime import Job
from .._types import Array, Indices
from .._validation import as_matrix, sparse_output
from ..kernels.reduced_set import reduce

# The cell with the largest error gains this share of its vectors at a time. A smaller step shares
# the vectors more evenly, and repeats more work.
_GROWTH = 0.25


class Smaller(NamedTuple):
    model: KernelModel
    error: float | None  # the bound for the worst binary model, or None if those have changed


def on_vectors(model: KernelModel, kept: Indices, coef: Array, has_pairs: bool) -> KernelModel:
    """Return the model with these of its vectors, in order, and a row of `coef` for each output."""
    vectors = as_matrix(model.support_vectors)[kept]
    is_grouped, is_sparse = model.is_grouped and len(coef) == 1, sp.issparse(vectors)
    counts = np.diff(kept.searchsorted(model.class_starts)) if is_grouped else [len(kept)]
    return replace(
        model.edited("dual_coef", sparse_output(coef) if is_sparse else coef),
        support=model.support[kept],
        support_vectors=sparse_output(vectors) if is_sparse else vectors,
        n_support=np.array(counts, np.int32),
        lines_are_pairs=has_pairs and not is_grouped,
    )


def projection(model: KernelModel, n_vectors: int, job: Job) -> Smaller:
    """Return the model's projection on at most this many of its vectors."""
    if n_vectors >= len(model.support):
        return Smaller(model, 0.0)
    vectors = as_matrix(model.support_vectors)
    found = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    smaller = on_vectors(model, found.kept, found.coef, model.has_pairs)
    return Smaller(smaller, float(found.distances(1.0).max()))


def shared_out(models: list[KernelModel], n_vectors: int, job: Job) -> list[int]:
    """Return each model's share of the vectors, such that the worst projection's error is low."""
    if len(models) == 1 or n_vectors >= sum(len(model.support) for model in models):
        return [n_vectors] * len(models)
    counts = [min(len(model.support), 1) for model in models]
    if n_vectors < (least := sum(counts)):
        raise ValueError(
            f"n_vectors={n_vectors} is too few. It counts the vectors of all cells together, and "
            f"each of the {least} cells that have any needs its own. Pass at least {least}."
        )
    errors = [projection(model, 1, job).error or 0.0 for model in models]
    while (spare := n_vectors - sum(counts)) and max(errors) > 0:
        worst = int(np.argmax(errors))
        wanted = counts[worst] + min(math.ceil(_GROWTH * counts[worst]), spare)
        found = projection(models[worst], wanted, job)
        counts[worst] = len(found.model.support)
        errors[worst] = (found.error or 0.0) if counts[worst] == wanted else 0.0
    return counts
