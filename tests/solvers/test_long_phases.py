"""Fits of many outer iterations, which are over-relaxed and overlap the gradient reconstruction."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from samples import every_estimator, task

from fastsvm import SVR

ROWS = 3000  # so that the shrunk rows make several tasks


@every_estimator
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_overlapped_reconstruction_is_optimal_on_any_number_of_threads(estimator, form):
    X, y = task(estimator, ROWS, features=3)
    X = X if form is np.asarray else np.hstack([np.maximum(X, 0), np.maximum(-X - 1, 0)])
    parameters = {"gamma": 0.5, "tol": 1e-5, "history": True}
    if "nu" in estimator().get_params():
        parameters["nu"] = 0.7
    alone, *teams = (estimator(n_jobs=n, **parameters).fit(form(X), y) for n in (1, 2, 5))
    n_unshrunk = alone.optimization_history_[0][:, 3]
    assert np.sum(n_unshrunk <= ROWS / 4) > 1
    oracle.assert_optimal(alone, X, y)
    for team in teams:
        assert_array_equal(oracle.dense(team.dual_coef_), oracle.dense(alone.dual_coef_))
        assert_array_equal(team.intercept_, alone.intercept_)
        assert team.optimization_report() == alone.optimization_report()


def test_over_relaxation_still_gains_in_every_outer_iteration():
    X, y = task(SVR, ROWS, features=6)
    model = SVR(C=30, gamma=0.2, history=True).fit(X, y)
    assert np.sum(np.abs(model.dual_coef_) < model.C) > 512, (
        "more are free than a working set holds"
    )
    updates, gains = np.diff(model.optimization_history_[0][:, :2], axis=0).T
    assert np.sum(updates > 0) > 100
    assert gains[updates > 0].min() > 0
    # A checkpoint without updates is a reconstruction. It replaces the objective under float32
    # kernel values K + E by the exact one, and so moves it by b'Eb / 2, either way. The entries of
    # E are about eps and of mixed signs, so that is of the order of eps |b|^2.
    correction = np.finfo(np.float32).eps * np.sum(model.dual_coef_**2)
    assert np.abs(gains[updates == 0]).max() < correction
    oracle.assert_optimal(model, X, y)
