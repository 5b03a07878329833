"""What was learnt of a table's columns, and how it is applied to new rows.

Only statistics are stored, as scikit-learn's objects do not open in its later versions.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from operator import methodcaller
from typing import Annotated, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from .._model import inputs
from .._model.kernel import translated
from .._model.translation import translate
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
from .._validation import Features, as_matrix, check_matrix, take_columns
from .categories import GAP, UNSEEN, as_text, category_codes, count_categories, other_spellings

# With more indicator columns than this, a dense matrix would be nearly all zeros.
_MOST_DENSE_CATEGORIES = 128
# Sparse columns are in different units if, among those that are this full, the sizes of their
# entries differ by this factor. Those of word counts, tf-idf and pixels do not.
_LEAST_FILLED, _OTHER_UNITS = 0.05, 30
_MOST_WORDS = 100_000
_LEAST_SQUARED = np.float64(1e-100)  # the squared deviations of smaller numbers may underflow


def means_and_scales(X: Matrix) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation. That of a constant column counts as 1."""
    units: Any = 1.0
    if not sp.issparse(X):
        sizes = np.maximum(X.max(axis=0), -X.min(axis=0))
        if (is_tiny := (sizes > 0) & (sizes < _LEAST_SQUARED)).any():
            X = X / (units := np.ldexp(1.0, np.frexp(sizes)[1] * is_tiny))
    with np.errstate(over="ignore", invalid="ignore"):
        scaler = StandardScaler(with_mean=False).fit(X)
    if not np.isfinite(scaler.var_).all():
        raise ValueError(
            f"A value of {abs(X).max():.3g} is too large to standardise. Correct it, or take "
            "the logarithm of its column."
        )
    return scaler.mean_ * units, scaler.scale_ * units


def _sparse_centres_and_scales(X: Matrix) -> tuple[Array, Array]:
    """Return centres and scales that keep X sparse.

    Dividing by standard deviations would let the rarest columns outweigh all the others.
    """
    (n, d), (centre, scale) = X.shape, means_and_scales(X)
    stored = np.bincount(X.indices, X.data != 0, d)
    is_full = 2 * stored > n
    if 2 * stored.sum() <= n * d:  # or else it is a dense table, in a sparse format
        sizes = np.bincount(X.indices, np.abs(X.data), d) / np.maximum(stored, 1)
        typical = sizes[stored >= _LEAST_FILLED * n]
        if not len(typical) or typical.max() <= _OTHER_UNITS * typical.min():
            return np.zeros(d), np.ones(d)
        scale = np.where(is_full, scale, np.where(sizes, sizes, 1.0))
    return np.where(is_full, centre, 0.0), scale


def as_table(X: Data) -> Data:
    """Return any data frame as one of pandas with text as its names, and all else as a matrix."""
    if not hasattr(X, "columns"):
        return as_matrix(X)
    import pandas as pd  # only for frames

    if not hasattr(X, "iloc"):
        X = pd.DataFrame({name: np.asarray(X[name]) for name in X.columns}).infer_objects()
    return X if all(type(name) is str for name in X.columns.tolist()) else X.rename(columns=str)


def with_columns(frame: Any, columns: dict[str, Any]) -> Any:
    """Return a frame with these columns replaced in one step, where `assign` takes one for each."""
    import pandas as pd  # only for frames

    if not columns:
        return frame
    parts = frame.drop(columns=list(columns)), pd.DataFrame(columns, frame.index, copy=False)
    return pd.concat(parts, axis=1)[frame.columns]


def require_distinct_names(frame: Any) -> None:
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"X has two columns named {repeated[0]!r}.")


def _call(*method: Any) -> FunctionTransformer:
    """Return a step that calls a data frame's method, and can be pickled without fastsvm."""
    return FunctionTransformer(methodcaller(*method), feature_names_out="one-to-one")


def _as_text() -> list[Any]:
    """Return the steps that do what `categories.as_text` does, without fastsvm."""
    return [_call("astype", object), _call("astype", "string")]


def _tf_idf(**options: Any) -> Any:
    vectorizer = TfidfVectorizer(sublinear_tf=True, **options)
    return make_pipeline(*_as_text(), _call("fillna", ""), vectorizer)


def _require_filling(fills: bool) -> None:
    if not fills:
        raise ValueError('X has missing values. Fill them in, or set missing="median".')


def _refuse_dates(frame: Any) -> None:
    if dates := [name for name, dtype in frame.dtypes.items() if dtype.kind in "Mm"]:
        raise ValueError(
            f"The column {dates[0]!r} holds dates or durations. Turn it into numbers, such "
            "as days, or leave it out."
        )


def _numbers(X: Data, columns: Indices) -> Matrix:
    if hasattr(X, "columns"):
        _refuse_dates(numeric := X.iloc[:, columns])
        return as_matrix(numeric.to_numpy(dtype=float, na_value=np.nan))
    return X if len(columns) == X.shape[1] else take_columns(X, columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class Preparation(Value):
    """The statistics of a table's numeric columns, and the values and words of its text columns."""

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

    @cached_property
    def spellings(self) -> dict[str, dict[str, str]]:
        """For each categorical column, the category that each further text stands for."""
        return {name: other_spellings(words) for name, words in self.categories.items()}

    def step(self, features: Features, fills: bool) -> inputs.InputStep:
        """Return the preparation as an input step."""
        names = [] if features.names is None else features.names.tolist()

        def branch(columns: Any, gaps: Any, *steps: inputs.InputStep) -> inputs.Chain:
            filling = [inputs.Impute(np.asarray(gaps))] if fills and gaps is not None else []
            return inputs.Chain((inputs.Select(np.asarray(columns)), *filling, *steps))

        branches = [
            branch(self.columns, self.median, inputs.Affine(self.centre, divisor=self.scale))
        ]
        for name, words in self.categories.items():
            encoding = inputs.AsText(), inputs.OneHot((self._places[name],), (len(words),), (-1,))
            branches.append(branch([names.index(name)], [self.commonest[name]], *encoding))
        for name, vectorizer in self._vectorizers.items():
            reading = inputs.AsText(), inputs.Impute(np.array([""])), translate(vectorizer)
            branches.append(branch([names.index(name)], None, *reading))
        return inputs.Branches(tuple(branches))

    def transformer(self, features: Features, fills: bool) -> Any:
        """Return the preparation as one of scikit-learn's transformers, for use without fastsvm.

        It is fitted on one row of medians and commonest words, and then given the other statistics.
        """
        imputers = [SimpleImputer(strategy="median")] if fills else []
        numbers = make_pipeline(*imputers, StandardScaler())
        if features.names is not None:
            result = self._by_name(features.names, numbers, fills)
        elif len(self.columns) == features.count:
            result = numbers.fit(self.median[None])
        else:
            parts = [("numbers", numbers, self.columns.tolist())]
            result = ColumnTransformer(parts).fit(np.zeros((1, features.count or 0)))
        fitted = {} if result is numbers else result.named_transformers_
        scaler = fitted.get("numbers", numbers)[-1]
        scaler.mean_, scaler.scale_ = self.centre.copy(), self.scale.copy()
        scaler.var_ = self.scale**2
        scaler.with_mean = bool(self.centre.any())  # or it would refuse sparse rows
        for place, name in enumerate(self.vocabularies):
            fitted[f"words{place}"][-1].idf_ = self.idf[name].copy()
        return result

    def _by_name(self, names: Any, numbers: Any, fills: bool) -> ColumnTransformer:
        import pandas as pd  # the model was fitted on a data frame

        is_sparse = sum(self.widths.values()) > _MOST_DENSE_CATEGORIES
        numbers.steps.insert(0, ("float", _call("astype", float)))
        categories = {name: words for name, words in self.categories.items() if words}
        encoder = OneHotEncoder(
            categories=list(categories.values()), handle_unknown="ignore", sparse_output=is_sparse
        )
        reading = _as_text()
        if spellings := {n: each for n, each in self.spellings.items() if each}:
            reading.append(_call("replace", spellings))
        if fills:
            reading.append(_call("fillna", self.commonest))
        words = make_pipeline(*reading, encoder)
        parts: list[Any] = [
            ("numbers", numbers, names[self.columns].tolist()),
            ("text", words, list(categories)),
        ]
        for place, (name, vocabulary) in enumerate(self.vocabularies.items()):
            parts.append((f"words{place}", _tf_idf(vocabulary=vocabulary), name))
        row = dict.fromkeys(names, "") | self.commonest
        row |= zip(names[self.columns], self.median, strict=True)
        return ColumnTransformer(parts, sparse_threshold=is_sparse).fit(pd.DataFrame([row]))

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        """For each categorical column, the indicator that each text turns on."""
        found = {}
        for name, words in self.categories.items():
            places = {word: place for place, word in enumerate(words)}
            found[name] = places | {text: places[w] for text, w in self.spellings[name].items()}
        return found

    @cached_property
    def _vectorizers(self) -> dict[str, Any]:
        """For each column of free text, the fitted vectorizer that weighs its words."""
        found = {name: _tf_idf(vocabulary=words)[-1] for name, words in self.vocabularies.items()}
        for name, vectorizer in found.items():
            vectorizer.idf_ = self.idf[name]
        return found

    def _indicators(self, X: Data, fills: bool) -> Matrix:
        """Return the sparse indicators of a data frame's categorical columns."""
        codes = np.empty((len(X), len(self.categories)), np.int32)
        for column, (name, places) in zip(codes.T, self._places.items(), strict=True):
            column[:] = category_codes(X[name], places)
            if (gaps := column == GAP).any():
                _require_filling(fills)
                column[gaps] = places.get(self.commonest[name], UNSEEN)
        is_known = codes != UNSEEN
        firsts = np.cumsum([0, *map(len, self.categories.values())])
        codes += firsts[:-1]
        starts = np.concatenate([[0], is_known.sum(axis=1).cumsum()])
        return sp.csr_array((np.ones(starts[-1]), codes[is_known], starts), (len(X), firsts[-1]))

    def _with_text(self, numbers: Array, X: Data, fills: bool) -> Matrix:
        """Return the prepared numbers of a data frame, followed by its indicators and words."""
        words = [v.transform(as_text(X[n]).fillna("")) for n, v in self._vectorizers.items()]
        parts = [self._indicators(X, fills), *words]
        if sum(self.widths.values()) > _MOST_DENSE_CATEGORIES:
            return as_matrix(sp.hstack([sp.csr_array(numbers), *parts]))
        return np.hstack([numbers, *(part.toarray() for part in parts)])

    def apply(self, X: Data, features: Features, fills: bool) -> Matrix:
        """Return the prepared rows of a table from `as_table`."""
        if hasattr(X, "columns") and features.names is not None:
            if absent := [name for name in features.names if name not in X.columns]:
                raise ValueError(f"X lacks the columns {absent}, which the model needs.")
            X = X if X.columns.tolist() == features.names.tolist() else X[features.names]
        elif self.widths:
            raise ValueError("This model has text columns, so X must be a data frame.")
        if X.shape[1:] != (features.count,):
            raise ValueError(f"X has shape {X.shape}, and {features.count} columns are needed.")
        if not X.shape[0]:
            raise ValueError(f"X must have rows. Got the shape {X.shape} instead.")
        numbers = _numbers(X, self.columns)
        if sp.issparse(numbers):  # StandardScaler cannot centre only the full columns
            numbers = as_matrix(translated(numbers, -self.centre))
            numbers.data /= self.scale[numbers.indices]
            return numbers
        if not np.isfinite(numbers).all():
            if (gaps := np.isnan(numbers)).any():
                _require_filling(fills)
            numbers = check_matrix(np.where(gaps, self.median, numbers))
        numbers = numbers - self.centre
        numbers /= self.scale
        return self._with_text(numbers, X, fills) if self.widths else numbers

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        is_rising = within(self.columns, sizes["features"]) and (np.diff(self.columns) > 0).all()
        require(is_rising, "columns is not a rising list of columns")
        require((self.scale > 0).all(), "scale is not positive")
        lengths = [
            {n: len(each) for n, each in part.items()} for part in (self.vocabularies, self.idf)
        ]
        require(lengths[0] == lengths[1], "a word lacks its frequency")

    def check_names(self, features: Features) -> None:
        """Raise ModelFileError unless the text columns are the features that are not numeric."""
        names = () if features.names is None else features.names
        texts = np.delete(names, self.columns).tolist() if len(names) else []
        texts = [name for name in texts if name not in self.vocabularies]
        is_named = list(self.categories) == list(self.commonest) == texts
        is_named &= set(self.vocabularies) <= set(names)
        require(is_named, "categories does not name the text columns")


class KernelNeeds(NamedTuple):
    """What the estimator's kernels ask of the numeric columns."""

    unscaled: list[Any]  # lists or slices of the prepared columns that must stay as they are
    keeps_positions: bool  # whether they know columns by position, so that none may be dropped


def _kinds_of_columns(X: Data, keeps_positions: bool) -> tuple[Features, Indices, dict[str, Any]]:
    """Return the features, the numeric columns' positions, and the others' counts of values."""
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must have rows and columns. Got the shape {X.shape} instead.")
    if not hasattr(X, "columns"):
        # A few huge indices must not cost a vector of that length.
        is_mostly_empty = sp.issparse(X) and 0 < X.nnz < X.shape[1] and not keeps_positions
        columns = np.unique(X.indices) if is_mostly_empty else np.arange(X.shape[1])
        return Features(X.shape[1]), columns, {}
    require_distinct_names(X)
    _refuse_dates(X)
    names = np.array(X.columns, dtype=object)
    is_numeric = np.array([dtype.kind in "biuf" for dtype in X.dtypes])
    counts = {n: count_categories(X[n]) for n in names[~is_numeric]}
    return Features(X.shape[1], names), np.flatnonzero(is_numeric), counts


@config_context(transform_output="default")  # type: ignore[untyped-decorator]
def learn_preparation(
    X: Data, scales: bool, free_text: Collection[str], needs: KernelNeeds
) -> tuple[Features, Preparation]:
    """Return a table's features, and the statistics with which its rows are prepared."""
    features, columns, counts = _kinds_of_columns(X, needs.keeps_positions)
    if unknown := [name for name in free_text if name not in counts]:
        raise ValueError(f"free_text names {unknown[0]!r}, which is not a text column of X.")
    texts = {n: _tf_idf(max_features=_MOST_WORDS).fit(X[n])[-1] for n in counts if n in free_text}
    counts = {name: each for name, each in counts.items() if name not in texts}
    numbers, zeros = _numbers(X, columns), np.zeros(len(columns))
    median, centre, scale = zeros, zeros, zeros + 1
    if not sp.issparse(numbers) and len(columns):
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        numbers, median = np.asarray(imputer.fit_transform(numbers)), imputer.statistics_
    if scales and len(columns):
        find = _sparse_centres_and_scales if sp.issparse(numbers) else means_and_scales
        centre, scale = find(numbers)
        for part in needs.unscaled:
            # Indicators and words come after the numeric columns, and are never scaled.
            own = part if isinstance(part, slice) else [j for j in part if j < len(columns)]
            centre[own], scale[own] = 0.0, 1.0
    return features, Preparation(
        columns=columns,
        centre=centre,
        scale=scale,
        median=median,
        categories={name: each.index.tolist() for name, each in counts.items()},
        commonest={name: each.idxmax() if len(each) else "" for name, each in counts.items()},
        vocabularies={name: each.get_feature_names_out().tolist() for name, each in texts.items()},
        idf={name: each.idf_ for name, each in texts.items()},
    )
