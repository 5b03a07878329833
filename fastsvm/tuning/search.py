"""What `SVCCV` and `SVRCV` share: checks, the course of a search, and the refit."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._estimator import View
from .._help import returns
from .._parameters import BOOLEAN, CALLABLE, NONE, Rule, check_parameters, one_of
from .._runtime import Job
from .._solvers.cross_validator import CrossValidator, Point
from .._solvers.folds import Fold, Folds
from .._types import Array, Data, Matrix
from .._validation import take_rows
from ..kernels.gram_variance import most_varied_gamma
from .conformal import error_fields
from .fold_scores import FoldScorer, Subject, refit
from .grids import Grid, Scales, checked_candidates, nearest_point, scales_of
from .metadata import Metadata, for_scorer, for_splitter, requests
from .passing_on import PassesOn
from .pruning import pruned_search
from .results import FittedSearch, Trial, are_small, edge_warnings, first_best, tabulate
from .scoring import Scorer
from .splits import CV, USUAL_FOLDS, group_splitter, is_count, search_folds, split
from .strategies import count_points, fast_search, grid_search
from .task import Task
from .walker import OutOfTimeError, Walker

Self = TypeVar("Self", bound="BaseSearch")

# Of max_time. The refit has the rest, which is ample, as it is the work of about one fold.
_SEARCH_SHARE = 0.85
_SCORER_NAME = Rule(
    "one name from sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)


@contextmanager
def _progress_bar(name: str, total: int | None) -> Iterator[Callable[[Trial], None]]:
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    with tqdm(desc=name, total=total, unit="point", miniters=1) as bar:
        best = -np.inf

        def advance(trial: Trial) -> None:
            nonlocal best
            best = max(best, trial.score)
            if total and bar.n == bar.total:  # the fast search has begun another round
                bar.total += total
            bar.set_postfix_str(f"best score {best:.4g}", refresh=False)
            bar.update()

        yield advance


class _Outcome(NamedTuple):
    trials: list[Trial]
    best: Trial
    grid: Grid
    folds: Folds
    is_complete: bool


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSearch(PassesOn):
    """A subclass names its `_estimator`, and its default grid for standardised data.

    Every parameter that it shares with the estimator is passed on, and checked by that one's rule.
    """

    _standard_grid: ClassVar[dict[str, Array]]
    _rules: ClassVar[dict[str, Rule]] = {
        "search": one_of("pruned", "grid", "fast"),
        "refine_gamma": BOOLEAN,
        "cv": CV,
        "scoring": _SCORER_NAME | CALLABLE | NONE,
    }

    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 512
    verbose: bool = False
    max_iter: int = -1
    n_jobs: int | None = None
    max_time: float | None = None
    _fitted_kind = FittedSearch

    best_estimator_ = View("best_estimator")
    best_params_ = View("best_params", settable=False)
    best_score_ = View("best_score", settable=False)
    best_index_ = View("best_index", settable=False)
    cv_results_ = View("cv_results")
    n_splits_ = View("n_splits", settable=False)
    cv_predictions_ = View("cv_predictions")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        own = get_tags(self._model())
        tags.input_tags, tags.classifier_tags = own.input_tags, own.classifier_tags
        return tags

    def _shared_parameters(self) -> dict[str, Any]:
        """Return the parameters that the search shares with its estimator."""
        return {name: getattr(self, name) for name in self._estimator._rules if hasattr(self, name)}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        shared = self._shared_parameters()
        rules = {name: self._estimator._rules[name] for name in shared}
        check_parameters(type(self).__name__, rules, shared)

    def _model(self, **point: Any) -> Any:
        return self._estimator(
            **self._shared_parameters() | {"verbose": False, "max_time": None} | point
        )

    def get_metadata_routing(self) -> Any:
        """Asks for the search's own metadata, and for its splitter's and its scorer's."""
        own = super().get_metadata_routing()
        if own.fit.requests.get("groups") is None:  # a splitter asks for them itself
            own.fit.add_request(param="groups", alias=is_count(self.cv))
        router = MetadataRouter(owner=type(self).__name__).add_self_request(own)
        mapping = MethodMapping().add(caller="fit", callee="split")
        router.add(splitter=self.cv, method_mapping=mapping)
        if requests(self.scoring, "score"):
            mapping = MethodMapping().add(caller="fit", callee="score")
            mapping.add(caller="score", callee="score")
            router.add(scorer=self.scoring, method_mapping=mapping)
        return router

    def fit(
        self: Self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Any
    ) -> Self:
        """Search, and then fit the best point on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the Gram matrix of the rows.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A row counts as this many copies of itself, in the fits and in the scores.
        groups : array-like of shape (n_samples,), default=None
            For the splitter. If ``cv`` is a number, no group is split between folds.
        **params
            With metadata routing, whatever else the splitter or the scorer requests.

        Returns
        -------
        self
        """
        self._check_parameters()
        self.get_metadata_routing().validate_metadata(method="fit", params=params)
        metadata = {"sample_weight": sample_weight, "groups": groups, **params}
        declined = requests(super().get_metadata_routing(), "fit").get("sample_weight") is False
        if declined and requests(self.scoring, "score").get("sample_weight"):
            sample_weight = None  # they have come for the scorer alone
        with Job(self.n_jobs, self.max_time) as job:
            # At 1, the factors that the engine's points hold are the parameters themselves.
            at_one = self._model(**dict.fromkeys(self._standard_grid, 1.0))
            task = Task.read(at_one, X, y, sample_weight)
            if sample_weight is not None:
                metadata["sample_weight"] = task.weight
            outcome = self._search(task, X, y, metadata, job.part(_SEARCH_SHARE))
        seconds = None
        if self.max_time is not None:
            seconds = max(job.seconds_left(), (1 - _SEARCH_SHARE) * self.max_time)
        best = outcome.best
        model = self._model(**best.point, max_time=seconds).fit(X, y, sample_weight)
        self._fitted = FittedSearch(
            features=task.features,
            best_estimator=model.set_params(max_time=None),
            best_params=dict(best.point),
            best_score=best.score,
            best_index=outcome.trials.index(best),
            cv_results=tabulate(outcome.trials),
            n_splits=len(outcome.folds),
            has_small_folds=are_small(outcome.folds),
            **_held_out_fields(task, outcome.folds, best.predictions, model, X),
        )
        self._warn(outcome)
        return self

    def _search(self, task: Task, X: Data, y: Data, metadata: Metadata, job: Job) -> _Outcome:
        """Cross-validate the points that the strategy asks for, until it ends or the time is up."""
        # A splitter or a scorer may look rows up by the index of a Series.
        y = y if hasattr(y, "iloc") and y.ndim == task.y.ndim else task.y
        data, kernel = task.kernel_data(job)
        scales = scales_of(task, data, kernel, job)
        grid = self._grid(task, scales)
        folds = self._folds(task, data, X, y, for_splitter(self.cv, metadata))
        validator = CrossValidator(
            task.formulation,
            folds,
            *task.kernels(data, kernel, grid.get("gamma", ())),
            job,
            is_relative=True,
            random_state=getattr(self, "random_state", None),
        )
        scorer = Scorer(self.scoring, task.estimator, task.classes)
        scorer_metadata = for_scorer(scorer, metadata)
        if self.scoring is None:
            scorer_metadata = {"sample_weight": task.error_costs(folds.pool)}

        def fit_fold(point: Point, threads: int, fold: Fold) -> Subject:
            # With more threads it would share the cores with the search that is waiting for it.
            return refit(self._model(**point, n_jobs=threads), task, X, fold)

        with self._progress(grid) as advance:
            fold_scorer = FoldScorer(task, folds, scorer, scorer_metadata, y)
            walker = Walker(task, validator, fold_scorer, advance, fit_fold)
            try:
                found = self._walk(walker, grid, scales, partial(_most_varied, task, data, job))
            except OutOfTimeError:
                best = first_best(walker.tried)
                return _Outcome(walker.tried, best, grid, folds, is_complete=False)
        return _Outcome(*found, grid, folds, is_complete=True)

    def _walk(
        self, walker: Walker, grid: Grid, scales: Scales, first_gamma: Callable[[list[Any]], Any]
    ) -> tuple[list[Trial], Trial]:
        """Follow the strategy, and return its trials and the best of them."""
        usual = nearest_point(grid, scales.start(C=2, epsilon=1 / 8))
        if self.search == "pruned":
            return pruned_search(grid, usual, walker)
        if self.max_time is not None:
            # The other strategies begin at the edge of the grid, where models are of no use.
            walker.fork().run(usual, 1)
        if (stages := self._stages(grid)) is None:
            return grid_search(grid, walker)
        start = scales.start(C=3)  # the published C = 3σ
        if "gamma" in grid:
            start["gamma"] = first_gamma(grid["gamma"])
        return fast_search(grid, start, stages, walker)

    def _progress(self, grid: Grid) -> AbstractContextManager[Callable[[Trial], None]]:
        if not self.verbose:
            return nullcontext(lambda trial: None)
        is_counted = self.search != "pruned" and self.max_time is None
        total = count_points(grid, self._stages(grid)) if is_counted else None
        return _progress_bar(type(self).__name__, total)

    def _grid(self, task: Task, scales: Scales) -> Grid:
        """Return the candidates that were given as they stand, and otherwise the default ones."""
        grid = scales.grid(self._standard_grid)
        for name in self._standard_grid:
            if (given := getattr(self, f"{name}s")) is not None:
                candidates = checked_candidates(type(self).__name__, name, given, task)
                grid |= {name: candidates} if name in grid else {}
        return grid

    def _stages(self, grid: Grid) -> list[str] | None:
        """Return the parameters that the fast search varies in turn, or None for another search."""
        order = ("epsilon", "C", "gamma") if self.refine_gamma else ("epsilon", "C")
        return [name for name in order if name in grid] if self.search == "fast" else None

    def _folds(self, task: Task, data: Matrix, X: Data, y: Data, routed: Metadata) -> Folds:
        if not is_count(self.cv):
            return split(check_cv(self.cv), X, y, task.weight, routed)
        count, groups = self.cv or USUAL_FOLDS, routed.get("groups")
        if groups is None:
            return search_folds(count, data, task.formulation)
        splitter = group_splitter(count, groups, task.formulation.labels)
        return split(splitter, X, y, task.weight, routed)

    def _warn(self, outcome: _Outcome) -> None:
        trials = outcome.trials
        if not outcome.is_complete:
            message = (
                f"max_time={self.max_time} ended the search after {len(trials)} points, so a "
                "better one may remain."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if failed := sum(not trial.converged for trial in trials):
            warnings.warn(
                f"{failed} of {len(trials)} points did not converge in every fold, so their "
                "scores may be off: cv_results_['converged'] marks them. Scale the data, leave "
                f"out the largest Cs, or raise tol or max_iter (now {self.max_iter}).",
                ConvergenceWarning,
                stacklevel=3,
            )
        if failures := [trial.failure for trial in trials if trial.failure]:
            message = f"The score is NaN at {len(failures)} of {len(trials)} points. {failures[0]}"
            warnings.warn(message, stacklevel=3)
        for message in edge_warnings(trials, outcome.grid):
            warnings.warn(message, stacklevel=3)

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """What ``best_estimator_`` predicts."""
        return self._best().predict(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> float:
        """The score of ``best_estimator_``, by ``scoring``.

        Parameters
        ----------
        X, y, sample_weight, **params
            As for ``fit``.
        """
        self.get_metadata_routing().validate_metadata(method="score", params=params)
        scorer = Scorer(self.scoring, self._best(), getattr(self, "classes_", ()))
        metadata = for_scorer(scorer, {"sample_weight": sample_weight, **params})
        return scorer(self._best(), X, y, metadata)


def _most_varied(task: Task, data: Matrix, job: Job, gammas: list[Any]) -> Any:
    """Return the γ of the largest Gram variance, or the first if there is no choice of numbers."""
    numbers = np.array([gamma for gamma in gammas if isinstance(gamma, float)])
    if len(set(numbers)) < 2:
        return gammas[0]
    return most_varied_gamma(data, task.weight, numbers, job, task.estimator.kernel)


def _held_out_fields(
    task: Task, folds: Folds, predictions: Any, model: Any, X: Data
) -> dict[str, Any]:
    """Return the fields of a fitted search that follow from the best point's held-out rows."""
    fields: dict[str, Any] = {}
    if task.formulation.problems.regresses:
        fields |= error_fields(task.truth[folds.pool], predictions, task.weight[folds.pool])
    rows, first = np.unique(folds.pool, return_index=True)
    if np.isin(task.formulation.problems.rows, rows).all():
        fields["cv_predictions"] = by_row = np.empty_like(task.y)
        by_row[rows] = task.decoded(predictions[first])
        if len(unweighted := np.flatnonzero(task.weight == 0)):  # the refit has not seen these
            by_row[unweighted] = model.predict(take_rows(X, unweighted))
    return fields
