"""The RBF kernel beyond two dense classes: many classes, sparse text and one class."""

from ..case import Case
from ..datasets import Stored


def wide(name: str, source: Stored, estimator: str, **setting: float) -> Case:
    params = {**setting, "gamma": "scale", "tol": 1e-3, "cache_size": 200}
    return Case(name, "wide", source, estimator, params, predict_rows=2000)


CASES = [
    wide("letter", Stored("letter", "std"), "SVC", C=10),
    wide("mnist", Stored("mnist", "pixels", 10_000), "SVC", C=10),
    wide("news20", Stored("news20", "tfidf", 4000), "SVC", C=10),
    wide("magic-one-class", Stored("magic", "std"), "OneClassSVM", nu=0.1),
]
