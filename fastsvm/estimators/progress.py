"""Shows a running fit to those who watch it: a progress bar, and scikit-learn's callbacks."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from .._runtime import Listener
from .._types import Data

if find_spec("sklearn.callback"):  # from scikit-learn 1.9
    from sklearn.callback import CallbackSupportMixin, with_callbacks
else:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Nothing to support."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "is_watched", "watch", "with_callbacks"]


@contextmanager
def _progress_bar(name: str) -> Iterator[Listener]:
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    layout = "{desc}: {n_fmt} iterations [{elapsed}{postfix}]"
    with tqdm(desc=name, bar_format=layout, miniters=0) as bar:

        def show(models_done: int, iterations: int, violation: float) -> bool:
            notes = [] if math.isnan(violation) else [f"violation {violation:.2g}"]
            notes += [f"{models_done} solved"] if models_done else []
            bar.set_postfix_str(", ".join(notes), refresh=False)
            bar.update(iterations - bar.n)
            return False

        yield show


@contextmanager
def _callback_tasks(estimator: Any, X: Data, y: Data) -> Iterator[Listener]:
    """The fit is one task. Each stretch between two reports of the solver is a subtask."""
    fit = estimator._init_callback_context(max_subtasks=None)
    fit.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
    stop = False

    def end_stretch(models_done: int, iterations: int, violation: float) -> bool:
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
def watch(estimator: Any, X: Data, y: Data) -> Iterator[Listener]:
    """One listener for everyone who watches this fit."""
    with ExitStack() as stack:
        listeners = []
        if hasattr(estimator, "set_callbacks"):
            listeners.append(stack.enter_context(_callback_tasks(estimator, X, y)))
        if estimator.verbose:
            listeners.append(stack.enter_context(_progress_bar(type(estimator).__name__)))

        def tell_all(models_done: int, iterations: int, violation: float) -> bool:
            answers = [tell(models_done, iterations, violation) for tell in listeners]
            return any(answers)

        yield tell_all
