"""Fits the scorer that --scoring names to the target, which need not be of 0 and 1."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from ..tuning.scoring import needs_probabilities, with_positive_class
from .training_data import TrainingData


def scorer_for(data: TrainingData, options: Namespace) -> Any:
    """Return the scorer for `--scoring`: its name, or a scorer bound to the positive class.

    Of two classes the second is the positive one, as for AUC.
    """
    if (name := options.scoring) is None or data.task == "outliers":
        return None
    classes: Any = np.unique(data.y) if data.task == "classify" else []
    suited = "r2 or neg_mean_absolute_error"
    if data.task == "classify":
        suited = "f1_macro or accuracy" if data.outputs else "f1_macro or balanced_accuracy"
    if name not in get_scorer_names():
        raise ValueError(
            f"--scoring {name} is not one of scikit-learn's scorers, such as {suited}."
        )
    scorer = with_positive_class(name, classes[1]) if len(classes) == 2 else name
    # A trial on a model that needs no fit finds a mismatch before the work.
    dummy = DummyClassifier() if len(classes) else DummyRegressor()
    rows = np.zeros((len(data.y), 1))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            get_scorer(scorer)(dummy.fit(rows, data.y), rows, data.y)
    except (AttributeError, ValueError):
        raise ValueError(f"--scoring {name} does not suit this target. Try {suited}.") from None
    if needs_probabilities(name) and not options.probability:
        raise ValueError(f"--scoring {name} needs probabilities. Leave out --no-probability.")
    return scorer
