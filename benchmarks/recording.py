"""Runs the cases of some suites one after another, and saves the results as JSON."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import environment, options, suites
from .case import Case
from .compare import geometric_means
from .libraries import Library


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser)
    options.add_threads(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.json", help="save every figure")


def _save(report: dict[str, Any], path: Path | None) -> None:
    if path is None:
        return
    try:
        path.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise options.UsageError(str(error)) from error


def record(
    args: Namespace,
    libraries: Sequence[Library],
    measure: Callable[[Case, Path | None, int], dict[str, Any]],
    **settings: Any,
) -> dict[str, Any]:
    """Return the report of a run, with `measure(case, folder, threads)` for each chosen case."""
    cases = suites.chosen_cases(args.suites, args.case, args.data)
    results: list[dict[str, Any]] = []
    report: dict[str, Any] = {
        "settings": {
            "suites": args.suites,
            "threads": args.threads,
            "peers": [peer.name for peer in libraries[1:]],
            **settings,
        },
        **environment.describe(libraries),
        "cases": results,
    }
    # Saving now finds an unwritable path before minutes of work.
    _save(report, args.output)
    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr)
        results.append(measure(case, args.data, case.threads or args.threads))
        report["geometric_means"] = geometric_means(results)
        # Saving after every case lets an interrupted run keep what it measured.
        _save(report, args.output)
    return report
