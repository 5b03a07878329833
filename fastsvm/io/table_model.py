"""An SVM together with the preparation of its columns: what ``fastsvm train`` saves."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._parameters import BOOLEAN, Rule, check_parameters, one_of
from .._state import Versioned
from .._types import Array, Data, Indices, Matrix
from .._validation import as_matrix, check_targets
from ..estimators.base import all_or_nothing

# With more indicator columns than this, a dense matrix would be nearly all zeros.
_MOST_DENSE_CATEGORIES = 128


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(vars(self).get("estimator_", self.estimator), method))


def _moments(X: Matrix) -> tuple[Array, Array]:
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


class TableModel(Versioned, MetaEstimatorMixin, BaseEstimator):
    """An estimator that standardises numeric columns and one-hot encodes text ones first.

    Parameters
    ----------
    estimator : estimator
        A classifier, regressor or outlier detector of fastsvm.
    scale : bool, default=True
        Whether to standardise the numeric columns, and a regressor's target. Sparse data
        stays sparse: only columns that are more than half filled are centred.
    missing : {"error", "median"}, default="error"
        "median" fills in a column's training median, or its most frequent text.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the numeric columns, followed by the indicators of each text column.
    categories_ : dict
        The values of each text column. Any other value has no indicator set.
    columns_ : ndarray
        The positions of the numeric columns.
    centre_, scale_, median_ : ndarray
        One value for each of ``columns_``.
    target_centre_, target_scale_ : float
        A prediction is ``target_centre_ + target_scale_ *`` that of ``estimator_``.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastsvm import SVC
    >>> from fastsvm.io import TableModel
    >>> fruit = pd.DataFrame({"grams": [5, 7, 150, 170], "skin": ["red", "red", "red", "green"]})
    >>> model = TableModel(SVC()).fit(fruit, ["cherry", "cherry", "apple", "apple"])
    >>> model.predict(pd.DataFrame({"skin": ["green"], "grams": [140]})).tolist()
    ['apple']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule("an estimator", lambda value: isinstance(value, BaseEstimator)),
        "scale": BOOLEAN,
        "missing": one_of("error", "median"),
    }
    # What the command line knows of the training file, so that it can read another like it.
    _origin: dict[str, Any]

    def __init__(self, estimator: Any, *, scale: bool = True, missing: str = "error") -> None:
        self.estimator = estimator
        self.scale = scale
        self.missing = missing

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.estimator)
        tags.input_tags.allow_nan = self.missing == "median"
        return tags

    def fit(self, X: Data, y: Data = None) -> "TableModel":
        """Fit the preparation and the estimator, on a data frame, array or sparse matrix."""
        check_parameters("TableModel", self._rules, vars(self))
        with all_or_nothing(self):
            for name in ("feature_names_in_", "_origin"):
                self.__dict__.pop(name, None)
            X = X if hasattr(X, "columns") else as_matrix(X)
            self._learn_columns(X)
            self._learn_numbers(self._numbers(X))
            self.target_centre_, self.target_scale_ = 0.0, 1.0
            if is_regressor(self.estimator) and self.scale:
                y = check_targets(self, X, y)
                self.target_centre_, self.target_scale_ = np.ravel(_moments(y[:, None])).tolist()
                y = (y - self.target_centre_) / self.target_scale_
            self.estimator_ = clone(self.estimator).fit(self.prepare(X), y)
        return self

    def _learn_columns(self, X: Data) -> None:
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X must have rows and columns. Got the shape {X.shape} instead.")
        self.n_features_in_ = X.shape[1]
        self.categories_: dict[str, list[str]] = {}
        self._commonest: dict[str, str] = {}
        if not hasattr(X, "columns"):
            # A few huge indices must not cost a vector of that length.
            hollow = sp.issparse(X) and 0 < X.nnz < X.shape[1]
            self.columns_: Indices = np.unique(X.indices) if hollow else np.arange(X.shape[1])
            return
        X = X.rename(columns=str)
        if not X.columns.is_unique:
            raise ValueError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
        if dates := [name for name, dtype in X.dtypes.items() if dtype.kind in "Mm"]:
            raise ValueError(
                f"The column {dates[0]!r} holds dates or durations. Turn it into numbers, such "
                "as days, or leave it out."
            )
        self.feature_names_in_ = np.array(X.columns, dtype=object)
        is_numeric = np.array([dtype.kind in "biuf" for dtype in X.dtypes])
        self.columns_ = np.flatnonzero(is_numeric)
        for name in self.feature_names_in_[~is_numeric]:
            counts = X[name].dropna().astype(str).value_counts().sort_index()
            self.categories_[name] = counts.index.tolist()
            self._commonest[name] = counts.idxmax() if len(counts) else ""

    def _learn_numbers(self, numbers: Matrix) -> None:
        n, d = numbers.shape
        self.median_, self.centre_, self.scale_ = np.zeros(d), np.zeros(d), np.ones(d)
        if not sp.issparse(numbers):
            known = ~np.isnan(numbers).all(axis=0)
            self.median_[known] = np.nanmedian(numbers[:, known], axis=0)
        numbers = self._filled(numbers)
        if self.scale:
            self.centre_, self.scale_ = _moments(numbers)
        if sp.issparse(numbers):
            self.centre_[2 * np.bincount(numbers.indices, minlength=d) <= n] = 0.0

    def _numbers(self, X: Data) -> Matrix:
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            X = X.rename(columns=str)
            if absent := [name for name in self.feature_names_in_ if name not in X.columns]:
                raise ValueError(f"X lacks the columns {absent}, which the model needs.")
            numeric = X[self.feature_names_in_[self.columns_]]
            return as_matrix(numeric.to_numpy(dtype=float, na_value=np.nan))
        if self.categories_:
            raise ValueError("This model has text columns, so X must be a data frame.")
        X = as_matrix(X)
        if X.shape[1:] != (self.n_features_in_,):
            raise ValueError(
                f"X has shape {X.shape}, and {self.n_features_in_} columns are needed."
            )
        if len(self.columns_) == X.shape[1]:
            return X
        return _select(X, self.columns_) if sp.issparse(X) else X[:, self.columns_]

    def _refuse_gaps(self, gaps: Any) -> None:
        if self.missing == "error" and gaps.any():
            raise ValueError('X has missing values. Fill them in, or set missing="median".')

    def _filled(self, numbers: Matrix) -> Matrix:
        if sp.issparse(numbers):
            return numbers
        gaps = np.isnan(numbers)
        self._refuse_gaps(gaps)
        return np.where(gaps, self.median_, numbers) if gaps.any() else numbers

    def _indicators(self, cells: Any, name: str) -> Matrix:
        self._refuse_gaps(cells.isna())
        cells = cells.astype(object).where(cells.notna(), self._commonest[name]).astype(str)
        places = {value: place for place, value in enumerate(self.categories_[name])}
        codes = cells.map(places).to_numpy(dtype=float, na_value=np.nan)
        rows = np.flatnonzero(codes >= 0)
        entries = np.ones(len(rows)), (rows, codes[rows].astype(np.intp))
        return sp.csr_array(entries, shape=(len(cells), len(places)))

    def prepare(self, X: Data) -> Matrix:
        """The rows as ``estimator_`` sees them."""
        check_is_fitted(self, "columns_")
        numbers = self._filled(self._numbers(X))
        if sp.issparse(numbers):
            ones = sp.csr_array(np.ones((numbers.shape[0], 1)))
            numbers = as_matrix(numbers - ones @ sp.csr_array(self.centre_[None]))
            numbers.data /= self.scale_[numbers.indices]
            return numbers
        numbers = (numbers - self.centre_) / self.scale_
        if not self.categories_:
            return numbers
        X = X.rename(columns=str)
        blocks = [self._indicators(X[name], name) for name in self.categories_]
        if sum(block.shape[1] for block in blocks) > _MOST_DENSE_CATEGORIES:
            return as_matrix(sp.hstack([sp.csr_array(numbers), *blocks]))
        return np.hstack([numbers, *(block.toarray() for block in blocks)])

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict(self, X: Data) -> Any:
        """The estimator's prediction, for a regressor in the target's own units."""
        prepared = self.prepare(X)
        predicted = self.estimator_.predict(prepared)
        if is_regressor(self.estimator_):
            return self.target_centre_ + self.target_scale_ * predicted
        return predicted

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Array:
        """The estimator's decision values."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.decision_function(prepared))

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Array:
        """The probability of each of ``classes_``."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.predict_proba(prepared))

    @_inner_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Data, y: Data) -> float:
        """Accuracy, or r²."""
        measure = accuracy_score if is_classifier(self.estimator) else r2_score
        return float(measure(y, self.predict(X)))


def _select(X: Matrix, columns: Indices) -> Matrix:
    """X[:, columns], without the vector as long as a row that SciPy would allocate."""
    places = np.searchsorted(columns, X.indices).clip(max=len(columns) - 1)
    kept = columns[places] == X.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    return sp.csr_array((X.data[kept], places[kept], starts), shape=(X.shape[0], len(columns)))
