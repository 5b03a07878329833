"""The table of a search, its best point, and what there is to warn of."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit
from sklearn.exceptions import ConvergenceWarning

from .._estimator import FITTED_SVM, Fitted
from .._parameters import BOOLEAN, Rule, instance_of, integer, is_number, sequence_of
from .._solvers.cross_validator import Point
from .._solvers.folds import Folds
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, require
from .._types import Array
from .grids import Grid, magnitude, rising
from .task import without_rules

# A gain is real if it passes a one-sided test at this level, and this share of the score.
_CONFIDENCE, _LEAST_GAIN = 0.99, 5e-4
# With fewer rows than this for each fold, the folds' scores tell of single rows.
_ROWS_PER_STORED_SCORE = 10
_GRID_NAMES = {"C": "Cs", "epsilon": "epsilons", "gamma": "gammas"}


@dataclass(eq=False)
class Trial:
    point: Point
    score: float
    splits: Array  # each fold's own score
    n_iter: int = 0
    converged: bool = True
    has_loss: bool = True  # whether any training row does, so that a larger C changes something
    in_tube: float = 0.0  # the share of the held-out weight that is within ε of its prediction
    failure: str = ""  # why the score is NaN, if it is
    stage: str = "grid"  # or the parameter that the fast search was varying
    predictions: Any = None  # of the pool of held-out rows. Dropped once the trial has lost


_NUMBER = Rule("a number", is_number)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSearch(Fitted):
    best_estimator: Annotated[Any, FITTED_SVM]
    best_params: Annotated[Point, dict_of(TEXT, _NUMBER | sequence_of(_NUMBER, "numbers") | TEXT)]
    best_score: Annotated[float, _NUMBER]
    best_index: Annotated[int, integer(0)]
    cv_results: Annotated[dict[str, Any], dict_of(TEXT, instance_of(list) | any_array("biufU", 1))]
    n_splits: Annotated[int, integer(1)]
    cv_predictions: Annotated[Any, any_array("biufUSOMm", 1) | any_array("biuf", 2)] = None
    # Whether the folds' own scores would give away rows' labels, as under leave-one-out.
    has_small_folds: Annotated[bool, BOOLEAN] = False
    # For a regression: the table of the held-out errors that conformal.py describes.
    errors: Annotated[Any, floats("held-out rows", "outputs")] = None
    error_weights: Annotated[Any, floats("held-out rows", "outputs")] = None

    def inner_estimator(self) -> Any:
        return self.best_estimator

    def without_record(self) -> "FittedSearch":
        table = self.cv_results
        if self.has_small_folds:
            table = {name: each for name, each in table.items() if not re.match(r"split\d", name)}
        return replace(self, cv_predictions=None, cv_results=table)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        lengths = set(map(len, self.cv_results.values()))
        require(len(lengths) == 1 and self.best_index < min(lengths), "cv_results is ragged")
        count = self.best_estimator.n_features_in_
        require(count == sizes["features"], "best_estimator has another number of features")


def are_small(folds: Folds) -> bool:
    """Return whether a fold holds out only a few rows, or there are only a few for each fold."""
    fewest = min(folds.sizes[folds.sizes > 0].min(), len(np.unique(folds.pool)) / len(folds))
    return bool(fewest < _ROWS_PER_STORED_SCORE)


def standard_error(by_fold: Array) -> float:
    """Return the standard error of the mean of the folds' finite values, or 0 for only one."""
    values = by_fold[np.isfinite(by_fold)]
    return float(values.std() / math.sqrt(len(values) - 1)) if len(values) > 1 else 0.0


def lead_error(leader: Trial, other: Trial) -> float:
    """Return the standard error of one trial's lead over another, paired by fold."""
    with np.errstate(invalid="ignore"):
        return standard_error(leader.splits - other.splits)


def first_best(trials: list[Trial]) -> Trial:
    scored = [trial for trial in trials if not math.isnan(trial.score)]
    if not scored:
        raise ValueError(f"The score is NaN at all {len(trials)} points. {trials[0].failure}")
    return max(scored, key=lambda trial: trial.score)


def tabulate(trials: list[Trial]) -> dict[str, Any]:
    """Return `cv_results_`."""
    table: dict[str, Any] = {"params": [dict(trial.point) for trial in trials]}
    for name in trials[0].point:
        values = [trial.point[name] for trial in trials]
        table[f"param_{name}"] = np.array(values) if all(map(is_number, values)) else values
    for column in ("score", "converged", "n_iter", "stage"):
        table[column] = np.array([getattr(trial, column) for trial in trials])
    splits = np.array([trial.splits for trial in trials])
    scored = splits[:, ~np.isnan(splits).all(axis=0)] if np.isfinite(splits).any() else splits
    with np.errstate(invalid="ignore"):
        table["mean_test_score"], table["std_test_score"] = scored.mean(axis=1), scored.std(axis=1)
    return table | {f"split{k}_test_score": scores.copy() for k, scores in enumerate(splits.T)}


def _gains_beyond_noise(best: Trial, other: Trial) -> bool:
    """Return whether the lead is clear fold by fold, and exceeds the error of the score itself."""
    t = stdtrit(max(np.isfinite(best.splits).sum() - 1, 1), _CONFIDENCE)
    noise = max(t * lead_error(best, other), standard_error(best.splits))
    return bool(best.score - other.score > max(noise, _LEAST_GAIN * abs(best.score)))


def _edge_warning(name: str, trials: list[Trial], grid: Grid) -> str | None:
    """Return a warning if the best trial is at an end of this parameter, and beats all within."""
    best, values = first_best(trials), without_rules(rising(grid[name]))
    edge = best.point[name]
    within = [t for t in trials if t.point[name] != edge and not math.isnan(t.score)]
    # Nothing lies beyond 0.
    if len(values) < 2 or edge not in (values[0], values[-1]) or not magnitude(edge) or not within:
        return None
    if not _gains_beyond_noise(best, rival := first_best(within)):
        return None
    return (
        f"The best {name}, {magnitude(edge):.6g}, is on the edge of the grid: it is the "
        f"{'smallest' if edge == values[0] else 'largest'} tried, and the score is still rising "
        f"there, from {rival.score:.5g} to {best.score:.5g}. Extend {_GRID_NAMES[name]}."
    )


def _edge_warnings(trials: list[Trial], grid: Grid) -> Iterator[str]:
    """Yield a warning for each parameter whose best value may lie beyond its grid."""
    for name in trials[0].point:
        varied = [trial for trial in trials if trial.stage in ("grid", name)]
        if varied and (warning := _edge_warning(name, varied, grid)):
            yield warning


class Outcome(NamedTuple):
    """What a search has found. It is incomplete if its time ran out."""

    trials: list[Trial]
    best: Trial
    grid: Grid
    folds: Folds
    is_complete: bool

    def warnings(self, max_time: float | None, max_iter: int) -> Iterator[Warning]:
        """Yield each reason to doubt that the best point has been found."""
        count = len(self.trials)
        if not self.is_complete:
            yield ConvergenceWarning(
                f"max_time={max_time} ended the search after {count} points, so a better one may "
                "remain."
            )
        if failed := sum(not trial.converged for trial in self.trials):
            yield ConvergenceWarning(
                f"{failed} of {count} points did not converge in every fold, so their scores may "
                "be off: cv_results_['converged'] marks them. Scale the data, leave out the "
                f"largest Cs, or raise tol or max_iter (now {max_iter})."
            )
        if failures := [trial.failure for trial in self.trials if trial.failure]:
            yield UserWarning(
                f"The score is NaN at {len(failures)} of {count} points. {failures[0]}"
            )
        yield from map(UserWarning, _edge_warnings(self.trials, self.grid))
