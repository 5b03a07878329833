"""Distributed fits on worker processes, held against local fits and independent certificates."""

import os
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from distributed import Client, Event, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, scores
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fastsvm import (
    SVC,
    SVR,
    Kernel,
    LinearSVC,
    LinearSVR,
    LocalSVC,
    NuSVC,
    OneClassSVM,
    certify,
    io,
)
from fastsvm.distributed import decision_function, fit, local_start, predict
from fastsvm.distributed.engine import Engine
from fastsvm.distributed.fitting import fit_and_count

pytestmark = pytest.mark.slow

SQUARED_TUBE = {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}
LINEAR = [
    LinearSVC(tol=1e-10, class_weight="balanced"),
    LinearSVC(tol=1e-10, loss="hinge", penalize_intercept=False),
    LinearSVR(tol=1e-10, epsilon=0.2, intercept_scaling=3),
    LinearSVR(tol=1e-10, penalize_intercept=False, **SQUARED_TUBE),
]
KERNEL = [
    SVC(tol=1e-7, class_weight="balanced", decision_function_shape="ovo"),
    SVR(tol=1e-7, epsilon=0.4),
    OneClassSVM(tol=1e-7, nu=0.2, normalize=True),
]
SQUARED_KERNEL = [
    SVC(tol=1e-7, loss="squared_hinge", decision_function_shape="ovo"),
    SVR(tol=1e-7, **SQUARED_TUBE),
]
FAMILIES = [LinearSVC(), LinearSVC(loss="hinge"), SVC()]


@pytest.fixture(scope="module")
def client():
    shape = {"n_workers": 2, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **shape) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _local_scheduler_in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def sorted_task(estimator, n=600, features=4, classes=3):
    """Sorted by class or by target, so that no chunk is like the whole."""
    X, y = blobs(n, features, classes)
    if not is_classifier(estimator):
        y = X[:, 0] - X[:, 1] + 0.3 * np.random.RandomState(1).randn(n)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def lazy(values):
    """In uneven chunks, of which one is empty."""
    n = len(values)
    return da.from_array(values, ((n // 9, 0, n // 2, n - n // 9 - n // 2), *values.shape[1:]))


def assert_as_local(model, X, y, weight=None, atol=1e-3):
    local = clone(model).fit(X, y, weight)
    assert model.converged_
    assert vars(model).keys() == vars(local).keys()
    assert_allclose(scores(model, X), scores(local, X), atol=atol)
    reports = (
        model.optimization_report(),
        local.optimization_report(),
        certify(model, X, y, weight),
    )
    for own, expected, checked in zip(*reports, strict=True):
        assert own.keys() == expected.keys()
        for key in ("primal_objective", "dual_objective"):
            assert own[key] == pytest.approx(expected[key], rel=1e-6)
            assert own[key] == pytest.approx(checked[key], rel=1e-8)


@pytest.mark.parametrize("estimator", LINEAR + KERNEL + SQUARED_KERNEL, ids=repr)
def test_sorted_weighted_rows_give_the_local_model(client, estimator, tmp_path):
    X, y = sorted_task(estimator)
    weight = np.random.RandomState(2).randint(0, 4, len(y)).astype(float)
    weight[:100] = 0  # all of the first chunk
    model = clone(estimator)
    assert fit(model, lazy(X), lazy(y), da.from_array(weight, 400), client) is model
    assert type(model) is type(estimator)
    assert_as_local(model, X, y, weight)
    io.save(model, tmp_path / "model")
    assert_array_equal(scores(io.load(tmp_path / "model"), X), scores(model, X))


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [(e, (600, 5)) for e in LINEAR] + [(e, (200, 50)) for e in LINEAR + KERNEL],
    ids=repr,
)
def test_sparse_chunks_on_the_local_scheduler(estimator, shape):
    X, y = sorted_task(estimator, *shape, classes=2)
    X[np.abs(X) < 0.6] = 0
    model = fit(clone(estimator), lazy(X).map_blocks(sp.csr_matrix), y)
    assert_as_local(model, sp.csr_matrix(X), y)
    assert sp.issparse(getattr(model, "support_vectors_", sp.eye(1)))


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(kernel="linear", tol=1e-7),
        SVR(kernel="linear", tol=1e-7),
        LinearSVC(tol=1e-10, penalize_intercept=False),
        LinearSVC(tol=1e-10, loss="hinge", penalize_intercept=False),
        SVC(tol=1e-7),
    ],
    ids=repr,
)
def test_an_offset_changes_nothing(estimator):
    X, y = sorted_task(estimator, classes=2)
    model = fit(clone(estimator), da.from_array(X + 1e6, (400, 3)), y)
    assert_allclose(scores(model, X + 1e6), scores(clone(estimator).fit(X, y), X), atol=1e-3)


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(tol=1e-10, fit_intercept=False),
        LinearSVC(tol=1e-10, loss="hinge", C=1000),
        SVC(tol=1e-7, kernel=Kernel("rbf", gamma=0.4) + 0.1 * Kernel("linear")),
        SVC(tol=1e-7, gamma="auto", kernel="laplacian"),
    ],
    ids=repr,
)
def test_a_rare_class(estimator):
    X, _ = blobs(1500)
    y = np.arange(1500) >= 1497
    assert_as_local(fit(clone(estimator), lazy(X), y), X, y)


def test_a_boundary_whose_scores_vanish_is_named():
    X = np.random.RandomState(0).randn(600, 40)
    with pytest.warns(ConvergenceWarning, match="origin lies amid the data"):
        fit(OneClassSVM(kernel="linear", nu=0.2), lazy(X))


def test_a_hard_margin_and_its_absence():
    X, y = blobs(400, 2)
    apart = X + 8 * y[:, None]
    assert_as_local(fit(SVC(kernel="linear", C=np.inf, tol=1e-8), lazy(apart), y), apart, y)
    with pytest.raises(ValueError, match="not separable"):
        fit(SVC(kernel="linear", C=np.inf), lazy(X), y)


def test_gamma_is_scaled_by_all_rows():
    X, y = sorted_task(SVC(), 300)
    assert fit(SVC(), lazy(X), y).gamma_ == pytest.approx(1 / (4 * X.var()), rel=1e-12)
    assert fit(SVC(), lazy(np.full_like(X, 0.1)), y).gamma_ == 1


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_the_scale_of_gamma_knows_the_kernel(kernel):
    X, y = sorted_task(SVC(), 300)
    X, estimator = 40 * X.clip(min=0), SVC(kernel=kernel)
    assert fit(estimator, lazy(X), y).gamma_ == pytest.approx(clone(estimator).fit(X, y).gamma_)


def test_probabilities():
    X, y = sorted_task(SVC(), 450)
    estimator = SVC(probability=True, random_state=0)
    expected = clone(estimator).fit(X, y).predict_proba(X)
    assert_allclose(fit(estimator, lazy(X), y).predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize("estimator", [LINEAR[1], KERNEL[0]], ids=repr)
def test_a_warm_start_and_a_history(estimator):
    X, y = sorted_task(estimator, classes=2)
    model = fit(clone(estimator).set_params(warm_start=True, history=True), lazy(X), y)
    assert fit_and_count(model, lazy(X), y).rounds == 1
    fit(model.set_params(C=3), lazy(X[::-1]), y[::-1])
    assert_as_local(model, X[::-1], y[::-1])
    assert model.optimization_history_[0][-1, 1] == model.optimization_report()[0]["dual_objective"]


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 0}], ids=str)
@pytest.mark.parametrize("estimator", FAMILIES, ids=repr)
def test_an_early_stop_has_a_true_report(estimator, limit):
    X, y = sorted_task(estimator, 1500, 20, classes=2)
    with pytest.warns(ConvergenceWarning):
        model = fit(clone(estimator).set_params(tol=1e-9, **limit), lazy(X), y)
    (report,), (best,) = (m.optimization_report() for m in (model, clone(estimator).fit(X, y)))
    assert report["stop_reason"] in limit
    assert report["dual_objective"] <= best["primal_objective"] < report["primal_objective"]
    assert report["primal_objective"] == pytest.approx(certify(model, X, y)[0]["primal_objective"])


def test_a_filtered_data_frame_with_text_labels(client):
    X, y = sorted_task(SVC(), 600)
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=np.array(["x", "y", "z"])[y])
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame.a > 0], table[table.a > 0]
    X, rows = table[list("abcd")], frame[list("abcd")]
    model = fit(SVC(tol=1e-7, decision_function_shape="ovo"), rows, frame.label, client=client)
    assert_as_local(model, X, table.label)
    assert list(model.feature_names_in_) == list("abcd")
    assert_array_equal(client.compute(predict(model, rows)).result(), model.predict(X))


def shuffled_anew(rows):
    return rows[np.random.default_rng().permutation(len(rows))]


@pytest.mark.parametrize("form", ["array", "frame"])
def test_x_and_y_stay_in_step_through_a_shuffle(client, form):
    X, y = sorted_task(SVR(), 300, 2)
    table = np.column_stack([X, y])
    if form == "array":
        rows = lazy(table).map_blocks(shuffled_anew, meta=table[:0])
        data = rows[:, :2], rows[:, 2]
    else:
        frame = dd.from_pandas(pd.DataFrame(table, columns=list("aby")), npartitions=6)
        frame = frame.shuffle("a")
        data, X = (frame[["a", "b"]], frame.y), pd.DataFrame(X, columns=list("ab"))
    model = fit(SVR(tol=1e-7), *data, client=client)
    assert_allclose(model.predict(X), clone(model).fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize("estimator", FAMILIES, ids=repr)
def test_chunks_that_change_between_passes_are_refused(estimator):
    X, y = blobs(300)
    with pytest.raises(ValueError, match="came out differently"):
        fit(clone(estimator), lazy(X).map_blocks(shuffled_anew, meta=X[:0]), y)


def test_a_chunk_that_is_lost_and_comes_back_in_another_order_is_refused(client, monkeypatch):
    X, y = sorted_task(SVR(), 300, 2)
    table = np.column_stack([X, y])
    rows, sweep = lazy(table).map_blocks(shuffled_anew, meta=table[:0]), Engine.sweep

    def lose_and_sweep(engine, *arguments):
        if engine.traffic.passes == 3:
            # What a chunk was made from must be gone too, or it would come back the same.
            wait_until(lambda: sum(map(bool, client.who_has().values())) <= len(rows.chunks[0]))
            client.restart_workers([w for w, keys in client.has_what().items() if keys])
        return sweep(engine, *arguments)

    monkeypatch.setattr(Engine, "sweep", lose_and_sweep)
    with pytest.raises(ValueError, match="A chunk of X came out differently"):
        fit(SVR(), rows[:, :2], rows[:, 2], client=client)


def test_the_driver_holds_a_small_part_of_tall_data():
    random = da.random.default_rng(0)
    X = random.normal(size=(40_000, 100), chunks=(2000, 100))
    y = X[:, :10].sum(axis=1) + random.normal(size=40_000, chunks=2000) > 0
    tracemalloc.start()
    try:
        traffic = fit_and_count(LinearSVC(loss="hinge"), X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert traffic.passes <= 15
    assert traffic.most_rows_held < 40_000 / 3
    assert peak < X.nbytes


def test_the_driver_holds_the_support_vectors_and_a_block():
    X, y = blobs(3000)
    model = SVC()
    traffic = fit_and_count(model, lazy(X + y[:, None]), y)
    assert traffic.most_rows_held < 2 * len(model.support_) + 3000 / 6 < 3000 / 2


def wait_until(condition):
    """The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ctrl_c_cancels_the_tasks_and_leaves_the_users_data(client):
    X = client.persist(da.ones((80, 2), chunks=(2, 2)).map_blocks(np.negative))
    client.compute(X.sum()).result()
    started, released = (Event(name, client) for name in ("started", "released"))

    def held_up(chunk):
        Event("started").set()
        Event("released").wait()
        return chunk

    def interrupt():
        started.wait(300)
        signal.raise_signal(signal.SIGINT)

    model = OneClassSVM()
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt) as _keeps_the_frames_alive:
            fit(model, X.map_blocks(held_up, meta=np.empty((0, 0))), client=client)
        wait_until(lambda: not any(client.processing().values()))
    finally:
        released.set()
    assert vars(model) == vars(OneClassSVM())
    assert client.compute(X.sum()).result() == -160


def test_bad_data_is_refused_by_its_cause(client):
    X, y = blobs(90)
    holed = X.copy()
    holed[80, 1] = np.nan
    first, second = lazy(np.arange(90) > 0), lazy(np.arange(90) < 89)
    for error, words, data in [
        (ValueError, "chunk 3 of X.*NaN", (lazy(holed), y)),
        (ValueError, "misaligned: X has 90 rows, and y has 89", (lazy(X), lazy(y[1:]))),
        (ValueError, "misaligned: chunk 0", (lazy(X)[first], lazy(y)[second])),
        (ValueError, "inconsistent numbers of samples", (lazy(X), y[1:])),
        (ValueError, "sample_weight are misaligned", (lazy(X), y, lazy(y[1:]))),
        (ValueError, "requires y", (lazy(X),)),
        (ValueError, "no rows", (lazy(X)[:0], y[:0])),
        (ValueError, "2 dimensions", (lazy(y), y)),
        (TypeError, "must be a Dask array", (X, y)),
    ]:
        model = SVC()
        with pytest.raises(error, match=words):
            fit(model, *data, client=client)
        assert vars(model) == vars(SVC())


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (NuSVC(), "NuSVC"),
        (sklearn.svm.SVC(), "sklearn"),
        (SVC(kernel="precomputed"), "precomputed"),
        (SVC(kernel=np.dot), "callable"),
        (SVR(gamma="gram_variance"), "gram_variance"),
        (LinearSVC(penalty="l1"), "penalty"),
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer"),
    ],
)
def test_unsupported_estimators_are_named(estimator, words):
    with pytest.raises((TypeError, ValueError), match=f"{words}.* is not supported"):
        fit(estimator, da.ones((4, 2)), [0, 1, 0, 1])


def test_each_worker_gets_one_copy_of_the_model_with_one_thread(client):
    class Traveller(SVC):  # a local class travels by value
        def predict(self, X):
            return np.tile([os.getpid(), id(self), self.n_jobs], (len(X), 1))

    X, y = blobs(120)
    model = Traveller(n_jobs=4).fit(X, y)
    served = client.compute(predict(model, da.from_array(X, (5, 4)))).result()
    assert len(np.unique(served, axis=0)) == len(np.unique(served[:, 0]))
    assert (served[:, 2] == 1).all()
    assert model.n_jobs == 4


@pytest.mark.parametrize("estimator", [SVC(), LinearSVC(), OneClassSVM()], ids=repr)
def test_predictions_are_lazy_and_equal_the_local_ones(client, estimator):
    X, y = sorted_task(estimator, 90)
    with pytest.raises(NotFittedError):
        predict(estimator, lazy(X))
    model = clone(estimator).fit(X, y)
    for function in (predict, decision_function):
        result, expected = function(model, lazy(X)), getattr(model, function.__name__)(X)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_allclose(client.compute(result).result(), expected, atol=1e-12)
    predict(model, lazy(X) * np.nan)  # nothing is computed yet
    with pytest.raises(ValueError, match="3 features"):
        predict(model, lazy(X[:, :3]))


def test_a_later_fit_leaves_lazy_predictions_alone():
    X, y = blobs(90)
    model = make_pipeline(SVC()).fit(X, y)
    expected, result = model.predict(X), predict(model, lazy(X))
    model.fit(X, 1 - y)
    assert_array_equal(result.compute(), expected)


def test_a_search_runs_on_the_workers_through_joblib(client):
    X, y = blobs(200)
    scoring = {"accuracy": "accuracy", "process": lambda *_: os.getpid()}
    search = GridSearchCV(SVC(), {"C": [0.01, 1, 100]}, scoring=scoring, refit="accuracy", cv=3)
    local = clone(search).fit(X, y).cv_results_
    with joblib.parallel_backend("dask", client=client):
        remote = search.set_params(n_jobs=-1).fit(X, y).cv_results_
    assert_array_equal(remote["mean_test_accuracy"], local["mean_test_accuracy"])
    assert set(remote["split0_test_process"]) <= set(client.run(os.getpid).values())


def test_a_killed_worker_costs_only_time(client, monkeypatch):
    """A new worker is slow to start, so all fits wait in mid-course for the same death."""
    estimators, sweep, killed = LINEAR + KERNEL, Engine.sweep, []

    def kill():
        killed.append(next(worker for worker, keys in client.has_what().items() if keys))
        os.kill(client.run(os.getpid, workers=killed)[killed[0]], signal.SIGTERM)

    barrier = threading.Barrier(len(estimators), kill, timeout=300)

    def wait_and_sweep(engine, function, work, shared=None):
        if work and engine.traffic.passes == 3:
            barrier.wait()
        return sweep(engine, function, work, shared)

    def fit_one(estimator):
        X, y = sorted_task(estimator, classes=2)
        return fit(clone(estimator), lazy(X), lazy(y), client=client), X, y

    monkeypatch.setattr(Engine, "sweep", wait_and_sweep)
    with ThreadPoolExecutor(len(estimators)) as threads:
        results = list(threads.map(fit_one, estimators))
    wait_until(lambda: killed[0] not in client.nthreads())
    for result in results:
        assert_as_local(*result)


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_local_models_are_those_of_one_machine(client, on_cluster, form):
    X, y = blobs(6000, classes=3)
    chunks = da.from_array(X, (700, -1)).map_blocks(form)
    model = LocalSVC(1500, gamma=0.3, probability=True, random_state=0)
    traffic = fit_and_count(model, chunks, y, client=client if on_cluster else None)
    assert traffic.most_rows_held < len(X) / 5
    assert len(model.estimators_) > 2
    assert_allclose(model.predict_proba(X), clone(model).fit(form(X), y).predict_proba(X))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_cells_on_a_cluster_follow_the_kernel(client, form):
    X, y = blobs(1200, classes=3)
    chunks = da.from_array(X * [1, 1, 1e4, 1e4], (500, -1)).map_blocks(form)
    model = LocalSVC(300, gamma=[1, 1, 0, 0])
    fit_and_count(model, chunks, y, client=client)
    narrow = LocalSVC(300, gamma=1).fit(form(X[:, :2]), y)
    assert_allclose(model.decision_function(X), narrow.decision_function(X[:, :2]), atol=1e-3)


@pytest.mark.parametrize("template", KERNEL, ids=lambda model: type(model).__name__)
def test_an_exact_fit_that_starts_from_cells_reaches_the_optimum(template, monkeypatch):
    monkeypatch.setattr(local_start, "_CELL_SIZE", 300)
    X, y = blobs(1500, classes=3)
    y = y if is_classifier(template) else X[:, 0] * X[:, 1]
    model = clone(template)
    assert fit_and_count(model, da.from_array(X, (400, -1)), y).bytes_between_workers > 0
    assert all(report["converged"] for report in certify(model, X, y))
    assert_allclose(scores(model, X), scores(clone(template).fit(X, y), X), atol=1e-5)
