import numpy as np
import oracle
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, both_sizes
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss

from fastsvm import SVC, NuSVC, _core
from fastsvm._model.pairs import Voting
from fastsvm._solvers.problems import stratified_folds


def platt_by_scipy(decisions, positive, weight):
    weight = weight / weight.mean()
    ones, zeros = weight[positive].sum(), weight[~positive].sum()
    target = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))

    def loss(ab):
        z = ab[0] * decisions + ab[1]
        return weight @ (target * np.logaddexp(0, z) + (1 - target) * np.logaddexp(0, -z))

    return minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-7}).x


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_the_sigmoid_is_the_most_likely_one(scale):
    X, y = blobs(200, features=1)
    weight = 1.0 + np.arange(200) % 3
    by_fold = np.array([(X[:, 0] - fold) * scale for fold in range(5)])  # intercepts of their own
    slope, offset = _core.fit_sigmoid(
        2.0 * y - 1, weight, X[:, 0] * scale, np.arange(200) % 5, by_fold, 0.0
    )["sigmoid"]
    assert_allclose([slope * scale, offset], platt_by_scipy(X[:, 0], y == 1, weight), atol=1e-4)


def test_coupling_recovers_probabilities_on_which_the_pairs_agree():
    p = np.random.RandomState(0).dirichlet(np.ones(5), size=20)
    first, second = np.triu_indices(5, 1)
    odds = np.log(p[:, first] / p[:, second])
    voting = Voting("probabilities", 5, None, -np.ones(10), np.zeros(10), np.ones(5, bool))
    assert_allclose(_core.vote(odds, voting), p, atol=1e-9)


@both_sizes
def test_warm_folds_give_the_sigmoid_of_five_separate_fits(n):
    X, y = blobs(n)
    weight = np.ones(n)
    folds, held_out = stratified_folds(y, weight, np.random.RandomState(0)), np.empty(n)
    assert np.ptp([np.sum((folds == f) & (y == c)) for f in range(5) for c in (0, 1)]) == 0
    whole = sklearn.svm.SVC(gamma=0.3).fit(X, y).decision_function(X)
    for out in (folds == fold for fold in range(5)):
        own = sklearn.svm.SVC(gamma=0.3).fit(X[~out], y[~out]).decision_function(X)
        held_out[out] = own[out] + (whole - own)[~out].mean()
    slope, offset = platt_by_scipy(held_out, y == 1, weight)
    model = SVC(gamma=0.3, probability=True, random_state=0).fit(X, y)
    expected = 1 / (1 + np.exp(slope * model.decision_function(X) + offset))
    assert_allclose(model.predict_proba(X)[:, 1], expected, atol=0.01)
    oracle.assert_optimal(model, X, y)


def log_losses_beside_accurate_folds(n, seed, **parameters):
    random, y = np.random.RandomState(seed), (np.arange(n) % 20 == 0).astype(int)
    X, new = random.randn(2, n, 12) + 0.6 * y[:, None]
    folds, held_out = stratified_folds(y, np.ones(n), np.random.RandomState(0)), np.empty(n)
    peer = sklearn.svm.SVC(tol=1e-5 * min(parameters["C"], 1), **parameters)
    for out in (folds == fold for fold in range(5)):
        held_out[out] = peer.fit(X[~out], y[~out]).decision_function(X[out])
    centre, spread = held_out.mean(), held_out.std()
    slope, offset = platt_by_scipy((held_out - centre) / spread, y == 1, np.ones(n))
    theirs = expit(-slope * (peer.fit(X, y).decision_function(new) - centre) / spread - offset)
    ours = SVC(probability=True, random_state=0, **parameters).fit(X, y).predict_proba(new)
    return log_loss(y, ours), log_loss(y, theirs)


@pytest.mark.parametrize("n", [240, 1200])
@pytest.mark.parametrize("C", [1e-4, 1e-2, 1.0, 10.0])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_rare_class_is_calibrated_as_well_as_by_accurate_folds(kernel, C, n):
    losses = [
        log_losses_beside_accurate_folds(n, seed, kernel=kernel, C=C, gamma=0.05)
        for seed in range(4)
    ]
    ours, theirs = np.mean(losses, axis=0)
    assert ours <= 1.03 * theirs


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_held_out_log_loss_is_no_worse_than_scikit_learns(estimator):
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        log_loss(
            y[1::2],
            svc(probability=True, random_state=0).fit(X[::2], y[::2]).predict_proba(X[1::2]),
        )
        for svc in (estimator, getattr(sklearn.svm, estimator.__name__))
    )
    assert ours <= 1.03 * theirs


@pytest.mark.parametrize("per_class", [1, 2, 3, 20])
def test_the_likeliest_class_of_obvious_clusters_is_their_own(per_class):
    y = np.arange(4 * per_class) % 4
    X = blobs(len(y))[0] / 10 + 6 * np.eye(4)[y]
    model = SVC(probability=True, random_state=0).fit(X, y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)
    assert_allclose(np.exp(model.predict_log_proba(X)).sum(axis=1), 1)


def test_predict_proba_follows_the_parameter():
    X, y = blobs(20)
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_folds_that_are_cut_short_warn_though_the_model_converged():
    X, y = blobs(100)
    model = SVC(warm_start=True).fit(X, y).set_params(probability=True, max_time=0)
    with pytest.warns(ConvergenceWarning, match="max_time cut short the folds"):
        model.fit(X, y)
    assert model.converged_
