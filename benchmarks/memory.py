"""The peak resident memory of a fastsvm fit beyond its input, read from Linux.

The bound is ``cache_size`` + 3 float64 copies of X + 256 bytes a row + 64 MiB.
A copy of a sparse X is its three CSR arrays.
"""

import ctypes
import gc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import scipy.sparse as sp

from .case import Case
from .datasets import Matrix
from .libraries import FASTSVM

SUITES = ("core", "wide", "single")
MIB = 1 << 20
CLEAR_REFS = Path("/proc/self/clear_refs")
STATUS = Path("/proc/self/status")


def check_platform() -> None:
    if not CLEAR_REFS.exists():
        raise ValueError(f"memory needs Linux's {CLEAR_REFS}, which is missing here")


def peak_bytes() -> int:
    fields = dict(line.split(":", 1) for line in STATUS.read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def reset_peak() -> None:
    gc.collect()
    # Pages that loading freed but glibc kept would serve the fit without being seen.
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
    CLEAR_REFS.write_text("5")


def size_of(X: Matrix) -> int:
    arrays = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)
    return sum(array.nbytes for array in arrays)


def measure_here(case: Case, folder: Path | None, threads: int) -> dict[str, Any]:
    X, y = case.source.load(folder)
    model = case.build(FASTSVM, threads)
    reset_peak()
    before = peak_bytes()
    model.fit(X, y)
    peak = peak_bytes() - before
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
    # A fresh process, so that no earlier fit has left memory behind to reuse.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as child:
        return child.submit(measure_here, case, folder, threads).result()
