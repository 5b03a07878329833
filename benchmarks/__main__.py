"""The command line: ``python -m benchmarks SUITE...``."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import joblib

from . import environment, memory, suites, tables, timing
from .case import Case
from .compare import compare, geometric_means
from .libraries import FASTSVM, PEERS, Library

DESCRIPTION = """\
Time fastsvm beside the installed peers, with the same parameters and threads, and
recompute the quality of every solution. Markdown tables go to standard output and
progress to standard error."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=DESCRIPTION)
    parser.add_argument(
        "suites",
        nargs="+",
        metavar="SUITE",
        choices=[*suites.names(), "memory"],
        help=f"any of {', '.join(suites.names())}; or memory alone, which measures "
        "the peak memory of fastsvm's core, wide and single fits (Linux only) and exits "
        "with status 1 if one is over its bound",
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="folder of .npz data sets, laid out as benchmarks/datasets.py describes; "
        "the small suite needs none",
    )
    parser.add_argument(
        "--repeat",
        type=positive,
        default=5,
        metavar="N",
        help="timed runs after the warm-up (default: %(default)s)",
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE.json", help="save every figure as JSON"
    )
    parser.add_argument(
        "--case",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="run only these cases",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=[*PEERS, "none"],
        metavar="NAME",
        help=f"any of {', '.join(PEERS)}; or none (default: all that are installed)",
    )
    parser.add_argument(
        "--threads",
        type=positive,
        default=joblib.cpu_count(),
        metavar="N",
        help="threads allowed to every library (default: %(default)s, all available); "
        "the small suite always uses one",
    )
    return parser


def select_cases(args: argparse.Namespace) -> list[Case]:
    names = list(dict.fromkeys(args.suites))
    if names == ["memory"]:
        names = list(memory.SUITES)
    elif "memory" in names:
        raise ValueError("memory cannot be combined with a suite; run it alone")
    cases = [case for name in names for case in suites.cases(name)]
    if args.case:
        known = [case.name for case in cases]
        if unknown := [name for name in args.case if name not in known]:
            raise ValueError(f"no case named {', '.join(unknown)}; choose from {', '.join(known)}")
        cases = [case for case in cases if case.name in args.case]
    return cases


def select_libraries(names: list[str] | None) -> list[Library]:
    if names is None:
        names = [name for name, peer in PEERS.items() if peer.version()]
    elif names == ["none"]:
        names = []
    elif "none" in names:
        raise ValueError("--peers none cannot be combined with a peer's name")
    peers = [peer for name, peer in PEERS.items() if name in names]
    for peer in peers:
        if not peer.version():
            raise ValueError(f"{peer.name} is not installed; run pip install {peer.distribution}")
    return [FASTSVM, *peers]


def save(report: dict[str, Any], path: Path | None) -> None:
    if path is not None:
        path.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    measure_memory = "memory" in args.suites
    try:
        cases = select_cases(args)
        libraries = select_libraries(["none"] if measure_memory else args.peers)
        for case in cases:
            case.source.check(args.data)
        if measure_memory:
            memory.check_platform()
        results: list[dict[str, Any]] = []
        report: dict[str, Any] = {
            "settings": {
                "suites": args.suites,
                "repeat": args.repeat,
                "threads": args.threads,
                "peers": [peer.name for peer in libraries[1:]],
                **timing.SETTINGS,
            },
            **environment.describe(libraries),
            "cases": results,
        }
        # Now, so that an unwritable path is found before minutes of work.
        save(report, args.output)
    except (ValueError, OSError) as error:
        parser.error(str(error))

    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr)
        threads = case.threads or args.threads
        if measure_memory:
            results.append(memory.measure(case, args.data, threads))
        else:
            results.append(compare(case, args.data, libraries, threads, args.repeat))
            report["geometric_means"] = geometric_means(results)
        # After every case, so that an interrupted run keeps what it measured.
        save(report, args.output)

    if measure_memory:
        print(tables.memory_table(results))
        return 0 if all(result["within_bound"] for result in results) else 1
    print(tables.speed_tables(report))
    return 0


if __name__ == "__main__":
    sys.exit(main())
