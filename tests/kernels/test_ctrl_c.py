"""Feature maps look for signals all along."""

import signal
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from fastsvm import Nystroem, RBFSampler

X = np.random.default_rng(0).normal(size=(2000, 2000))
MANY_ROWS = X.reshape(-1, 20)[:100_000]
CALLS = {
    "RBFSampler.fit": lambda: RBFSampler(n_components=20_000).fit(X),
    "RBFSampler.transform": lambda: RBFSampler(n_components=5000).fit_transform(X),
    "Nystroem.transform": lambda: Nystroem(n_components=300).fit(X[:, :20]).transform(MANY_ROWS),
}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize("name", CALLS)
def test_a_signal_never_waits_for_half_of_the_work(name):
    """In processor time, which other programs cannot use up."""
    with threadpool_limits(1):
        moments = [time.thread_time()]
        previous = signal.signal(signal.SIGPROF, lambda *_: moments.append(time.thread_time()))
        signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
        try:
            CALLS[name]()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, previous)
        moments.append(time.thread_time())
    assert np.diff(moments).max() < (moments[-1] - moments[0]) / 2
