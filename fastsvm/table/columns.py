"""What was learnt of a table's columns, and the matrix that it makes of new rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler, normalize

from .._state.fields import (
    TEXT,
    Sizes,
    any_array,
    dict_of,
    floats,
    integers,
    list_of,
    require,
    within,
)
from .._state.values import Value
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, as_matrix, take_columns

# With more indicator columns than this, a dense matrix would be nearly all zeros.
_MOST_DENSE_CATEGORIES = 128
# Sparse columns are in different units if, among those that are this full, the sizes of their
# entries differ by this factor. Those of word counts, tf-idf and pixels do not.
_LEAST_FILLED, _OTHER_UNITS = 0.05, 30
_MOST_WORDS = 100_000


def means_and_scales(X: Matrix) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. That of a constant column counts as 1."""
    if X.shape[1] == 0:
        return np.zeros(0), np.ones(0)
    with np.errstate(over="ignore", invalid="ignore"):
        scaler = StandardScaler(with_mean=False).fit(X)
    if not np.isfinite(scaler.var_).all():
        raise ValueError(
            f"A value of {abs(X).max():.3g} is too large to standardise. Correct it, or take "
            "the logarithm of its column."
        )
    return scaler.mean_, scaler.scale_


def _sparse_centres_and_scales(X: Matrix) -> tuple[Array, Array]:
    """Dividing by standard deviations would let the rarest columns outweigh all the others."""
    (n, d), (centre, scale) = X.shape, means_and_scales(X)
    stored = np.bincount(X.indices, X.data != 0, d)
    if 2 * stored.sum() > n * d:  # a dense table, in a sparse format
        return np.where(2 * stored > n, centre, 0.0), scale
    sizes = np.bincount(X.indices, np.abs(X.data), d) / np.maximum(stored, 1)
    telling = sizes[stored >= _LEAST_FILLED * n]
    if not len(telling) or telling.max() <= _OTHER_UNITS * telling.min():
        return np.zeros(d), np.ones(d)
    return np.where(2 * stored > n, centre, 0.0), np.where(
        2 * stored > n, scale, np.where(sizes, sizes, 1.0)
    )


def as_table(X: Data) -> Data:
    """A pandas frame, also from one of polars, or else a matrix."""
    if not hasattr(X, "columns") or hasattr(X, "iloc"):
        return X if hasattr(X, "columns") else as_matrix(X)
    import pandas as pd  # only for frames

    return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns}).infer_objects()


def _documents(cells: Any) -> list[str]:
    return list(cells.astype(object).fillna("").astype(str))


def _refuse_gaps(gaps: Any, fills: bool) -> None:
    if not fills and gaps.any():
        raise ValueError('X has missing values. Fill them in, or set missing="median".')


def _filled(numbers: Matrix, median: Array, fills: bool) -> Matrix:
    if sp.issparse(numbers):
        return numbers
    gaps = np.isnan(numbers)
    _refuse_gaps(gaps, fills)
    return np.where(gaps, median, numbers) if gaps.any() else numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class Preparation(Value):
    columns: Annotated[Indices, integers("numeric columns")]
    centre: Annotated[Array, floats("numeric columns")]
    scale: Annotated[Array, floats("numeric columns")]
    median: Annotated[Array, floats("numeric columns")]
    categories: Annotated[dict[str, list[str]], dict_of(TEXT, list_of(TEXT))]
    commonest: Annotated[dict[str, str], dict_of(TEXT, TEXT)]
    # For each column of free text: its words, and their inverse document frequencies.
    vocabularies: Annotated[dict[str, list[str]], dict_of(TEXT, list_of(TEXT))] = field(
        default_factory=dict
    )
    idf: Annotated[dict[str, Array], dict_of(TEXT, any_array("f", 1))] = field(default_factory=dict)

    @property
    def widths(self) -> dict[str, int]:
        """How many columns each text column becomes, in their order."""
        return {name: len(words) for name, words in (self.categories | self.vocabularies).items()}

    def numbers(self, X: Data, features: Features) -> Matrix:
        """The numeric columns, as they are."""
        if hasattr(X, "columns") and features.names is not None:
            X = X.rename(columns=str)
            if absent := [name for name in features.names if name not in X.columns]:
                raise ValueError(f"X lacks the columns {absent}, which the model needs.")
            return as_matrix(X[features.names[self.columns]].to_numpy(dtype=float, na_value=np.nan))
        if self.widths:
            raise ValueError("This model has text columns, so X must be a data frame.")
        X = as_matrix(X)
        if X.shape[1:] != (features.count,):
            raise ValueError(f"X has shape {X.shape}, and {features.count} columns are needed.")
        return X if len(self.columns) == X.shape[1] else take_columns(X, self.columns)

    def _indicators(self, cells: Any, name: str, fills: bool) -> Matrix:
        _refuse_gaps(cells.isna(), fills)
        cells = cells.astype(object).where(cells.notna(), self.commonest[name]).astype(str)
        places = {value: place for place, value in enumerate(self.categories[name])}
        codes = cells.map(places).to_numpy(dtype=float, na_value=np.nan)
        rows = np.flatnonzero(codes >= 0)
        entries = np.ones(len(rows)), (rows, codes[rows].astype(np.intp))
        return sp.csr_array(entries, shape=(len(cells), len(places)))

    def _tf_idf(self, cells: Any, name: str) -> Matrix:
        counts = as_matrix(
            CountVectorizer(vocabulary=self.vocabularies[name]).transform(_documents(cells))
        )
        counts.data = (1 + np.log(counts.data)) * self.idf[name][counts.indices]
        return normalize(counts)

    def apply(self, X: Data, features: Features, fills: bool) -> Matrix:
        numbers = _filled(self.numbers(X, features), self.median, fills)
        if sp.issparse(numbers):
            ones = sp.csr_array(np.ones((numbers.shape[0], 1)))
            numbers = as_matrix(numbers - ones @ sp.csr_array(self.centre[None]))
            numbers.data /= self.scale[numbers.indices]
            return numbers
        numbers = (numbers - self.centre) / self.scale
        if not self.widths:
            return numbers
        X = X.rename(columns=str)
        blocks = [self._indicators(X[name], name, fills) for name in self.categories]
        blocks += [self._tf_idf(X[name], name) for name in self.vocabularies]
        if sum(block.shape[1] for block in blocks) > _MOST_DENSE_CATEGORIES:
            return as_matrix(sp.hstack([sp.csr_array(numbers), *blocks]))
        return np.hstack([numbers, *(block.toarray() for block in blocks)])

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        is_rising = within(self.columns, sizes["features"]) and (np.diff(self.columns) > 0).all()
        require(is_rising, "columns is not a rising list of columns")
        require((self.scale > 0).all(), "scale is not positive")
        lengths = [
            {n: len(each) for n, each in part.items()} for part in (self.vocabularies, self.idf)
        ]
        require(lengths[0] == lengths[1], "a word lacks its frequency")


def _kinds_of_columns(X: Data) -> tuple[Features, Indices, dict[str, Any]]:
    """The positions of the numeric columns, and the counts of each text column's values."""
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must have rows and columns. Got the shape {X.shape} instead.")
    if not hasattr(X, "columns"):
        # A few huge indices must not cost a vector of that length.
        is_mostly_empty = sp.issparse(X) and 0 < X.nnz < X.shape[1]
        columns = np.unique(X.indices) if is_mostly_empty else np.arange(X.shape[1])
        return Features(X.shape[1]), columns, {}
    X = X.rename(columns=str)
    if not X.columns.is_unique:
        raise ValueError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
    if dates := [name for name, dtype in X.dtypes.items() if dtype.kind in "Mm"]:
        raise ValueError(
            f"The column {dates[0]!r} holds dates or durations. Turn it into numbers, such "
            "as days, or leave it out."
        )
    names = np.array(X.columns, dtype=object)
    is_numeric = np.array([dtype.kind in "biuf" for dtype in X.dtypes])
    counts = {n: X[n].dropna().astype(str).value_counts().sort_index() for n in names[~is_numeric]}
    return Features(X.shape[1], names), np.flatnonzero(is_numeric), counts


def _vectorizer(cells: Any) -> TfidfVectorizer:
    return TfidfVectorizer(max_features=_MOST_WORDS).fit(_documents(cells))


def learn_preparation(
    X: Data, scales: bool, fills: bool, free_text: Collection[str]
) -> tuple[Features, Preparation]:
    features, columns, counts = _kinds_of_columns(X)
    if unknown := [name for name in free_text if name not in counts]:
        raise ValueError(f"free_text names {unknown[0]!r}, which is not a text column of X.")
    texts = {name: _vectorizer(X.rename(columns=str)[name]) for name in counts if name in free_text}
    counts = {name: each for name, each in counts.items() if name not in texts}
    plain = Preparation(
        columns=columns,
        centre=np.zeros(len(columns)),
        scale=np.ones(len(columns)),
        median=np.zeros(len(columns)),
        categories={name: each.index.tolist() for name, each in counts.items()},
        commonest={name: each.idxmax() if len(each) else "" for name, each in counts.items()},
        vocabularies={name: each.get_feature_names_out().tolist() for name, each in texts.items()},
        idf={name: each.idf_ for name, each in texts.items()},
    )
    numbers, median = plain.numbers(X, features), np.zeros(len(columns))
    if not sp.issparse(numbers):
        known = ~np.isnan(numbers).all(axis=0)
        median[known] = np.nanmedian(numbers[:, known], axis=0)
    numbers = _filled(numbers, median, fills)
    find = _sparse_centres_and_scales if sp.issparse(numbers) else means_and_scales
    centre, scale = find(numbers) if scales else (plain.centre, plain.scale)
    return features, replace(plain, centre=centre, scale=scale, median=median)
