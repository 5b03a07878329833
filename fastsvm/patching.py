"""Puts fastsvm's estimators in the place of `sklearn.svm`'s, here and in joblib's workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from joblib.parallel import BACKENDS, register_parallel_backend

from ._sklearn_svm import SKLEARN_SVMS, install
from .estimators.classifiers import SVC, NuSVC
from .estimators.linear_classifier import LinearSVC
from .estimators.linear_regressor import LinearSVR
from .estimators.one_class import OneClassSVM
from .estimators.regressors import SVR, NuSVR

_OURS = {
    kind.__name__: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
# joblib's own backends by their names, while the patch is in force. It lacks them on a platform
# that cannot start processes.
_replaced_backends: dict[str, Any] = {}
_is_patched = False


def _start_worker(initializer: Callable[..., object] | None, arguments: Any) -> None:
    patch_sklearn()
    if initializer:
        initializer(*arguments)


def _patching_workers(backend: Any) -> Any:
    """Return a subclass of a backend whose processes patch themselves before their first task.

    joblib reuses workers only if they had the same initializer, so no other worker gets a task.
    """

    def configure(self: Any, *arguments: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options  # older releases keep none
        own = given.get("initializer"), given.get("initargs", ())
        options |= {"initializer": _start_worker, "initargs": own}
        return backend.configure(self, *arguments, **options)

    return type(backend.__name__, (backend,), {"configure": configure})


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
    global _is_patched
    undo = ExitStack()
    if not _is_patched:
        _is_patched = True
        install(_OURS)
        for name in {"loky", "multiprocessing"} & BACKENDS.keys():
            _replaced_backends[name] = BACKENDS[name]
            register_parallel_backend(name, _patching_workers(BACKENDS[name]))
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
    global _is_patched
    if _is_patched:
        _is_patched = False
        install(SKLEARN_SVMS)
        while _replaced_backends:
            register_parallel_backend(*_replaced_backends.popitem())
