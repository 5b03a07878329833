"""Shows a running fit to those who watch it: a progress bar, and scikit-learn's callbacks."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from .._runtime import Job, Listener
from .._types import Data

if find_spec("sklearn.callback"):  # from scikit-learn 1.9
    from sklearn.callback import CallbackSupportMixin, with_callbacks
else:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Nothing to support."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "is_watched", "watch", "with_callbacks"]


class _Estimate:
    """How far along a fit is. The logarithm of its violation falls at a fairly steady rate."""

    def __init__(self, tol: float, job: Job) -> None:
        self._tol, self._job = tol, job
        self._largest = self._fraction = 0.0

    def update(self, models_done: float, violation: float) -> float:
        self._largest, part = max(self._largest, violation), 0.0
        if self._tol < violation < math.inf:
            part = math.log(self._largest / violation) / math.log(self._largest / self._tol)
        self._fraction = max(self._fraction, (models_done + part) / self._job.n_models)
        return min(self._fraction, 1.0)


@contextmanager
def _progress_bar(name: str, estimate: _Estimate) -> Iterator[Listener]:
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    layout = "{l_bar}{bar}| [{elapsed}{postfix}]"
    with tqdm(desc=name, total=1.0, bar_format=layout, miniters=0) as bar:

        def show(models_done: float, iterations: int, violation: float) -> bool:
            notes = [f"{iterations} iterations"] if iterations else []
            notes += [] if math.isnan(violation) else [f"violation {violation:.2g}"]
            bar.set_postfix_str(", ".join(notes), refresh=False)
            bar.n = estimate.update(models_done, violation)
            bar.update(0)
            return False

        yield show


@contextmanager
def _callback_tasks(estimator: Any, X: Data, y: Data) -> Iterator[Listener]:
    """The fit is one task. Each stretch between two reports of the solver is a subtask."""
    fit = estimator._init_callback_context(max_subtasks=None)
    fit.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
    stop = False

    def end_stretch(models_done: float, iterations: int, violation: float) -> bool:
        nonlocal stop
        stretch = fit.subcontext(task_name="progress")
        stretch.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
        stop |= bool(stretch.call_on_fit_task_end(estimator=estimator, X=X, y=y))
        return stop

    yield end_stretch
    fit.call_on_fit_task_end(estimator=estimator, X=X, y=y, reconstruction_attributes={})


def is_watched(estimator: Any) -> bool:
    """scikit-learn has no public way to ask, and setting up no callbacks outlasts a small fit."""
    return bool(estimator.verbose or getattr(estimator, "_skl_callbacks", None))


@contextmanager
def watch(estimator: Any, X: Data, y: Data, job: Job) -> Iterator[Listener]:
    """One listener for everyone who watches this fit."""
    with ExitStack() as stack:
        listeners = []
        if hasattr(estimator, "set_callbacks"):
            listeners.append(stack.enter_context(_callback_tasks(estimator, X, y)))
        if estimator.verbose:
            bar = _progress_bar(type(estimator).__name__, _Estimate(estimator.tol, job))
            listeners.append(stack.enter_context(bar))

        def tell_all(models_done: float, iterations: int, violation: float) -> bool:
            answers = [tell(models_done, iterations, violation) for tell in listeners]
            return any(answers)

        yield tell_all
