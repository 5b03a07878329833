"""Reads LIBSVM data, a chunk at a time."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .._types import Matrix
from ..io.svmlight import parse_lines
from ..table.read.source import Source
from ..table.read.table import NAMED_FORMATS

CHUNK_CHARACTERS = 2**22
_LABEL, _PAIR = r"[-+]?[\w.]+([eE][-+]\d+)?|\d+(,\d+)+|\?", r"(qid|\d+):[-+.\w]+(,\d+)?"
# Strict enough that a table's "2024-01-05 12:30,4.5" is no such line, and nor is "12:30".
_WITH_PAIRS = re.compile(rf"({_LABEL}|{_PAIR})\s+{_PAIR}(\s+\d+:|$)|\d+:[-+]?\d*\.\d+$")
_SHORT = re.compile(rf"[-+.\deE?]+|{_PAIR}")


def is_libsvm(source: Source, delimiter: str | None) -> bool:
    """Return whether most of a file's first lines are a label and pairs, or either alone."""
    if delimiter or source.suffix in NAMED_FORMATS:
        return False
    with source.open() as stream:
        lines = list(islice(filter(None, (line.partition("#")[0].strip() for line in stream)), 100))
    others = [line for line in lines if not _WITH_PAIRS.match(line)]
    n_foreign = sum(not _SHORT.fullmatch(line) for line in others)
    return len(others) < len(lines) and 2 * n_foreign < len(lines)


def read_sparse_chunks(source: Source) -> Iterator[tuple[Matrix, Any]]:
    """Yield chunks of features, with index i in column i, and their labels by line number."""
    with source.open() as stream:
        done = 0
        while lines := stream.readlines(CHUNK_CHARACTERS):
            bare = (line.partition("#")[0].strip() for line in lines)
            rows = {number: line for number, line in enumerate(bare, done + 1) if line}
            done += len(lines)
            if rows:
                # A label may be unknown, and a multilabel line starts with a list.
                labels = [
                    "" if ":" in (first := line.split(maxsplit=1)[0]) else first
                    for line in rows.values()
                ]
                plain = [
                    line if label.strip("?") and "," not in label else f"0 {line[len(label) :]}"
                    for line, label in zip(rows.values(), labels, strict=True)
                ]
                X, _ = parse_lines(plain, list(rows))
                yield X, pd.Series(labels, index=list(rows), name="label", dtype=object)


def indicators(labels: Any, names: list[str] | None = None) -> Any:
    """Return lists such as 1,3 as a frame of 0 and 1, with a column for each label of `names`.

    By default those are all the labels that occur.
    """
    bits = labels.replace("?", "").str.get_dummies(",")
    names = names or sorted(bits, key=lambda name: (len(name), name))
    return bits.reindex(columns=names, fill_value=0)


def refuse_kernel_values(X: Matrix) -> None:
    """Raise if X is a precomputed kernel, in which LIBSVM puts each row's number as feature 0."""
    n = X.shape[0]
    if X.shape[1] == n + 1 and np.array_equal(X[:, [0]].toarray().ravel(), np.arange(1, n + 1)):
        raise ValueError(
            "this file holds a precomputed kernel, and not features. Train on the features, or in "
            'Python with SVC(kernel="precomputed").'
        )
