"""What kernel and linear models have in common: classes, and a predictor that is built once."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax

from .. import _core
from .._parameters import POSITIVE
from .._state.fields import Shaped, Sizes, floats, require
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_matrix, take_columns


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Value):
    classes: Annotated[Any, Shaped("biufUSOMm", ("classes",))] = None
    # Which classes had weight in the fit. None stands for all.
    present: Annotated[Any, Shaped("b", ("classes",))] = None
    # If each class is a label that is on or off by itself: 0 and 1, in the type that y had.
    label_values: Annotated[Any, Shaped("biuf", (2,))] = None
    # Platt's A and B of each binary model, or for one-vs-rest the two parts of
    # softmax(scores / temperature + class_offsets). None stands for offsets of 0.
    prob_a: Annotated[Any, floats("binary models")] = None
    prob_b: Annotated[Any, floats("binary models")] = None
    temperature: Annotated[Any, POSITIVE] = None
    class_offsets: Annotated[Any, floats("classes")] = None

    @property
    def has_probabilities(self) -> bool:
        return self.prob_a is not None or self.temperature is not None

    def labels_of(self, winners: Indices) -> Any:
        return (self.classes if self.label_values is None else self.label_values)[winners]

    def _one_vs_rest(self, values: Array, answer: str) -> Any:
        """The classes' "scores", "winners" or "probabilities", from a column for each model."""
        if self.label_values is not None or values.shape[1] == 1:
            if answer == "probabilities":
                positive = expit(-(self.prob_a * values + self.prob_b))
                return np.hstack([1 - positive, positive]) if values.shape[1] == 1 else positive
            values = values[:, 0] if values.shape[1] == 1 else values
            return values if answer == "scores" else (values > 0).astype(np.intp)
        if self.present is not None and not self.present.all():
            # Far from the data, every other score can fall below that of an absent class.
            lowest = values[:, self.present].min(axis=1, keepdims=True)
            values[:, ~self.present] = lowest - np.maximum(np.abs(lowest), 1.0)
        if answer == "probabilities":
            return softmax(values / self.temperature + self.logit_offsets, axis=1)
        return values if answer == "scores" else values.argmax(axis=1)

    @property
    def absent(self) -> Any:
        """Which classes had no weight."""
        return np.zeros(np.size(self.classes), bool) if self.present is None else ~self.present

    @property
    def logit_offsets(self) -> Array:
        """What the softmax adds to each class's scaled score, which is −∞ for an absent class."""
        offsets = 0.0 if self.class_offsets is None else self.class_offsets
        return np.where(self.absent, -np.inf, offsets)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.prob_a is None) == (self.prob_b is None), "a sigmoid is incomplete")
        require(self.classes is not None or self.present is None, "it has lost its classes")
        if (classes := self.classes) is not None:
            is_sorted = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
            require(is_sorted, "classes is not sorted and distinct")
            require(not self.absent.all(), "no class is present")


def linear_predictor(weights: Matrix, intercept: Any) -> Any:
    """For the functions with these rows of weights. If sparse, unused features take no room."""
    n_outputs, n_features = weights.shape
    intercepts = np.broadcast_to(intercept, n_outputs) if np.size(intercept) == 1 else intercept
    if not sp.issparse(weights):
        by_output = weights.flags.c_contiguous  # either layout is read in place
        return _core.linear_predictor(
            n_features, weights if by_output else weights.T, by_output, None, intercepts
        )
    weights = as_matrix(weights)
    used = np.union1d(weights.indices, [0])
    by_feature = as_matrix(take_columns(weights, used).T)
    return _core.linear_predictor(n_features, by_feature, False, used, intercepts)
