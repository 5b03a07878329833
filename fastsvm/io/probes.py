"""Rows on which a model's answers depend on all its parts, so that a wrong export shows.

Arbitrary rows would not do. Far from its vectors, a kernel model returns only its intercept.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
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
# Where neither the model nor the sample tells how far a number varies, it is taken to vary by no
# more than this. float32 is then too coarse for numbers above about half a million.
ASSUMED_SPREAD = 200.0
# Added to scaled probes, so that rounding in a scaler does not turn a zero negative.
ABOVE_ZERO = 1e-8
# From here on, float32 cannot hold every whole number.
_LARGEST_CODE = 2**24
_INVERTIBLE = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    PCA,
)


def count_dense(width: int) -> int:
    """Return the number of dense probes of this width that memory allows."""
    return min(max(_MOST_CELLS // width, 2), N_PROBES)


def dense_rows(rows: Matrix) -> Any:
    return as_dense(rows[: count_dense(rows.shape[1])])


def _between(vectors: Matrix, random: np.random.Generator) -> Matrix:
    """Return points on lines between the vectors. Half lie close to one, for narrow kernels."""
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
    """Return rows whose features add equally to a linear function, and outweigh its intercept."""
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


def _table_rows(model: TableModel, prepared: Matrix, random: np.random.Generator) -> Data:
    """Return rows that the model prepares into about these, with some gaps and unknown words."""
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
    """Return probes for one of fastsvm's fitted models, made from nothing but the model."""
    random = np.random.default_rng(0)
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, TableModel):
        return _table_rows(model, probe_rows(model.estimator_), random)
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


def _as_many(probes: Data, count: int) -> Any:
    cells = probes.to_numpy() if hasattr(probes, "columns") else dense_rows(probes)
    return cells[np.arange(count) % len(cells)]


def _moved(rows: Any, steps: Any) -> Any:
    """Return the rows with steps added in those columns whose spread the rows do not show."""
    is_constant = (rows == rows[0]).all(axis=0)
    return rows + is_constant * np.clip(steps, -ASSUMED_SPREAD / 2, ASSUMED_SPREAD / 2)


def _near_origin(scaled: Any) -> Any:
    """Return scaled rows with 0 for any wild value, as a made-up sample of zeros can give."""
    scaled = np.asarray(scaled, dtype=float)
    return np.where(np.abs(scaled) > ASSUMED_SPREAD, 0.0, scaled)


def _typical_rows(model: Any, rows: Any, random: np.random.Generator) -> Any:
    """Return rows that are spread like the training data of one of fastsvm's models.

    Support vectors and landmarks show where that data lies. Other models do not: there the given
    rows must, and each column varies by at most its own size, and by what the weights suggest.
    """
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, TableModel):
        table = rows
        if hasattr(model, "feature_names_in_"):
            import pandas as pd  # the model was fitted on a data frame

            table = pd.DataFrame(rows, columns=model.feature_names_in_).infer_objects()
        prepared = dense_rows(model.prepare(table))
        prepared = _typical_rows(
            model.estimator_, _near_origin(prepared) if model.scale else prepared, random
        )
        return _as_many(_table_rows(model, prepared, random), len(rows))
    probes = _as_many(probe_rows(model), len(rows))
    has_vectors = isinstance(model, KernelSVM) and model.support_vectors_.shape[1]
    if has_vectors or isinstance(model, Nystroem):
        return probes
    rows = rows.astype(float)
    steps = probes / (1 + np.abs(getattr(model, "intercept_", 0.0)).max())
    if is_regressor(model):  # its steps should be in the targets' units, and not a margin's
        steps *= np.abs(model.predict(rows)).max(axis=0).min()
    sizes = np.maximum(np.abs(rows), 1.0)
    return _moved(rows, steps.clip(-sizes, sizes))


def _rescaled(rows: Any, random: np.random.Generator, typical: bool) -> Any:
    """Return varied input for a step that says nothing of its data.

    Small whole numbers may be codes, and stay. The step may also need the signs of the others.
    """

    def is_measured(cell: Any) -> bool:
        return isinstance(cell, int | float) and (cell % 1 > 0 or abs(cell) > _LARGEST_CODE)

    result = rows.astype(object)
    free = np.frompyfunc(is_measured, 1, 1)(result).astype(bool)
    numbers = np.where(free, result, 0.0).astype(float)
    scaled = numbers * np.exp(random.normal(size=rows.shape) / 4)
    result[free] = (_moved(numbers, scaled - numbers) if typical else scaled)[free]
    return result


def _through(step: Any, rows: Any, vary: Callable[[Any], Any]) -> Any:
    """Return the input of a scaler or projection whose output is varied by this function."""
    scaled = _near_origin(step.transform(rows))
    return step.inverse_transform(np.asarray(vary(scaled), dtype=float) + ABOVE_ZERO)


def varied(model: Any, rows: Any, random: np.random.Generator, typical: bool = False) -> Any:
    """Return probes for any model: as many as there are rows in this array of its input.

    They show every part of the model or, if `typical`, they are spread like real data.
    """
    vary = partial(varied, random=random, typical=typical)
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Estimator):
        if typical:
            return _typical_rows(model, rows, random)
        return _as_many(probe_rows(model), len(rows))
    if isinstance(model, _INVERTIBLE):
        return _through(model, rows, lambda each: _moved(each, random.uniform(0, 1, each.shape)))
    if isinstance(model, Pipeline):
        first = model[0]
        if len(model) == 1:
            return vary(first, rows)
        if first in (None, "passthrough"):
            return vary(model[1:], rows)
        if isinstance(first, _INVERTIBLE):
            return _through(first, rows, partial(vary, model[1:]))
        if isinstance(first, SelectorMixin):
            result, kept = rows.astype(object), first.get_support()
            result[:, kept] = vary(model[1:], rows[:, kept])
            return result
        if isinstance(first, SimpleImputer) and len(first.get_feature_names_out()) == rows.shape[1]:
            filled = vary(model[1:], np.asarray(first.transform(rows)))
            gaps = random.random(rows.shape) < 0.1 / rows.shape[1]
            return np.where(gaps, np.array(first.missing_values, dtype=object), filled)
        return vary(first, rows)
    if isinstance(model, ColumnTransformer):
        result = rows.astype(object)
        for _, step, columns in model.transformers_:
            if (places := column_positions(model, columns)).size:
                result[:, places] = vary(step, rows[:, places])
        return result
    if isinstance(model, preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder):
        columns = [random.choice(words, len(rows)) for words in model.categories_]
        return np.array(columns, dtype=object).T
    if isinstance(model, preprocessing.KBinsDiscretizer):
        ends = np.nan_to_num([edges[[0, -1]] for edges in model.bin_edges_], posinf=0, neginf=0)
        return random.uniform(ends[:, 0], ends[:, 1], rows.shape)
    for part in parts(model)[1:]:
        if getattr(part, "n_features_in_", None) == rows.shape[1] and is_fitted(part):
            return vary(part, rows)
    return _rescaled(rows, random, typical)
