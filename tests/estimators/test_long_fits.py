"""Watching a fit, limiting it and interrupting it."""

import inspect
import io
import signal
import subprocess
import sys
import time

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal
from samples import blobs, both_sizes, every_estimator, scores, task
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastsvm import SVC, SVR, OneClassSVM

needs_callbacks = pytest.mark.skipif(
    not hasattr(SVC, "set_callbacks"), reason="callbacks came with scikit-learn 1.9"
)
needs_alarms = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")


def endless():
    """A fit that takes many seconds."""
    return SVR(C=1e10), *task(SVR, 2000)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_moves_during_a_fit_and_shows_the_violation(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    model, X, y = endless()
    with pytest.warns(ConvergenceWarning):
        model.set_params(verbose=True, max_time=0.5).fit(X, y)
    frames = sys.stderr.getvalue().split("\r")
    assert len({frame for frame in frames if "violation" in frame}) >= 2
    assert frames[-1].startswith("SVR: 100%")
    assert f"{model.n_iter_} iterations" in frames[-1]


def test_a_fit_is_silent_by_default(capfd):
    SVC().fit(*blobs(50))
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_the_bar_is_a_widget_in_a_notebook(tmp_path, monkeypatch):
    pytest.importorskip("ipykernel")
    pytest.importorskip("ipywidgets")
    # A kernel in this process, but a fresh one: tqdm looks for a notebook once, on import.
    script = """
from ipykernel.inprocess.manager import InProcessKernelManager
manager = InProcessKernelManager()
manager.start_kernel()
manager.kernel.shell.config.IPKernelApp.name = "notebook"  # what tqdm looks for
cell = '''
import ipywidgets, fastsvm
widgets = []
ipywidgets.Widget.on_widget_constructed(widgets.append)
fastsvm.SVC(verbose=True).fit([[0.0], [1.0]], [0, 1])
assert any("violation" in str(getattr(widget, "value", "")) for widget in widgets)
'''
manager.kernel.shell.run_cell(cell).raise_error()
"""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, timeout=120)


@every_estimator
@both_sizes
def test_no_time_at_all_still_gives_a_usable_model(estimator, n):
    X, y = task(estimator, n)
    with pytest.warns(ConvergenceWarning, match="max_time=0"):
        model = estimator(max_time=0).fit(X, y)
    oracle.assert_report_is_true(model, X, y)
    assert np.isfinite(scores(model, X)).all()


@pytest.mark.filterwarnings("ignore:Solver ran out of time")
@pytest.mark.parametrize("per_class", [20, 400])
def test_without_time_every_pair_of_classes_still_gets_a_model(per_class):
    y = np.arange(8 * per_class) % 8
    X = blobs(len(y), features=8)[0] + 5 * np.eye(8)[y]
    model = SVC(max_time=0).fit(X, y)
    assert model.n_iter_.min() > 0
    assert model.score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore:Solver ran out of time")
@every_estimator
def test_without_time_a_large_problem_is_fitted_on_a_sample(estimator):
    X, y = task(estimator, 100_000)
    model, small = estimator(max_time=0).fit(X, y), estimator().fit(X[:100], y[:100])
    assert len(model.support_) < 5000
    if estimator is OneClassSVM:
        assert 0.35 < np.mean(model.predict(X[:5000]) < 0) < 0.65
    else:
        assert model.score(X[-5000:], y[-5000:]) > small.score(X[-5000:], y[-5000:]) - 0.03


@every_estimator
def test_a_limit_that_is_never_reached_gives_the_optimum(estimator):
    X, y = task(estimator, 5000)
    oracle.assert_optimal(estimator(max_time=1e4).fit(X, y), X, y)


def test_max_time_stops_a_running_fit_with_a_true_report():
    model, X, y = endless()
    with pytest.warns(ConvergenceWarning, match="ran out of time"):
        model.set_params(max_time=0.2).fit(X, y)
    (truth,) = oracle.assert_report_is_true(model, X, y)
    assert truth.dual_objective > 0


class Recorder:
    """A scikit-learn callback that asks to stop at the end of the first subtask."""

    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"end {context.task_name}")
        return True

    def teardown(self, estimator, context):
        self.events.append("teardown")


@needs_callbacks
def test_a_callback_can_stop_a_fit():
    from sklearn.callback import FitCallback

    class Callback(Recorder, FitCallback):
        pass

    (model, X, y), recorder = endless(), Callback()
    with pytest.warns(ConvergenceWarning, match="callback"):
        model.set_callbacks(recorder).fit(X, y)
    assert recorder.events[:4] == ["setup", "begin fit", "begin progress", "end progress"]
    assert recorder.events[-2:] == ["end fit", "teardown"]
    oracle.assert_report_is_true(model, X, y)


@needs_callbacks
def test_the_scoring_monitor_is_given_a_fitted_model():
    from sklearn.callback import ScoringMonitor

    X, y = blobs(50)
    renamed = "scoring_train" in inspect.signature(ScoringMonitor).parameters  # in 1.10
    monitor = ScoringMonitor(**{"scoring_train" if renamed else "scoring": "accuracy"})
    model = SVC().set_callbacks(monitor).fit(X, y)
    logs = monitor.get_logs()
    scores = logs.train_scores if renamed else logs.data
    assert scores[0]["accuracy"] == model.score(X, y)


def assert_ctrl_c_stops(call, *arguments):
    """Within a second of processor time, which other programs cannot use up."""
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            call(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - start < 1.2


@needs_alarms
@pytest.mark.parametrize(("classes", "threads"), [(2, 1), (2, 2), (12, 2)])
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(classes, threads):
    X, y = blobs(20000, classes=classes)
    model = SVC(C=1e9, gamma=1.0, n_jobs=threads)
    assert_ctrl_c_stops(model.fit, X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert vars(model).keys() == model.get_params().keys()

    before = model.fit(X[:50, :2], y[:50] % 2).decision_function(X[:, :2])
    assert_ctrl_c_stops(model.fit, X, y)
    assert_array_equal(model.decision_function(X[:, :2]), before)


@needs_alarms
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_prediction(threads):
    X, y = task(SVR, 50)
    model = SVR(n_jobs=threads).fit(X, y)
    model.support_vectors_ = model.support_vectors_.repeat(4000, axis=0)
    model.dual_coef_ = model.dual_coef_.repeat(4000, axis=1)
    model.n_support_ = 4000 * model.n_support_
    assert_ctrl_c_stops(model.predict, X.repeat(4000, axis=0))
