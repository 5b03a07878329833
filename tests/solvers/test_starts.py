import numpy as np
import oracle
import pytest
from samples import BLOCKED, blobs, both_sizes, every_estimator, task, updates

from fastsvm import SVC, SVR, NuSVR, _core


@every_estimator
@both_sizes
def test_the_same_problem_again_takes_no_updates(estimator, n):
    X, y = task(estimator, n)
    model = estimator(warm_start=True).fit(X, y)
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert updates(model) == 0


@pytest.mark.parametrize("estimator", [SVC, SVR, NuSVR])
def test_a_doubled_C_takes_fewer_kernel_values_than_a_cold_fit(estimator, monkeypatch):
    entries, solve_batch = [], _core.solve_batch

    def counted(*arguments):
        results = solve_batch(*arguments)
        entries.append(results["profile"][:2].sum())
        return results

    monkeypatch.setattr(_core, "solve_batch", counted)
    X, y = task(estimator, 2000)
    oracle.assert_optimal(estimator(warm_start=True).fit(X, y).set_params(C=2).fit(X, y), X, y)
    estimator(C=2).fit(X, y)
    assert entries[1] < 0.7 * entries[2]


@both_sizes
def test_a_solution_without_errors_does_not_grow_with_C(n):
    X, y = blobs(n, features=30)
    model = SVC(C=1e3, warm_start=True).fit(X, y)
    assert updates(model.set_params(C=2e3).fit(X, y)) == 0


def test_a_far_larger_solution_leaves_no_rounding_error_behind():
    X, y = blobs(BLOCKED)
    model = SVC(C=np.inf, warm_start=True).fit(X, y)
    oracle.assert_optimal(model.set_params(C=1e-3).fit(X, y), X, y)


@both_sizes
def test_nothing_is_trusted_after_an_edit_of_the_model_or_the_data(n):
    X, y = blobs(n)
    model = SVC(warm_start=True, gamma=0.3).fit(X, y)
    model.dual_coef_ = model.dual_coef_ / 2
    oracle.assert_optimal(model.fit(X, y), X, y)
    X[:20] *= -1
    oracle.assert_optimal(model.fit(X, y), X, y)
    oracle.assert_optimal(model.fit(X, 1 - y), X, 1 - y)


def test_other_classes_or_fewer_rows_start_cold():
    model = SVC(warm_start=True).fit(*blobs(90, classes=3))
    for X, y in (blobs(90, classes=4), blobs(50, classes=4), blobs(60, features=2)):
        oracle.assert_optimal(model.fit(X, y), X, y)
        assert updates(model) == updates(SVC().fit(X, y))
