"""Which of a model's own features each column that its SVM sees comes from."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .._types import Indices
from ..kernels.shapley import no_exact_method

_ELEMENTWISE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def _count_indicators(encoder: Any) -> list[int]:
    none = [None] * len(encoder.categories_)
    rare = getattr(encoder, "infrequent_categories_", none)
    dropped = none if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(values) - (0 if merged is None else len(merged) - 1) - (index is not None)
        for values, merged, index in zip(encoder.categories_, rare, dropped, strict=True)
    ]


def column_positions(transformer: ColumnTransformer, columns: Any) -> Indices:
    """Those of the columns that a branch takes, however it names them."""
    places = np.arange(transformer.n_features_in_)
    by_name = dict(zip(getattr(transformer, "feature_names_in_", ()), places, strict=False))
    if isinstance(columns, slice):  # one of names includes its end
        stop = by_name[columns.stop] + 1 if columns.stop in by_name else columns.stop
        return places[by_name.get(columns.start, columns.start) : stop : columns.step]
    return places[[by_name.get(column, column) for column in np.ravel(columns).tolist()]]


def through(step: Any, sources: Indices) -> Indices:
    """The source of each column that a fitted step puts out, given that of each that it takes."""
    is_identity = isinstance(step, preprocessing.FunctionTransformer) and step.func is None
    if is_identity or isinstance(step, _ELEMENTWISE) or not hasattr(step, "transform"):
        return sources
    if isinstance(step, SelectorMixin):
        return np.asarray(sources[step.get_support()])
    if isinstance(step, preprocessing.OneHotEncoder):
        return np.repeat(sources, _count_indicators(step))
    if isinstance(step, SimpleImputer):
        kept = (
            sources if step.keep_empty_features else sources[step.statistics_ == step.statistics_]
        )
        return np.append(kept, sources[step.indicator_.features_]) if step.add_indicator else kept
    if isinstance(step, Pipeline):
        for _, each in step.steps:
            sources = through(each, sources)
        return sources
    if isinstance(step, ColumnTransformer):
        return np.concatenate(
            [
                through(each, sources[column_positions(step, columns)])
                for name, each, columns in step.transformers_
                if step.output_indices_[name].stop > step.output_indices_[name].start
            ]
        )
    raise no_exact_method(f"{type(step).__name__} does more than scale, encode or select columns")
