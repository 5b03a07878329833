"""Turns what users pass into the arrays that the core reads. Input is never changed."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from . import _core
from ._state.fields import Shaped, Size, Sizes, require
from ._state.values import Value
from ._types import Array, Data, Indices, Matrix

MOST_ROWS_OR_COLUMNS = 2**31 - 2
_MANY_BYTES = 2**20  # from this size on, a matrix of bytes that is mostly 0 is made sparse
_FEW_COLUMNS = 8192  # their weights fit in the processor's cache
_POLARS_NUMBERS = {"Boolean", "Float32", "Float64"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}
# The arguments with which scikit-learn's checks give what the core reads.
_CORE_FORMAT = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


def _canonical_csr(X: Any) -> Matrix:
    """Return CSR X in float64, with sorted, distinct and checked 32-bit indices."""
    if max(X.shape) > MOST_ROWS_OR_COLUMNS:
        raise ValueError(
            f"X has shape {X.shape}, and the limit is {MOST_ROWS_OR_COLUMNS:,} rows and "
            "columns. Drop the empty columns, or hash the features into fewer."
        )
    # A new wrapper, because SciPy's checks write to the object, and trust its old flags.
    X = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape, dtype=np.float64)
    X.check_format(full_check=True)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X.indices = X.indices.astype(np.int32, copy=False)
    if X.nnz < 2**31:
        X.indptr = X.indptr.astype(np.int32, copy=False)
    return X


def _with_checked_indices(X: Any) -> Any:
    """Return the sparse matrix, having checked that its indices are in range."""
    if X.format == "coo":
        return sp.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    if X.format in ("csc", "bsr"):
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    return X


def as_matrix(X: Any) -> Matrix:
    """Return X as C-ordered float64 or as canonical CSR, without checking its values."""
    if sp.issparse(X):
        return _canonical_csr(_with_checked_indices(X).tocsr())
    return np.ascontiguousarray(X, dtype=np.float64)


def _if_clean(X: Data, for_core: bool = False) -> Matrix | None:
    """Return X as a matrix if a quick check finds it valid, and otherwise None.

    SciPy's and scikit-learn's checks cost more than a small prediction does.
    Only the core can take a sparse matrix as it came: SciPy's own methods trust its old flags.
    """
    if type(X) is np.ndarray and X.dtype.kind in "biuf" and X.itemsize <= 8:
        if (
            X.itemsize == 1
            and X.ndim == 2
            and X.size >= _MANY_BYTES
            and 4 * np.count_nonzero(X) < X.size
        ):
            return as_matrix(sp.csr_array(X))  # such as fingerprints, which float64 would make huge
        X = np.ascontiguousarray(X, dtype=np.float64)
        return X if _core.is_clean(X) else None
    is_csr = type(X) in (sp.csr_array, sp.csr_matrix) and X.data.dtype.kind in "biuf"
    if is_csr and X.indices.dtype == X.indptr.dtype == np.int32 and _core.is_clean(X):
        if for_core:
            return X
        return sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape, dtype=np.float64)
    return None


def _is_exactly(library: str, name: str, data: Data) -> bool:
    """Return whether `data` is exactly of a library's class, without importing that library."""
    return type(data) is getattr(sys.modules.get(library), name, None)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _can_be_read(names: list[Any]) -> bool:
    """Return whether the names of a frame's columns are distinct, and all text or all integers."""
    return set(map(type, names)) in ({str}, {int}) and len(set(names)) == len(names)


def _as_array(X: Data) -> tuple[Data, list[str] | None]:
    """Return a frame or nested lists of numbers as an array, with the names of its columns or None.

    Integers count as no names. Anything else is returned as it came, for scikit-learn to check,
    such as a frame with repeated names. Its checks take as long as a hundred small predictions.
    """
    if type(X) is list and X and type(X[0]) is list:
        with suppress(ValueError, TypeError, OverflowError):
            return np.array(X, dtype=np.float64), None
    if _is_exactly("pandas", "DataFrame", X):
        kinds, names = set(X.dtypes.to_numpy()), X.columns.tolist()
        if _can_be_read(names) and all(map(_is_plain_number, kinds)):
            return X.to_numpy(np.result_type(*kinds)), (names if type(names[0]) is str else None)
    if _is_exactly("polars", "DataFrame", X):
        kinds, names = set(map(str, X.dtypes)), X.columns
        if _can_be_read(names) and kinds <= _POLARS_NUMBERS:
            return X.to_numpy(), names
    return X, None


def _safe_to_convert(X: Data) -> Data:
    """Return sparse X as checked CSR: SciPy trusts indices, and its casts sort them in place."""
    if not (sp.issparse(X) and X.ndim == 2 and X.dtype.kind in "biuf"):
        return X
    return as_matrix(X)


def check_matrix(X: Data, name: str = "X", estimator: Any = None) -> Matrix:
    """Return X as `as_matrix` does, having checked its shape and that its values are finite."""
    clean = _if_clean(X)
    if clean is not None:
        return clean
    X = _safe_to_convert(X)
    return as_matrix(check_array(X, input_name=name, estimator=estimator, **_CORE_FORMAT))


@dataclass(frozen=True, eq=False)
class Features(Value):
    """The number and names of the training features. A callable kernel's data has neither."""

    count: Annotated[int | None, Size("features")] = None
    names: Annotated[Any, Shaped("O", ("features",))] = None

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.count is not None, "it lacks the number of features")
        names = () if self.names is None else self.names
        require(all(isinstance(name, str) for name in names), "the features' names are not text")


def _with_feature_names(X: Data) -> tuple[Data, Any]:
    """Return X or its values, and the names that scikit-learn would record for it, or None."""
    X, names = _as_array(X)
    if type(X) is np.ndarray or sp.issparse(X):
        return X, None if names is None else np.array(names, dtype=object)
    blank = BaseEstimator()
    validate_data(blank, X, skip_check_array=True)
    return X, blank.feature_names_in_.copy() if hasattr(blank, "feature_names_in_") else None


def check_training_data(estimator: Any, X: Data) -> tuple[Matrix, Features]:
    """Return X as a checked matrix, and the number and names of its features."""
    X, names = _with_feature_names(X)
    X = check_matrix(X, "X", estimator)
    return X, Features(X.shape[1], names)


def check_solver_data(estimator: Any, X: Data) -> tuple[Matrix, Features]:
    """Return X and its features, keeping float32 and Fortran order, which solvers can read."""
    if sp.issparse(X):
        return check_training_data(estimator, X)
    X, names = _with_feature_names(X)
    kinds = (np.float64, np.float32)
    if type(X) is np.ndarray and X.dtype.kind in "biu":
        X = X.astype(np.promote_types(X.dtype, np.float32))  # the narrowest that is exact
    if not (type(X) is np.ndarray and X.dtype in kinds and X.flags.forc and _core.is_clean(X)):
        X = check_array(X, accept_sparse="csr", dtype=kinds, input_name="X", estimator=estimator)
        if sp.issparse(X):  # from a frame of sparse columns
            X = as_matrix(X)
        elif not X.flags.forc:
            X = np.ascontiguousarray(X)
    return X, Features(X.shape[1], names)


def check_new_data(estimator: Any, features: Features, X: Data, for_core: bool = False) -> Matrix:
    """Return X as a checked matrix that has the training features.

    A callable kernel's data is returned as it came. `for_core` is as in `_if_clean`.
    """
    if features.count is None:
        return X
    values, names = (X, None) if type(X) is np.ndarray else _as_array(X)
    expected = None if features.names is None else features.names.tolist()
    clean = _if_clean(values, for_core) if names == expected else None
    if clean is not None and clean.shape[1] == features.count:
        return clean
    return as_matrix(validate_data(estimator, _safe_to_convert(X), reset=False, **_CORE_FORMAT))


def take_rows(data: Data, rows: Indices) -> Data:
    """Return these rows of a list, an array, a sparse matrix or a data frame."""
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return getattr(data, "iloc", indexable(data)[0])[rows]


def take_columns(X: Matrix, columns: Indices) -> Matrix:
    """Return X[:, columns] for sorted columns, without allocating a whole row as SciPy would."""
    if not sp.issparse(X):
        return X.take(columns, axis=1)  # indexing would store the result by column
    if not len(columns):
        return sp.csr_array((X.shape[0], 0))
    places = np.searchsorted(columns, X.indices).clip(max=len(columns) - 1)
    kept = columns[places] == X.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    return sp.csr_array((X.data[kept], places[kept], starts), shape=(X.shape[0], len(columns)))


def without_empty_columns(X: Matrix, n_vectors: int) -> tuple[Matrix, Indices | None]:
    """Return X without its empty columns, and the columns that are left.

    If a solver's dense weight vectors would be no larger than X anyway, return X and None.
    """
    if (
        not sp.issparse(X)
        or X.shape[1] <= _FEW_COLUMNS
        or not 0 < X.nnz < 2 * n_vectors * X.shape[1]
    ):
        return X, None
    if X.shape[1] > 16 * X.nnz:  # a table of all the columns would outweigh the data
        columns, places = np.unique(X.indices, return_inverse=True)
    else:
        table = np.zeros(X.shape[1], np.int32)
        table[X.indices] = 1
        (columns,) = table.astype(bool).nonzero()
        table[columns] = np.arange(len(columns))
        places = table.take(X.indices)
    parts = X.data, places.astype(np.int32, copy=False), X.indptr
    return sp.csr_array(parts, shape=(X.shape[0], len(columns))), columns


def count_rows(X: Data) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _check_strings(X: Data, y: Any) -> Any:
    """Return labels of NumPy's StringDType, which scikit-learn's checks know only in part."""
    labels = column_or_1d(y.astype(object), warn=True)
    check_consistent_length(X, labels)
    if not all(isinstance(label, str) for label in labels):
        raise ValueError("Input y contains missing labels. Drop those rows, or name their class.")
    return labels.astype("T")


def _check_target(estimator: Any, X: Data, y: Data, dtype: Any) -> Any:
    """Return y as a checked vector with an entry for each row of X. None keeps its dtype."""
    if y is None:
        raise ValueError(
            f"This {type(estimator).__name__} estimator requires y to be passed, but the "
            "target y is None."
        )
    if _is_exactly("pandas", "Series", y) and _is_plain_number(y.dtype):
        y = y.to_numpy()
    if type(y) is np.ndarray and y.dtype.kind == "T" and dtype is None:
        return _check_strings(X, y)
    if type(y) is np.ndarray and y.shape == (count_rows(X),) and len(y):
        kind = y.dtype.kind
        if (
            kind in "iub"
            or (kind == "U" and dtype is None)
            or (kind == "f" and np.isfinite(y).all())
        ):
            return y
    y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=estimator)
    y = column_or_1d(y, warn=True)
    check_consistent_length(X, y)
    return y


def check_targets(estimator: Any, X: Data, y: Data) -> Array:
    """Return a regressor's y, as a copy that the model may keep."""
    return np.array(_check_target(estimator, X, y, np.float64), dtype=np.float64)


def has_columns(y: Data) -> bool:
    """Return whether y has several outputs."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def check_outputs(estimator: Any, X: Data, y: Data) -> Array:
    """Return a copy of a regressor's y, which may have a column for each of several outputs."""
    if not has_columns(y):
        return check_targets(estimator, X, y)
    check_consistent_length(X, y)
    y = check_array(y, dtype=np.float64, ensure_all_finite=False, copy=True, input_name="y")
    gaps = np.flatnonzero(~np.isfinite(y).all(axis=0))
    if len(gaps):
        raise ValueError(
            f"Input y contains NaN or infinity in output {gaps[0]}. The outputs share their rows: "
            "drop the rows with gaps, or fit that output by itself."
        )
    return np.asarray(y)


def check_indicator(X: Data, y: Data) -> tuple[Array, Any]:
    """Return a multilabel y as a matrix of ±1, and 0 and 1 in its own type."""
    check_consistent_length(X, y)
    y = check_array(y, accept_sparse=True, dtype=None, input_name="y")
    y = y.toarray() if sp.issparse(y) else y
    if y.dtype.kind not in "biuf" or not ((y == 0) | (y == 1)).all():
        raise ValueError(
            f"y has {y.shape[1]} columns, so each must hold only 0 and 1, for a label that is off "
            "or on. Otherwise y should be a 1d array of classes. For several such columns, use "
            "scikit-learn's MultiOutputClassifier."
        )
    return np.where(y, 1.0, -1.0), np.array([0, 1], y.dtype)


def label_weights(class_weight: Any, signs: Array, weight: Array) -> Array:
    """Return each row's weight in each label or, without class weights, one for all labels."""
    if not class_weight:
        return weight
    weights = np.tile(weight[:, None], signs.shape[1])
    for column, labels in zip(weights.T, (signs.T > 0).astype(np.intp), strict=True):
        if np.ptp(labels[weight > 0]):
            column *= check_class_weight(class_weight, np.arange(2), labels, weight)[labels]
    return weights


def check_labels(estimator: Any, X: Data, y: Data) -> tuple[Any, Indices]:
    """Return the sorted classes of y, and each row's index among them."""
    y = _check_target(estimator, X, y, None)
    if not (y.dtype.kind in "iubUT" or (y.dtype.kind == "f" and (np.rint(y) == y).all())):
        check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(
            f"The number of classes has to be greater than one; got 1 class, {classes[0]}."
        )
    return classes, np.asarray(classes.searchsorted(y))


def check_sample_weight(sample_weight: Data, n_rows: int) -> Array:
    """Return a copy of each row's weight. Negative weights count as 0."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weight = sample_weight
    # scikit-learn's check takes as long as a tiny fit, of which an automatic model makes many.
    is_plain = type(weight) is np.ndarray and weight.dtype == np.float64 and weight.ndim == 1
    if not (is_plain and np.isfinite(weight).all()):
        weight = check_array(weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weight.shape}, expected {(n_rows,)}!")
    if not (weight > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. Sample weights "
            "must contain at least one non-zero number."
        )
    weight = np.maximum(weight, 0.0)
    if (weight / n_rows).sum() > np.finfo(float).max / n_rows:
        raise ValueError("The sum of sample_weight would overflow float64. Scale it down.")
    return np.asarray(weight)


def check_class_weight(
    class_weight: Any, classes: Any, labels: Indices, weight: Array, one_class_note: str = ""
) -> Array:
    """Return each class's weight. "balanced" counts a row as often as its weight says."""
    totals = np.bincount(labels, weight, len(classes))
    result = np.ones(len(classes))
    if isinstance(class_weight, str):
        present = totals > 0
        result[present] = totals.sum() / (present.sum() * totals[present])
    elif class_weight:
        names = classes.tolist()
        unweighted = [name for name in names if name not in class_weight]
        # A fold that lacks a class leaves keys unused. If classes lack keys too, it is a typo.
        if unweighted and len(names) - len(unweighted) != len(class_weight):
            raise ValueError(f"The classes, {unweighted}, are not in class_weight")
        result[:] = [class_weight.get(name, 1.0) for name in names]
        if not np.isfinite(result).all():
            raise ValueError(f"class_weight must be finite. Got {class_weight} instead.")
        result = np.maximum(result, 0.0)
    weighted = np.count_nonzero(totals * result)
    if weighted < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class."
            + one_class_note
            if weighted
            else "Invalid input - all samples have zero or negative weights."
        )
    return result


def sparse_output(X: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Return X as the CSR matrix or array that scikit-learn's configuration asks for."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if as_array else sp.csr_matrix)(X, shape)


def as_dense(X: Any) -> Array:
    dense = as_matrix(X).toarray() if sp.issparse(X) else X
    return np.asarray(dense, dtype=np.float64)
