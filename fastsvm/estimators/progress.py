"""Shows a running fit to those who watch it: a progress bar, and scikit-learn's callbacks."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

from .._runtime import Job, Listener
from .._types import Data

_HAS_CALLBACKS = find_spec("sklearn.callback") is not None  # from scikit-learn 1.9
if _HAS_CALLBACKS:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
else:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Stands in for the mixin where scikit-learn has no callbacks."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "for_callbacks", "is_watched", "watch", "with_callbacks"]

# From scikit-learn 1.10, callbacks can request metadata.
_CAN_ROUTE = hasattr(CallbackSupportMixin, "_get_manual_callback_params")

# What the callbacks are given when a task begins, and when it ends.
Metadata: TypeAlias = tuple[Any, Any]


class _Progress:
    """Estimates how far along a fit is, from the fairly steady fall of its log violation."""

    def __init__(self, tol: float, job: Job) -> None:
        self._tol = tol
        self._job = job
        self._largest = self._fraction = 0.0

    def update(self, models_done: float, violation: float) -> float:
        """Return the share of the fit that is done, which never goes down."""
        self._largest = max(self._largest, violation)
        part = 0.0
        if self._tol < violation < math.inf:
            part = math.log(self._largest / violation) / math.log(self._largest / self._tol)
        self._fraction = max(self._fraction, (models_done + part) / self._job.n_models)
        return min(self._fraction, 1.0)


@contextmanager
def _progress_bar(name: str, progress: _Progress) -> Iterator[Listener]:
    """Yield a listener that draws a progress bar."""
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    layout = "{l_bar}{bar}| [{elapsed}{postfix}]"
    with tqdm(desc=name, total=1.0, bar_format=layout, miniters=0) as bar:

        def show(models_done: float, iterations: int, violation: float) -> bool:
            notes = [f"{iterations} iterations"] if iterations else []
            if not math.isnan(violation):
                notes.append(f"violation {violation:.2g}")
            bar.set_postfix_str(", ".join(notes), refresh=False)
            bar.n = progress.update(models_done, violation)
            bar.update(0)
            return False

        yield show


def for_callbacks(estimator: Any, sample_weight: Data, params: dict[str, Any]) -> Metadata:
    """Return the metadata for the callbacks' two hooks, as scikit-learn's estimators pass it."""
    if _CAN_ROUTE and get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", sample_weight=sample_weight, **params).callback
    elif params:
        advice = " Callbacks get metadata only with enable_metadata_routing=True."
        raise TypeError(
            f"{type(estimator).__name__}.fit() got an unexpected keyword argument "
            f"{next(iter(params))!r}.{advice if _CAN_ROUTE else ''}"
        )
    elif _CAN_ROUTE:
        routed = estimator._get_manual_callback_params(sample_weight)
    else:
        weights = None if sample_weight is None else {"sample_weight": sample_weight}
        return weights, weights
    return routed["on_fit_task_begin"], routed["on_fit_task_end"]


@contextmanager
def _callback_tasks(estimator: Any, X: Data, y: Data, metadata: Metadata) -> Iterator[Listener]:
    """Report the fit as one task, and each stretch between the solver's reports as a subtask."""
    begin, end = ({"estimator": estimator, "X": X, "y": y, "metadata": each} for each in metadata)
    fit = estimator._init_callback_context(max_subtasks=None)
    fit.call_on_fit_task_begin(**begin)
    stop = False

    def end_stretch(models_done: float, iterations: int, violation: float) -> bool:
        nonlocal stop
        stretch = fit.subcontext(task_name="progress")
        stretch.call_on_fit_task_begin(**begin)
        stop |= bool(stretch.call_on_fit_task_end(**end))
        return stop

    yield end_stretch
    fit.call_on_fit_task_end(**end, reconstruction_attributes={})


def is_watched(estimator: Any) -> bool:
    """Return whether a fit has a progress bar or callbacks.

    scikit-learn has no public way to ask, and setting up no callbacks outlasts a small fit.
    """
    return bool(estimator.verbose or getattr(estimator, "_skl_callbacks", None))


@contextmanager
def watch(estimator: Any, X: Data, y: Data, metadata: Metadata, job: Job) -> Iterator[Listener]:
    """Yield one listener for everyone who watches this fit."""
    with ExitStack() as stack:
        listeners = []
        if _HAS_CALLBACKS:
            listeners.append(stack.enter_context(_callback_tasks(estimator, X, y, metadata)))
        if estimator.verbose:
            bar = _progress_bar(type(estimator).__name__, _Progress(estimator.tol, job))
            listeners.append(stack.enter_context(bar))

        def tell_all(models_done: float, iterations: int, violation: float) -> bool:
            answers = [tell(models_done, iterations, violation) for tell in listeners]
            return any(answers)

        yield tell_all
