"""Linear problems: chooses a method by the data's shape, and stops it on the duality gap."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from .._model.reports import Reports
from .._runtime import Job
from .._solvers.linear import LinearProblems, LinearSettings, solve_linear
from .._types import Array, Matrix, Report
from .line_search import Hyperplane, gap_to_stop_on, report_on
from .linear_steps import Block, Step, newton_steps, pilot, pooled_steps, working_set_steps
from .rounds import Rounds
from .shards import Shards

# Tall data has at least this many rows in all and for each feature, and a Hessian that is cheap.
_LEAST_ROWS, _ROWS_PER_FEATURE, _MOST_FEATURES = 512, 64, 1024
# The share of the gap that a block may leave, and the iterations that it may take.
_BLOCK_SHARE, _BLOCK_ITERATIONS = 0.1, 1000


def _steps(
    X: Shards, problem: LinearProblems, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> Iterator[Step]:
    """Yield the result of each round, by the method that suits the data's shape and the loss."""
    # Not the estimator's own solver: an interior point leaves no share at 0 or at its bound.
    inner = LinearSettings(settings.tol * _BLOCK_SHARE, _BLOCK_ITERATIONS, seed=settings.seed)

    def solve_block(rows: Matrix, part: LinearProblems, w: Array, beta: Array) -> Block:
        w, beta = w.copy(), beta.copy()
        report = solve_linear(rows, part, w, beta, inner, job.part(watched=False))[0]
        return Block(w, beta, report["dual_objective"], report["solver"])

    n, d = X.shape
    if d > _MOST_FEATURES or n < max(_LEAST_ROWS, _ROWS_PER_FEATURE * d):
        yield from working_set_steps(X, problem, w, beta, solve_block)
        return
    guess, centre = pilot(X, problem, solve_block)
    w = w if w.any() else guess
    if problem.squared:
        yield from newton_steps(X, problem, w, centre)
    else:
        yield from pooled_steps(X, problem, w, solve_block)


def _solve_one(
    X: Shards, problem: LinearProblems, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> tuple[Report, Array]:
    """Solve one problem into w and beta, and return its report and its history of rounds."""
    rounds = Rounds(job, settings.max_iter)
    zero_model = Step(
        [Hyperplane(np.zeros(len(w)), problem.target)], np.zeros(len(X)), 0.0, "newton"
    )
    for step in chain([zero_model], _steps(X, problem, w, beta, settings, job)):
        for hyperplane in step.hyperplanes:
            report = report_on(problem, hyperplane, step.beta, step.dual, step.solver, job)
            gap = gap_to_stop_on(problem, hyperplane, report)
            if gap <= settings.tol:
                break
        rounds.close(report, gap, int(np.count_nonzero(step.beta)), gap <= settings.tol)
        if rounds.stop_reason:
            break
        rounds.n_iter += 1
        X.traffic.rounds += 1
    w[:], beta[:] = hyperplane.w, step.beta
    return report | rounds.ending(), rounds.history()


def solve(
    X: Shards, problems: LinearProblems, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> Reports:
    """Solve the problems one after another, with the arguments and result of `solve_linear`."""
    ends = []
    for number, target in enumerate(np.atleast_2d(problems.target)):
        problem = replace(problems, target=target)
        part = job.part(1 / (len(w) - number))
        ends.append(_solve_one(X, problem, w[number], beta[number], settings, part))
        job.models_done += 1
    reports, histories = zip(*ends, strict=True)
    return Reports.of(reports, list(histories) if settings.history else None)
