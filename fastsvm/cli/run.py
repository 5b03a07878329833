"""`fastsvm run`: a Python program, with fastsvm's estimators in the place of scikit-learn's."""

import runpy
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from ..patching import patch_sklearn


def _is_module(name: str) -> bool:
    package = name.rpartition(".")[0]
    return (not package or _is_module(package)) and find_spec(name) is not None


def run(options: Namespace) -> None:
    """Run the program as Python would, so that its output, errors and exit status are its own."""
    name = options.program[0]
    sys.argv = list(options.program)
    sys.path.insert(0, str(Path.cwd() if options.module else Path(name).resolve().parent))
    patch_sklearn()  # before the search for a module imports its package
    if not (_is_module(name) if options.module else Path(name).exists()):
        sys.exit(f"fastsvm: error: there is no {'module' if options.module else 'file'} {name}")
    if options.module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(Path(name).absolute()), run_name="__main__")
