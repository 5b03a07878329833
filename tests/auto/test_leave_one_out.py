"""The derivatives by which a metric is learnt, against those of models that are fitted in full."""

import numpy as np
import pytest
import scipy.sparse as sp
from automatic import table
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from fastsvm import _core
from fastsvm._runtime import Job
from fastsvm.auto import leave_one_out
from fastsvm.auto.encoding import learn_encoding
from fastsvm.auto.metric import Warps
from fastsvm.auto.parameterisation import Parameterisation
from fastsvm.auto.reading import learn_reading

DISTANCES = {"laplacian": "cityblock", "rbf": "sqeuclidean"}
EXECUTION = (2, np.inf, None)


def loss(kernel, rows, targets, ridge, slope):
    """Return minus the log likelihood of each row under the model of all the others."""
    gram, predicted = np.exp(-cdist(rows, rows, DISTANCES[kernel])) + 1, np.empty_like(targets)
    for row, others in enumerate(~np.eye(len(rows), dtype=bool)):
        system = gram[others][:, others] + ridge * np.eye(len(rows) - 1)
        predicted[row] = gram[row, others] @ np.linalg.solve(system, targets[others])
    if slope is None:
        return targets.size / 2 * np.log(np.mean((predicted - targets) ** 2))
    if targets.shape[1] == 1:
        return np.logaddexp(0, -slope * predicted * np.sign(targets)).sum()
    return -log_softmax(slope * predicted, axis=1)[targets > 0].sum()


def derivative(function):
    return (function(1e-6) - function(-1e-6)) / 2e-6


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("kernel", DISTANCES)
def test_the_gradient_is_that_of_refitted_models(kernel, n_classes):
    random = np.random.default_rng(0)
    rows, slope = random.normal(size=(11, 3)) / 2, 1.7 if n_classes else None
    targets = np.eye(3)[np.arange(11) % 3][:, : 3 if n_classes == 3 else 1] - 0.3
    targets = targets if n_classes else random.normal(size=(11, 1))
    found = leave_one_out.gradient(kernel, rows, targets, 0.3, slope, Job(1))
    expected = [
        derivative(lambda h, move=move: loss(kernel, rows + h * move, targets, 0.3, slope))
        for move in np.eye(rows.size).reshape(-1, *rows.shape)
    ]
    assert_allclose(found.coordinates.ravel(), expected, atol=1e-6)
    by_ridge = derivative(lambda h: loss(kernel, rows, targets, 0.3 * np.exp(h), slope))
    by_slope = derivative(lambda h: loss(kernel, rows, targets, 0.3, slope and slope * np.exp(h)))
    assert_allclose([found.ridge, found.slope], [by_ridge, by_slope], atol=1e-6)


@pytest.mark.parametrize("kernel", DISTANCES)
def test_the_derivatives_by_the_increments_are_those_of_the_stored_metric(kernel):
    X, signal = table(50)
    reading = learn_reading(X := X[["size", "shade", "price"]])
    encoding = learn_encoding(read := reading.apply(X, "a test"), reading)
    family = Parameterisation(encoding, encoded := encoding.apply(read), np.arange(50))
    increments, batch = family.start / 3, np.arange(0, 50, 5)
    points, targets = family.coordinates(increments, batch), signal[batch, None]
    assert_allclose(points, family.metric(increments).apply(encoded[batch]), atol=1e-12)

    def moved(move):
        rows = family.metric(increments * (1 + move)).apply(encoded[batch])
        return loss(kernel, rows, targets, 0.3, None)

    by_points = leave_one_out.gradient(kernel, points, targets, 0.3, None, Job(1)).coordinates
    expected = [derivative(lambda h, e=e: moved(h * e)) for e in np.eye(len(increments))]
    assert_allclose(increments * family.by_increments(by_points, batch), expected, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("n_knots", [2, 3, 32])
def test_warps_interpolate_as_numpy_does(n_knots, form):
    random = np.random.default_rng(n_knots)
    knots, heights = np.sort(random.normal(size=(2, n_knots, 4)), axis=1)
    rows = np.vstack([knots, random.normal(0, 2, (100, 4)), [[np.inf] * 4, [-np.inf] * 4]])
    warps = Warps(columns=np.array([1, 3]), knots=knots[:, 1::2], heights=heights[:, 1::2])
    expected = [np.interp(rows[:, j], knots[:, j], heights[:, j]) for j in (1, 3)]
    assert_allclose(warps.apply(form(rows)).T, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("n", [1, 2, 7, 65, 200])
def test_the_core_inverts_as_numpy_does(n):
    factor = np.random.default_rng(n).normal(size=(n, n))
    matrix, inverse = factor @ factor.T / n + np.eye(n), np.full((n, n), np.nan)
    _core.invert(matrix, inverse, EXECUTION)
    assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-11)


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (25, 1), (53, 17)])
@pytest.mark.parametrize("is_squared", [False, True])
def test_the_core_sums_the_directions_between_rows(is_squared, shape):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=shape).round(1), random.normal(size=(shape[0],) * 2)
    _core.distance_gradients(is_squared, rows, weights, found := np.empty(shape), EXECUTION)
    directions = rows[:, None] - rows if is_squared else np.sign(rows[:, None] - rows)
    assert_allclose(found, np.einsum("ij,ijk->jk", weights, directions), atol=1e-12)
