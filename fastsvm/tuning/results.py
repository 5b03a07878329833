"""The table of a search, its best point, and what there is to warn of."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from .._estimator import FITTED_SVM, Fitted
from .._parameters import Rule, instance_of, integer, is_number
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, require
from .._types import Array
from .tasks import Point

# A score that gains less than this share of itself in the last step has levelled off.
_LEVEL = 5e-4
_GRID_NAMES = {"C": "Cs", "epsilon": "epsilons", "gamma": "gammas"}


@dataclass(eq=False)
class Trial:
    point: Point
    score: float
    splits: Array  # each fold's own score
    n_iter: int = 0
    converged: bool = True
    at_bound: bool = True  # whether any variable is, so that a larger C would change something
    in_tube: float = 0.0  # the share of the held-out weight that is within ε of its prediction
    failure: str = ""  # why the score is NaN, if it is
    stage: str = "grid"  # or the parameter that the fast search was varying
    predictions: Any = None  # of the pool of held-out rows. Dropped once the trial has lost


_NUMBER = Rule("a number", is_number)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSearch(Fitted):
    best_estimator: Annotated[Any, FITTED_SVM]
    best_params: Annotated[Point, dict_of(TEXT, _NUMBER | TEXT)]
    best_score: Annotated[float, _NUMBER]
    best_index: Annotated[int, integer(0)]
    cv_results: Annotated[dict[str, Any], dict_of(TEXT, instance_of(list) | any_array("biufU", 1))]
    n_splits: Annotated[int, integer(1)]
    cv_predictions: Annotated[Any, any_array("biufUSOMm", 1) | any_array("f", 2)] = None
    # For a regression: the sizes of the held-out errors, each output's sorted, and their weights.
    errors: Annotated[Any, floats("held-out rows", "outputs")] = None
    error_weights: Annotated[Any, floats("held-out rows", "outputs")] = None

    def without_record(self) -> "FittedSearch":
        return replace(self, cv_predictions=None)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        lengths = set(map(len, self.cv_results.values()))
        require(len(lengths) == 1 and self.best_index < min(lengths), "cv_results is ragged")
        count = self.best_estimator.n_features_in_
        require(count == sizes["features"], "best_estimator has another number of features")


def first_best(trials: list[Trial]) -> Trial:
    scored = [trial for trial in trials if not math.isnan(trial.score)]
    if not scored:
        raise ValueError(f"The score is NaN at all {len(trials)} points. {trials[0].failure}")
    return max(scored, key=lambda trial: trial.score)


def tabulate(trials: list[Trial]) -> dict[str, Any]:
    table: dict[str, Any] = {"params": [dict(trial.point) for trial in trials]}
    for name in trials[0].point:
        values = [trial.point[name] for trial in trials]
        has_rules = any(isinstance(value, str) for value in values)
        table[f"param_{name}"] = values if has_rules else np.array(values)
    for column in ("score", "converged", "n_iter", "stage"):
        table[column] = np.array([getattr(trial, column) for trial in trials])
    splits = np.array([trial.splits for trial in trials])
    scored = splits[:, ~np.isnan(splits).all(axis=0)] if np.isfinite(splits).any() else splits
    with np.errstate(invalid="ignore"):
        table["mean_test_score"], table["std_test_score"] = scored.mean(axis=1), scored.std(axis=1)
    return table | {f"split{k}_test_score": scores.copy() for k, scores in enumerate(splits.T)}


def _edge_warning(
    name: str, best: Trial, line: list[Trial], candidates: list[Any]
) -> Iterator[str]:
    scores = {t.point[name]: t.score for t in line if not isinstance(t.point[name], str)}
    values, value = sorted({v for v in candidates if not isinstance(v, str)}), best.point[name]
    if len(values) < 2 or value == 0:  # nothing lies beyond 0
        return
    for (edge, neighbour), end in ((values[:2], "smallest"), (values[:-3:-1], "largest")):
        if value == edge and best.score - scores.get(neighbour, math.inf) > _LEVEL * abs(
            best.score
        ):
            yield (
                f"The best {name}, {value:.6g}, is on the edge of the grid: it is the {end} "
                f"tried, and the score is still rising there, from {scores[neighbour]:.5g} to "
                f"{best.score:.5g}. Extend {_GRID_NAMES[name]}."
            )


def edge_warnings(trials: list[Trial], grid: dict[str, list[Any]]) -> Iterator[str]:
    """Looks along each parameter, through the best point of the stage that varied it."""
    for name in trials[0].point:
        if stage := [trial for trial in trials if trial.stage in ("grid", name)]:
            best = first_best(stage)
            line = [t for t in stage if {**t.point, name: best.point[name]} == best.point]
            yield from _edge_warning(name, best, line, grid[name])
