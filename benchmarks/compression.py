"""What small models keep of their accuracy, on rows that neither they nor the originals have seen.

It compresses SVCs of letter, with and without their training rows, and the automatic models of the
accuracy suite, with theirs.
"""

import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, compress
from fastsvm.io.c.export import footprint

from . import accuracy, options
from .datasets import path_of
from .tables import markdown
from .timing import least_seconds

LIMITS = {
    "30 vectors": {"n_vectors": 30},
    "100 vectors": {"n_vectors": 100},
    "300 vectors": {"n_vectors": 300},
    "64 KB": {"max_bytes": 2**16},
}
TABLE_VECTORS = 300


def _letter_rows(folder: Path) -> Iterator[list[str]]:
    stored = np.load(path_of("letter", folder))
    X, y, tests = stored["X"], stored["y"], (stored["X_test"], stored["y_test"])
    for svm in SVC(), SVC(C=10, multi_class="ovr"):
        model = make_pipeline(StandardScaler(), svm).fit(X, y)
        whole = f"{model.score(*tests):.3f}"
        yield [f"`{svm}`", f"{footprint(model).constants:,}", whole, whole, ""]
        for name, limit in LIMITS.items():
            start = time.perf_counter()
            small = compress(model, X=X, y=y, **limit)
            seconds = time.perf_counter() - start
            scores = (f"{each.score(*tests):.3f}" for each in (small, compress(model, **limit)))
            yield [name, f"{footprint(small).constants:,}", *scores, f"{seconds:.1f}"]


def letter(args: Namespace) -> str:
    headings = ["Model", "Bytes", "Accuracy, with rows", "Without rows", "Seconds, with rows"]
    return markdown(headings, list(_letter_rows(args.data)))


def _table_ratios(name: str, args: Namespace) -> list[float]:
    frame, y = accuracy.load(name, args.data)
    train, test = accuracy.split(len(y), args.rows, args.seed)
    regresses, new = name in accuracy.REGRESSIONS, frame.iloc[test]
    model = accuracy.automatic(frame, regresses)[0].fit(frame.iloc[train], y[train])
    small = compress(model, TABLE_VECTORS, frame.iloc[train], y[train])
    prepared = model.prepare(new)
    before, after = (
        np.array(
            [
                accuracy.judged(each, new, y[test], regresses, 0.0).error,
                least_seconds(each.estimator_.predict, prepared, repeat=9),
                least_seconds(each.predict, new, repeat=9),
            ]
        )
        for each in (model, small)
    )
    return [after[0] / before[0], *(before[1:] / after[1:])]


def tables(args: Namespace) -> str:
    names = [*accuracy.CLASSIFICATIONS, *accuracy.REGRESSIONS]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unseen categories")
        ratios = [_table_ratios(name, args) for name in names]
    rows = zip([*names, "**Geometric mean**"], [*ratios, gmean(ratios)], strict=True)
    cells = [[name, f"{a:.3f}", f"{b:.1f}x", f"{c:.1f}x"] for name, (a, b, c) in rows]
    return markdown(["Table", "Error, over its own", "Speed-up of the SVM", "Of `predict`"], cells)


PARTS = {part.__name__: part for part in (letter, tables)}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, list(PARTS))
    options.add_rows(parser, 5000)
    parser.add_argument("--seed", type=int, default=0, help="of the tables' splits")


def run(args: Namespace) -> None:
    print(*(PARTS[name](args) for name in options.chosen(list(PARTS), args.case)), sep="\n\n")
