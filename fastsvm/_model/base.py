"""What kernel and linear models have in common: classes, their calibration, and a head."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._parameters import POSITIVE
from .._state.fields import Shaped, Sizes, floats, require
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_matrix, take_columns
from .heads import Labels, OneVsRest, Regression, Sigmoids, Softmax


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

    @property
    def calibration(self) -> Any:
        """What turns decision values into probabilities, or None."""
        if self.temperature is not None:
            return Softmax(self.temperature, self.logit_offsets)
        return None if self.prob_a is None else Sigmoids(self.prob_a, self.prob_b)

    @cached_property
    def head(self) -> Any:
        """What the values of the binary models mean: see heads.py."""
        return self._head()

    def _head(self) -> Any:
        if self.classes is None:
            return Regression()
        if self.label_values is not None:
            return Labels(self.label_values, self.calibration)
        return OneVsRest(self.classes, self.absent, self.calibration)

    def labels_of(self, winners: Indices) -> Any:
        """Return the classes at these positions, or for labels 0 and 1 in the type that y had."""
        return (self.head.off_and_on if isinstance(self.head, Labels) else self.classes)[winners]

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
        require(self.classes is not None or "classes" not in sizes, "it has lost its classes")
        if (classes := self.classes) is not None:
            is_sorted = len(classes) > 0 and (classes[:-1] < classes[1:]).all()
            require(is_sorted, "classes is not sorted and distinct")
            require(not self.absent.all(), "no class is present")


def linear_predictor(weights: Matrix, intercept: Any) -> Any:
    """Return the core's predictor for these rows of weights. Sparse ones stay sparse."""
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
