"""What was learnt of a table's columns, and the matrix that it makes of new rows."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler

from .._state.fields import TEXT, Sizes, dict_of, floats, integers, list_of, require, within
from .._state.values import Value
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, as_matrix, take_columns

# With more indicator columns than this, a dense matrix would be nearly all zeros.
_MOST_DENSE_CATEGORIES = 128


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

    def numbers(self, X: Data, features: Features) -> Matrix:
        """The numeric columns, as they are."""
        if hasattr(X, "columns") and features.names is not None:
            X = X.rename(columns=str)
            if absent := [name for name in features.names if name not in X.columns]:
                raise ValueError(f"X lacks the columns {absent}, which the model needs.")
            return as_matrix(X[features.names[self.columns]].to_numpy(dtype=float, na_value=np.nan))
        if self.categories:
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

    def apply(self, X: Data, features: Features, fills: bool) -> Matrix:
        numbers = _filled(self.numbers(X, features), self.median, fills)
        if sp.issparse(numbers):
            ones = sp.csr_array(np.ones((numbers.shape[0], 1)))
            numbers = as_matrix(numbers - ones @ sp.csr_array(self.centre[None]))
            numbers.data /= self.scale[numbers.indices]
            return numbers
        numbers = (numbers - self.centre) / self.scale
        if not self.categories:
            return numbers
        X = X.rename(columns=str)
        blocks = [self._indicators(X[name], name, fills) for name in self.categories]
        if sum(block.shape[1] for block in blocks) > _MOST_DENSE_CATEGORIES:
            return as_matrix(sp.hstack([sp.csr_array(numbers), *blocks]))
        return np.hstack([numbers, *(block.toarray() for block in blocks)])

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        is_rising = within(self.columns, sizes["features"]) and (np.diff(self.columns) > 0).all()
        require(is_rising, "columns is not a rising list of columns")
        require((self.scale > 0).all(), "scale is not positive")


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


def learn_preparation(X: Data, scales: bool, fills: bool) -> tuple[Features, Preparation]:
    features, columns, counts = _kinds_of_columns(X)
    plain = Preparation(
        columns=columns,
        centre=np.zeros(len(columns)),
        scale=np.ones(len(columns)),
        median=np.zeros(len(columns)),
        categories={name: each.index.tolist() for name, each in counts.items()},
        commonest={name: each.idxmax() if len(each) else "" for name, each in counts.items()},
    )
    numbers, median = plain.numbers(X, features), np.zeros(len(columns))
    if not sp.issparse(numbers):
        known = ~np.isnan(numbers).all(axis=0)
        median[known] = np.nanmedian(numbers[:, known], axis=0)
    numbers = _filled(numbers, median, fills)
    centre, scale = means_and_scales(numbers) if scales else (plain.centre, plain.scale)
    if sp.issparse(numbers):
        stored = np.bincount(numbers.indices, minlength=len(columns))
        centre = np.where(2 * stored > numbers.shape[0], centre, 0.0)
    return features, replace(plain, centre=centre, scale=scale, median=median)
