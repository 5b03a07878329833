"""Finds the SVM inside a pipeline or a search."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._types import Data


def final_estimator(model: Any, X: Data = None) -> tuple[Any, Data]:
    """The estimator that makes a model's predictions, and X as that estimator sees it."""
    if hasattr(model, "best_estimator_"):
        return final_estimator(model.best_estimator_, X)
    if not isinstance(model, Pipeline):
        return model, X
    for _, step in model.steps[:-1] if X is not None else ():
        if hasattr(step, "transform"):  # not "passthrough", nor a resampler
            X = step.transform(X)
    return final_estimator(model[-1], X)
