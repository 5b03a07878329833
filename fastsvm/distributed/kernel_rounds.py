"""Solves kernel problems on shards, by working sets.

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
from .selection import block_size, rows_to_add
from .shards import Shards

# Models share their rounds in batches of about this many variables, which the driver must hold.
_MOST_VARIABLES = 2**19
# A round that leaves violators out needs no finer solution than this.
_ROUGH_TOL = 0.1
# Rows that nearly violate may do so after the round, so some join those that do.
_ADDED_PER_VIOLATOR = 4
_SCALARS = ("bias", "scale", "epsilon", "squared_norm", "tolerance", "rounding", "drift")


class _Model:
    """The state of one binary model between rounds.

    `beta` holds its latest coefficients, `applied` those that all rows have been updated for, and
    `products` is K times `applied`.
    """

    solution: Solutions
    report: Report
    working: Indices

    def __init__(self, problem: Problems, beta: Array, settings: Settings, job: Job) -> None:
        self.problem = problem
        self.beta = beta
        self.settings = settings
        self.rounds = Rounds(job, settings.max_iter)
        self._job = job
        self.applied, self.products = np.zeros(len(beta)), np.zeros(len(beta))
        self.signs = np.where(np.arange(len(beta)) < problem.class_starts[1], 1.0, -1.0)
        labels = self.signs if problem.formulation == "c_svc" else np.zeros(len(beta))
        self.target = labels if problem.target is None else problem.target
        if problem.formulation == "c_svc":
            self.signs = self.target
        self.bias = self._drift = 0.0
        self._random = np.random.default_rng(0)

    def choose(self, X: Shards) -> Indices:
        """Choose the next working set, and return its rows of X."""
        problem = self.problem
        is_regression = problem.regresses
        error = self.target - self.products - self.bias
        held = (self.beta != 0) | (self.applied != 0)
        free = ~held & (problem.bounds > 0)
        up = np.where(free & (self.signs > 0), error - problem.epsilon, -np.inf)
        low = np.where(free & ((self.signs < 0) | is_regression), -error - problem.epsilon, -np.inf)
        if not self.applied.any():  # the errors say nothing yet, and rows are often sorted
            up, low = (np.where(s > -np.inf, self._random.random(len(s)), s) for s in (up, low))
        size = block_size(X, len(error), held.sum())
        n_violators = (np.maximum(up, low) > 0).sum()
        # While violators are left out, the next round undoes much of what this one would refine.
        self._is_rough = self.applied.any() and n_violators > size
        size = min(size, max(_ADDED_PER_VIOLATOR * n_violators, block_size(X, len(error), 0)))
        held[rows_to_add(up, low, size, self._random)] = True
        # The boxes of a one-class working set must have room for the sum of all β.
        lack = problem.nu * problem.bounds.sum() - problem.bounds[held].sum() if problem.nu else 0.0
        if lack > 0:
            others = self._random.permutation(np.flatnonzero(~held))
            held[others[: problem.bounds[others].cumsum().searchsorted(lack) + 1]] = True
        self.working = np.flatnonzero(held)
        return problem.rows[self.working]

    def solve_block(self, rows: Matrix, places: Indices, kernel: Kernel) -> Solutions:
        """Solve the working set, whose rows are `rows[places]`, and return its solution.

        All other variables are 0, so this is the same problem on fewer rows.
        """
        whole = self.problem
        at = self.working
        limit = self.settings.max_iter
        part = whole.restricted(at)
        nu = min(whole.nu * whole.bounds.sum() / part.bounds.sum(), 1.0) if whole.nu else 0.0
        part = replace(part, rows=places, nu=nu, normalize=False)
        known = self.products[at] if np.array_equal(self.beta, self.applied) else None
        start = Start(self.beta[at], known, np.ones(1), np.array([self._drift]))
        left = limit - self.rounds.n_iter if limit >= 0 else -1
        tol = max(self.settings.tol, _ROUGH_TOL) if self._is_rough else self.settings.tol
        settings = replace(self.settings, tol=tol, max_iter=left, history=False, products=True)
        block = local.solve(rows, kernel, part, start, settings, self._job.part(watched=False))
        self.beta[at] = block.coef.ravel()
        self._drift = block.drift[0]
        self.rounds.n_iter += int(block.reports.n_iter[0])
        return block

    def move(self, rows: Matrix, places: Indices, kernel: Kernel, block: Solutions) -> Move | Array:
        """Return what the workers must add to `products` to bring it up to date.

        If summing all of β is less work than summing its change, `products` is cleared first.
        """
        coef = self.beta[self.working]
        change = coef - self.applied[self.working]
        if kernel == LINEAR or np.count_nonzero(coef) <= np.count_nonzero(change):
            change = coef
            self.products[:] = 0.0
        if kernel != LINEAR:
            return Move(places[change != 0], change[change != 0])
        return (
            as_dense(block.weights[0])[0] if block.weights else np.asarray(rows[places].T @ change)
        )

    def others(self, move: Move | Array) -> Indices:
        """Return the places outside the working set, or none if the move is empty."""
        size = 0 if isinstance(move, Move) and not len(move.coef) else len(self.beta)
        return np.setdiff1d(np.arange(size), self.working, assume_unique=True)

    def certify(self, block: Solutions) -> None:
        """Record the round's report over all rows, and decide whether the model is finished."""
        assert block.products is not None
        self.products[self.working] = block.products.ravel()
        self.applied = self.beta.copy()
        whole = local.evaluate(self.problem, self.beta, self.products, block, self.settings.tol)
        report, own = whole.reports[0], block.reports[0]
        rounds = self.rounds
        scale = whole.scale[0]
        self.bias = whole.bias[0] * scale
        violation = report["kkt_violation"]
        converged = report["converged"] and own["converged"] and not self._is_rough
        rounds.close(report, violation, len(self.working), converged)
        # If the solver gave up on a block that held the worst violators, more rounds cannot help.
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
    """Compute the starts' errors on all rows, from which the first working sets are chosen."""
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
        is_free = (model.beta != 0) & (np.abs(model.beta) < model.problem.boxes)
        model.bias = float(np.median(errors[is_free])) if is_free.any() else 0.0


def _converge(X: Shards, kernel: Kernel, models: list[_Model]) -> None:
    """Run rounds until every model has stopped. They share each pass over X."""
    running = models
    while running:
        X.traffic.rounds += 1
        chosen = [model.choose(X) for model in running]
        union = np.unique(np.concatenate(chosen))
        rows = X[union]
        blocks, moves = [], []
        for model, own in zip(running, chosen, strict=True):
            places = union.searchsorted(own)
            blocks.append(model.solve_block(rows, places, kernel))
            moves.append(model.move(rows, places, kernel, blocks[-1]))
        _apply(X, rows, kernel, running, moves)
        for model, block in zip(running, blocks, strict=True):
            model.certify(block)
        running = [model for model in running if model.rounds.stop_reason is None]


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
        part.applied = model.applied
        part.products = model.products.copy()
        part.bias = model.bias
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
    """Return the solutions of all the problems, as `_solvers.kernel.solve` does in memory."""
    starts = problems.class_starts
    sizes = np.diff(starts)
    k = len(sizes)
    count = len(problems)
    n_pairs = count_pairs(k)
    # A problem that lacks a class has nothing to solve, and its bias predicts the other class.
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

    uses_cells = start is None and cells_pay(kernel, problems, settings)
    if uses_cells:
        start = start_from_cells(X, kernel, problems, settings, job)

    def locate(number: int) -> tuple[Problems, tuple[int, Indices, Indices]]:
        """Return one problem by itself, and the index of its coefficients among all."""
        variant, pair = divmod(number, n_pairs)
        coef_rows, places = pair_entries(starts, pair)
        ends = np.cumsum([0, *sizes[class_pairs(k)[pair]]]) if k > 1 else starts
        own = problems.variant(variant).restricted(places)
        return replace(own, class_starts=ends), (variant, coef_rows, places)

    def model_of(number: int) -> _Model:
        own, (variant, coef_rows, places) = locate(number)
        beta = np.zeros(len(own.rows))
        if start is not None:  # its variants repeat if they are fewer
            coef = start.coef[variant % len(start.coef), coef_rows, places]
            beta = coef * start.scale[number % len(start.scale)] * start.growth
        return _Model(replace(own, folds=None, fold_weights=None), beta, settings, job)

    solvable = np.flatnonzero(present.all(axis=1))
    n_batches = min(len(solvable), out["coef"].size // _MOST_VARIABLES + 1)
    for numbers in np.array_split(solvable, n_batches) if n_batches else ():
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
