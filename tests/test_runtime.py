"""Threads, processes and memory."""

import ctypes.util
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from samples import blobs
from threadpoolctl import threadpool_limits

import fastsvm
from fastsvm import SVC, Kernel, _core, _runtime, build_info

needs_openmp = pytest.mark.skipif(not build_info()["openmp"], reason="built without OpenMP")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
needs_address_space = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="the sanitizer needs the address space"
)

FIT = """
import os, numpy as np, fastsvm
X = np.random.RandomState(0).randn(1500, 20)
fit = lambda n_jobs: fastsvm.SVR(n_jobs=n_jobs).fit(X, X[:, 0]).predict(X)
expected = fit(1)
threads = lambda: os.listdir("/proc/self/task")
"""


@pytest.fixture
def run(tmp_path):
    def run_script(script, **environment):
        command, env = [sys.executable, "-c", script], {**os.environ, **environment}
        return subprocess.run(
            command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )

    return run_script


@pytest.fixture(params=["linked", "LLVM"])
def runtime(request):
    """The environment for a process. Conda puts LLVM's runtime in the place of GCC's."""
    environment = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    if request.param == "LLVM":
        library = ctypes.util.find_library("omp") or pytest.skip("libomp is not installed")
        environment["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {library}"
    return environment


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
@needs_openmp
@pytest.mark.slow
def test_a_child_forked_after_a_threaded_fit_can_fit_on_threads(run, runtime):
    script = """
import signal
signal.alarm(60)
fit(2)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((fit(2) != expected).any() or len(threads()) == 1))
assert os.wait()[1] == 0 and (fit(2) == expected).all()
"""
    done = run(FIT + script, **runtime)
    assert done.returncode == 0, done.stderr


@needs_linux
@needs_openmp
@pytest.mark.slow
def test_idle_threads_sleep_however_the_runtime_was_set_to_wait(run, runtime):
    script = """
import time
fit(2)
state = lambda thread: open(f"/proc/self/task/{thread}/stat").read().rpartition(")")[2].split()[0]
for _ in range(500):
    time.sleep(0.01)
    if [state(thread) for thread in threads()].count("R") == 1:
        print("asleep:", len(threads()) > 1)
        break
"""
    done = run(FIT + script, **runtime, OMP_WAIT_POLICY="active")
    assert done.stdout == "asleep: True\n", done.stderr


@needs_linux
@needs_openmp
@pytest.mark.parametrize("first", ["fastsvm", "sklearn.svm"])
@pytest.mark.slow
def test_bound_threads_still_have_all_the_processors(run, runtime, first):
    script = """
fit(None)
places = [os.sched_getaffinity(int(thread)) for thread in threads()]
print(fastsvm.build_info()["threads"], len(set().union(*places)))
"""
    done = run(f"import {first}{FIT}{script}", **runtime, OMP_PROC_BIND="true")
    counted, used = map(int, done.stdout.split() or pytest.fail(done.stderr))
    assert used >= counted == min(_runtime.thread_count(-1), 2)


@needs_linux
@needs_address_space
@pytest.mark.parametrize("stack", [{}, {"OMP_STACKSIZE": "2 g"}], ids=["usual", "large"])
@pytest.mark.slow
def test_a_fit_goes_on_without_the_threads_that_cannot_start(run, runtime, stack):
    script = """
import resource
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**28, -1))
assert (fit(200) == expected).all()
"""
    done = run(FIT + script, **runtime, **stack, MALLOC_ARENA_MAX="1")
    assert done.returncode == 0, done.stderr


V2 = ["cgroup2 cgroup2 rw,nsdelegate"]
V1 = ["cgroup cgroup rw,cpu,cpuacct", "cgroup cgroup rw,memory", "tmpfs tmpfs rw"]


@needs_linux
@pytest.mark.parametrize(
    ("groups", "mounts", "root", "files", "expected"),
    [
        pytest.param(
            "0::/slurm/job/step",
            V2,
            "/",
            {
                "0/slurm/cpu.max": "800000 100000",
                "0/slurm/job/cpu.max": "250000 100000",
                "0/slurm/job/memory.max": "4096",
                "0/slurm/job/step/cpu.max": "max 100000",
                "0/slurm/job/step/memory.max": "max",
                "0/slurm/other/memory.max": "1",
            },
            (3, 4096),
            id="v2, on an ancestor",
        ),
        pytest.param(
            "4:memory:/docker/id/job\n3:cpu,cpuacct:/docker/id/unit\n0::/",
            V1,
            "/docker/id",
            {
                "0/cpu.cfs_quota_us": "-1",
                "0/cpu.cfs_period_us": "100000",
                "0/unit/cpu.cfs_quota_us": "20000",
                "0/unit/cpu.cfs_period_us": "50000",
                "1/memory.limit_in_bytes": "9223372036854771712",
                "1/job/memory.limit_in_bytes": "8192",
                "1/unit/memory.limit_in_bytes": "1",
            },
            (1, 8192),
            id="v1, in a container",
        ),
        pytest.param("0::/", V2, "/", {}, (math.inf, math.inf), id="none"),
    ],
)
def test_limits_are_found_below_the_root_cgroup(tmp_path, groups, mounts, root, files, expected):
    lines = [f"9 8 0:7 {root} {tmp_path}/{k} rw shared:6 - {end}" for k, end in enumerate(mounts)]
    for name, text in {**files, "cgroup": groups, "mountinfo": "\n".join(lines)}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _runtime._group_limits(tmp_path) == expected


@needs_linux
def test_limits_are_found_in_cgroups_with_escaped_names(tmp_path):
    """mountinfo writes a space as 040 and a backslash as 134, and systemd writes "-" as x2d."""
    (tmp_path / "the groups" / "a\\x2db").mkdir(parents=True)
    (tmp_path / "the groups" / "a\\x2db" / "cpu.max").write_text("300000 100000\n")
    (tmp_path / "cgroup").write_text("0::/lxc\\x2d1 2.scope/a\\x2db\n")
    (tmp_path / "mountinfo").write_text(
        f"9 8 0:7 /lxc\\134x2d1\\0402.scope {tmp_path}/the\\040groups rw - {V2[0]}\n"
    )
    assert _runtime._group_limits(tmp_path) == (3, math.inf)


@needs_linux
@pytest.mark.slow
def test_the_count_of_processors_follows_the_affinity(run, runtime):
    if _runtime.thread_count(-1) < 2:
        pytest.skip("needs two processors")
    script = """
import os, fastsvm
first, second, *_ = os.sched_getaffinity(0)
for allowed in ({first, second}, {first}, {first, second}):
    os.sched_setaffinity(0, allowed)
    print(fastsvm.build_info()["threads"])
"""
    done = run(script, **runtime)
    assert done.stdout.split() == ["2", "1", "2"], done.stderr


@pytest.mark.parametrize(
    "model",
    [
        fastsvm.LinearSVC(),
        fastsvm.LinearSVR(),
        fastsvm.PegasosSVC(random_state=0),
        fastsvm.SVC(kernel="linear"),
        fastsvm.SVR(kernel="linear"),
        fastsvm.RBFSampler(gamma="scale", n_components=333, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_bit_depends_on_the_threads_of_blas_or_openmp(model):
    X = np.random.default_rng(0).normal(size=(1001, 997))
    y = np.arange(len(X)) % 5

    def outputs(threads):
        with threadpool_limits(threads):
            model.fit(X[:310], y[:310])
            names = ("transform", "decision_function", "predict")
            return next(getattr(model, name) for name in names if hasattr(model, name))(X)

    assert_array_equal(outputs(1), outputs(3))


@needs_linux
@needs_address_space
@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_subpackages_need_no_import_of_their_own(run):
    assert run("import fastsvm; print(fastsvm.io.__name__)").stdout == "fastsvm.io\n"


def test_the_package_and_its_core_have_one_version():
    project = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    assert f'\nversion = "{fastsvm.__version__}"' in project
