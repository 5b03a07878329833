"""Runs tasks on Dask, and counts what they move. Dask is imported on first use."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._runtime import thread_count


def require_dask() -> Any:
    """Return the module dask, or raise an ImportError that says how to install it."""
    try:
        import dask.array
        import dask.sizeof
        import distributed  # noqa: F401
    except ImportError as error:
        raise ImportError('fastsvm.distributed needs Dask: pip install "fastsvm[dask]"') from error
    return dask


def identity(value: Any) -> Any:
    return value


def graph_node(value: Any) -> Any:
    """Return the value as one node of a graph, which Dask copies only once to each worker."""
    return task(partial(identity, value))


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a lazy call of the function, whose arguments Dask neither hashes nor searches."""
    return require_dask().delayed(function, pure=False, traverse=False)(*arguments)


@dataclass
class Traffic:
    """What a fit has cost. Bytes are those of the tasks' arguments and results."""

    rounds: int = 0
    passes: int = 0  # over X, or over some of its chunks
    bytes_broadcast: int = 0  # counted once, although each worker gets them
    bytes_sent: int = 0
    bytes_received: int = 0
    bytes_between_workers: int = 0
    kernel_entries: int = 0  # that the workers were asked for, some of which they may skip
    most_rows_held: int = 0  # by the driver, for one call of a solver
    seconds_waiting: float = 0.0


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Silence Dask's advice to scatter large data, which would be lost if its worker died."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
        yield


class Engine:
    """A client, or Dask's local scheduler. Leaving the context cancels all that it started."""

    def __init__(self, client: Any) -> None:
        self._dask = require_dask()
        if client is None:
            from distributed import get_client

            with suppress(ValueError):  # there is none
                client = get_client()
        self._client = client
        self._kept: list[Any] = []
        self._running: list[Any] = []
        self.traffic = Traffic()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._client is not None:
            self._client.cancel(self._running + self._kept)

    def keep(self, tasks: list[Any]) -> list[Any]:
        """Persist the tasks on the workers in place of the last that were kept, and return them.

        With no workers they stay lazy, since their results would all end up on the driver.
        """
        if self._client is None:
            return tasks
        with _large_graphs():
            kept: list[Any] = self._client.persist(tasks)
        self._kept = kept
        return kept

    @property
    def has_workers(self) -> bool:
        return self._client is not None

    def count_threads(self) -> int:
        return sum(self._client.nthreads().values()) if self.has_workers else thread_count()

    def run(self, tasks: list[Any], on_finish: Callable[[], object] = tuple) -> list[Any]:
        """Return the tasks' results. `on_finish` is called as each is known to have finished."""
        start = time.perf_counter()
        if self._client is None:
            results = list(self._dask.compute(*tasks))
            for _ in results:
                on_finish()
        else:
            from distributed import as_completed

            with _large_graphs():
                self._running = self._client.compute(tasks)
            for future in as_completed(self._running, self._client.loop):  # type: ignore[no-untyped-call]
                if future.status != "finished":
                    break
                on_finish()
            results = self._client.gather(self._running)
            self._running = []
        self.traffic.seconds_waiting += time.perf_counter() - start
        self.traffic.bytes_received += sum(map(self._dask.sizeof.sizeof, results))
        return results

    def sweep(
        self, function: Callable[..., Any], work: list[tuple[Any, Any]], shared: Any = None
    ) -> list[Any]:
        """Return function(own, chunk, shared) for each pair (chunk, own) in `work`."""
        if not work:
            return []
        sizeof = self._dask.sizeof.sizeof
        self.traffic.passes += 1
        self.traffic.bytes_broadcast += sizeof(shared)
        self.traffic.bytes_sent += sum(sizeof(own) for _, own in work)
        common = graph_node(shared)
        return self.run([task(partial(function, own), chunk, common) for chunk, own in work])
