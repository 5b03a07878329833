"""The expansions of a fitted SVM, each with all that is needed to answer for the whole model.

A plain SVM is one part. A local model has a part for each cell, whose answers for its own classes
are widened to all the classes. The exports to C and to ONNX write each part with the same code.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.heads import Head, Vote
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.local import Cell, LocalModel
from .._model.pairs import count_pairs
from .._model.ranking import log_odds
from .._model.resolve import Resolved
from .._types import Array, Indices
from ..estimators.probability import wants_probability


@dataclass(frozen=True, eq=False)
class Widening:
    """A wide row starts as `base`, and factors·values are added to it at `places`."""

    base: Array
    places: Indices
    factors: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """An expansion, its head, and the estimator's parameters that choose among the answers."""

    model: KernelModel | LinearModel
    head: Head
    has_probabilities: bool
    breaks_ties: bool  # whether the class scores settle tied votes
    shows_pairs: bool  # whether the decision function has a column for each of many pairs
    # Only a classifier's cell has the rest. These are its classes' places among all the classes.
    classes: Indices | None = None
    # From its probabilities to those of all the classes.
    probability_widening: Widening | None = None
    # From its pairs' values to those of all the pairs, if they are shown.
    pairs: Widening | None = None
    # From its classes' margins to the evidence that _model/ranking.py describes, if that is shown.
    evidence: Widening | None = None

    @property
    def is_classifier_cell(self) -> bool:
        """Whether the part is a cell of a local classifier, whose answers must be widened."""
        return self.classes is not None


def parts_of(svm: Resolved) -> list[Part]:
    """Return the parts of one of fastsvm's SVMs, in the order of its cells."""
    local, head, settings = svm.local, svm.head, svm.estimator.get_params(deep=False)
    whole: Any = local or svm.model
    assert head is not None
    has_many_pairs = isinstance(head, Vote) and len(head.classes) > 2
    shared: dict[str, Any] = {
        "has_probabilities": whole.has_probabilities and wants_probability(svm.estimator),
        "breaks_ties": has_many_pairs and settings["break_ties"],
        "shows_pairs": has_many_pairs and settings["decision_function_shape"] == "ovo",
    }
    if local is None:
        return [Part(model=whole, head=head, **shared)]
    if local.classes is None:
        return [Part(model=cell.model, head=head, **shared) for cell in local.cells]
    return [
        _widened(Part(model=cell.model, head=cell.model.head, **shared), cell, local)
        for cell in local.cells
    ]


def count_decisions(svm: Resolved, part: Part) -> int:
    """Return the number of columns of the decision function, or of a regressor's prediction."""
    if isinstance(svm.head, Vote):
        k = len(svm.head.classes)
        return count_pairs(k) if part.shows_pairs or k == 2 else k
    return part.model.n_outputs if part.evidence is None else len(part.evidence.base)


def _widened(part: Part, cell: Cell, local: LocalModel) -> Part:
    """Return a cell's part with the widenings from its own classes to all the classes."""
    own, k = cell.model.classes, len(local.classes)

    def with_priors(n_rows: Any) -> Widening:
        """Return the widening that mixes in the overall class shares, weighted as `n_rows` rows."""
        extra = np.broadcast_to(cell.prior_weight(n_rows), k)
        return Widening(extra * local.priors, own, 1 - extra[own])

    part = replace(part, classes=own, probability_widening=with_priors(1.0))
    if part.shows_pairs:
        is_own, constants = cell.among_pairs(k)
        signs = np.full(cell.model.n_outputs, -cell.model.orientation)
        return replace(part, pairs=Widening(constants, np.flatnonzero(is_own), signs))
    if (statistics := cell.statistics) is None:
        return part
    mixing = with_priors(local.prior_strengths)
    shares = mixing.base + cell.widened(mixing.factors * statistics.shares, k)
    factors = replace(statistics, means=np.zeros(len(own))).standardized(np.ones(len(own)))
    base = log_odds(shares) - cell.widened(factors * statistics.means, k)
    return replace(part, evidence=Widening(base, own, factors))
