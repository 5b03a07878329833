"""A local model: a partition of space, and a kernel model for each of its cells.

A cell's model knows only the cell's own classes. Answers are widened to all the classes, and class
scores are made comparable between cells as ranking.py describes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._parameters import BOOLEAN, instance_of
from .._runtime import Job
from .._state.fields import Shaped, Sizes, floats, list_of, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .heads import Head, Labels, OneVsRest, Regression, Vote
from .kernel import KernelModel
from .pairs import class_pairs
from .partition import Partition, grouped
from .ranking import ClassStatistics, comparable_scores

_BLOCK_VALUES = 2**20  # how many decision values of pairs are held at a time


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell(Value):
    """The exact SVM of one cell's rows.

    A classifier's `model.classes` are positions among the classes of the whole local model. A cell
    of one class also lists one that it lacks, against which its decision value is a constant 1.
    """

    model: KernelModel
    # None where the model's scores are given as they are: in a regression, an only cell, and a
    # model that was stored in format version 2.
    statistics: ClassStatistics | None = None

    def widened(self, own: Array, n_classes: int) -> Array:
        """Return values whose last axis has all the classes, with 0 for those of other cells."""
        values = np.zeros((*own.shape[:-1], n_classes), own.dtype)
        values[..., self.model.classes] = own
        return values

    def among_pairs(self, n_classes: int) -> tuple[Any, Array]:
        """Return which pairs of all the classes are the cell's own, and the value of each other.

        That is ±1 in favour of the one class that the cell has, and 0 if it has neither.
        """
        first, second = class_pairs(n_classes).T
        is_own = np.isin(first, self.model.classes) & np.isin(second, self.model.classes)
        has_class = self.widened(np.where(self.model.absent, 0.0, 1.0), n_classes)
        return is_own, np.where(is_own, 0.0, has_class[first] - has_class[second])

    def prior_weight(self, n_rows: float | Array) -> Any:
        """Return the weight of priors that are worth `n_rows` rows, beside the cell's own rows."""
        return n_rows / (n_rows + self.model.shape_fit[0])

    def margins(self, X: Matrix, job: Job) -> Array:
        """Return the head's `class_margins` of the rows, for the cell's own classes."""
        model, step = self.model, _BLOCK_VALUES // self.model.n_outputs + 1
        blocks = (model.predict(X[at : at + step], job) for at in range(0, X.shape[0], step))
        return np.concatenate([model.head.class_margins(values) for values in blocks])

    def statistics_of(self, X: Matrix, shares: Array, job: Job) -> ClassStatistics:
        """Return the statistics of the margins of these rows, whose classes have these shares."""
        margins = self.margins(X, job)
        deviations = np.where(self.model.absent, 0.0, margins.std(axis=0))
        return ClassStatistics(shares=shares, means=margins.mean(axis=0), deviations=deviations)

    def winners(self, X: Matrix, job: Job, break_ties: bool) -> Indices:
        """Return each row's class, as a position in `model.classes`, or each label's 0 or 1."""
        model = self.model
        if break_ties and model.has_pairs and len(model.classes) > 2:
            return np.asarray(model.predict(X, job, "scores").argmax(axis=1))
        return np.asarray(model.predict(X, job, "winners"))

    def is_predicted(self, X: Matrix, margins: Array, job: Job, break_ties: bool) -> Array:
        """Return, for rows with these `margins`, whether each class or label is predicted."""
        if isinstance(self.model.head, Labels):
            return np.asarray(margins > 0)
        winners = margins.argmax(axis=1)
        if self.model.has_pairs:
            # A class that wins all its pairs has the most votes. Otherwise they must be counted.
            undecided = np.flatnonzero(margins.max(axis=1) <= 0)
            if len(undecided):
                winners[undecided] = self.winners(X[undecided], job, break_ties)
        return np.asarray(winners[:, None] == np.arange(margins.shape[1]))


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalModel(Value):
    """A model that answers for each row by the kernel model of that row's cell."""

    partition: Partition
    cells: Annotated[list[Cell], list_of(instance_of(Cell))]
    # A classifier's classes or labels, and the share of each in the weight of all rows.
    classes: Annotated[Any, Shaped("biufUSOMm", ("classes",))] = None
    priors: Annotated[Any, floats("classes")] = None
    # How many rows each prior is worth beside a cell's own share. None if no cell has statistics.
    prior_strengths: Annotated[Any, floats("classes")] = None
    # Whether it is one-vs-one. A cell of two classes has a pair in either case.
    has_pairs: Annotated[bool, BOOLEAN] = False

    @property
    def label_values(self) -> Any:
        return self.cells[0].model.label_values

    @property
    def has_probabilities(self) -> bool:
        return all(cell.model.has_probabilities for cell in self.cells)

    @cached_property
    def head(self) -> Head:
        """What the answers mean over all the classes. Each cell has its own calibration."""
        if self.classes is None:
            return Regression()
        if self.label_values is not None:
            return Labels(self.label_values)
        kind = Vote if self.has_pairs else OneVsRest
        return kind(self.classes, self.priors == 0)

    def labels_of(self, winners: Indices) -> Any:
        """Return the classes at these positions, or for labels 0 and 1 in the type that y had."""
        return (self.head.off_and_on if isinstance(self.head, Labels) else self.classes)[winners]

    def predict(
        self, X: Matrix, job: Job, answer: str = "decisions", break_ties: bool = False
    ) -> Any:
        """Return an answer for valid rows, laid out as that of one KernelModel of all the classes.

        "decisions" are the cells' own values, with a column for each binary model. "scores" and
        "probabilities" have a column for each class, except that two classes share one score.
        "winners" are positions in `classes`. With `break_ties`, decision values settle tied votes.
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
            return winners if isinstance(self.head, Labels) else cell.model.classes[winners]
        if answer == "probabilities":
            return self._with_priors(cell, cell.model.predict(X, job, answer), 1.0)
        if answer == "scores":
            return self._scores(cell, X, job, break_ties)
        return self._decisions(cell, X, job)

    def _scores(self, cell: Cell, X: Matrix, job: Job, break_ties: bool) -> Any:
        is_binary = self.has_pairs and len(self.classes) == 2
        if cell.statistics is None:
            model = cell.model
            return model.predict(X, job)[:, 0] if is_binary else model.predict(X, job, "scores")
        margins = cell.margins(X, job)
        scores = comparable_scores(
            self._with_priors(cell, cell.statistics.shares, self.prior_strengths),
            cell.widened(cell.statistics.standardized(margins), len(self.classes)),
            cell.widened(cell.is_predicted(X, margins, job, break_ties), len(self.classes)),
        )
        return scores[:, 1] if is_binary else scores

    def _decisions(self, cell: Cell, X: Matrix, job: Job) -> Any:
        """Return a cell's values, with ±1 for each binary model of a class that it lacks."""
        model = cell.model
        has_all_classes = self.classes is None or len(model.classes) == len(self.classes)
        if has_all_classes and model.has_pairs == self.has_pairs:
            return model.predict(X, job)
        if not self.has_pairs:
            values = np.full((X.shape[0], len(self.classes)), -1.0)
            values[:, model.classes] = cell.margins(X, job)
            return values
        is_own, constants = cell.among_pairs(len(self.classes))
        values = np.tile(constants, (X.shape[0], 1))
        # Among many pairs, even a cell's only pair is positive for its first class.
        values[:, is_own] = -model.orientation * model.predict(X, job)
        return values

    def _with_priors(self, cell: Cell, own: Array, n_rows: float | Array) -> Array:
        """Return a cell's shares or probabilities for all classes, as if it had `n_rows` more rows.

        Those are split as the classes are overall. So a class that the cell lacks is unlikely
        there, but not impossible.
        """
        extra = cell.prior_weight(n_rows)
        return np.asarray((1 - extra) * cell.widened(own, len(self.classes)) + extra * self.priors)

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
        strengths = self.prior_strengths
        require(strengths is None or (strengths > 0).all(), "a prior has no strength")
        for cell in self.cells:
            cell.check({"features": sizes["features"]})
            require(self._is_consistent_with(cell), "a cell's model does not fit the others")

    def _is_consistent_with(self, cell: Cell) -> bool:
        model, own = cell.model, cell.model.classes
        if (cell.statistics is None) != (self.prior_strengths is None):
            return False
        if self.classes is None:
            has_same_outputs = model.n_outputs == self.cells[0].model.n_outputs
            return own is None and has_same_outputs
        if own is None or own.dtype.kind != "i" or not within(own, len(self.classes)):
            return False
        if not np.array_equal(model.label_values, self.label_values):
            return False
        if cell.statistics is None or isinstance(self.head, Labels):
            return len(own) == len(self.classes) and model.has_pairs == self.has_pairs
        return model.has_pairs or not self.has_pairs
