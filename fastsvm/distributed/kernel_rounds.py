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
from .._solvers.problems import FOLD_TOL, N_FOLDS, Problems
from .._types import Array, Indices, Matrix, Report
from .._validation import as_dense
from ..kernels.algebra import LINEAR, Kernel
from .chunks import Move
from .local_start import cells_pay, start_from_cells
from .rounds import Rounds
from .selection import block_size, entrants
from .shards import Shards

# Variables of the models that share their rounds.
_MOST_VARIABLES = 2**19
# A round that leaves violators out needs no finer solution than this.
_ROUGH_TOL = 0.1
# Rows that nearly violate may do so after the round, so some join those that do.
_ENTRANTS_PER_VIOLATOR = 4
_SCALARS = ("bias", "scale", "epsilon", "squared_norm", "tolerance", "rounding", "drift")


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
        labels = self.signs * (problem.formulation == "c_svc")
        self.target = labels if problem.target is None else problem.target
        if problem.formulation == "c_svc":
            self.signs = self.target
        self.bias = self._drift = 0.0
        self._random = np.random.default_rng(0)

    def choose(self, X: Shards) -> Indices:
        """Settle the working set, and return its rows of X."""
        problem, is_regression = self.problem, self.problem.regresses
        error = self.target - self.products - self.bias
        held = (self.beta != 0) | (self.applied != 0)
        free = ~held & (problem.bounds > 0)
        up = np.where(free & (self.signs > 0), error - problem.epsilon, -np.inf)
        low = np.where(free & ((self.signs < 0) | is_regression), -error - problem.epsilon, -np.inf)
        if not self.applied.any():  # the errors say nothing yet, and rows are often sorted
            up, low = (np.where(s > -np.inf, self._random.random(len(s)), s) for s in (up, low))
        size, n_violators = block_size(X, len(error), held.sum()), (np.maximum(up, low) > 0).sum()
        # While violators are left out, the next round undoes much of what this one would refine.
        self._is_rough = self.applied.any() and n_violators > size
        size = min(size, max(_ENTRANTS_PER_VIOLATOR * n_violators, block_size(X, len(error), 0)))
        held[entrants(up, low, size, self._random)] = True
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
        part = whole.restricted(at)
        nu = min(whole.nu * whole.bounds.sum() / part.bounds.sum(), 1.0) if whole.nu else 0.0
        part = replace(part, rows=places, nu=nu, normalize=False)
        known = self.products[at] if np.array_equal(self.beta, self.applied) else None
        start = Start(self.beta[at], known, np.ones(1), np.array([self._drift]))
        left = limit - self.rounds.n_iter if limit >= 0 else -1
        tol = max(self.settings.tol, _ROUGH_TOL * self._is_rough)
        settings = replace(self.settings, tol=tol, max_iter=left, history=False, products=True)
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
        converged = report["converged"] and own["converged"] and not self._is_rough
        rounds.close(report, violation, len(self.working), converged)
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


def _apply_start(X: Shards, kernel: Kernel, models: list[_Model]) -> None:
    """Find the errors of their starts on all rows, which the first working sets can follow."""
    supports = [model.problem.rows[model.beta != 0] for model in models]
    sent = np.unique(np.concatenate(supports))
    moves = [
        Move(sent.searchsorted(rows), model.beta[model.beta != 0])
        for model, rows in zip(models, supports, strict=True)
    ]
    sums = X.kernel_sums(kernel, X[sent], moves, [model.problem.rows for model in models])
    for model, products in zip(models, sums, strict=True):
        model.products, model.applied = products, model.beta.copy()
        errors = model.target - products - model.problem.epsilon * np.sign(model.beta)
        is_free = (model.beta != 0) & (np.abs(model.beta) < model.problem.bounds)
        model.bias = float(np.median(errors[is_free])) if is_free.any() else 0.0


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
) -> tuple[dict[str, Array], int]:
    """Return the model's sigmoid with the held-out values behind it, and why its folds stopped."""
    fitted = model.products + model.bias
    settings = replace(model.settings, tol=max(model.settings.tol, FOLD_TOL))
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
    """As the local `solve`. Its problems share their rounds."""
    starts, sizes = problems.class_starts, np.diff(problems.class_starts)
    k, count, n_pairs = len(sizes), len(problems), count_pairs(len(sizes))
    # A problem that lacks a class has nothing to solve, and names the class that it has.
    present = (sizes > 0)[class_pairs(k)] if k > 1 else np.ones((count, 2), bool)
    if k == 1 and problems.formulation == "c_svc":
        present = np.column_stack([(problems.targets * side > 0).any(axis=1) for side in (1, -1)])
    out: dict[str, Any] = {name: np.zeros(count) for name in _SCALARS}
    out |= {"bias": present @ [1.0, -1.0], "scale": np.ones(count), "weights": {}}
    out["coef"] = np.zeros(problems.coef_shape)
    if settings.products:
        out["products"] = np.zeros(problems.coef_shape)
    if problems.folds is not None:
        out |= {"sigmoids": np.zeros((count, 2)), "fold_stops": np.zeros(count, np.uint8)}
        out["held_out"] = np.full(problems.coef_shape, np.nan)
    reports = [make_report(dict.fromkeys(FIGURES, 0.0), 0, "converged", "block_smo")] * count
    histories = [np.zeros((1, len(HISTORY_COLUMNS)))] * count

    if uses_cells := start is None and cells_pay(kernel, problems, settings):
        start = start_from_cells(X, kernel, problems, settings, job)

    def locate(number: int) -> tuple[Problems, tuple[int, Indices, Indices]]:
        """One problem by itself, and where its coefficients lie."""
        variant, pair = divmod(number, n_pairs)
        lines, places = pair_entries(starts, pair)
        ends = np.cumsum([0, *sizes[class_pairs(k)[pair]]]) if k > 1 else starts
        own = problems.variant(variant).restricted(places)
        return replace(own, class_starts=ends), (variant, lines, places)

    def model_of(number: int) -> _Model:
        own, (variant, lines, places) = locate(number)
        beta = np.zeros(len(own.rows))
        if start is not None:  # its variants repeat if they are fewer
            coef = start.coef[variant % len(start.coef), lines, places]
            beta = coef * start.scale[number % len(start.scale)] * start.growth
        return _Model(replace(own, folds=None, fold_weights=None), beta, settings, job)

    contested = np.flatnonzero(present.all(axis=1))
    n_batches = min(len(contested), out["coef"].size // _MOST_VARIABLES + 1)
    for numbers in np.array_split(contested, n_batches) if n_batches else ():
        models = {number: model_of(number) for number in numbers.tolist()}
        if uses_cells:
            _apply_start(X, kernel, list(models.values()))
        _converge(X, kernel, list(models.values()))
        job.models_done += len(models)
        for number, model in models.items():
            own, entries = locate(number)
            out["coef"][entries] = model.solution.coef.ravel()
            if settings.products:
                out["products"][entries] = model.products / model.solution.scale[0]
            for name in _SCALARS:
                out[name][number] = getattr(model.solution, name)[0]
            if model.solution.weights:
                out["weights"][number] = model.solution.weights[0]
            reports[number], histories[number] = model.report, model.rounds.history()
            if own.folds is not None and own.fold_weights is not None:
                found, stop = _calibrate(X, kernel, model, own.folds, own.fold_weights, job)
                out["sigmoids"][number], out["fold_stops"][number] = found["sigmoid"], stop
                out["held_out"][entries] = found["held_out"]
    return Solutions(**out, reports=Reports.of(reports, histories if settings.history else None))
