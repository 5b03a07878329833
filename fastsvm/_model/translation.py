"""Translates fitted transformers, mostly scikit-learn's, into the input steps of inputs.py.

This is the one place that knows their classes and attributes. Scalers keep the operations of
scikit-learn and their order, since the last bit of a value may decide its bin.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition, preprocessing, random_projection
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from .._types import Array, Indices
from ..kernels.approximations import Nystroem, RBFSampler
from ..kernels.centring import KernelCenterer
from .inputs import (
    Affine,
    Bins,
    Branches,
    CentreRows,
    Chain,
    Clip,
    CountWords,
    Impute,
    InputStep,
    IsMissing,
    KernelMap,
    LinearMap,
    Monomials,
    Normalize,
    NormalScores,
    OneHot,
    Opaque,
    Ordinal,
    PiecewiseLinear,
    Select,
    TfIdf,
    Waves,
)
from .kernel import KernelModel

# For normal scores, QuantileTransformer treats a value this near an outermost quantile as on it.
_QUANTILE_REACH = 1e-7
# It keeps shares this far from 0 and 1, whose normal quantiles are infinite.
_LEAST_SHARE = _QUANTILE_REACH - np.finfo(float).eps


def translate(transformer: Any) -> InputStep:
    """Return the step that does what a fitted transformer does. An unknown one stays opaque."""
    transformer = getattr(transformer, "best_estimator_", transformer)
    for kind in type(transformer).__mro__:
        if kind in TRANSLATORS:
            return TRANSLATORS[kind](transformer)
        if "transform" in vars(kind):  # a subclass with a method of its own may do anything
            break
    return Opaque(transformer)


def transformers_among(steps: list[Any]) -> list[Any]:
    """Return the steps of a pipeline that act on new rows, with nested pipelines spread out.

    That leaves out "passthrough", and resamplers, which act only in a fit.
    """
    found = []
    for _, step in steps:
        if isinstance(step, Pipeline):
            found += transformers_among(step.steps)
        elif hasattr(step, "transform"):
            found.append(step)
    return found


def column_positions(transformer: ColumnTransformer, columns: Any) -> Indices:
    """Return the positions of the columns that a branch takes, however it names them."""
    places = np.arange(transformer.n_features_in_)
    by_name = dict(zip(getattr(transformer, "feature_names_in_", ()), places, strict=False))
    if isinstance(columns, slice):  # a slice of names includes its end
        stop = by_name[columns.stop] + 1 if columns.stop in by_name else columns.stop
        return places[by_name.get(columns.start, columns.start) : stop : columns.step]
    return places[[by_name.get(column, column) for column in np.ravel(columns).tolist()]]


def _pipeline(pipeline: Any) -> InputStep:
    return Chain(tuple(map(translate, transformers_among(pipeline.steps))))


def _branch(owner: Any, name: str, transformer: Any) -> tuple[InputStep, ...]:
    """Return the steps of one branch of a ColumnTransformer or a FeatureUnion, with its weight."""
    steps = () if isinstance(transformer, str) else (translate(transformer),)
    weights = owner.transformer_weights or {}
    return (*steps, Affine(factor=weights[name])) if name in weights else steps


def _column_transformer(owner: Any) -> InputStep:
    branches = [
        Chain((Select(column_positions(owner, columns)), *_branch(owner, name, transformer)))
        for name, transformer, columns in owner.transformers_
        if owner.output_indices_[name].stop > owner.output_indices_[name].start
    ]
    return Branches(tuple(branches))


def _feature_union(owner: Any) -> InputStep:
    kept = [(name, each) for name, each in owner.transformer_list if each != "drop"]
    return Branches(tuple(Chain(_branch(owner, name, each)) for name, each in kept))


def _function(transformer: Any) -> InputStep:
    if transformer.func is None:
        return Chain()
    is_elementwise = isinstance(transformer.func, np.ufunc) and transformer.func.signature is None
    return Opaque(transformer, is_elementwise)


def _scaling(centre: Any, scale: Any) -> InputStep:
    """Return the step (x − centre) / scale, where either may be None."""
    return Affine(0.0 if centre is None else centre, divisor=1.0 if scale is None else scale)


def _standard_scaler(scaler: Any) -> InputStep:
    return _scaling(scaler.mean_ if scaler.with_mean else None, scaler.scale_)


def _min_max_scaler(scaler: Any) -> InputStep:
    scaling = Chain((Affine(factor=scaler.scale_), Affine(centre=-scaler.min_)))
    return Chain((scaling, Clip(*scaler.feature_range))) if scaler.clip else scaling


def _max_abs_scaler(scaler: Any) -> InputStep:
    scaling = _scaling(None, scaler.scale_)
    clips = scaler.get_params().get("clip")  # older versions lack the parameter
    return Chain((scaling, Clip(-1.0, 1.0))) if clips else scaling


def _quantile_scaler(scaler: Any) -> InputStep:
    heights = np.broadcast_to(scaler.references_[:, None], scaler.quantiles_.shape)
    if scaler.output_distribution == "uniform":
        return PiecewiseLinear(scaler.quantiles_, heights)
    shares = PiecewiseLinear(scaler.quantiles_, heights, _QUANTILE_REACH)
    return Chain((shares, NormalScores(_LEAST_SHARE)))


def _before_float32(edges: Array) -> Array:
    """Return for each edge the least float64 that reaches it when it is rounded to float32."""
    nearest = edges.astype(np.float32)
    above = np.where(nearest < edges, np.nextafter(nearest, np.float32(np.inf)), nearest)
    halfway = (above.astype(float) + np.nextafter(above, np.float32(-np.inf))) / 2
    rounds_down = halfway.astype(np.float32) < above
    return np.asarray(np.where(rounds_down, np.nextafter(halfway, np.inf), halfway))


def _discretizer(discretizer: Any) -> InputStep:
    counts = discretizer.n_bins_.tolist()
    edges = np.full((max(counts), len(counts)), np.inf)
    for column, own in enumerate(discretizer.bin_edges_):
        edges[: len(own) - 2, column] = own[1:-1]
    if discretizer.dtype == np.float32:  # it rounds its input to that type
        edges = _before_float32(edges)
    extremes = np.array([own[[0, -1]] for own in discretizer.bin_edges_], float)
    bins = Bins(edges, extremes, are_training_values=discretizer.strategy == "quantile")
    if discretizer.encode == "ordinal":
        return bins
    places = tuple({place: place for place in range(count)} for count in counts)
    return Chain((bins, OneHot(places, tuple(counts), (-1,) * len(counts))))


def _binarizer(binarizer: Any) -> InputStep:
    """Return x > threshold, as 1 − (−x ≥ −threshold)."""
    if not hasattr(binarizer, "n_features_in_"):  # it can be used without a fit
        return Opaque(binarizer, is_elementwise=True)
    edges = np.full((1, binarizer.n_features_in_), -float(binarizer.threshold))
    return Chain((Affine(factor=-1.0), Bins(edges), Affine(1.0, -1.0)))


def _polynomial(polynomial: Any) -> InputStep:
    powers = polynomial.powers_
    factors = np.full((len(powers), max(powers.sum(axis=1).max(), 1)), -1)
    for row, own in zip(factors, powers, strict=True):
        row[: own.sum()] = np.repeat(np.arange(len(own)), own)
    return Monomials(factors)


def _missing_indicator(indicator: Any) -> InputStep:
    return Chain((Select(indicator.features_), IsMissing(indicator.missing_values)))


def _imputer(imputer: Any) -> InputStep:
    values = imputer.statistics_
    # Only the releases of scikit-learn that have this attribute round the values to the fit's type.
    if getattr(imputer, "_fill_dtype", None) == np.float32:
        values = values.astype(np.float32)
    # A column that was empty in the fit has the statistic NaN, and is dropped.
    kept = np.flatnonzero((values == values) | imputer.keep_empty_features)
    filled = Chain((Select(kept), Impute(values[kept], imputer.missing_values)))
    return Branches((filled, translate(imputer.indicator_))) if imputer.add_indicator else filled


def _infrequent_categories(encoder: Any) -> list[list[Any]]:
    found = getattr(encoder, "infrequent_categories_", [None] * len(encoder.categories_))
    return [[] if each is None else each.tolist() for each in found]


def _pooled_places(categories: list[Any], rare: list[Any]) -> Indices:
    """Return each category's number. The infrequent ones share one, after those of the others."""
    known, has_nan = set(rare), any(value != value for value in rare)
    # NaN is a category too, though it equals nothing.
    is_rare = np.array([value in known or (has_nan and value != value) for value in categories])
    return np.where(is_rare, np.count_nonzero(~is_rare), np.cumsum(~is_rare) - 1)


def _one_hot_encoder(encoder: Any) -> InputStep:
    pools_unknown = encoder.handle_unknown in ("infrequent_if_exist", "warn")
    places, widths, unknown = [], [], []
    for column, rare in enumerate(_infrequent_categories(encoder)):
        categories = encoder.categories_[column].tolist()
        own = _pooled_places(categories, rare)
        last = own.argmax()
        if encoder.drop_idx_ is not None and encoder.drop_idx_[column] is not None:
            dropped = own[encoder.drop_idx_[column]]
            own = np.where(own == dropped, -1, own - (own > dropped))
        places.append(dict(zip(categories, own.tolist(), strict=True)))
        widths.append(int(own.max()) + 1)
        unknown.append(int(own[last]) if rare and pools_unknown else -1)
    return OneHot(tuple(places), tuple(widths), tuple(unknown))


def _ordinal_encoder(encoder: Any) -> InputStep:
    codes = []
    for categories, rare in zip(encoder.categories_, _infrequent_categories(encoder), strict=True):
        gaps = [value for value in categories.tolist() if value != value]
        known = [value for value in categories.tolist() if value == value]
        own = _pooled_places(known, rare).astype(float).tolist() if known else []
        gap_codes = dict.fromkeys(gaps, float(encoder.encoded_missing_value))
        codes.append(dict(zip(known, own, strict=True)) | gap_codes)
    unknown = np.nan if encoder.unknown_value is None else float(encoder.unknown_value)
    return Ordinal(tuple(codes), (unknown,) * len(codes))


def _target_encoder(encoder: Any) -> InputStep:
    """Return a column of codes for each feature, or with many classes for each of those too."""
    means, n_features = np.atleast_1d(encoder.target_mean_).tolist(), encoder.n_features_in_
    columns = np.repeat(np.arange(n_features), len(means))
    codes = [
        dict(zip(encoder.categories_[column].tolist(), own.tolist(), strict=True))
        for column, own in zip(columns, encoder.encodings_, strict=True)
    ]
    return Chain((Select(columns), Ordinal(tuple(codes), tuple(means * n_features))))


def _count_vectorizer(vectorizer: Any) -> InputStep:
    names = CountVectorizer().get_params().keys() - {"vocabulary"}
    options = {name: value for name, value in vectorizer.get_params().items() if name in names}
    return CountWords(vectorizer.get_feature_names_out(), options)


def _tf_idf(weighting: Any) -> InputStep:
    idf = weighting.idf_ if weighting.use_idf else 1.0
    return TfIdf(idf, weighting.sublinear_tf, weighting.norm)


def _pca(pca: Any) -> InputStep:
    if not pca.whiten:
        return LinearMap(pca.mean_, pca.components_.T)
    spread = np.sqrt(pca.explained_variance_)
    return LinearMap(pca.mean_, pca.components_.T / spread.clip(min=np.finfo(spread.dtype).eps))


def _ica(ica: Any) -> InputStep:
    return LinearMap(ica.mean_ if ica.whiten else 0.0, ica.components_.T)


def _projection(projection: Any) -> InputStep:
    return LinearMap(0.0, projection.components_.T)


def _fourier_map(sampler: Any) -> InputStep:
    phases = sampler.random_offset_
    return Waves(sampler.random_weights_, phases, (2 / len(phases)) ** 0.5)


def _nystroem_map(nystroem: Any) -> InputStep:
    n_landmarks, n_outputs = nystroem.projection_.shape
    model = KernelModel(
        kernel=nystroem.kernel_,
        shape_fit=(n_landmarks, nystroem.n_features_in_),
        support=np.arange(n_landmarks),
        support_vectors=nystroem.components_,
        n_support=np.array([n_landmarks]),
        dual_coef=nystroem.projection_.T,
        intercept=np.zeros(n_outputs),
    )
    return KernelMap(model)


TRANSLATORS: dict[type, Callable[[Any], InputStep]] = {
    Pipeline: _pipeline,
    ColumnTransformer: _column_transformer,
    FeatureUnion: _feature_union,
    FrozenEstimator: lambda frozen: translate(frozen.estimator),
    preprocessing.FunctionTransformer: _function,
    preprocessing.StandardScaler: _standard_scaler,
    preprocessing.RobustScaler: lambda scaler: _scaling(scaler.center_, scaler.scale_),
    preprocessing.MinMaxScaler: _min_max_scaler,
    preprocessing.MaxAbsScaler: _max_abs_scaler,
    preprocessing.QuantileTransformer: _quantile_scaler,
    preprocessing.PowerTransformer: lambda power: Opaque(power, is_elementwise=True),
    preprocessing.Binarizer: _binarizer,
    preprocessing.KBinsDiscretizer: _discretizer,
    preprocessing.Normalizer: lambda normalizer: Normalize(normalizer.norm),
    preprocessing.PolynomialFeatures: _polynomial,
    preprocessing.TargetEncoder: _target_encoder,
    preprocessing.OneHotEncoder: _one_hot_encoder,
    preprocessing.OrdinalEncoder: _ordinal_encoder,
    SelectorMixin: lambda selector: Select(selector.get_support(indices=True)),
    SimpleImputer: _imputer,
    MissingIndicator: _missing_indicator,
    CountVectorizer: _count_vectorizer,
    TfidfTransformer: _tf_idf,
    TfidfVectorizer: lambda vectorizer: Chain((_count_vectorizer(vectorizer), _tf_idf(vectorizer))),
    decomposition.PCA: _pca,
    decomposition.IncrementalPCA: _pca,
    decomposition.FastICA: _ica,
    decomposition.TruncatedSVD: _projection,
    random_projection.GaussianRandomProjection: _projection,
    random_projection.SparseRandomProjection: _projection,
    RBFSampler: _fourier_map,
    Nystroem: _nystroem_map,
    KernelCenterer: lambda centerer: CentreRows(centerer.K_fit_rows_),
}
