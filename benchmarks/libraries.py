"""The libraries under comparison."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any


class FallbackError(Exception):
    """A library handed the work to another, so the time would not be its own."""


@dataclass(frozen=True)
class Library:
    name: str
    distribution: str
    module: str
    takes_n_jobs: bool = True
    has_own_predict: bool = True

    def version(self) -> str | None:
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None

    def provides(self, estimator: str) -> bool:
        return hasattr(import_module(self.module), estimator)

    def build(self, estimator: str, params: Mapping[str, Any], threads: int) -> Any:
        jobs = {"n_jobs": threads} if self.takes_n_jobs else {}
        return getattr(import_module(self.module), estimator)(**params, **jobs)

    def fit_arguments(self, X: Any, y: Any) -> tuple[Any, ...]:
        """Return the data in the form that the library trains on. Making it is not timed."""
        return X, y

    def limit_threads(self, threads: int) -> None:
        """Limit any thread pool that threadpoolctl cannot reach."""

    @contextmanager
    def own_code_only(self) -> Iterator[None]:
        """Raise `FallbackError` unless the enclosed calls ran this library's code."""
        yield


class Intelex(Library):
    def limit_threads(self, threads: int) -> None:
        # n_jobs alone would resize oneDAL's pool twice in every timed call.
        import_module("daal4py").daalinit(threads)

    @contextmanager
    def own_code_only(self) -> Iterator[None]:
        # It falls back to scikit-learn silently: only its log tells which code ran.
        messages: list[str] = []

        def capture(record: logging.LogRecord) -> bool:
            messages.append(record.getMessage())
            return False

        logger = logging.getLogger("sklearnex")
        level = logger.level
        logger.setLevel(logging.INFO)
        logger.addFilter(capture)
        try:
            yield
        finally:
            logger.removeFilter(capture)
            logger.setLevel(level)
        log = "\n".join(messages)
        if "running accelerated version" not in log or "fallback" in log:
            raise FallbackError("fell back to scikit-learn")


class IntelexSingle(Intelex):
    """scikit-learn-intelex on float32 rows, on which it also computes in float32."""

    def fit_arguments(self, X: Any, y: Any) -> tuple[Any, ...]:
        return X.astype("float32"), y


class Liblinear(Library):
    def fit_arguments(self, X: Any, y: Any) -> tuple[Any, ...]:
        # Its Python interface copies the data slowly, which is no part of its training.
        return import_module(self.module).convert(X, y)


class Fastsvm(Library):
    def version(self) -> str:
        # A build folder on the path has no distribution to ask.
        return import_module(self.module).__version__


class OneThread(Fastsvm):
    def build(self, estimator: str, params: Mapping[str, Any], threads: int) -> Any:
        return super().build(estimator, params, 1)


FASTSVM = Fastsvm("fastsvm", "fastsvm", "fastsvm")
PEERS = {
    peer.name: peer
    for peer in (
        Library("scikit-learn", "scikit-learn", "sklearn.svm", takes_n_jobs=False),
        Intelex("intelex", "scikit-learn-intelex", "sklearnex.svm"),
        IntelexSingle(
            "intelex-float32", "scikit-learn-intelex", "sklearnex.svm", has_own_predict=False
        ),
        OneThread("one-thread", "fastsvm", "fastsvm", has_own_predict=False),
        Liblinear(
            "liblinear",
            "liblinear-multicore",
            f"{__package__}.liblinear_adapter",
            # Its predict is a Python loop over rows, which would flatter any rival.
            has_own_predict=False,
        ),
    )
}
