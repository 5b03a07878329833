"""Solves a formulation in each fold, and predicts the rows that it holds out.

A fold is the whole problem with its held-out rows fixed at 0, and many folds are one batch. The
solver keeps the gradient of the fixed rows too, so their decision values come with the solution.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._model.kernel import KernelModel
from .._model.pairs import Voting
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import as_matrix
from .folds import Fold
from .formulation import Formulation
from .grams import Gram
from .kernel import Solutions, Start, model_of, solve
from .problems import Problems

# A batch of folds holds at most this many coefficients.
_MOST_COEFFICIENTS = 2**21
# At most this many values of held-out rows are copied at once, to be predicted.
_MOST_COPIED_VALUES = 2**20


def predict_rows(
    model: KernelModel, X: Matrix, rows: Indices, job: Job, answer: str = "decisions"
) -> Any:
    """Return the model's answer for some rows of its training data, copying a few at a time."""
    width = model.shape_fit[-1]
    if model.has_formula:  # sparse rows are only as wide as their entries
        width = model.support_vectors.size // max(len(model.support), 1)
    step = _MOST_COPIED_VALUES // (width + 1) + 1
    parts = (as_matrix(X[rows[first : first + step]]) for first in range(0, len(rows), step))
    return np.concatenate([model.predict(part, job, answer) for part in parts])


class SolvedFolds(NamedTuple):
    """Some folds, and their solutions. A fold's number is its place among these."""

    formulation: Formulation
    folds: Sequence[Fold]
    gram: Gram
    problems: Problems
    solutions: Solutions

    def variants(self, number: int) -> slice:
        count = self.formulation.problems.n_variants
        return slice(number * count, (number + 1) * count)

    def model(self, number: int, **calibration: Any) -> KernelModel:
        """Return a fold's model, as one that predicts rows of `gram.data`."""
        data, kernel = self.gram.data, self.gram.kernel or "precomputed"
        fields = {**self.formulation.described_in(self.folds[number]), **calibration}
        variants = self.variants(number)
        return model_of(
            data, kernel, self.problems, self.solutions, variants, shape_fit=data.shape, **fields
        )

    def decisions(self, numbers: Indices, rows: Indices, job: Job) -> Array:
        """Return each row's decision values in the fold whose number stands beside it.

        There is a column for each variant, so each must be one binary model.
        """
        products, bias = self.solutions.products, self.solutions.bias
        assert products is not None
        products = products.reshape(len(self.folds), -1, products.shape[-1])
        values = products[numbers, :, self.formulation.places_of(rows)]
        values += bias.reshape(len(self.folds), -1)[numbers]
        if self.formulation.has_pairs:  # the solvers' positive class is the first
            np.negative(values, out=values)
        # A fold that had time only for a subsample has no products.
        for number in np.unique(numbers[np.isnan(values).any(axis=1)]):
            own = numbers == number
            values[own] = predict_rows(self.model(number), self.gram.data, rows[own], job)
        return np.asarray(values)

    def answers(self, answer: str, job: Job) -> Any:
        """Return what each fold's model would predict of its held-out rows, end to end."""
        formulation, tests = self.formulation, [fold.test for fold in self.folds]
        k = len(formulation.classes)
        votes = formulation.pairs_are_variants or (formulation.has_pairs and k == 2)
        if formulation.problems.regresses or votes:
            numbers = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
            values = self.decisions(numbers, np.concatenate(tests), job)
            return _core.vote(values, Voting(answer, k)) if votes else values
        # A pair's products cover only its own two classes. Adding the held-out rows of the
        # others would compute each kernel value k − 1 times, where prediction does it once.
        return np.concatenate(
            [
                predict_rows(self.model(number), self.gram.data, test, job, answer)
                for number, test in enumerate(tests)
            ]
        )


def solve_folds(
    formulation: Formulation,
    folds: Sequence[Fold],
    gram: Gram,
    start_of: Callable[[slice], Start | None],
    job: Job,
    solver: Callable[..., Solutions] = solve,
) -> Iterator[tuple[slice, SolvedFolds]]:
    """Solve the folds in order, in batches of bounded size that share the job's time.

    Each batch comes with its places in `folds`, by which `start_of` is asked for its start. The
    Gram's settings must ask for products.
    """
    step = max(_MOST_COEFFICIENTS // int(np.prod(formulation.problems.coef_shape)), 1)
    for first in range(0, len(folds), step):
        places = slice(first, first + step)
        batch = folds[places]
        problems, start = formulation.in_folds(batch), start_of(places)
        own = job.part(len(batch) / (len(folds) - first))
        solutions = solver(gram.data, gram.kernel, problems, start, gram.settings, own)
        yield places, SolvedFolds(formulation, batch, gram, problems, solutions)
