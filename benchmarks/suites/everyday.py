"""The kinds of work that users bring, mostly at the defaults. Each predicts a single row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction import FeatureHasher
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale

from ..case import Case
from ..datasets import Data, Generated, Matrix, Stored, Vector, largest_class, standardize


@dataclass(frozen=True)
class Everyday(Case):
    def assess(self, model: Any, X: Matrix, y: Vector) -> dict[str, float]:
        return {"score": float(model.score(X[:2000], y[:2000]))}

    def decision_values(self, model: Any, X: Matrix) -> Any:
        return getattr(model, "decision_function", model.predict)(X)


def bundled(
    load: Callable[..., Data], target: Callable[[Vector], Vector] = np.asarray
) -> Generated:
    def generate() -> Data:
        X, y = load(return_X_y=True)
        return standardize(X), target(y)

    return Generated(generate)


def embeddings(n_classes: int, per_class: int, n_features: int) -> Generated:
    """Return a source of unit vectors around a faint centre for each class."""

    def generate() -> Data:
        random, y = np.random.default_rng(0), np.repeat(np.arange(n_classes), per_class)
        X = random.normal(size=(len(y), n_features))
        X += 2.5 * n_features**-0.5 * random.normal(size=(n_classes, n_features))[y]
        return X / np.linalg.norm(X, axis=1, keepdims=True), y

    return Generated(generate)


def hashed_fields(n_rows: int, n_features: int) -> Generated:
    """Return a source of twenty categorical fields with many rare values, as in a log of clicks."""

    def generate() -> Data:
        random = np.random.default_rng(0)
        codes = (1e6 ** random.random((n_rows, 20)) ** 2).astype(int)
        fields = ([f"{field}={code}" for field, code in enumerate(row)] for row in codes)
        X = FeatureHasher(n_features, input_type="string", alternate_sign=False).transform(fields)
        score = X @ random.normal(size=n_features) + random.normal(size=n_rows)
        return X, (score > np.median(score)).astype(int)

    return Generated(generate)


def about_science(y: Vector) -> Vector:
    return np.isin(y, (11, 12, 13, 14)).astype(int)


def in_float32(X: Matrix) -> Matrix:
    return X.astype(np.float32)


def case(group: str, name: str, source: Any, estimator: str = "SVC", **params: Any) -> Case:
    return Everyday(name, group, source, estimator, params, 1, peers=("scikit-learn",))


tiny, classes, wide, linear, tuned = (
    partial(case, group) for group in ("tiny", "classes", "wide", "linear", "tuned")
)
BANKING = Stored("banking77", "raw", 6000, form=in_float32)
LEUKEMIA = Stored("all_leukemia", "std", target=largest_class)
COUNTS = Stored("news20", "raw", 4000, about_science)
TOPICS = Stored("news20", "tfidf", 3000)

CASES = [
    tiny("wine", bundled(datasets.load_wine)),
    tiny("cancer-probability", bundled(datasets.load_breast_cancer), probability=True),
    tiny("diabetes", bundled(datasets.load_diabetes, standardize), "SVR"),
    tiny("trials", embeddings(2, 40, 50), kernel="linear"),
    tiny("trials-primal", embeddings(2, 40, 50), "LinearSVC"),
    classes("digits", bundled(datasets.load_digits)),
    classes("digits-probability", bundled(datasets.load_digits), probability=True),
    classes("200-faces", embeddings(200, 12, 128)),
    classes("intents", BANKING, C=10),
    classes("intents-linear", BANKING, kernel="linear"),
    wide("genes", LEUKEMIA, kernel="linear"),
    wide("genes-rbf", LEUKEMIA),
    wide("genes-primal", LEUKEMIA, "LinearSVC"),
    wide("scans", embeddings(2, 120, 60_000), kernel="linear"),
    wide("molecules", Stored("hiv", "raw", 6000, form=sp.csr_matrix), C=10),
    linear("word-counts", COUNTS, "LinearSVC"),
    linear("word-counts-kernel", COUNTS, kernel="linear"),
    linear("tf-idf", Stored("news20", "tfidf", target=about_science), "LinearSVC"),
    linear("topics-l1", TOPICS, "LinearSVC", penalty="l1"),
    linear("topics-crammer-singer", TOPICS, "LinearSVC", multi_class="crammer_singer"),
    linear("clicks", hashed_fields(30_000, 2**20), "LinearSVC"),
    linear("pixels", Stored("mnist", "pixels", 6000), "LinearSVC", C=0.1),
    tuned("forest", Stored("covtype", "raw", 10_000, largest_class, minmax_scale), C=32, gamma=32),
    tuned("houses", Stored("california", "std", 3000, standardize), "SVR", C=1000, gamma=1),
    tuned("letters", Stored("letter", "std", 12_000), C=16, gamma=0.25),
    tuned("spam-nu", Stored("spambase", "std"), "NuSVC", nu=0.1),
    tuned("gram", Stored("magic", "std", 4000, form=rbf_kernel), kernel="precomputed"),
]
