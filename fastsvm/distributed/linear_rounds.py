"""Linear problems: chooses a method by the data's shape, and stops it on the duality gap."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from .._runtime import Job
from .._solvers.linear import (
    LinearProblem,
    LinearSettings,
    LinearSolution,
    LinearState,
    solve_linear,
)
from .._types import Matrix
from .linear_steps import Step, newton_steps, pilot, pooled_steps, working_set_steps
from .planes import Plane, report_on
from .rounds import Rounds, unwatched
from .shards import Shards

# Tall data has at least this many rows in all and for each feature, and a Hessian that is cheap.
_LEAST_ROWS, _ROWS_PER_FEATURE, _MOST_FEATURES = 512, 64, 1024
# The share of the gap that a block may leave, and the iterations that it may take.
_BLOCK_SHARE, _BLOCK_ITERATIONS = 0.1, 1000


def _steps(
    X: Shards, problem: LinearProblem, start: LinearState, settings: LinearSettings, job: Job
) -> Iterator[Step]:
    # Not the estimator's own solver: an interior point leaves no share at 0 or at its bound.
    inner = LinearSettings(settings.tol * _BLOCK_SHARE, _BLOCK_ITERATIONS, seed=settings.seed)

    def solve_block(rows: Matrix, part: LinearProblem, state: LinearState) -> LinearSolution:
        return next(solve_linear(rows, [(part, state)], inner, unwatched(job)))

    n, d = X.shape
    if d > _MOST_FEATURES or n < max(_LEAST_ROWS, _ROWS_PER_FEATURE * d):
        yield from working_set_steps(X, problem, start, solve_block)
        return
    w, centre = pilot(X, problem, solve_block)
    w = start.w if start.w.any() else w
    if problem.squared:
        yield from newton_steps(X, problem, w, centre)
    else:
        yield from pooled_steps(X, problem, w, solve_block)


def solve(
    X: Shards, problem: LinearProblem, start: LinearState, settings: LinearSettings, job: Job
) -> LinearSolution:
    """As `solve_linear`, for one problem. An iteration is a round."""
    rounds = Rounds(job, settings.max_iter)
    nothing = Step([Plane(np.zeros(len(start.w)), problem.target)], np.zeros(len(X)), 0.0, "newton")
    for step in chain([nothing], _steps(X, problem, start, settings, job)):
        for plane in step.planes:
            report = report_on(problem, plane, step.beta, step.dual, step.solver, job)
            if (gap := report["relative_duality_gap"]) <= settings.tol:
                break
        rounds.close(report, gap, int(np.count_nonzero(step.beta)), gap <= settings.tol)
        if rounds.stop_reason:
            break
        rounds.n_iter += 1
        X.traffic.rounds += 1
    job.models_done += 1
    history = rounds.history(settings.history)
    return LinearSolution(plane.w, step.beta, {**report, **rounds.ending()}, history)
