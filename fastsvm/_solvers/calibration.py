"""Turns a classifier's decision values into probabilities, by fitting them on held-out rows.

The core fits a sigmoid for each binary model. What spans the classes is fitted here: the common
factor of coupled pairs, and the softmax of one-vs-rest.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._model.records import LinearRecord
from .._runtime import Job
from .._types import Array, Indices
from .coupling import fit_common_factor
from .folds import WHOLE, Fold
from .formulation import Formulation
from .grams import Gram
from .held_out import SolvedFolds, solve_folds
from .kernel import Solutions, Start
from .problems import FOLD_TOL, N_FOLDS, stratified_folds
from .softmax import fit_softmax

Solver = Callable[..., Solutions]


def with_calibration_folds(formulation: Formulation, random: np.random.RandomState) -> Formulation:
    """Return the classification with folds for its probabilities: for labels, each has its own."""
    problems = formulation.problems
    if formulation.labels is not None:
        folds = stratified_folds(formulation.labels, formulation.bounds, random)[problems.rows]
    else:
        labels = zip((problems.targets > 0).astype(np.intp), problems.bounds, strict=True)
        folds = np.array([stratified_folds(on, bounds, random) for on, bounds in labels])
    weights = np.broadcast_to(formulation.sample_weight[problems.rows], folds.shape)
    return formulation._replace(problems=replace(problems, folds=folds, fold_weights=weights))


def solve_and_calibrate(
    solve: Solver, gram: Gram, formulation: Formulation, start: Start | None, job: Job
) -> tuple[Solutions, dict[str, Any]]:
    """Solve the problems, and calibrate them if they have folds.

    Return the solutions, and the fields of the model that give its probabilities.
    """
    problems = formulation.problems
    if problems.folds is not None and formulation.is_one_vs_rest:
        return _solve_with_softmax(solve, gram, formulation, start, job)
    solutions = solve(gram.data, gram.kernel, problems, start, gram.settings, job)
    if (sigmoids := solutions.sigmoids) is None:
        return solutions, {}
    if not formulation.has_pairs:
        sigmoids = _with_constant_labels(sigmoids, problems.targets, problems.bounds > 0)
    elif len(formulation.classes) > 2:
        sigmoids = sigmoids * fit_common_factor(problems, solutions)
    return solutions, _sigmoid_fields(sigmoids)


def _sigmoid_fields(sigmoids: Array) -> dict[str, Array]:
    return {"prob_a": sigmoids[:, 0].copy(), "prob_b": sigmoids[:, 1].copy()}


def _with_constant_labels(sigmoids: Array, signs: Array, trains: Any) -> Array:
    """A label that is always or never on has no scores to fit. It gets Laplace's estimate."""
    n_on, n_off = (((side * signs > 0) & trains).sum(axis=1) for side in (1, -1))
    constants = np.column_stack([np.zeros(len(signs)), np.log((n_off + 1) / (n_on + 1))])
    return np.where(((n_on == 0) | (n_off == 0))[:, None], constants, sigmoids)


def _solve_with_softmax(
    solve: Solver, gram: Gram, formulation: Formulation, start: Start | None, job: Job
) -> tuple[Solutions, dict[str, Any]]:
    problems, rows = formulation.problems, formulation.problems.rows
    fold_of = problems.folds
    assert fold_of is not None
    assert formulation.labels is not None
    problems = replace(problems, folds=None, fold_weights=None)
    gram = replace(gram, settings=replace(gram.settings, products=True))
    whole = solve(gram.data, gram.kernel, problems, start, gram.settings, job.part(0.5))

    def scores_by(solved: SolvedFolds, number: int) -> Array:
        return solved.decisions(np.full(len(rows), number), rows, job)

    fitted = scores_by(SolvedFolds(formulation, [WHOLE], gram, problems, whole), 0)
    spreads = fitted.std(axis=0).clip(max=1.0)
    rough = formulation._replace(problems=replace(problems, unit=np.where(spreads, spreads, 1.0)))
    settings = replace(gram.settings, tol=max(gram.settings.tol, FOLD_TOL), history=False)
    start = Start(whole.coef, whole.products, whole.scale, whole.drift)
    folds = [Fold.without(rows[fold_of == fold]) for fold in range(fold_of.max() + 1)]
    batches = solve_folds(
        rough,
        folds,
        replace(gram, settings=settings),
        lambda _: start,
        job.part(watched=False),
        solve,
    )
    by_fold = (scores_by(solved, n) for _, solved in batches for n in range(len(solved.folds)))
    weight = np.where(problems.bounds[0] > 0, formulation.sample_weight[rows], 0.0)
    return whole, _softmax_fields(fitted, by_fold, fold_of, formulation.labels[rows], weight)


def _softmax_fields(
    fitted: Array, by_fold: Iterable[Array], fold_of: Indices, labels: Indices, weight: Array
) -> dict[str, Any]:
    """Fit the softmax to each row's scores in the fold that held it out.

    `fitted` and each of `by_fold` have the scores of all rows. With a small C or a rare class, a
    fold's intercepts can be off by more than the scores vary. So each class's scores are first
    moved to the whole model's mean, on the rows of that class that the fold trained on.
    """
    held_out, k = fitted.copy(), fitted.shape[1]
    for fold, scores in enumerate(by_fold):
        is_held = fold_of == fold
        trained = np.where(is_held, 0.0, weight)
        gaps = (fitted - scores)[np.arange(len(labels)), labels]
        totals = np.bincount(labels, trained, k)
        shifts = np.bincount(labels, trained * gaps, k) / np.where(totals, totals, 1.0)
        held_out[is_held] = scores[is_held] + shifts
    present = np.bincount(labels, weight, k) > 0
    counts, offsets = weight > 0, np.zeros(len(present))
    own_labels = (np.cumsum(present) - 1)[labels[counts]]
    temperature, offsets[present] = fit_softmax(
        held_out[np.ix_(counts, present)], own_labels, weight[counts]
    )
    return {"temperature": temperature, "class_offsets": offsets}


def calibrate_linear(
    values_of: Callable[[Any, float], Array], record: LinearRecord, weight: Array, random: Any
) -> dict[str, Any]:
    """Return the fields of a linear classifier that give its probabilities.

    `values_of(held, share)` gives all rows' values from a fit without those held, in that share of
    the time.
    """
    n, strata = len(weight), record.labels
    costs = record.bounds.reshape(n, -1).max(axis=1)
    if strata is None:  # each row's rarest label
        on = record.signs(range(record.n_planes)) > 0
        strata = np.where(on, on.sum(axis=1, keepdims=True), n + 1).argmin(axis=0)
    fold_of, weight = stratified_folds(strata, costs, random), np.where(costs > 0, weight, 0.0)
    fitted = values_of(np.zeros(n, bool), 1.0)
    by_fold = (values_of(fold_of == fold, 1 / (N_FOLDS - fold)) for fold in range(N_FOLDS))
    if record.labels is not None and record.n_planes > 1:
        return _softmax_fields(fitted, by_fold, fold_of, record.labels, weight)
    signs, sigmoids = record.signs(range(record.n_planes)), []
    by_plane = np.array([*by_fold]).transpose(2, 0, 1)
    for own, whole, values in zip(signs, fitted.T, by_plane, strict=True):
        accuracy = FOLD_TOL * min(whole.std(), 1.0)
        sigmoids.append(_core.fit_sigmoid(own, weight, whole, fold_of, values, accuracy)["sigmoid"])
    return _sigmoid_fields(_with_constant_labels(np.array(sigmoids), signs, costs > 0))
