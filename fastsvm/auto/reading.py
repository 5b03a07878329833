"""Which columns of X are used, and how their cells are read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from .._parameters import BOOLEAN, one_of
from .._state.fields import TEXT, Sizes, dict_of, list_of, require
from .._state.values import Value
from .._types import Data, Indices
from .._validation import Features, as_dense, as_matrix
from ..table.columns import as_table, require_distinct_names

_USED = ("numbers", "dates", "categories", "sentences")
_LEFT_OUT = ("ids", "empty", "unread dates")
# A sparse matrix with no more columns than this is an ordinary table, and is made dense.
_MOST_NARROW_COLUMNS = 128


def checked_table(X: Data, estimator: Any) -> Data:
    """Return any data frame as one of pandas, and all else as a matrix, which may have gaps."""
    if not hasattr(X, "columns"):
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "estimator": estimator}
        return as_matrix(check_array(X, input_name="X", **options))
    if 0 in X.shape:
        raise ValueError(f"X must have rows and columns. Got the shape {X.shape} instead.")
    require_distinct_names(X := as_table(X))
    return X


def _require_finite(table: Data) -> None:
    """Raise an error that names the first column with an infinity, or with a gap if sparse."""
    if sp.issparse(table):
        faulty, fault = table.indices[~np.isfinite(table.data)].tolist(), "NaN or infinity"
    else:
        numeric = table.select_dtypes(np.floating) if hasattr(table, "columns") else table
        names = np.asarray(getattr(numeric, "columns", range(numeric.shape[1])))
        faulty, fault = names[np.isinf(np.asarray(numeric)).any(axis=0)].tolist(), "infinity"
    if faulty:
        raise ValueError(f"The column {faulty[0]!r} of X contains {fault}. Correct it.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading(Value):
    """The kind of each of a data frame's columns. A matrix has none, as it holds only numbers."""

    features: Features
    kinds: Annotated[list[str], list_of(one_of(*_USED, *_LEFT_OUT))] = field(default_factory=list)
    # For text that holds numbers, its decimal mark and unit. For dates, their form for strptime.
    forms: Annotated[dict[str, str], dict_of(TEXT, TEXT)] = field(default_factory=dict)
    keeps_sparse: Annotated[bool, BOOLEAN] = False

    @cached_property
    def used(self) -> Indices:
        """The positions of the columns that the model reads."""
        if not self.kinds:
            return np.arange(self.features.count or 0)
        return np.flatnonzero(np.isin(self.kinds, _USED))

    @cached_property
    def used_kinds(self) -> Any:
        return np.array(self.kinds)[self.used] if self.kinds else np.full(len(self.used), "numbers")

    def named(self, *kinds: str) -> dict[str, str]:
        """Return the kind of each column that has one of these kinds, by its name."""
        pairs = zip(self.features.names, self.kinds, strict=True) if self.kinds else ()
        return {name: kind for name, kind in pairs if kind in kinds}

    def apply(self, X: Data, owner: str) -> Data:
        """Return the used columns of a table from `checked_table`, with dates as numbers."""
        count, names = self.features.count, self.features.names
        if names is None or not hasattr(X, "columns"):
            if self.named("categories", "sentences"):
                raise ValueError("This model has text columns, so X must be a data frame.")
            if X.shape[1] != count:
                raise ValueError(
                    f"X has {X.shape[1]} features, but {owner} is expecting {count} features as "
                    "input."
                )
            table = X.to_numpy(float, na_value=np.nan) if hasattr(X, "columns") else X
            table = table if self.keeps_sparse else as_dense(table)[:, self.used]
        else:
            from . import frames  # it needs pandas

            table = frames.read(X, self.named(*_USED), self.forms)
        _require_finite(table)
        return table

    def with_numbers(self, X: Data) -> Data:
        """Return a data frame in which the columns of numbers and dates have become floats."""
        from . import frames  # it needs pandas

        numeric = frames.read(X, self.named("numbers", "dates"), self.forms)
        return X.assign(**{name: cells.to_numpy(float) for name, cells in numeric.items()})

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        n_names = 0 if self.features.names is None else len(self.features.names)
        require(len(self.kinds) == n_names, "a column lacks its kind")


def learn_reading(X: Data, declared: dict[str, str] | None = None) -> Reading:
    """Return how to read a table from `checked_table`. Some columns' kinds may be `declared`."""
    if not hasattr(X, "columns"):
        is_wide = X.shape[1] > _MOST_NARROW_COLUMNS
        return Reading(features=Features(X.shape[1]), keeps_sparse=sp.issparse(X) and is_wide)
    from . import frames  # it needs pandas

    known = {name: (kind, None) for name, kind in (declared or {}).items()}
    found = {name: known.get(name) or frames.kind_and_form(X[name]) for name in X.columns}
    reading = Reading(
        features=Features(X.shape[1], np.array(X.columns, dtype=object)),
        kinds=[kind for kind, _ in found.values()],
        forms={name: form for name, (_, form) in found.items() if form},
    )
    if not len(reading.used):
        raise ValueError(f"No column is left to learn from, as X has {reading.named(*_LEFT_OUT)}.")
    return reading
