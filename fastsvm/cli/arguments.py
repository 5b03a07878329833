"""The command's options and help. It imports nothing slow."""

import codecs
import math
from argparse import (
    REMAINDER,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Sequence
from typing import Any

from .. import __version__, _core

_EXAMPLES = {
    "fastsvm": """\
  fastsvm demo
  fastsvm train flowers.xlsx -o flowers.fsvm
  fastsvm evaluate flowers.fsvm test.csv
  fastsvm predict flowers.fsvm new.csv -o species.csv
  fastsvm export flowers.fsvm -o flowers.c
  fastsvm inspect flowers.fsvm
  fastsvm run analysis.py""",
    "train": """\
  fastsvm train sonar.csv                       the label is the last column
  fastsvm train wine.csv --target quality --task regress --tune --cv 5
  fastsvm train survey.csv --ignore comment --plot fit.png
  fastsvm train sonar.csv --kernel rbf          a plain SVM, not the automatic model
  fastsvm train sensors.csv --task outliers --nu 0.01
  fastsvm train heart_scale --no-scale --C 2 --gamma 0.125""",
    "predict": """\
  fastsvm predict model.fsvm new.csv > predictions.csv
  fastsvm predict model.fsvm test.csv -o predictions.csv --probability
  fastsvm predict heart_scale.model heart_scale --json""",
    "evaluate": """\
  fastsvm evaluate model.fsvm test.csv --plot test.png""",
    "explain": """\
  fastsvm explain model.fsvm data.csv --plot importance.png""",
    "export": """\
  fastsvm export model.fsvm -o model.onnx
  fastsvm export model.fsvm -o model.c --vectors 200
  fastsvm export model.fsvm -o model.c --max-bytes 65536 --data train.csv""",
    "inspect": """\
  fastsvm inspect model.fsvm
  fastsvm inspect heart_scale.model --json""",
    "run": """\
  fastsvm run analysis.py --subject 3
  fastsvm run -m pytest tests""",
}
_DATA = "CSV, a workbook, Parquet, ARFF or LIBSVM data, or - for standard input"
_MODEL = "a model file of fastsvm or LIBSVM"


def _value(convert: Callable[[str], Any], test: Callable[[Any], Any], expected: str) -> Any:
    def checked(text: str) -> Any:
        try:
            if test(value := convert(text)):
                return value
        except (ValueError, LookupError):
            pass
        raise ArgumentTypeError(f"must be {expected}, not {text!r}")

    return checked


def _whole(least: int) -> Any:
    return _value(int, lambda value: least <= value < 2**31, f"a whole number from {least}")


_POSITIVE = _value(float, lambda value: value > 0, "a number above 0")
_SHARE = _value(float, lambda value: 0 < value < 1, "a number between 0 and 1")
_NON_NEGATIVE = _value(float, lambda value: 0 <= value < math.inf, "a number from 0")
_GAMMA = _value(
    lambda text: text if text in ("scale", "auto", "gram_variance") else float(text),
    lambda value: isinstance(value, str) or 0 <= value < math.inf,
    "scale, auto, gram_variance or a number from 0",
)
_DELIMITER = _value(
    lambda text: {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text),
    lambda value: len(value) == 1 and value.isascii() and value not in '"\r\n',
    "one character, tab or space",
)
_ENCODING = _value(
    lambda text: codecs.lookup(text).name,
    lambda name: "a".encode(name),
    "an encoding such as utf-8 or cp1251",
)


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how DATA is written (worked out unless given)").add_argument
    add("--header", action=BooleanOptionalAction, help="whether the columns have names")
    add("--delimiter", type=_DELIMITER, metavar="CHAR", help="a character, tab or space")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark: a point or a comma")
    add("--encoding", type=_ENCODING, metavar="NAME", help="such as cp1252 or gbk")
    add("--sheet", metavar="NAME", help="of a workbook. By default the first visible one")
    add("--no-totals", dest="totals", action="store_false", help="no row sums up the others")
    add("--zero-based", action="store_true", help="LIBSVM data counts its features from 0")


def reading_options(options: Namespace) -> dict[str, Any]:
    """Return the options that say how a table is written."""
    return {name: getattr(options, name) for name in ("sheet", "delimiter", "decimal", "header")}


def _add_columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns, by name or by position from 1").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--target", **repeated, help="what to predict (default: the last); repeat for several")
    add("--group", metavar="COLUMN", help="rows that share its value are held out together")
    add("--weight", metavar="COLUMN", help="how many rows each row counts for")
    add("--ignore", **repeated, help="leave it out; repeat for more")
    add("--text", **repeated, help="take its cells as words, even 12 or NA")
    add("--free-text", **repeated, help="learn from its words, though they are few")
    add("--keep", **repeated, help="use it, though it looks like row names or dates")
    add(
        "--missing",
        choices=["error", "drop", "median"],
        help="stop at a missing value (a plain SVM's default), drop its row, or fill it in (the "
        "automatic model's default)",
    )


def _add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("any model").add_argument
    add("--task", choices=["classify", "regress", "outliers"], help="default: by the target")
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--scoring", metavar="NAME", help="a scikit-learn scorer, to report and to choose by")
    folds = _value(int, lambda value: value == 0 or value > 1, "0, or a whole number from 2")
    add("--cv", type=folds, metavar="K", help="folds to score by (default: 5), or 0 for none")
    add("--seed", type=_whole(0), default=0, help="chooses the held-out rows (default: 0)")


def _add_plain_model(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "a plain SVM", "Without any of these, a table with one target gets AutoSVC or AutoSVR."
    ).add_argument
    add("--kernel", choices=list(_core.term_parameters()), help="default: rbf")
    add("--C", "-C", type=_POSITIVE, help="the price of an error (default: 1)")
    add("--gamma", type=_GAMMA, help="a number, auto, gram_variance or scale (default)")
    add("--degree", type=_whole(0), help="of the poly kernel (default: 3)")
    add(
        "--coef0",
        type=_value(float, math.isfinite, "a number"),
        help="of the poly and sigmoid kernels (default: 0)",
    )
    add("--epsilon", type=_NON_NEGATIVE, help="free error in the scaled target (default: 0.1)")
    add(
        "--nu",
        type=_value(float, lambda value: 0 < value <= 1, "above 0 and at most 1"),
        help="the largest share of outliers (default: 0.05)",
    )
    add("--no-scale", dest="scale", action="store_false", help="do not standardise")
    add(
        "--no-probability",
        dest="probability",
        action="store_false",
        help="train faster, and do without `predict --probability`",
    )
    add("--tune", action="store_true", help="search for C, gamma and epsilon, unless given")
    add("--search", choices=["pruned", "fast", "grid"], help="of --tune (default: pruned)")
    add("--local", action=BooleanOptionalAction, help="a model for each region (default: by size)")


def asks_for_plain_model(options: Namespace) -> bool:
    """Return whether `train` was given any option that only a plain SVM has."""
    _add_plain_model(parser := ArgumentParser())
    defaults = vars(parser.parse_args([]))
    return any(getattr(options, name) != default for name, default in defaults.items())


def _add_train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("-o", "--output", metavar="MODEL", help="default: a new file, DATA's name with .fsvm")
    add("--plot", metavar="FILE", help="draw the held-out rows, as .png, .svg or .pdf")
    add("--threads", type=_whole(1), metavar="N", help="default: all")
    _add_columns(parser)
    _add_model(parser)
    _add_plain_model(parser)
    _add_reading(parser)


def _add_model_and_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    _add_new_data(parser)


def _add_new_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--missing",
        choices=["error", "drop", "median"],
        help="stop at a missing value, skip its row, or fill it in (default: as in training)",
    )
    add("--target", metavar="COLUMN", help="holds the answers (default: as in training)")
    add("--range", metavar="FILE", help="a LIBSVM model's scaling (default: one beside it)")
    add("--no-range", dest="range", action="store_const", const=False, help="use none")
    _add_reading(parser)


def _add_predict(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=lambda name: None if name == "-" else name,
        metavar="FILE",
        help="default: standard output",
    )
    add("--probability", action="store_true", help="add each class's probability")
    add("--scores", action="store_true", help="add the decision values")
    add("--threshold", type=_SHARE, metavar="P", help="say the second class from this probability")
    add("--interval", type=_SHARE, metavar="LEVEL", help="add limits that hold this share, as 0.9")
    add("--id", metavar="COLUMN", help="copy this column to the output")
    _add_model_and_data(parser)


def _add_evaluate(parser: ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw the result, as .png, .svg or .pdf")
    parser.add_argument("--weight", metavar="COLUMN", help="how many rows each row counts for")
    _add_model_and_data(parser)


def _add_explain(parser: ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw the result, as .png, .svg or .pdf")
    _add_model_and_data(parser)


def _add_export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("-o", "--output", required=True, metavar="FILE", help=".onnx, .c, or .model for LIBSVM")
    add("--float32", action="store_true", help="C or ONNX with no float64 in it")
    limit = parser.add_mutually_exclusive_group().add_argument
    limit("--vectors", type=_whole(1), metavar="N", help="first compress it to this many")
    limit(
        "--max-bytes", type=_whole(1), metavar="N", help="or to float32 C with so many of constants"
    )
    add("--data", metavar="FILE", help="the training rows, to fit the vectors to and to score on")
    _add_new_data(parser)


def _add_inspect(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)


def _style(name: str) -> dict[str, Any]:
    return {
        "epilog": f"examples:\n{_EXAMPLES[name]}",
        "formatter_class": RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def parse(arguments: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="fastsvm",
        description="Support vector machines that are fast, exact and certified.",
        **_style("fastsvm"),
    )
    parser.add_argument("--version", action="version", version=f"fastsvm {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands.add_parser("demo", help="train on real data, beside scikit-learn")
    for name, add_options, purpose, usage in (
        ("train", _add_train, "fit a model to a file, and save it", "DATA [options]"),
        ("evaluate", _add_evaluate, "score a model on a file", "MODEL DATA [options]"),
        ("predict", _add_predict, "predict each row of a file", "MODEL DATA [options]"),
        ("explain", _add_explain, "rank the columns by their effect", "MODEL DATA [options]"),
        ("export", _add_export, "write a model for other programs", "MODEL -o FILE [options]"),
        ("inspect", _add_inspect, "describe a model file", "MODEL [--json]"),
    ):
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.",
            usage=f"%(prog)s {usage}",
            **_style(name),
        )
        command.add_argument("--json", action="store_true", help="print one JSON object")
        add_options(command)
    purpose = "run a Python program with fastsvm in place of sklearn.svm"
    usage = "%(prog)s (SCRIPT | -m MODULE) [ARGUMENT ...]"
    run = commands.add_parser("run", help=purpose, usage=usage, **_style("run"))
    run.add_argument("-m", dest="module", action="store_true", help="it is a module, as for python")
    run.add_argument("program", nargs=REMAINDER, metavar="SCRIPT", help="and then its arguments")
    options = parser.parse_args(arguments)
    if options.command == "run" and not options.program:
        run.error("name a script, or -m and a module")
    return options
