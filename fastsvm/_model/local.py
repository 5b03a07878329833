"""A local model: a partition of space, and a kernel model for each of its cells.

A cell's model knows only the cell's own classes. Its decision values say little beyond the cell:
wherever a class is rare they lie near −1, be its share a tenth or a millionth. So a classifier
multiplies each value by −log₂ of the share, in that cell, of the side that the value speaks
against. That keeps every sign, and so every prediction, and leaves an evenly split cell as it is.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from .._parameters import BOOLEAN, instance_of
from .._runtime import Job
from .._state.fields import Shaped, Sizes, floats, list_of, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .kernel import KernelModel
from .pairs import class_pairs, pair_table
from .partition import Partition, grouped

_BLOCK_VALUES = 2**20  # how many decision values of pairs are held at a time
_EPSILON = float(np.finfo(float).eps)


def _weighed(values: Array, shares: Array) -> Array:
    """Return decision values made comparable, given the share of each column's positive side."""
    opposed = np.where(values > 0, 1 - shares, shares)
    return np.asarray(values * -np.log2(opposed.clip(_EPSILON, 1 - _EPSILON)))


def _pair_decisions(model: KernelModel, X: Matrix, job: Job) -> Array:
    """Return a column for each pair, positive for its first class even if there are only two."""
    return np.asarray(-model.orientation * model.predict(X, job))


def _least_pair_margins(model: KernelModel, X: Matrix, job: Job) -> Array:
    """Return, for each row and class, the decision value of the pair in which it does worst."""
    k = len(model.classes)
    pairs = pair_table(k)
    signs = np.where(np.arange(k - 1) >= np.arange(k)[:, None], 1.0, -1.0)
    step = _BLOCK_VALUES // model.n_outputs + 1
    blocks = (_pair_decisions(model, X[at : at + step], job) for at in range(0, X.shape[0], step))
    return np.concatenate([(values[:, pairs] * signs).min(axis=2) for values in blocks])


def _leads(scores: Array) -> Array:
    """Return half of each score's lead over the best other, so that 1 against −1 gives 1."""
    runner_up, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return np.asarray((scores - np.where(scores == best, runner_up, best)) / 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell(Value):
    """The exact SVM of one cell's rows.

    A classifier's `model.classes` are positions among the classes of the whole local model. A cell
    of one class also lists one that it lacks, against which its decision value is a constant 1.
    """

    model: KernelModel
    # Each own class's or label's share of the cell's weight. It is None where the model's answers
    # are given as they are: in a regression, an only cell, and a model of format version 2.
    shares: Annotated[Array | None, floats("classes")] = None

    def winners(self, X: Matrix, job: Job, break_ties: bool) -> Indices:
        """Return each row's class, as a position in `model.classes`, or each label's 0 or 1."""
        model = self.model
        if break_ties and model.has_pairs and len(model.classes) > 2:
            return np.asarray(model.predict(X, job, "scores").argmax(axis=1))
        return np.asarray(model.predict(X, job, "winners"))

    def margins(self, X: Matrix, job: Job, break_ties: bool) -> Array:
        """Return a value for each own class or label, positive just where that is predicted."""
        model = self.model
        if model.label_values is not None:
            return np.asarray(model.predict(X, job))
        if model.has_pairs:
            margins = _least_pair_margins(model, X, job)
        else:
            margins = _leads(model.predict(X, job, "scores"))
        # Where no class beats all others, the vote still names one.
        undecided = np.flatnonzero(margins.max(axis=1) <= 0)
        if len(undecided):
            margins[undecided, self.winners(X[undecided], job, break_ties)] = _EPSILON
        return margins


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalModel(Value):
    """It answers for each row by the model of that row's cell."""

    partition: Partition
    cells: Annotated[list[Cell], list_of(instance_of(Cell))]
    # A classifier's classes or labels, and the share of each in the weight of all rows.
    classes: Annotated[Any, Shaped("biufUSOMm", ("classes",))] = None
    priors: Annotated[Any, floats("classes")] = None
    # Whether it is one-vs-one. A cell of two classes has a pair in either case.
    has_pairs: Annotated[bool, BOOLEAN] = False

    @property
    def label_values(self) -> Any:
        return self.cells[0].model.label_values

    @property
    def has_probabilities(self) -> bool:
        return all(cell.model.has_probabilities for cell in self.cells)

    def labels_of(self, winners: Indices) -> Any:
        return (self.classes if self.label_values is None else self.label_values)[winners]

    def predict(
        self, X: Matrix, job: Job, answer: str = "decisions", break_ties: bool = False
    ) -> Any:
        """Return an answer for valid rows, laid out as that of one KernelModel of all the classes.

        "decisions" has a column for each binary model, "scores" and "probabilities" have one for
        each class, and "winners" are positions in `classes`. With `break_ties`, decision values
        settle a tied vote.
        """
        numbers, cell_of = np.unique(self.partition.cells_of(X, job), return_inverse=True)
        answers = None
        for number, rows in zip(numbers, grouped(cell_of, len(numbers)), strict=True):
            part = self._cell_answer(self.cells[number], X[rows], job, answer, break_ties)
            if answers is None:
                answers = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            answers[rows] = part
        return answers

    def _cell_answer(self, cell: Cell, X: Matrix, job: Job, answer: str, break_ties: bool) -> Any:
        if answer == "winners":
            winners = cell.winners(X, job, break_ties)
            is_class = self.label_values is None
            return cell.model.classes[winners] if is_class else winners
        if answer == "probabilities":
            return self._with_priors(cell, cell.model.predict(X, job, answer))
        if cell.shares is None:
            return cell.model.predict(X, job, answer)
        shares = self._with_priors(cell, cell.shares)
        gives_pairs = answer == "decisions" and self.has_pairs
        if gives_pairs and len(self.classes) > 2:
            return self._all_pair_decisions(cell, X, job, shares)
        margins = self._for_all_classes(cell, cell.margins(X, job, break_ties), -1.0)
        scores = _weighed(margins, shares)
        return scores[:, 1:] if gives_pairs else scores

    def _for_all_classes(self, cell: Cell, own: Array, missing: float) -> Array:
        """Widen the last axis from a cell's own classes to all, with `missing` for the others."""
        values = np.full((*own.shape[:-1], len(self.classes)), missing)
        values[..., cell.model.classes] = own
        return values

    def _with_priors(self, cell: Cell, own: Array) -> Array:
        """Return a cell's shares or probabilities for all classes, as if it had one more row.

        That row is split as the classes are overall. So a class that the cell lacks is unlikely
        there, but not impossible.
        """
        extra = 1 / (1 + cell.model.shape_fit[0])
        return np.asarray((1 - extra) * self._for_all_classes(cell, own, 0.0) + extra * self.priors)

    def _all_pair_decisions(self, cell: Cell, X: Matrix, job: Job, shares: Array) -> Array:
        """Return a column for every pair. A class that the cell has beats one that it lacks."""
        first, second = class_pairs(len(self.classes)).T
        has_class = self._for_all_classes(cell, ~cell.model.absent, 0.0)
        values = np.tile(has_class[first] - has_class[second], (X.shape[0], 1))
        is_own = np.isin(first, cell.model.classes) & np.isin(second, cell.model.classes)
        values[:, is_own] = _pair_decisions(cell.model, X, job)
        totals = (shares[first] + shares[second]).clip(min=_EPSILON)
        return _weighed(values, shares[first] / totals)

    def to_tree(self) -> dict[str, Any]:
        return super().to_tree() | {"cells": [cell.to_tree() for cell in self.cells]}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "LocalModel":
        return super().from_tree(tree | {"cells": list(map(Cell.from_tree, tree["cells"]))})

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self.cells) == self.partition.n_cells, "a cell has no model")
        require((self.classes is None) == (self.priors is None), "the classes lack their priors")
        if (classes := self.classes) is not None:
            is_sorted = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
            require(is_sorted, "classes is not sorted and distinct")
        for cell in self.cells:
            cell.check({"features": sizes["features"]})
            require(self._is_consistent_with(cell), "a cell's model does not fit the others")

    def _is_consistent_with(self, cell: Cell) -> bool:
        model, own = cell.model, cell.model.classes
        if self.classes is None:
            has_same_outputs = model.n_outputs == self.cells[0].model.n_outputs
            return own is None and cell.shares is None and has_same_outputs
        if own is None or own.dtype.kind != "i" or not within(own, len(self.classes)):
            return False
        if not np.array_equal(model.label_values, self.label_values):
            return False
        if cell.shares is None or self.label_values is not None:
            return len(own) == len(self.classes) and model.has_pairs == self.has_pairs
        return model.has_pairs or not self.has_pairs
