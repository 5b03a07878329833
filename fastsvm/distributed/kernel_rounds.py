"""Kernel problems, by working sets.

In each round the driver solves the problem on its support vectors and a block of violators. The
workers then apply the variables that moved to all other rows, and the core certifies the result
over all rows. The driver keeps β and Kβ, so a worker has nothing to lose.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from .._runtime import Job
from .._solvers import routing
from .._solvers.batches import batches
from .._solvers.formulations import DualProblem
from .._solvers.smo import Settings, Solution, judge
from .._solvers.starts import DualState
from .._types import Array, Indices, Matrix
from ..kernels.algebra import LINEAR, Kernel, kernel_matrix
from .chunks import Move
from .rounds import Rounds, unwatched
from .selection import block_size, entrants
from .shards import Shards

# Rows enough to tell the size of the kernel's diagonal.
_DIAGONAL_ROWS = 32


class _Model:
    """One binary model between rounds. `products` is K times `applied`."""

    solution: Solution
    working: Indices

    def __init__(self, problem: DualProblem, start: DualState, rounds: Rounds) -> None:
        self.problem, self.rounds, self.beta = problem, rounds, start.beta
        self.applied, self.products = np.zeros(len(self.beta)), np.zeros(len(self.beta))
        if start.known_beta is not None:
            self.applied, self.products = start.known_beta, problem.target - start.residual
        self.bias = 0.0
        self._least_unit = 0.0
        self._random = np.random.default_rng(0)

    def choose(self, X: Shards) -> Indices:
        """Settle the working set, and return its rows of X."""
        problem = self.problem
        error = problem.target - self.products - self.bias
        held = (self.beta != 0) | (self.applied != 0)
        rise = np.where(~held & (problem.upper > 0), error - problem.epsilon, -np.inf)
        fall = np.where(~held & (problem.lower < 0), -error - problem.epsilon, -np.inf)
        if not self.applied.any():  # the errors say nothing yet, and rows are often sorted
            rise, fall = (
                np.where(s > -np.inf, self._random.random(len(s)), s) for s in (rise, fall)
            )
        held[entrants(rise, fall, block_size(X, len(error), held.sum()), self._random)] = True
        self.working = np.flatnonzero(held)
        return problem.rows[self.working]

    def solve_block(
        self, rows: Matrix, places: Indices, kernel: Kernel, settings: Settings, job: Job
    ) -> Solution:
        """All other variables are 0, so this is the same problem on fewer rows."""
        whole, at = self.problem, self.working
        part = replace(
            whole,
            rows=places,
            target=whole.target[at],
            lower=whole.lower[at],
            upper=whole.upper[at],
        )
        start = DualState(self.beta[at], part.target - self.products[at], self.applied[at])
        tol = settings.tol
        if whole.unit == 0:  # the floor of fsvm_run_tolerance, which is higher on fewer rows
            tol *= len(at) / len(whole.rows)
            some = rows[places[:: len(places) // _DIAGONAL_ROWS + 1]]
            diagonal = np.abs(kernel_matrix(kernel, some, None, job).diagonal()).mean()
            self._least_unit = min(float(diagonal * np.abs(self.beta).mean()), 1.0)
        left = settings.max_iter - self.rounds.n_iter if settings.max_iter >= 0 else -1
        settings = replace(settings, tol=tol, max_iter=left, history=False, verdicts="exact")
        (block,) = routing.solve(rows, kernel, [(part, start)], settings, unwatched(job))
        self.beta[at] = block.coef
        self.rounds.n_iter += block.report["n_iter"]
        return block

    def move(self, rows: Matrix, kernel: Kernel, block: Solution) -> Move | Array:
        """What the workers must add to `products`, which is cleared if that is less work."""
        change = block.coef - self.applied[self.working]
        if kernel == LINEAR or np.count_nonzero(block.coef) <= np.count_nonzero(change):
            change, self.products[:] = block.coef, 0.0
        if kernel != LINEAR:
            return Move(block.rows[change != 0], change[change != 0])
        if block.weights is not None:
            return block.weights
        return np.asarray(rows[block.rows].T @ change)

    def others(self, move: Move | Array) -> Indices:
        """The places outside the working set, if the move changes them."""
        size = 0 if isinstance(move, Move) and not len(move.coef) else len(self.beta)
        return np.setdiff1d(np.arange(size), self.working, assume_unique=True)

    def certify(self, block: Solution, settings: Settings, job: Job, scale: float) -> None:
        self.products[self.working], self.applied = block.products, self.beta.copy()
        state = DualState(self.beta, self.problem.target - self.products)
        whole = judge(self.problem, state, settings, unwatched(job), scale)
        if self._least_unit and not whole.report["converged"]:
            floored = replace(self.problem, unit=self._least_unit)
            whole = judge(floored, state, settings, unwatched(job), scale)
        report, rounds = whole.report, self.rounds
        self.bias = whole.bias * scale
        rounds.close(report, report["kkt_violation"], len(self.working), report["converged"])
        # A block that still holds the worst violators speaks for all rows.
        worst_held = report["kkt_violation"] * scale <= block.report["kkt_violation"]
        if rounds.stop_reason is None and worst_held:
            rounds.stop_reason = block.report["stop_reason"]
        self.solution = replace(
            whole,
            report={**report, **rounds.ending(), "solver": block.report["solver"]},
            history=rounds.history(settings.history),
            magnitude=block.magnitude,
            weights=block.weights,
        )


def _apply(
    X: Shards, rows: Matrix, kernel: Kernel, models: list[_Model], blocks: list[Solution]
) -> None:
    """Bring the rows outside the working sets up to date. Only rows that moved travel."""
    moves = [model.move(rows, kernel, block) for model, block in zip(models, blocks, strict=True)]
    others = [model.others(move) for model, move in zip(models, moves, strict=True)]
    moved = [move.vectors for move in moves if isinstance(move, Move)]
    sent = np.unique(np.concatenate([np.empty(0, np.intp), *moved]))
    moves = [
        Move(np.searchsorted(sent, move.vectors), move.coef) if isinstance(move, Move) else move
        for move in moves
    ]
    wanted = [model.problem.rows[places] for model, places in zip(models, others, strict=True)]
    sums = X.kernel_sums(kernel, rows[sent], moves, wanted)
    for model, places, values in zip(models, others, sums, strict=True):
        model.products[places] += values


def solve(
    X: Shards,
    kernel: Kernel,
    tasks: Iterable[routing.Task],
    settings: Settings,
    job: Job,
    scale: float,
) -> Iterator[Solution]:
    """As `routing.solve`. The models of a batch share their rounds."""
    for batch in batches(tasks):
        models = [_Model(*task, Rounds(job, settings.max_iter)) for task in batch]
        while running := [model for model in models if model.rounds.stop_reason is None]:
            X.traffic.rounds += 1
            chosen = [model.choose(X) for model in running]
            union = np.unique(np.concatenate(chosen))
            rows = X[union]
            blocks = [
                model.solve_block(rows, np.searchsorted(union, own), kernel, settings, job)
                for model, own in zip(running, chosen, strict=True)
            ]
            _apply(X, rows, kernel, running, blocks)
            for model, block in zip(running, blocks, strict=True):
                model.certify(block, settings, job, scale)
        job.models_done += len(models)
        yield from (model.solution for model in models)
