"""Puts fastsvm's estimators in the place of `sklearn.svm`'s, here and in joblib's workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any

from joblib.parallel import LokyBackend, MultiprocessingBackend

from ._sklearn_svm import SKLEARN_SVMS, install
from .estimators.classifiers import SVC, NuSVC
from .estimators.linear_classifier import LinearSVC
from .estimators.linear_regressor import LinearSVR
from .estimators.one_class import OneClassSVM
from .estimators.regressors import SVR, NuSVR

_OURS = {
    kind.__name__: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
# The own `configure` of joblib's backends that start processes, while the patch is in force.
_replaced: dict[Any, Callable[..., Any]] = {}


def _start_worker(initializer: Callable[..., object] | None, arguments: Any) -> None:
    patch_sklearn()
    if initializer:
        initializer(*arguments)


def _patching_workers(configure: Callable[..., Any]) -> Callable[..., Any]:
    """Return a `configure` whose processes patch themselves before their first task.

    joblib reuses workers only if they had the same initializer, so no other worker gets a task.
    """

    @wraps(configure)
    def with_initializer(backend: Any, *arguments: Any, **options: Any) -> Any:
        given = getattr(backend, "backend_kwargs", {}) | options  # older releases keep none
        own = given.get("initializer"), given.get("initargs", ())
        return configure(
            backend, *arguments, **options | {"initializer": _start_worker, "initargs": own}
        )

    return with_initializer


def patch_sklearn() -> AbstractContextManager[Any]:
    """Make the seven estimators of ``sklearn.svm`` fastsvm's, in joblib's workers too.

    A module keeps the classes that it has already imported, so call this before importing a
    library that uses them. Pickles of scikit-learn's models still load as its own.

    Returns
    -------
    context manager
        In a ``with`` statement, the block ends by undoing what this call did.

    Examples
    --------
    >>> import sklearn.svm
    >>> from fastsvm import SVC, patch_sklearn
    >>> with patch_sklearn():
    ...     sklearn.svm.SVC is SVC
    True
    """
    undo = ExitStack()
    if not _replaced:
        install(_OURS)
        for backend in (LokyBackend, MultiprocessingBackend):
            _replaced[backend] = backend.configure
            backend.configure = _patching_workers(backend.configure)
        undo.callback(unpatch_sklearn)
    return undo


def unpatch_sklearn() -> None:
    """Give ``sklearn.svm`` its own estimators back. Without a patch, this does nothing.

    Examples
    --------
    >>> import sklearn.svm
    >>> from fastsvm import SVC, patch_sklearn, unpatch_sklearn
    >>> _ = patch_sklearn()
    >>> unpatch_sklearn()
    >>> sklearn.svm.SVC is SVC
    False
    """
    if _replaced:
        install(SKLEARN_SVMS)
    while _replaced:
        backend, configure = _replaced.popitem()
        backend.configure = configure
