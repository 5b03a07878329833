"""Fits of many rounds: blocks overshoot, and the verdict begins before the last of them."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import every_estimator, task

from fastsvm import SVR

ROWS = 3000  # so that the retired rows make several tasks


@every_estimator
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_tail_beside_the_verdict_is_optimal_on_any_number_of_threads(estimator, form):
    X, y = task(estimator, ROWS, features=3)
    X = X if form is np.asarray else np.hstack([np.maximum(X, 0), np.maximum(-X - 1, 0)])
    parameters = {"gamma": 0.5, "tol": 1e-5, "history": True}
    if "nu" in estimator().get_params():
        parameters["nu"] = 0.7
    alone, *teams = (estimator(n_jobs=n, **parameters).fit(form(X), y) for n in (1, 2, 5))
    active_rows = alone.optimization_history_[0][:, 3]
    assert np.sum(active_rows <= ROWS / 4) > 1
    oracle.assert_optimal(alone, X, y)
    for team in teams:
        assert_array_equal(oracle.dense(team.dual_coef_), oracle.dense(alone.dual_coef_))
        assert_array_equal(team.intercept_, alone.intercept_)
        assert team.optimization_report() == alone.optimization_report()


def test_blocks_that_overshoot_still_gain_in_every_round():
    X, y = task(SVR, ROWS, features=6)
    model = SVR(C=30, gamma=0.2, history=True).fit(X, y)
    assert np.sum(np.abs(model.dual_coef_) < model.C) > 512, "more are free than a block holds"
    objective = model.optimization_history_[0][:, 1]
    assert_allclose(objective, np.maximum.accumulate(objective), rtol=1e-6)
    oracle.assert_optimal(model, X, y)
