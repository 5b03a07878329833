"""Intervals hold their share of new targets wherever the noise is small or large."""

import numpy as np
import pytest
from automatic import forced, quick

from fastsvm import AutoSVR


def noisy(n, seed):
    """The second column decides the noise, and says nothing of the mean."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n, 3))
    return X, 100 * (2 * X[:, 0] + 0.3 * np.exp(X[:, 1]) * random.normal(size=n))


@pytest.mark.parametrize("kind", ["rbf", "linear"])
def test_coverage_holds_in_each_third_of_the_column_that_decides_the_noise(kind):
    model, (new, truth) = forced(kind, AutoSVR(), *noisy(2000, 0)), noisy(6000, 1)
    low, high = model.predict_interval(new).T
    is_covered, thirds = (low <= truth) & (truth <= high), np.digitize(new[:, 1], [-1 / 3, 1 / 3])
    # 800 held-out rows give the share a standard error of 0.011.
    assert is_covered.mean() == pytest.approx(0.9, abs=0.035)
    # One width for all would cover 100% of the first third, and 75% of the last.
    for third in range(3):
        assert is_covered[thirds == third].mean() == pytest.approx(0.9, abs=0.06)
    low, high = model.predict_interval(new, 0.5).T
    assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.5, abs=0.06)


def test_too_few_rows_for_a_level_give_infinite_intervals():
    X, y = noisy(10, 0)
    model = quick(AutoSVR(), X, y)
    assert np.isfinite(model.predict_interval(X, 0.9)).all()
    assert np.isinf(model.predict_interval(X, 0.95)).all()
    with pytest.raises(ValueError, match="confidence_level"):
        model.predict_interval(X, 90)
