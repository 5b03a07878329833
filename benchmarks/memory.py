"""The peak resident memory of the core, wide and single suites' fits beyond their input (Linux).

The bound is ``cache_size`` + 3 float64 copies of X + 256 bytes a row + 64 MiB.
A copy of a sparse X is its three CSR arrays. The exit status is 1 if a peak is over its bound.
"""

import ctypes
import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import scipy.sparse as sp

from . import recording
from .case import Case
from .datasets import Matrix
from .libraries import FASTSVM
from .options import UsageError
from .tables import MIB, memory_table

SUITES = ["core", "wide", "single"]
CLEAR_REFS = Path("/proc/self/clear_refs")
STATUS = Path("/proc/self/status")


def check_platform() -> None:
    if not CLEAR_REFS.exists():
        raise UsageError(f"memory needs Linux's {CLEAR_REFS}, which is missing here")


def peak_bytes() -> int:
    fields = dict(line.split(":", 1) for line in STATUS.read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def added_peak_bytes(call: Callable[..., Any], *arguments: Any) -> int:
    """Make one call, and return how far it raised the resident memory at its peak."""
    gc.collect()
    # Pages that loading freed but glibc kept would serve the fit without being seen.
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
    CLEAR_REFS.write_text("5")
    before = peak_bytes()
    call(*arguments)
    return peak_bytes() - before


def in_fresh_process(call: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of a call in a new process, which has no earlier fit's memory to reuse."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
        return child.submit(call, *arguments).result()


def size_of(X: Matrix) -> int:
    arrays = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)
    return sum(array.nbytes for array in arrays)


def measure_here(case: Case, folder: Path | None, threads: int) -> dict[str, Any]:
    X, y = case.source.load(folder)
    model = case.build(FASTSVM, threads)
    peak = added_peak_bytes(model.fit, X, y)
    bound = int(getattr(model, "cache_size", 0) * MIB) + 3 * size_of(X) + 256 * len(y) + 64 * MIB
    return {
        "name": case.name,
        "estimator": case.estimator,
        "params": dict(case.params),
        "shape": X.shape,
        "threads": threads,
        "input_bytes": size_of(X),
        "peak_bytes": peak,
        "bound_bytes": bound,
        "within_bound": peak <= bound,
    }


def measure(case: Case, folder: Path | None, threads: int) -> dict[str, Any]:
    return in_fresh_process(measure_here, case, folder, threads)


def print_peaks(results: list[dict[str, Any]]) -> bool:
    """Print the results of `measure`, and return whether any is over its bound."""
    print(memory_table(results))
    return not all(result["within_bound"] for result in results)


def add_arguments(parser: ArgumentParser) -> None:
    recording.add_arguments(parser)
    parser.set_defaults(suites=SUITES)


def run(args: Namespace) -> bool:
    check_platform()
    return print_peaks(recording.record(args, [FASTSVM], measure)["cases"])
