"""The common factor on the sigmoids of all pairs, at which their coupling is calibrated.

Each pair's sigmoid sees few rows, and is cautious. A class that wins every one of many pairs with
0.99 is still left far from certain by the coupling. One factor on every A and B mends that, and
keeps LIBSVM's form of model.
"""

import numpy as np

from .. import _core
from .._model.kernel import KernelModel
from .._model.pairs import Voting, pair_table
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .held_out import predict_rows
from .kernel import Solutions
from .problems import Problems

_LOG2_FACTORS = np.arange(-1, 5) / 2
# The factor is one number, so a sample settles it. With many pairs, the sample is smaller.
_LEAST_ROWS, _MOST_ROWS, _SAMPLE_VALUES = 400, 2000, 2**22
_BLOCK_VALUES = 2**20  # of the decision values at hand
_TINY = 1e-12  # keeps a probability's logarithm finite


def fit_common_factor(
    model: KernelModel, X: Matrix, problems: Problems, solutions: Solutions, job: Job
) -> float:
    """Return the factor with the least log loss on held-out rows. The model predicts rows of X."""
    assert problems.folds is not None
    assert problems.fold_weights is not None
    assert solutions.sigmoids is not None
    (places,) = (problems.folds >= 0).nonzero()
    size = min(max(_SAMPLE_VALUES // model.n_outputs, _LEAST_ROWS), _MOST_ROWS, len(places))
    if size == 0:
        return 1.0
    # The places run class by class, so evenly spaced ones are a stratified sample.
    places = places[np.arange(size) * len(places) // size]
    losses, smoothing = np.zeros(len(_LOG2_FACTORS)), 1 / (size + 2)
    for some in np.array_split(places, min(size * model.n_outputs // _BLOCK_VALUES + 1, size)):
        labels = problems.class_starts.searchsorted(some, "right") - 1
        values = predict_rows(model, X, problems.rows[some], job)
        _hold_out(values, labels, some, solutions)
        for number, factor in enumerate(2.0**_LOG2_FACTORS):
            slopes, offsets = (factor * solutions.sigmoids).T
            voting = Voting(
                "probabilities", len(model.classes), None, slopes, offsets, ~model.absent
            )
            own = _core.vote(values, voting)[np.arange(len(some)), labels].clip(_TINY, 1 - _TINY)
            # As in Platt's method, about one row in all counts as wrong, even if none is.
            likelihoods = (1 - smoothing) * np.log(own) + smoothing * np.log1p(-own)
            losses[number] -= (problems.fold_weights[some] * likelihoods).sum()
    return float(2.0 ** _interpolated_minimum(_LOG2_FACTORS, losses))


def _hold_out(values: Array, labels: Indices, places: Indices, solutions: Solutions) -> None:
    """Replace each row's values in its own class's pairs by those of the folds.

    The other pairs never trained on the row, so their values are held out already.
    """
    assert solutions.held_out is not None
    by_line = solutions.held_out[0][:, places].T
    entries = np.arange(len(values))[:, None], pair_table(by_line.shape[1] + 1)[labels]
    values[entries] = np.where(np.isnan(by_line), values[entries], by_line)


def _interpolated_minimum(x: Array, y: Array) -> float:
    """Return where the parabola around the least y is lowest. x is evenly spaced."""
    best = int(y.argmin())
    if best in (0, len(y) - 1):
        return float(x[best])
    before, after = y[best - 1] - y[best], y[best + 1] - y[best]
    return float(x[best] + (x[1] - x[0]) * (before - after) / (2 * (before + after)))
