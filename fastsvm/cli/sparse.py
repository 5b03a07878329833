"""Reads LIBSVM data, a chunk at a time."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from .._types import Matrix
from ..io.svmlight import parse_lines
from .source import Source

CHUNK_CHARACTERS = 2**22


def read_sparse_chunks(source: Source) -> Iterator[tuple[Matrix, Any]]:
    """Features, with index i in column i, and the labels' text by the number of its line."""
    with source.open() as stream:
        done = 0
        while lines := stream.readlines(CHUNK_CHARACTERS):
            bare = (line.partition("#")[0].strip() for line in lines)
            rows = {number: line for number, line in enumerate(bare, done + 1) if line}
            done += len(lines)
            if rows:
                X, _ = parse_lines(list(rows.values()), list(rows))
                labels = [line.split(maxsplit=1)[0] for line in rows.values()]
                yield X, pd.Series(labels, index=list(rows), name="label", dtype=object)
