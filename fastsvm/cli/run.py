"""`fastsvm run`: a Python program, with fastsvm's estimators in the place of scikit-learn's."""

import runpy
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from ..patching import patch_sklearn


def run(options: Namespace) -> None:
    """Run the program as Python would, so that its output, errors and exit status are its own."""
    name = options.program[0]
    sys.argv = list(options.program)
    sys.path.insert(0, str(Path.cwd() if options.module else Path(name).resolve().parent))
    exists = find_spec(name.partition(".")[0]) if options.module else Path(name).exists()
    if not exists:
        sys.exit(f"fastsvm: error: there is no {'module' if options.module else 'file'} {name}")
    patch_sklearn()
    if options.module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(name, run_name="__main__")
