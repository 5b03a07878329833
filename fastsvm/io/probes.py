"""Rows on which a model's answers depend on all its parts, so that a wrong export shows.

Arbitrary rows would not do. Far from its vectors, a kernel model returns only its intercept.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .._estimator import Estimator
from .._types import Data, Matrix
from .._validation import as_dense, as_matrix
from ..analysis.sources import column_positions
from ..estimators.kernel_base import KernelSVM
from ..kernels.approximations import Nystroem, RBFSampler
from ..kernels.centring import KernelCenterer
from ..table.model import TableModel
from .nesting import is_fitted, parts

N_PROBES = 128
# Wider rows are sparse, with this many entries. Made dense, fewer of them are kept.
_MOST_ENTRIES, _MOST_CELLS = 4096, 2**24
_INVERTIBLE = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    PCA,
)


def count_dense(width: int) -> int:
    return min(max(_MOST_CELLS // width, 2), N_PROBES)


def dense_rows(rows: Matrix) -> Any:
    return as_dense(rows[: count_dense(rows.shape[1])])


def _between(vectors: Matrix, random: np.random.Generator) -> Matrix:
    """Points on lines between the vectors: across boundaries, and close for a narrow kernel."""
    if vectors.shape[0] < 2:
        width = vectors.shape[1]
        others = _weighed_alike(sp.csr_array((1, width)), random)
        stack = sp.vstack([sp.csr_array(vectors), sp.csr_array(others)[[0]]])
        vectors = as_matrix(stack) if sp.issparse(vectors) else stack.toarray()
    starts, ends = random.integers(vectors.shape[0], size=(2, N_PROBES))
    shares = random.random(N_PROBES) ** np.resize([1, 8], N_PROBES)
    entries = np.append(1 - shares, shares), (np.tile(range(N_PROBES), 2), np.append(starts, ends))
    return as_matrix(sp.csr_array(entries, shape=(N_PROBES, vectors.shape[0])) @ vectors)


def _weighed_alike(weights: Matrix, random: np.random.Generator, intercept: Any = 0.0) -> Matrix:
    """Rows in which each feature adds as much to a linear function, and all outweigh its bias."""
    weights = sp.coo_array(weights)
    width = weights.shape[1]
    columns = np.arange(width) if width <= _MOST_ENTRIES else np.union1d(weights.col, [0])
    sizes = np.zeros(len(columns))
    np.maximum.at(sizes, np.searchsorted(columns, weights.col), np.abs(weights.data))
    sizes[sizes <= 1e-20 * sizes.max()] = 1.0
    chosen = np.sort(random.permutation(len(columns))[:_MOST_ENTRIES])
    values = random.normal(size=(N_PROBES, len(chosen))) / sizes[chosen]
    values *= (1 + np.abs(intercept).max()) / np.sqrt(len(chosen))
    return values if width <= _MOST_ENTRIES else _placed(values, columns[chosen], width)


def _placed(values: Matrix, columns: Any, width: int) -> Matrix:
    values = sp.csr_array(values)
    entries = values.data, columns[values.indices], values.indptr
    return as_matrix(sp.csr_array(entries, shape=(values.shape[0], width)))


def _table_rows(model: TableModel, random: np.random.Generator) -> Data:
    """Its estimator's probes before preparation, with some gaps and unknown words."""
    prepared = probe_rows(model.estimator_)
    end = len(model.columns_)
    if sp.issparse(prepared) and not (hasattr(model, "feature_names_in_") or model.centre_.any()):
        prepared.data *= model.scale_[prepared.indices]
        return _placed(prepared, model.columns_, model.n_features_in_)
    prepared = dense_rows(prepared)
    numbers = model.centre_ + model.scale_ * prepared[:, :end]
    gaps = 0.1 * (model.missing == "median")
    if not hasattr(model, "feature_names_in_"):
        numbers = dense_rows(_placed(numbers, model.columns_, model.n_features_in_))
    numbers[random.random(numbers.shape) < gaps / max(end, 1)] = np.nan
    if not hasattr(model, "feature_names_in_"):
        return numbers
    import pandas as pd  # the model was fitted on a data frame

    columns = dict(zip(model.feature_names_in_[model.columns_], numbers.T, strict=True))
    for name, words in model.categories_.items():
        start, end = end, end + len(words)
        unknown = random.random((len(prepared), 1)) * 0.6
        choices = np.array([*words, f"{max(words, default='')}?"], dtype=object)
        columns[name] = choices[np.hstack([prepared[:, start:end], unknown]).argmax(axis=1)]
        if "" not in words:  # ONNX has no other way to write a gap
            columns[name][random.random(len(prepared)) < gaps] = None
    return pd.DataFrame(columns)[model.feature_names_in_]


def probe_rows(model: Any) -> Data:
    """For one of fastsvm's fitted models, from nothing but the model."""
    random = np.random.default_rng(0)
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, TableModel):
        return _table_rows(model, random)
    if isinstance(model, Nystroem):
        return _between(as_matrix(model.components_), random)
    if isinstance(model, KernelSVM) and model.support_vectors_.shape[1]:
        return _between(as_matrix(model.support_vectors_), random)
    if isinstance(model, KernelSVM):  # precomputed
        weights = _placed(model.dual_coef_, model.support_, model.n_features_in_)
        return dense_rows(_weighed_alike(weights, random, model.intercept_))
    if isinstance(model, KernelCenterer):
        return model.K_fit_rows_ * random.normal(size=(N_PROBES, model.n_features_in_))
    if isinstance(model, RBFSampler):
        return _weighed_alike(np.abs(model.random_weights_).max(axis=1)[None], random)
    if hasattr(model, "coef_"):
        weights = model.coef_.reshape(-1, model.n_features_in_)
        return _weighed_alike(weights, random, model.intercept_)
    return random.normal(size=(N_PROBES, model.n_features_in_))  # another library's, in a table


def varied(model: Any, rows: Any, random: np.random.Generator) -> Any:
    """For any model: as many rows as in this array of its input, spread as its parts suggest."""
    if isinstance(model, Estimator):
        probes = probe_rows(model)
        probes = probes.to_numpy() if hasattr(probes, "columns") else dense_rows(probes)
        return probes[np.arange(len(rows)) % len(probes)]
    if isinstance(model, Pipeline):
        first, rest = model[0], model[1:] if len(model) > 1 else None
        if isinstance(first, _INVERTIBLE):
            return first.inverse_transform(varied(rest, first.transform(rows), random))
        if isinstance(first, SimpleImputer) and len(first.get_feature_names_out()) == rows.shape[1]:
            filled = varied(rest, np.asarray(first.transform(rows)), random)
            gaps = random.random(rows.shape) < 0.1 / rows.shape[1]
            return np.where(gaps, np.array(first.missing_values, dtype=object), filled)
        return varied(first, rows, random)
    if isinstance(model, ColumnTransformer):
        result = rows.astype(object)
        for _, step, columns in model.transformers_:
            if (places := column_positions(model, columns)).size:
                result[:, places] = varied(step, rows[:, places], random)
        return result
    if isinstance(model, preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder):
        columns = [random.choice(words, len(rows)) for words in model.categories_]
        return np.array(columns, dtype=object).T
    for part in parts(model)[1:]:
        if getattr(part, "n_features_in_", None) == rows.shape[1] and is_fitted(part):
            return varied(part, rows, random)
    # Whole numbers may be codes, and other steps may need the signs.
    result = rows.astype(object)
    free = np.frompyfunc(lambda cell: isinstance(cell, float) and cell % 1 > 0, 1, 1)(rows) > 0
    result[free] *= np.exp(random.normal(size=free.sum()) / 4)
    return result
