"""Where a case's rows come from, and how they are prepared.

A data folder holds one ``NAME.npz`` per set, with the targets in ``y`` and the rows
either in ``X`` or, as CSR, in ``data``, ``indices``, ``indptr`` and ``shape``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from .options import UsageError

Vector = NDArray[Any]
Matrix = Any  # A dense array or a CSR matrix: SciPy ships no types for the second.
Data = tuple[Matrix, Vector]


def path_of(name: str, folder: Path | None) -> Path:
    """Return the path of a data set, having checked that it exists."""
    if folder is None:
        raise UsageError(f"{name}.npz is needed; pass its folder as --data")
    path = folder / f"{name}.npz"
    if not path.is_file():
        raise UsageError(f"{path} does not exist; check --data")
    return path


def leukemia(folder: Path) -> tuple[NDArray[Any], Vector]:
    """Return the usual task of all_leukemia: BCR/ABL against NEG, among the B-cell rows."""
    stored = np.load(path_of("all_leukemia", folder))
    task = np.isin(stored["names"][stored["y"]], ["BCR/ABL", "NEG"]) & (stored["t_cell"] == 0)
    return stored["X"][task].astype(float), stored["y"][task]


def standardize(values: NDArray[Any]) -> NDArray[Any]:
    columns = values.reshape(len(values), -1).astype(np.float64)
    return np.reshape(StandardScaler().fit_transform(columns), values.shape)


def largest_class(y: Vector) -> Vector:
    labels, counts = np.unique(y, return_counts=True)
    return np.where(y == labels[counts.argmax()], 1, 0)


def parity(y: Vector) -> Vector:
    return y % 2


@dataclass(frozen=True)
class Stored:
    """A seeded sample of the rows of a set in the data folder."""

    name: str
    scaling: Literal["raw", "std", "pixels", "tfidf"]
    rows: int | None = None
    target: Callable[[Vector], Vector] = np.asarray
    form: Callable[[Matrix], Matrix] | None = None  # applied after the scaling

    def check(self, folder: Path | None) -> Path:
        return path_of(self.name, folder)

    def load(self, folder: Path | None) -> Data:
        with np.load(self.check(folder), allow_pickle=False) as file:
            y = file["y"]
            if "X" in file:
                X = file["X"]
            else:
                parts = file["data"], file["indices"], file["indptr"]
                X = sp.csr_matrix(parts, shape=tuple(file["shape"]), dtype=np.float64)
        if self.scaling == "tfidf":
            # Before sampling, so that document frequencies are the whole set's.
            X = sp.csr_matrix(TfidfTransformer().fit_transform(X)).sorted_indices()
        chosen = np.random.default_rng(0).permutation(len(y))[: self.rows]
        X = X[chosen].astype(np.float64)
        if self.scaling == "std":
            X = standardize(X)
        elif self.scaling == "pixels":
            X /= 255
        return self.form(X) if self.form else X, self.target(y[chosen])


@dataclass(frozen=True)
class Generated:
    """Synthetic rows, which need no data folder."""

    generate: Callable[[], Data]

    def check(self, folder: Path | None) -> None:
        pass

    def load(self, folder: Path | None) -> Data:
        return self.generate()
