"""The hardware and software behind a run, without anything that names the machine."""

import platform
from collections.abc import Sequence
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_info

from .libraries import FASTSVM, Library

POOL_FIELDS = ("internal_api", "version", "architecture")


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def describe(libraries: Sequence[Library]) -> dict[str, Any]:
    build = import_module(FASTSVM.module).build_info()
    versions = {each.distribution: each.version() for each in libraries}
    for distribution in ("scikit-learn", "numpy", "scipy"):
        versions[distribution] = metadata.version(distribution)
    return {
        "hardware": {
            "cpu": cpu_name(),
            "architecture": platform.machine(),
            "available_cpus": joblib.cpu_count(),
            "system": platform.system(),
        },
        "versions": {**versions, "python": platform.python_version()},
        "build_info": build,
        "thread_pools": [{key: pool.get(key) for key in POOL_FIELDS} for pool in threadpool_info()],
    }
