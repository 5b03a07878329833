"""Threads, processes and memory."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from samples import blobs
from threadpoolctl import threadpool_limits

from fastsvm import SVC, Kernel, _core, _runtime, build_info

needs_openmp = pytest.mark.skipif(not build_info()["openmp"], reason="built without OpenMP")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


@pytest.fixture
def run(tmp_path):
    def run_script(script, **environment):
        command, env = [sys.executable, "-c", script], {**os.environ, **environment}
        return subprocess.run(
            command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )

    return run_script


@needs_openmp
def test_the_default_is_the_least_of_threadpoolctl_the_quota_and_a_fair_share(monkeypatch):
    monkeypatch.setattr(_runtime, "_usable_cpus", lambda: 6)
    for limit, expected in ((1, 1), (4, 4), (8, 6)):
        with threadpool_limits(limit, user_api="openmp"):
            assert build_info()["threads"] == expected
    with threadpool_limits(8, user_api="openmp"), _runtime.Job(), _runtime.Job():
        assert build_info()["threads"] == 3
    assert [_runtime.thread_count(n_jobs) for n_jobs in (9, -1, -2, -99)] == [9, 6, 5, 1]


def test_concurrent_fits_and_predictions_agree():
    X, y = blobs(1200, classes=3)
    shared = SVC(probability=True, random_state=0, n_jobs=2).fit(X, y)

    def work(_):
        return SVC(**shared.get_params()).fit(X, y).predict_proba(X), shared.predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        for own, common in pool.map(work, range(4)):
            assert_array_equal(own, common)


@needs_linux
def test_a_child_forked_after_a_threaded_fit_can_fit(run):
    done = run("""
import os, signal, numpy as np, fastsvm
X = np.random.RandomState(0).randn(1500, 20)
fit = lambda: fastsvm.SVR(n_jobs=2).fit(X, X[:, 0]).predict(X)
expected = fit()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((fit() != expected).any()))
assert os.wait()[1] == 0 and (fit() == expected).all()
""")
    assert done.returncode == 0, done.stderr


@needs_linux
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer needs the address space")
def test_a_failed_allocation_is_a_memory_error_and_the_next_fit_works(run):
    done = run("""
import resource, numpy as np, fastsvm
X = np.random.RandomState(0).randn(8000, 60)
model = fastsvm.SVR(n_jobs=1, max_iter=10**6).fit(X[:600], X[:600, 0])
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**26, -1))
try:
    model.fit(X, X[:, 0])
except MemoryError as error:
    print(error)
print(model.fit(X[:600], X[:600, 0]).converged_)
""")
    assert "smaller cache_size" in done.stdout, done.stderr
    assert done.stdout.endswith("True\n"), done.stderr


def test_the_environment_forces_a_table_or_is_told_which_exist(run):
    script = "import fastsvm; print(fastsvm.build_info()['simd'])"
    assert run(script, FASTSVM_SIMD="reference").stdout == "reference\n"
    assert repr(_core.available_simd()) in run(script, FASTSVM_SIMD="mmx").stderr


@needs_linux
def test_a_matrix_that_cannot_fit_is_refused_with_its_size_and_a_way_round():
    n = 2_000_000
    X, y = np.zeros((n, 1)), np.arange(n) % 2
    for refused in (
        lambda: SVC(kernel=lambda a, b: pytest.fail("computed")).fit(X, y),
        lambda: SVC(kernel="precomputed").fit(sp.csr_array((n, n)), y),
        lambda: Kernel("rbf")(X),
    ):
        with pytest.raises(MemoryError, match=r"29,802\.3 GiB.*(built-in kernel|fewer rows)"):
            refused()


def test_a_cache_larger_than_the_machine_is_an_allowance(monkeypatch):
    monkeypatch.setattr(_runtime, "_memory_limit", lambda: 2**32)
    assert _runtime.affordable_mebibytes(1e7) == 2048
    X, y = blobs(600, features=40)
    oracle.assert_optimal(SVC(cache_size=1e300).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_very_wide_sparse_rows_are_never_made_dense(kernel):
    X, y = blobs(600)
    S = sp.csr_array(X)
    wide = sp.csr_array((S.data, S.indices * 500_000_000, S.indptr), shape=(600, 2 * 10**9))
    model = SVC(kernel=kernel, gamma=0.2).fit(wide, y)
    expected = SVC(kernel=kernel, gamma=0.2).fit(X, y).decision_function(X)
    assert np.abs(model.decision_function(wide) - expected).max() < 0.02
