"""What `resolve` says of a model is enough to compute its answers, as an export must."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs
from sklearn import decomposition, preprocessing, svm
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.random_projection import SparseRandomProjection

import fastsvm as fs
from fastsvm._model import heads, inputs
from fastsvm._model.resolve import resolve
from fastsvm._validation import as_dense
from fastsvm.io import TableModel

X, Y = blobs(60, 4, classes=3)
FRAME = pd.DataFrame(X * [1, 100, 0.01, 1] + 5, columns=[*"abcd"]).assign(
    kind=np.array([*"uuuuvvvwwx"], object)[np.arange(60) % 10],
    note=np.array(["red fox fox", "blue fox", "red hen hen hen"], object)[Y],
)
FRAME.loc[::7, "a"] = np.nan
NEW = FRAME.assign(b=1.5 * FRAME["b"], kind=FRAME["kind"].replace("w", "new"))


def one_hot(step, cells):
    blocks = [
        np.equal.outer([places.get(cell, unknown) for cell in column], np.arange(width))
        for column, places, width, unknown in zip(
            cells.T, step.places, step.widths, step.unknown, strict=True
        )
    ]
    return np.hstack(blocks).astype(float)


def tf_idf(step, counts):
    weighted = step.idf * (np.log(counts.clip(min=1)) + (counts > 0) if step.sublinear else counts)
    return weighted / np.linalg.norm(weighted, int(step.norm[1]), axis=1, keepdims=True)


def interpolated(step, cells):
    by_column = zip(cells.T.astype(float), step.knots.T, step.heights.T, strict=True)
    return np.column_stack([np.interp(*each) for each in by_column])


def ordinal(step, cells):
    columns = zip(cells.T, step.codes, step.unknown, strict=True)
    return np.column_stack([[codes.get(v, other) for v in x] for x, codes, other in columns])


def chained(step, cells):
    for each in step.steps:
        cells = evaluated(each, cells)
    return cells


def counted(step, cells):
    counter = CountVectorizer(vocabulary=step.words, **step.options)
    return counter.transform(cells[:, 0]).toarray()


HANDLERS = {
    inputs.Chain: chained,
    inputs.Branches: lambda step, cells: np.hstack([evaluated(b, cells) for b in step.branches]),
    inputs.Select: lambda step, cells: cells[:, step.columns],
    inputs.Affine: lambda step, cells: (
        (cells.astype(float) - step.centre) * step.factor / step.divisor
    ),
    inputs.Clip: lambda step, cells: cells.clip(step.low, step.high),
    inputs.Impute: lambda step, cells: np.where(pd.isna(cells), step.values, cells),
    inputs.IsMissing: lambda step, cells: pd.isna(cells).astype(float),
    inputs.PiecewiseLinear: interpolated,
    inputs.AsText: lambda step, cells: cells.astype(str).astype(object),
    inputs.OneHot: one_hot,
    inputs.Ordinal: ordinal,
    inputs.CountWords: counted,
    inputs.TfIdf: tf_idf,
    inputs.LinearMap: lambda step, cells: (cells - step.centre) @ as_dense(step.matrix),
}


def evaluated(step, cells):
    return HANDLERS[type(step)](step, cells)


def columns(*branches, **options):
    named = [(str(number), *branch) for number, branch in enumerate(branches)]
    return ColumnTransformer(named, **options)


def numbers(*steps):
    return columns((make_pipeline(SimpleImputer(add_indicator=True), *steps), slice("a", "d")))


def kinds(**options):
    return columns((preprocessing.OneHotEncoder(**options), ["kind", "note"]))


STEPS = [
    numbers(preprocessing.StandardScaler(), SelectKBest(k=3), decomposition.PCA(2, whiten=True)),
    numbers(preprocessing.MinMaxScaler((-1, 2), clip=True), decomposition.TruncatedSVD(2)),
    numbers(preprocessing.RobustScaler(), "passthrough", SparseRandomProjection(3, random_state=0)),
    numbers(preprocessing.MaxAbsScaler(), decomposition.IncrementalPCA(3)),
    numbers(
        FeatureUnion(
            [("as is", "passthrough"), ("none", "drop"), ("axes", decomposition.PCA(1))],
            transformer_weights={"axes": 3.0},
        )
    ),
    columns((preprocessing.QuantileTransformer(n_quantiles=9), [1, 3])),
    columns(("drop", ["a", "kind", "note"]), ("passthrough", []), remainder="passthrough"),
    columns((TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), "note")),
    columns(
        (preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=9), [4])
    ),
    kinds(handle_unknown="ignore", drop="first"),
    kinds(handle_unknown="infrequent_if_exist", min_frequency=13),
    kinds(handle_unknown="infrequent_if_exist", max_categories=2, drop="if_binary"),
]
MODELS = [make_pipeline(step, fs.LinearSVC()) for step in STEPS]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "model", [*MODELS, TableModel(fs.SVC(), missing="median", free_text=["note"])]
)
def test_the_input_steps_say_all_that_the_transformers_do(model):
    found = resolve(model.fit(FRAME, Y))
    computed = evaluated(found.inputs, NEW.to_numpy(object)).astype(float)
    assert_allclose(computed, as_dense(found.prepare(NEW)), atol=1e-9)


def test_a_subclass_that_transforms_in_its_own_way_stays_opaque():
    class Reversed(preprocessing.StandardScaler):
        def transform(self, rows):
            return super().transform(rows)[:, ::-1]

    (step,) = resolve(make_pipeline(Reversed(), fs.SVC()).fit(X, Y)).inputs.steps
    with pytest.raises(inputs.MixedColumnsError, match="Reversed"):
        step.sources(np.arange(4))


@pytest.mark.parametrize(
    ("model", "y", "kind"),
    [
        (fs.SVC(), Y, heads.Vote),
        (svm.NuSVC(), Y, heads.Vote),
        (fs.LocalSVC(), Y, heads.Vote),
        (fs.SVC(multi_class="ovr"), Y, heads.OneVsRest),
        (fs.PegasosSVC(), Y, heads.OneVsRest),
        (fs.LinearSVC(), X > 0, heads.Labels),
        (fs.NuSVR(), Y, heads.Regression),
        (fs.QuantileSVR(0.3), Y, heads.Quantiles),
        (fs.OneClassSVM(), None, heads.Threshold),
        (svm.OneClassSVM(), None, heads.Threshold),
        (fs.SVDD(), None, heads.Sphere),
    ],
    ids=lambda item: type(item).__name__,
)
def test_the_head_says_what_the_model_is_however_it_is_wrapped(model, y, kind):
    wrapped = make_pipeline(preprocessing.MaxAbsScaler(), TableModel(model)).fit(X, y)
    assert type(resolve(FrozenEstimator(wrapped)).head) is kind


def test_steps_expansion_and_head_give_the_prediction_in_the_targets_units():
    search = GridSearchCV(TableModel(fs.LinearSVR()), {"estimator__C": [0.5]}, cv=2)
    model = make_pipeline(preprocessing.MaxAbsScaler(), search).fit(X, 1000 + 50 * X[:, :2])
    found = resolve(model)
    values = evaluated(found.inputs, X) @ found.model.weights.T + found.model.intercept
    assert_allclose(found.head.centre + found.head.scale * values, model.predict(X))
