"""The ``fastsvm`` command."""

import argparse
from collections.abc import Sequence

from .. import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="fastsvm",
        description="Support vector machines that are fast, exact and certified.",
    )
    parser.add_argument("--version", action="version", version=f"fastsvm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="train on real data, beside scikit-learn")
    parser.parse_args(arguments)

    from .demo import run_demo  # scikit-learn is slow to import, and --help needs none

    run_demo()
    return 0
