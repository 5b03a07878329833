"""Time fastsvm beside the installed peers, and recompute the quality of every solution.

All get the same parameters and threads. The small suite needs no data, and always uses one thread.
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from . import options, recording, suites, tables, timing
from .compare import compare
from .libraries import FASTSVM, PEERS, Library
from .options import UsageError


def select_libraries(names: list[str] | None) -> list[Library]:
    """Return fastsvm and the named peers, which by default are all that are installed."""
    if names is None:
        names = [name for name, peer in PEERS.items() if peer.version()]
    elif "none" in names and len(names) > 1:
        raise UsageError("--peers none cannot be combined with a peer's name")
    peers = [peer for name, peer in PEERS.items() if name in names]
    for peer in peers:
        if not peer.version():
            raise UsageError(f"{peer.name} is not installed; run pip install {peer.distribution}")
    return [FASTSVM, *peers]


def add_arguments(parser: ArgumentParser) -> None:
    names = suites.names()
    parser.add_argument("suites", nargs="+", choices=names, metavar="SUITE", help=", ".join(names))
    recording.add_arguments(parser)
    options.add_repeat(parser, 5)
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=[*PEERS, "none"],
        metavar="NAME",
        help=f"any of {', '.join(PEERS)}; or none (default: all that are installed)",
    )


def run(args: Namespace) -> None:
    libraries = select_libraries(args.peers)
    measure = partial(compare, libraries=libraries, repeat=args.repeat)
    report = recording.record(args, libraries, measure, repeat=args.repeat, **timing.SETTINGS)
    print(tables.speed_tables(report))
