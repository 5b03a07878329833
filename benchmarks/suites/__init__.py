"""The workloads. Every module here is a suite, and lists its cases in ``CASES``."""

import pkgutil
from importlib import import_module

from ..case import Case


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def cases(suite: str) -> list[Case]:
    return list(import_module(f"{__name__}.{suite}").CASES)
