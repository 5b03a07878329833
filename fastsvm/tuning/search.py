"""What `SVCCV` and `SVRCV` share: checks, the course of a search, and the refit."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._estimator import Estimator, View
from .._help import returns
from .._parameters import (
    BOOLEAN,
    CALLABLE,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    check_grid,
    check_parameters,
    one_of,
)
from .._runtime import Job
from .._types import Array, Data
from .._validation import take_rows
from ..kernels.algebra import Kernel, terms_of
from ..kernels.gamma import SINGLE_GAMMA, resolve_gamma
from ..kernels.gram_variance import most_varied_gamma
from ..kernels.steps import PARAMETERS
from .conformal import error_fields
from .folds import CV, Folds, is_count, split, splitter_for
from .gamma_grid import rescaled_gammas
from .metadata import Metadata, for_scorer, for_splitter, requests
from .pruning import pruned_search
from .results import FittedSearch, Trial, edge_warnings, first_best, tabulate
from .scoring import Scorer
from .strategies import Grid, count_points, fast_search, grid_search
from .tasks import Classification, Point, Regression, Task
from .trials import Trials
from .validator import Validator, read_rows, validator_for
from .walker import FoldWalker, OutOfTimeError

Self = TypeVar("Self", bound="BaseSearch")

# Of max_time. The refit has the rest, which is ample, as it is the work of about one fold.
_SEARCH_SHARE = 0.85
_CANDIDATES = {"C": POSITIVE, "epsilon": NON_NEGATIVE, "gamma": SINGLE_GAMMA}
_SCORER_NAME = Rule(
    "one name from sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)


@contextmanager
def _progress(name: str, total: int | None, shown: bool) -> Iterator[Callable[[Trial], None]]:
    if not shown:
        yield lambda trial: None
        return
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
    is_complete: bool


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSearch(Estimator, metaclass=ABCMeta):
    """A subclass names its `_estimator`, and states its task and its default grid.

    Every parameter that it shares with the estimator is passed on, and checked by that one's rule.
    """

    _estimator: ClassVar[Any]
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

    @abstractmethod
    def _task(self, X: Data, y: Data, sample_weight: Data) -> Task: ...

    @abstractmethod
    def _default_grid(self, task: Any) -> dict[str, Array]: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._model()).input_tags
        return tags

    def _shared_parameters(self) -> dict[str, Any]:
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
        reader = self._model(gamma=1.0)
        rows, features = read_rows(reader, X)
        with Job(self.n_jobs, self.max_time) as job:
            task = self._task(rows, y, sample_weight)
            if sample_weight is not None:
                metadata["sample_weight"] = task.weight
            grid = self._grid(rows, task)
            folds, trials = self._folds_and_trials(reader, task, X, y, metadata)
            validator = validator_for(
                reader, rows, task, folds, grid.get("gamma"), job.part(_SEARCH_SHARE)
            )
            outcome = self._run(grid, validator, trials)
        left = (
            None
            if self.max_time is None
            else max(job.seconds_left(), (1 - _SEARCH_SHARE) * self.max_time)
        )
        model = self._model(**outcome.best.point, max_time=left).fit(X, y, sample_weight)
        self._fitted = FittedSearch(
            features=features,
            best_estimator=model.set_params(max_time=None),
            best_params=dict(outcome.best.point),
            best_score=outcome.best.score,
            best_index=outcome.trials.index(outcome.best),
            cv_results=tabulate(outcome.trials),
            n_splits=len(folds),
            **_held_out_fields(task, folds, outcome.best.predictions, model, X),
        )
        self._warn(outcome, grid)
        return self

    def _warn(self, outcome: _Outcome, grid: Grid) -> None:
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
        for message in edge_warnings(trials, grid):
            warnings.warn(message, stacklevel=3)

    def _grid(self, X: Data, task: Task) -> Grid:
        grid, defaults = {}, self._default_grid(task)
        is_named = isinstance(self.kernel, str) and self.kernel in PARAMETERS
        if is_named and terms_of(Kernel(self.kernel))[0].measure == "squared_distance":
            defaults["gamma"] = rescaled_gammas(defaults["gamma"], X, task.weight)
        for name, default in defaults.items():
            given = getattr(self, f"{name}s")
            values = default if given is None else given
            grid[name] = check_grid(type(self).__name__, f"{name}s", values, _CANDIDATES[name])
        if not (isinstance(self.kernel, str) and "gamma" in PARAMETERS.get(self.kernel, ())):
            del grid["gamma"]
        return grid

    def _folds_and_trials(
        self, reader: Any, task: Task, X: Data, y: Data, metadata: Metadata
    ) -> tuple[Folds, Trials]:
        scorer = Scorer(self.scoring, reader, task.classes)
        # A splitter or a scorer may look rows up by the index of a Series.
        y = y if hasattr(y, "iloc") and y.ndim == task.y.ndim else task.y
        routed = for_splitter(self.cv, metadata)
        splitter = splitter_for(self.cv, y, routed.get("groups"), is_classifier(self))
        folds = split(splitter, X, y, task.weight, routed)
        return folds, Trials(task, folds, self._model, scorer, X, y, for_scorer(scorer, metadata))

    def _run(self, grid: Grid, validator: Validator, trials: Trials) -> _Outcome:
        order = ("epsilon", "C", "gamma") if self.refine_gamma else ("epsilon", "C")
        stages = [name for name in order if name in grid] if self.search == "fast" else None
        total = None if self.search == "pruned" else count_points(grid, stages)
        with _progress(type(self).__name__, total, self.verbose) as advance:
            walker = FoldWalker(validator, trials, advance)
            try:
                if stages is not None:
                    found = fast_search(grid, _fast_start(grid, validator), stages, walker)
                elif self.search == "pruned":
                    found = pruned_search(grid, _pruned_start(self.kernel, grid, validator), walker)
                else:
                    found = grid_search(grid, walker)
            except OutOfTimeError:
                return _Outcome(walker.tried, first_best(walker.tried), is_complete=False)
        return _Outcome(*found, is_complete=True)

    def _best(self) -> Any:
        return self._require_fitted().best_estimator

    def _best_or_unfitted(self) -> Any:
        return self.best_estimator_ if self.__sklearn_is_fitted__() else self._model()

    def _passes_on(self, name: str) -> bool:
        """Fitted attributes and methods. To set anything would change the best estimator alone."""
        is_method = callable(getattr(self._estimator, name, None))
        return (name.endswith("_") or is_method) and not name.startswith(("_", "set_"))

    def __getattr__(self, name: str) -> Any:
        if not self._passes_on(name) or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._best() if name.endswith("_") else self._best_or_unfitted(), name)

    def __dir__(self) -> list[str]:
        best = self._best_or_unfitted()
        passed_on = (name for name in dir(best) if self._passes_on(name) and hasattr(self, name))
        return sorted({*super().__dir__(), *passed_on})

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


def _fast_start(grid: Grid, validator: Validator) -> Point:
    """C = 3σ, and the candidate γ of the largest Gram variance."""
    task, X, job = validator.task, validator.grams.X, validator.job
    start: Point = {"C": 3 * task.sigma} if isinstance(task, Regression) else {}
    if "gamma" in grid:
        numbers = np.array([gamma for gamma in grid["gamma"] if not isinstance(gamma, str)])
        has_choice = len(set(numbers)) > 1
        start["gamma"] = (
            most_varied_gamma(X, task.weight, numbers, job) if has_choice else grid["gamma"][0]
        )
    return start


def _pruned_start(kernel: Any, grid: Grid, validator: Validator) -> Point:
    """About the estimator's own defaults, on a standardised y."""
    task, X = validator.task, validator.grams.X
    start = (
        {"C": 2 * task.sigma, "epsilon": task.sigma / 8}
        if isinstance(task, Regression)
        else {"C": 2.0}
    )
    if "gamma" in grid:
        start["gamma"] = resolve_gamma("scale", X, task.weight, validator.job, kernel)
    return start


def _held_out_fields(task: Task, folds: Folds, found: Any, model: Any, X: Data) -> dict[str, Any]:
    """Of the fitted search, from the best point's predictions of the pool."""
    fields: dict[str, Any] = {}
    if isinstance(task, Classification):
        found = task.classes[found]
    else:
        fields |= error_fields(task.y[folds.pool], found, task.weight[folds.pool])
    rows, first = np.unique(folds.pool, return_index=True)
    if len(rows) == len(task.rows):
        fields["cv_predictions"] = predictions = np.empty(task.y.shape, found.dtype)
        predictions[rows] = found[first]
        if len(unweighted := np.flatnonzero(task.weight == 0)):  # the refit has not seen these
            predictions[unweighted] = model.predict(take_rows(X, unweighted))
    return fields
