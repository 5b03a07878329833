"""The one entry point: ``python -m benchmarks NAME [OPTION ...]``.

A benchmark is a module with `add_arguments(parser)` and `run(args)`. `run` may return True to say
that a figure missed its bound. Only the chosen module is imported, since several need optional
packages and some measure the memory of this process.
"""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

from . import suites
from .options import UsageError

BENCHMARKS = {
    "accuracy": "AutoSVC and AutoSVR on real tables, beside gradient boosting",
    "approximations": "feature maps beside the exact RBF fit",
    "ceiling": "the most that many cores could gain",
    "chart": "draw the speed-ups of a saved run of suites",
    "cluster": "distributed fits on worker processes",
    "compression": "what small models keep of their accuracy",
    "corners": "unusual work beside scikit-learn",
    "equal_objective": "LinearSVC beside multi-core LIBLINEAR, at the same quality",
    "files": "the command line on a large CSV file",
    "float32": "the float32 exports beside their models, on real tables",
    "floor": "each fit beside one pass over its kernel values",
    "instruments": "kernel matrices, gradients and feature maps",
    "large": "half a million rows and more",
    "memory": "the peak memory of fits",
    "overheads": "probabilities, warm starts and parallel searches beside a plain fit",
    "race": "random problems beside scikit-learn",
    "resampling": "searchlights and permutation tests behind a scaler",
    "scaling": "from one row to a million, and from one thread to two",
    "search": "SVCCV and SVRCV beside scikit-learn's searches",
    "workflows": "domain kernels, several outputs and resampling",
}


def make_parser() -> ArgumentParser:
    """Return the parser that reads the benchmark's name, and whose help lists all the names."""
    listing = "\n".join(f"  {name:16}{summary}" for name, summary in BENCHMARKS.items())
    parser = ArgumentParser(
        "python -m benchmarks",
        usage="%(prog)s NAME [OPTION ...]",
        description="Markdown tables go to standard output, and progress to standard error.",
        epilog="suites, which time fits and predictions beside other libraries (name one or more):"
        f"\n  {', '.join(suites.names())}\n\nother benchmarks:\n{listing}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    names = [*suites.names(), *BENCHMARKS]
    parser.add_argument("name", choices=names, metavar="NAME", help="NAME --help lists its options")
    return parser


def main(arguments: list[str]) -> int:
    """Run the benchmark that the first argument names, and return the exit status."""
    name = make_parser().parse_args(arguments[:1]).name
    if name in BENCHMARKS:
        module = import_module(f"{__package__}.{name}")
        command = f"python -m benchmarks {name}"
        arguments = arguments[1:]
    else:
        module = import_module(f"{__package__}.speed")
        command = "python -m benchmarks"
    parser = ArgumentParser(command, description=module.__doc__)
    module.add_arguments(parser)
    try:
        return 1 if module.run(parser.parse_args(arguments)) else 0
    except UsageError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
