"""The options that benchmarks share, and the error for a value that cannot be used."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection
from pathlib import Path
from typing import Any

import joblib


class UsageError(ValueError):
    """The command cannot run as it was given. The entry point prints this without a traceback."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def add_count(parser: ArgumentParser, flag: str, default: Any, meaning: str) -> None:
    """Add an option that takes a positive integer, or several if its default is a list."""
    parser.add_argument(
        flag,
        type=positive,
        nargs="+" if isinstance(default, list) else None,
        default=default,
        metavar="N",
        help=meaning if default is None else f"{meaning} (default: %(default)s)",
    )


def add_data(parser: ArgumentParser) -> None:
    meaning = "folder of .npz data sets, laid out as benchmarks/datasets.py describes"
    parser.add_argument("--data", type=Path, metavar="DIR", help=meaning)


def add_repeat(parser: ArgumentParser, default: int) -> None:
    add_count(parser, "--repeat", default, "timed runs")


def add_threads(parser: ArgumentParser) -> None:
    add_count(parser, "--threads", joblib.cpu_count(), "threads allowed to every library")


def add_rows(parser: ArgumentParser, default: int | None = None) -> None:
    add_count(parser, "--rows", default, "rows to use; fewer make a quick trial")


def add_cases(parser: ArgumentParser, names: Collection[str] = ()) -> None:
    meaning = f"run only these cases: {', '.join(names)}" if names else "run only these cases"
    parser.add_argument("--case", nargs="+", action="extend", metavar="NAME", help=meaning)


def chosen(names: Collection[str], wanted: list[str] | None) -> list[str]:
    """Return the names that `--case` asked for, in their own order, or by default all."""
    unknown = [name for name in wanted or () if name not in names]
    if unknown:
        raise UsageError(f"no case named {', '.join(unknown)}; choose from {', '.join(names)}")
    return [name for name in names if not wanted or name in wanted]
