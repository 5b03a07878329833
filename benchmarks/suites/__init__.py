"""The workloads. Every module here is a suite, and lists its cases in ``CASES``."""

import pkgutil
from importlib import import_module
from pathlib import Path

from ..case import Case
from ..options import chosen


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def chosen_cases(suites: list[str], wanted: list[str] | None, folder: Path | None) -> list[Case]:
    """Return the wanted cases of these suites, having checked that their data is in the folder."""
    modules = [import_module(f"{__name__}.{suite}") for suite in dict.fromkeys(suites)]
    known = [case for module in modules for case in module.CASES]
    selected = chosen([case.name for case in known], wanted)
    cases = [case for case in known if case.name in selected]
    for case in cases:
        case.source.check(folder)
    return cases
