"""What a computation may use of this machine: threads, time and memory."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from . import _core

Listener: TypeAlias = Callable[[float, int, float], bool]
Execution: TypeAlias = tuple[int, float, Listener | None]

# The jobs that are open in this process. Adding and discarding are atomic.
_open_jobs: set[int] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_jobs.clear)


def _lines(path: Path) -> list[str]:
    """Return the lines of a file in /proc. Only a line feed ends one, whatever its names hold."""
    return os.fsdecode(path.read_bytes()).removesuffix("\n").split("\n")


def _unescaped(field: str) -> str:
    """Return a path of mountinfo as the file system and the file `cgroup` spell it.

    mountinfo writes spaces and backslashes in octal. The backslashes that systemd puts in the
    names of its units are part of those names, and stay.
    """
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _control_groups(process: Path) -> Iterator[Path]:
    """Yield the folders of the process's cgroups and of their ancestors, whose limits bind it too.

    A container may have only a part of a hierarchy mounted.
    """
    groups = _lines(process / "cgroup")
    for mount in _lines(process / "mountinfo"):
        _, _, _, root, point, *_, kind, _, options = map(_unescaped, mount.split(" "))
        for _, controllers, path in (group.split(":", 2) for group in groups):
            in_v1 = kind == "cgroup" and {*controllers.split(",")} <= {*options.split(",")}
            in_v2 = kind == "cgroup2" and not controllers
            if (in_v1 or in_v2) and Path(path).is_relative_to(root):
                inner = Path(path).relative_to(root)
                yield from (point / folder for folder in (inner, *inner.parents))


def _group_limits(process: Path = Path("/proc/self")) -> tuple[float, float]:
    """Return the processors and the bytes that cgroups allow. They write "max" or -1 for any."""
    cpus, memory = [math.inf], [math.inf]
    with suppress(ValueError, OSError):
        for group in _control_groups(process):
            for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
                with suppress(ValueError, OSError):
                    quota, period = " ".join((group / name).read_text() for name in names).split()
                    cpus.append(math.ceil(int(quota) / int(period)) if quota != "-1" else math.inf)
            for name in ("memory.max", "memory.limit_in_bytes"):
                with suppress(ValueError, OSError):
                    memory.append(int((group / name).read_text()))
    return min(cpus), min(memory)


@cache
def _cpu_limit() -> int:
    """Return the number of processors that the machine has, or fewer if cgroups set a quota."""
    return int(min(os.cpu_count() or 1, _group_limits()[0]))


def _usable_cpus() -> int:
    """Return the number of processors that may be used now. The affinity can change at any time."""
    limit = _cpu_limit()
    return min(_core.processors() or limit, limit)


@cache
def _threads_by_environment() -> int:
    """Return the limit that OMP_NUM_THREADS sets, for a build without OpenMP.

    joblib's and Dask's workers limit their threads by this variable.
    """
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() and int(first) else _cpu_limit()


def thread_count(n_jobs: int | None = None) -> int:
    """Return the threads that `n_jobs` stands for. By default, concurrent jobs share the cores."""
    if n_jobs is None:
        share = _usable_cpus() // max(len(_open_jobs), 1)
        return max(1, min(_core.allowed_threads() or _threads_by_environment(), share))
    return int(n_jobs) if n_jobs > 0 else max(1, _usable_cpus() + 1 + int(n_jobs))


class Job:
    """One fit or prediction, over however many calls into the core. A context manager.

    A listener is given the models done, the iterations and the violation about twenty
    times a second. If it returns True, the solvers stop early with a usable model.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        max_time: float | None = None,
        listener: Listener | None = None,
    ) -> None:
        self.n_jobs = n_jobs
        self.deadline = math.inf if max_time is None else time.monotonic() + max_time
        self.listener = listener
        self.n_models = 1  # binary models in the whole fit, once that is known
        self.models_done = 0  # finished by earlier calls into the core

    def __enter__(self) -> "Job":
        _open_jobs.add(id(self))
        return self

    def __exit__(self, *exception: object) -> None:
        _open_jobs.discard(id(self))

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float = 1.0, *, watched: bool = True) -> "Job":
        """Return a job for some of the work, with this share of the time that is left."""
        listener = self.report if watched and self.listener else None
        return Job(self.n_jobs, share * self.seconds_left(), listener)

    def execution(self) -> Execution:
        """Return the threads, the seconds and the listener for the next call into the core."""
        return thread_count(self.n_jobs), self.seconds_left(), self.listener and self.report

    def report(self, models_done: float, iterations: int, violation: float) -> bool:
        """Tell the listener, if there is one, and return whether it asks the fit to stop."""
        done = self.models_done + models_done
        return self.listener is not None and self.listener(done, iterations, violation)


@cache
def _memory_limit() -> float:
    """Return the smaller of the machine's memory and the cgroups' limit, where they are known."""
    limits = [_group_limits()[1]]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits)


def affordable_mebibytes(wanted: float) -> float:
    """Return the size to give a cache: what is wanted, up to half of the memory."""
    return min(wanted, _memory_limit() / 2**20 / 2)


def require_memory(n_rows: int, n_columns: int, what: str, remedy: str) -> None:
    """Refuse a float64 matrix that cannot fit, before the system kills the process."""
    needed = 8 * n_rows * n_columns
    limit = _memory_limit()
    if needed > limit:
        raise MemoryError(
            f"{what} needs a {n_rows:,} x {n_columns:,} matrix of "
            f"{needed / 2**30:,.1f} GiB, and there are {limit / 2**30:,.1f} GiB of "
            f"memory. {remedy}"
        )


def build_info() -> dict[str, Any]:
    """Return a description of the compiled core, and of how it will run here.

    Returns
    -------
    dict
        ``openmp``, ``backend``, ``precision``, ``simd`` (the instruction set in use,
        which the environment variable ``FASTSVM_SIMD`` can force), ``threads`` (what
        ``n_jobs=None`` means now) and ``compiler``.

    Examples
    --------
    >>> from fastsvm import build_info
    >>> build_info()["backend"]
    'C99'
    """
    return {
        "openmp": bool(_core.OPENMP),
        "backend": "C99",
        "precision": "float64, with float32 in early iterations",
        "simd": _core.SIMD,
        "threads": thread_count(),
        "compiler": _core.COMPILER,
    }
