"""Kernel problems, by working sets.

In each round the driver solves the problem on its support vectors and a block of violators. The
workers then apply the variables that moved to all other rows, and the core certifies the result
over all rows. The driver keeps β and Kβ, so a worker has nothing to lose.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._model.pairs import class_pairs, count_pairs, pair_entries
from .._model.reports import FIGURES, HISTORY_COLUMNS, STOP_REASONS, Reports, make_report
from .._runtime import Job
from .._solvers import kernel as local
from .._solvers.kernel import Settings, Solutions, Start
from .._solvers.problems import N_FOLDS, Problems
from .._types import Array, Indices, Matrix, Report
from .._validation import as_dense
from ..kernels.algebra import LINEAR, Kernel
from .chunks import Move
from .rounds import Rounds
from .selection import block_size, entrants
from .shards import Shards

# Variables of the models that share their rounds.
_MOST_VARIABLES = 2**19
# As in csrc/batch/calibration.c.
_FOLD_TOL = 0.05
_SCALARS = ("bias", "scale", "epsilon", "squared_norm", "tolerance", "rounding", "drift")


def _restricted(problems: Problems, places: Indices, starts: Indices) -> Problems:
    target = None if problems.target is None else problems.target[places]
    part: Any = {"rows": problems.rows[places], "bounds": problems.bounds[places], "target": target}
    return replace(problems, class_starts=starts, folds=None, fold_weights=None, **part)


class _Model:
    """One binary model between rounds. `products` is K times `applied`."""

    solution: Solutions
    report: Report
    working: Indices

    def __init__(self, problem: Problems, beta: Array, settings: Settings, job: Job) -> None:
        self.problem, self.beta, self.settings = problem, beta, settings
        self.rounds, self._job = Rounds(job, settings.max_iter), job
        self.applied, self.products = np.zeros(len(beta)), np.zeros(len(beta))
        self.signs = np.where(np.arange(len(beta)) < problem.class_starts[1], 1.0, -1.0)
        self.bias = self._drift = 0.0
        self._random = np.random.default_rng(0)

    def choose(self, X: Shards) -> Indices:
        """Settle the working set, and return its rows of X."""
        problem, is_regression = self.problem, self.problem.target is not None
        target: Any = (
            problem.target if is_regression else self.signs * (problem.formulation == "c_svc")
        )
        error, held = target - self.products - self.bias, (self.beta != 0) | (self.applied != 0)
        free = ~held & (problem.bounds > 0)
        up = np.where(free & (self.signs > 0), error - problem.epsilon, -np.inf)
        low = np.where(free & ((self.signs < 0) | is_regression), -error - problem.epsilon, -np.inf)
        if not self.applied.any():  # the errors say nothing yet, and rows are often sorted
            up, low = (np.where(s > -np.inf, self._random.random(len(s)), s) for s in (up, low))
        held[entrants(up, low, block_size(X, len(error), held.sum()), self._random)] = True
        # The boxes of a one-class working set must have room for the sum of all β.
        if (
            problem.nu
            and (lack := problem.nu * problem.bounds.sum() - problem.bounds[held].sum()) > 0
        ):
            others = self._random.permutation(np.flatnonzero(~held))
            held[others[: problem.bounds[others].cumsum().searchsorted(lack) + 1]] = True
        self.working = np.flatnonzero(held)
        return problem.rows[self.working]

    def solve_block(self, rows: Matrix, places: Indices, kernel: Kernel) -> Solutions:
        """All other variables are 0, so this is the same problem on fewer rows."""
        whole, at, limit = self.problem, self.working, self.settings.max_iter
        part = _restricted(whole, at, at.searchsorted(whole.class_starts))
        nu = min(whole.nu * whole.bounds.sum() / part.bounds.sum(), 1.0) if whole.nu else 0.0
        part = replace(part, rows=places, nu=nu, normalize=False)
        known = self.products[at] if np.array_equal(self.beta, self.applied) else None
        start = Start(self.beta[at], known, np.ones(1), np.array([self._drift]))
        left = limit - self.rounds.n_iter if limit >= 0 else -1
        settings = replace(self.settings, max_iter=left, history=False, products=True)
        block = local.solve(rows, kernel, part, start, settings, self._job.part(watched=False))
        self.beta[at], self._drift = block.coef.ravel(), block.drift[0]
        self.rounds.n_iter += int(block.reports.n_iter[0])
        return block

    def move(self, rows: Matrix, places: Indices, kernel: Kernel, block: Solutions) -> Move | Array:
        """What the workers must add to `products`, which is cleared if that is less work."""
        coef = self.beta[self.working]
        change = coef - self.applied[self.working]
        if kernel == LINEAR or np.count_nonzero(coef) <= np.count_nonzero(change):
            change, self.products[:] = coef, 0.0
        if kernel != LINEAR:
            return Move(places[change != 0], change[change != 0])
        return (
            as_dense(block.weights[0])[0] if block.weights else np.asarray(rows[places].T @ change)
        )

    def others(self, move: Move | Array) -> Indices:
        """The places outside the working set, if the move changes them."""
        size = 0 if isinstance(move, Move) and not len(move.coef) else len(self.beta)
        return np.setdiff1d(np.arange(size), self.working, assume_unique=True)

    def certify(self, block: Solutions) -> None:
        assert block.products is not None
        self.products[self.working], self.applied = block.products.ravel(), self.beta.copy()
        whole = local.evaluate(self.problem, self.beta, self.products, block, self.settings.tol)
        report, own, rounds, scale = whole.reports[0], block.reports[0], self.rounds, whole.scale[0]
        self.bias, violation = whole.bias[0] * scale, report["kkt_violation"]
        rounds.close(report, violation, len(self.working), report["converged"] and own["converged"])
        # A block that gave up while it held the worst violators speaks for all rows.
        holds_worst = violation * scale <= own["kkt_violation"] * (1 + 1e-9)
        if rounds.stop_reason is None and holds_worst and not own["converged"]:
            rounds.stop_reason = own["stop_reason"]
        self.solution = replace(whole, weights=block.weights)
        self.report = {**report, **rounds.ending(), "solver": own["solver"]}


def _apply(X: Shards, rows: Matrix, kernel: Kernel, models: list[_Model], moves: list[Any]) -> None:
    """Bring the rows outside the working sets up to date. Only rows that moved travel."""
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


def _converge(X: Shards, kernel: Kernel, models: list[_Model]) -> None:
    """The models share their rounds."""
    while running := [model for model in models if model.rounds.stop_reason is None]:
        X.traffic.rounds += 1
        chosen = [model.choose(X) for model in running]
        union = np.unique(np.concatenate(chosen))
        rows, blocks, moves = X[union], [], []
        for model, own in zip(running, chosen, strict=True):
            blocks.append(model.solve_block(rows, places := union.searchsorted(own), kernel))
            moves.append(model.move(rows, places, kernel, blocks[-1]))
        _apply(X, rows, kernel, running, moves)
        for model, block in zip(running, blocks, strict=True):
            model.certify(block)


def _calibrate(
    X: Shards, kernel: Kernel, model: _Model, folds: Indices, weights: Array, job: Job
) -> tuple[tuple[float, float], int]:
    """Its sigmoid, and why its folds stopped. Each is the whole with its own rows fixed at 0."""
    fitted = model.products + model.bias
    settings = replace(model.settings, tol=max(model.settings.tol, _FOLD_TOL))
    whole = replace(model.problem, unit=min(float(fitted.std()), 1.0) or 1.0)
    parts = {}
    for fold in set(range(N_FOLDS)) & set(folds.tolist()):
        problem = replace(whole, bounds=np.where(folds == fold, 0.0, whole.bounds))
        parts[fold] = part = _Model(problem, model.beta.copy(), settings, job)
        part.applied, part.products, part.bias = model.applied, model.products.copy(), model.bias
    _converge(X, kernel, list(parts.values()))
    by_fold = np.zeros((N_FOLDS, len(fitted)))
    for fold, part in parts.items():
        by_fold[fold] = part.products + part.bias
    stop = max(
        (STOP_REASONS.index(part.report["stop_reason"]) for part in parts.values()), default=0
    )
    accuracy = max(settings.tol * whole.unit, float(model.solution.tolerance[0]))
    return _core.fit_sigmoid(model.signs, weights, fitted, folds, by_fold, accuracy), stop


def solve(
    X: Shards, kernel: Kernel, problems: Problems, start: Start | None, settings: Settings, job: Job
) -> Solutions:
    """As the local `solve`, for one variant."""
    starts, sizes = problems.class_starts, np.diff(problems.class_starts)
    k, count = len(sizes), count_pairs(len(sizes))
    # A pair that lacks a class has nothing to solve, and names the class that it has.
    present = (sizes > 0)[class_pairs(k)].astype(float) if k > 1 else np.ones((1, 2))
    out: dict[str, Any] = {name: np.zeros(count) for name in _SCALARS}
    out |= {"bias": present[:, 0] - present[:, 1], "scale": np.ones(count), "weights": {}}
    out["coef"] = np.zeros((1, max(k - 1, 1), len(problems.rows)))
    if problems.folds is not None:
        out |= {"sigmoids": np.zeros((count, 2)), "fold_stops": np.zeros(count, np.uint8)}
    reports = [make_report(dict.fromkeys(FIGURES, 0.0), 0, "converged", "block_smo")] * count
    histories = [np.zeros((1, len(HISTORY_COLUMNS)))] * count

    def model_of(pair: int) -> _Model:
        lines, places = pair_entries(starts, pair)
        beta = np.zeros(len(places))
        if start is not None:
            beta = start.coef[0, lines, places] * start.scale[pair] * start.growth
        ends = np.cumsum([0, *sizes[class_pairs(k)[pair]]]) if k > 1 else starts
        return _Model(_restricted(problems, places, ends), beta, settings, job)

    contested = np.flatnonzero(present.all(axis=1))
    n_batches = min(len(contested), out["coef"].size // _MOST_VARIABLES + 1)
    for pairs in np.array_split(contested, n_batches):
        models = {pair: model_of(pair) for pair in pairs.tolist()}
        _converge(X, kernel, list(models.values()))
        job.models_done += len(models)
        for pair, model in models.items():
            lines, places = pair_entries(starts, pair)
            out["coef"][0, lines, places] = model.solution.coef.ravel()
            for name in _SCALARS:
                out[name][pair] = getattr(model.solution, name)[0]
            if model.solution.weights:
                out["weights"][pair] = model.solution.weights[0]
            reports[pair], histories[pair] = model.report, model.rounds.history()
            if problems.folds is not None and problems.fold_weights is not None:
                folds = problems.folds[places], problems.fold_weights[places]
                out["sigmoids"][pair], out["fold_stops"][pair] = _calibrate(
                    X, kernel, model, *folds, job
                )
    return Solutions(**out, reports=Reports.of(reports, histories if settings.history else None))
