"""scikit-learn's own SVMs, as they were before `patch_sklearn` could put others in their place."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sklearn.svm

_NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")


def _installed() -> dict[str, Any]:
    return {name: getattr(sklearn.svm, name) for name in _NAMES}


SKLEARN_SVMS = _installed()


def install(classes: Mapping[str, Any]) -> None:
    """Put these classes in `sklearn.svm`. Pickles name an inner module, which keeps its own."""
    vars(sklearn.svm).update(classes)


@contextmanager
def unpatched() -> Iterator[None]:
    """Let the modules that are imported in this block bind scikit-learn's own classes."""
    before = _installed()
    install(SKLEARN_SVMS)
    try:
        yield
    finally:
        install(before)
