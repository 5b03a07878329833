"""Probabilities from decision values: a sigmoid for each pair, and their coupling."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from .._runtime import Job
from .._solvers.formulations import DualProblem
from .._solvers.routing import Task
from .._solvers.smo import Settings, Solution
from .._solvers.starts import DualState, warm_start
from .._types import Array, Indices
from .pairs import class_pairs

N_FOLDS = 5
# The folds only feed a sigmoid, which cannot tell decision values this close apart.
_FOLD_TOL = 0.1
_LEAST_PROBABILITY = 1e-7
_NEWTON_STEPS = 100


def stratified_folds(labels: Indices, weight: Array, random: np.random.RandomState) -> Indices:
    """Each row's fold, or −1. A class's only row is never held out: no model would know it."""
    folds = np.full(len(labels), -1)
    shuffled = random.permutation(np.flatnonzero(weight > 0))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels[by_class])
    place = np.arange(len(by_class)) - np.repeat(np.cumsum(counts) - counts, counts)
    folds[by_class] = np.where(counts[labels[by_class]] > 1, place % N_FOLDS, -1)
    return folds


def fold_tasks(
    problem: DualProblem, solution: Solution, folds: Indices
) -> Iterator[tuple[DualProblem, DualState]]:
    """A fold is the whole problem with its own rows fixed at 0, warm-started from the whole."""
    for fold in range(N_FOLDS):
        held_out = folds[problem.rows] == fold
        part = replace(
            problem,
            lower=np.where(held_out, 0.0, problem.lower),
            upper=np.where(held_out, 0.0, problem.upper),
        )
        yield part, warm_start(part, solution.coef, solution.products)


def held_out_decisions(
    solve: Callable[[Iterable[Task], Settings, Job], Iterator[Solution]],
    models: list[tuple[DualProblem, Solution]],
    folds: Indices,
    settings: Settings,
    job: Job,
) -> Iterator[Array]:
    """For each C-SVC, every row's decision value from the fold that did not train on it."""
    tasks = (task for model in models for task in fold_tasks(*model, folds))
    settings = replace(settings, tol=max(settings.tol, _FOLD_TOL), history=False, verdicts="rough")
    solved = solve(tasks, settings, job)
    cut_short = set()
    for problem, solution in models:
        decisions = solution.products + solution.bias
        for fold, part in enumerate(islice(solved, N_FOLDS)):
            held_out = folds[problem.rows] == fold
            decisions[held_out] = part.products[held_out] + part.bias
            if solution.report["converged"]:  # or the fit has a warning of its own
                cut_short |= {part.report["stop_reason"]} & {"max_iter", "max_time", "callback"}
        yield decisions
    if cut_short:
        warnings.warn(
            f"The model converged, but {' and '.join(sorted(cut_short))} cut short the folds "
            "behind predict_proba, so its probabilities may be off. Allow the fit more.",
            ConvergenceWarning,
            stacklevel=2,
        )


def fit_sigmoid(decisions: Array, positive: Array, weight: Array) -> tuple[float, float]:
    """A and B of P(positive) = 1 / (1 + exp(A·f + B)), by Platt's method (1999).

    It is Newton's method with backtracking, as in Lin, Lin and Weng (2007).
    """
    weight = weight / weight.mean()
    n_positive, n_negative = weight[positive > 0].sum(), weight[positive <= 0].sum()
    target = np.where(positive > 0, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    # Standardised, because a small C leaves all decision values close to the bias.
    centre = decisions.mean()
    spread = max(decisions.std(), 1e-12 * abs(centre)) or 1.0
    f = (decisions - centre) / spread

    def loss(a: float, b: float) -> float:
        z = a * f + b
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return float((weight * (softplus - (1 - target) * z)).sum())

    a, b = 0.0, float(np.log((n_negative + 1) / (n_positive + 1)))
    value = loss(a, b)
    for _ in range(_NEWTON_STEPS):
        p = expit(-(a * f + b))
        error, curvature = weight * (target - p), weight * p * (1 - p)
        g_a, g_b = (error * f).sum(), error.sum()
        h_aa, h_bb = (curvature * f * f).sum() + 1e-9, curvature.sum() + 1e-9
        h_ab = (curvature * f).sum()
        determinant = h_aa * h_bb - h_ab * h_ab
        d_a, d_b = (h_ab * g_b - h_bb * g_a) / determinant, (h_ab * g_a - h_aa * g_b) / determinant
        step, slope = 1.0, g_a * d_a + g_b * d_b
        if not -slope > 1e-10 * value:
            break
        while (new := loss(a + step * d_a, b + step * d_b)) > value + 1e-4 * step * slope:
            step /= 2
        a, b, value = a + step * d_a, b + step * d_b, new
    return float(a / spread), float(b - a * centre / spread)


def couple(decisions: Array, slopes: Array, offsets: Array, present: Indices, k: int) -> Array:
    """Class probabilities from those of the pairs: the second method of Wu, Lin and Weng (2004).

    With r[i, j] = P(i | i or j), it minimises Σ (r[j, i]·p[i] − r[i, j]·p[j])² over Σp = 1.
    """
    first, second = class_pairs(k).T
    wins = np.clip(
        expit(-(slopes * decisions + offsets)), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
    )
    if k == 2:
        return np.column_stack([wins, 1 - wins])
    r = np.zeros((len(decisions), k, k))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    r = r[:, present[:, None], present]
    # Adding 1 to every entry changes the objective by a constant, and makes it definite.
    system = 1 - r * r.transpose(0, 2, 1)
    diagonal = np.arange(len(present))
    system[:, diagonal, diagonal] += (r * r).sum(axis=1)
    solved = np.linalg.solve(system, np.ones((len(r), len(present), 1)))[:, :, 0].clip(min=0)
    probabilities = np.zeros((len(r), k))
    probabilities[:, present] = solved / solved.sum(axis=1, keepdims=True)
    return probabilities
