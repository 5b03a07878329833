"""The ``fastsvm`` command."""

import io
import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .arguments import parse

_MODULES = {"inspect": "describe"}  # the others have modules of their own names
_EXTRAS = dict.fromkeys(["pandas", "chardet", "dateutil", "pyarrow", "python_calamine"], "cli")
_EXTRAS["matplotlib"] = "plot"
# As a shell reports a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    # A search names the parameter that holds its grid, and here each is an option.
    message = re.sub(r"Extend (C|gamma|epsilon)s\.", r"Try a --\1 beyond it.", str(message))
    print(f"fastsvm: warning: {message}", file=sys.stderr)


def _run(options: Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack a label's letters. A file or a pipe gets them all, as with -o.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("default", UserWarning)
        # The reader has said so already, with the row's number in the file.
        warnings.filterwarnings("ignore", "Unseen categories in the column")
        # It is imported only now: scikit-learn is slow to load, and --help needs none of it.
        import_module(f"{__name__}.{_MODULES.get(options.command, options.command)}").run(options)
    sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its status: 0, or 1 for bad input, or 2 for bad usage."""
    options = parse(arguments)
    if options.command == "run":  # its streams, warnings and errors are the program's own
        import_module(f"{__name__}.run").run(options)
        return 0
    try:
        _run(options)
    except KeyboardInterrupt:
        print("fastsvm: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, so the last flush must not complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        problem = f'this needs {error.name}. Run: pip install "fastsvm[{_EXTRAS[error.name]}]"'
    except ImportError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, MemoryError) as error:
        problem = str(error) or "there is not enough memory. Try fewer rows or columns."
    else:
        return 0
    print(f"fastsvm: error: {problem}", file=sys.stderr)
    return 1
