"""What `SVCCV` and `SVRCV` share: checks, the course of a search, and the refit."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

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
    integer,
    one_of,
)
from .._runtime import Job
from .._solvers.backend import LOCAL
from .._types import Array, Data, Matrix
from .._validation import check_training_data
from ..estimators.kernel_base import KernelSVM
from ..kernels.algebra import PARAMETERS, Kernel, Step, properties_of
from ..kernels.gamma import GAMMA
from ..kernels.gram_variance import most_varied_gamma
from .folds import is_count, make_folds
from .gamma_grid import rescaled_gammas
from .grams import Grams
from .metadata import Metadata, for_scorer, for_splitter, requests
from .results import FittedSearch, Trial, edge_warnings, tabulate
from .scoring import Scorer
from .strategies import Grid, count_points, fast_search, grid_search
from .tasks import Point, Regression, Task
from .trials import Trials
from .validator import Validator

Self = TypeVar("Self", bound="BaseSearch")

_CANDIDATES = {"C": POSITIVE, "epsilon": NON_NEGATIVE, "gamma": GAMMA}
_SCORER_NAME = Rule(
    "one name from sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)
_SPLITS = Rule(
    "a splitter or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)


@contextmanager
def _progress(name: str, total: int, shown: bool) -> Iterator[Callable[[Trial], None]]:
    if not shown:
        yield lambda trial: None
        return
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    with tqdm(desc=name, total=total, unit="point", miniters=1) as bar:
        best = -np.inf

        def advance(trial: Trial) -> None:
            nonlocal best
            best = max(best, trial.score)
            if bar.n == bar.total:  # the fast search has begun another round
                bar.total += total
            bar.set_postfix_str(f"best score {best:.4g}", refresh=False)
            bar.update()

        yield advance


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSearch(Estimator, metaclass=ABCMeta):
    """A subclass names its `_estimator`, and states its task and its default grid.

    Every parameter that it shares with the estimator is passed on, and checked by that one's rule.
    """

    _estimator: ClassVar[type[KernelSVM]]
    _rules: ClassVar[dict[str, Rule]] = {
        "search": one_of("grid", "fast"),
        "refine_gamma": BOOLEAN,
        "cv": integer(2) | _SPLITS | NONE,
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
    _fitted_kind = FittedSearch

    best_estimator_ = View("best_estimator")
    best_params_ = View("best_params")
    best_score_ = View("best_score")
    best_index_ = View("best_index")
    cv_results_ = View("cv_results")
    n_splits_ = View("n_splits")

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
        return self._estimator(**self._shared_parameters() | {"verbose": False}, **point)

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
        # The estimator knows how to read every kind of kernel. Any γ will do for that.
        reader = self._model(gamma=1.0)
        rows, features = reader._read(replace(LOCAL, read=check_training_data), X)
        with Job(self.n_jobs) as job:
            task = self._task(rows, y, sample_weight)
            if sample_weight is not None:
                metadata["sample_weight"] = task.weight
            trials, best, n_splits = self._search(reader, task, X, rows, y, metadata, job)
        self._fitted = FittedSearch(
            features=features,
            best_estimator=self._model(**best.point).fit(X, y, sample_weight),
            best_params=dict(best.point),
            best_score=best.score,
            best_index=next(row for row, trial in enumerate(trials) if trial is best),
            cv_results=tabulate(trials),
            n_splits=n_splits,
        )
        if failed := sum(not trial.converged for trial in trials):
            warnings.warn(
                f"{failed} of {len(trials)} points did not converge in every fold, so their "
                "scores may be off: cv_results_['converged'] marks them. Scale the data, leave "
                f"out the largest Cs, or raise tol or max_iter (now {self.max_iter}).",
                ConvergenceWarning,
                stacklevel=2,
            )
        if failures := [trial.failure for trial in trials if trial.failure]:
            message = f"The score is NaN at {len(failures)} of {len(trials)} points. {failures[0]}"
            warnings.warn(message, stacklevel=2)
        for message in edge_warnings(trials):
            warnings.warn(message, stacklevel=2)
        return self

    def _grid(self, X: Data, task: Task) -> Grid:
        grid, defaults = {}, self._default_grid(task)
        terms = properties_of(Step(self.kernel)) if isinstance(self.kernel, str) else []
        if terms and terms[0].measure == "squared_distance":
            defaults["gamma"] = rescaled_gammas(defaults["gamma"], X, task.weight)
        for name, default in defaults.items():
            given = getattr(self, f"{name}s")
            values = default if given is None else given
            grid[name] = check_grid(type(self).__name__, f"{name}s", values, _CANDIDATES[name])
        if not (isinstance(self.kernel, str) and "gamma" in PARAMETERS.get(self.kernel, ())):
            del grid["gamma"]
        return grid

    def _search(
        self, reader: Any, task: Task, X: Data, rows: Data, y: Data, metadata: Metadata, job: Job
    ) -> tuple[list[Trial], Trial, int]:
        """All the trials, the best, and the number of folds. `rows` is X, validated."""
        grid = self._grid(rows, task)
        scorer = Scorer(self.scoring, reader, getattr(task, "classes", ()))
        # A splitter or a scorer may look rows up by the index of a Series.
        y = y if hasattr(y, "iloc") and y.ndim == 1 else task.y
        folds = make_folds(
            self.cv, X, y, task.weight, for_splitter(self.cv, metadata), is_classifier(self)
        )
        data, own_kernel, _ = reader._settle_kernel(LOCAL, rows, task.weight, job)

        def kernel_at(gamma: float | None) -> Kernel | None:
            if gamma is None:
                return own_kernel  # type: ignore[no-any-return]
            return Kernel(self.kernel, gamma, self.degree, self.coef0)

        numbers = [gamma for gamma in grid.get("gamma", []) if not isinstance(gamma, str)]
        grams = Grams(data, kernel_at(max(numbers, default=None)), reader._settings(), job)
        validator = Validator(task, folds, grams, kernel_at, job)
        trials = Trials(validator, self._model, scorer, X, y, for_scorer(scorer, metadata), job)
        return *self._run(grid, data, validator, trials, job), len(folds)

    def _run(
        self, grid: Grid, data: Matrix, validator: Validator, trials: Trials, job: Job
    ) -> tuple[list[Trial], Trial]:
        order = ("epsilon", "C", "gamma") if self.refine_gamma else ("epsilon", "C")
        stages = [name for name in order if name in grid] if self.search == "fast" else None
        with _progress(type(self).__name__, count_points(grid, stages), self.verbose) as advance:

            def evaluate(point: Point, n_points: int) -> Trial:
                trial = trials.run(point, n_points)
                advance(trial)
                return trial

            if stages is None:
                return grid_search(grid, validator, evaluate)
            start = _first_guess(grid, data, validator.task, job)
            return fast_search(grid, start, stages, validator, evaluate)

    def _best(self) -> Any:
        return self._require_fitted().best_estimator

    def _best_or_unfitted(self) -> Any:
        return self.best_estimator_ if self.__sklearn_is_fitted__() else self._model()

    def _passes_on(self, name: str) -> bool:
        """Fitted attributes and methods. To set anything would change the best estimator alone."""
        is_method = callable(getattr(self._estimator, name, None))
        return (name.endswith("_") or is_method) and not name.startswith(("_", "set_"))

    def __getattr__(self, name: str) -> Any:
        if not self._passes_on(name):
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


def _first_guess(grid: Grid, X: Matrix, task: Task, job: Job) -> Point:
    """Where the fast search starts: C = 3σ, and the candidate γ of the largest Gram variance."""
    start: Point = {"C": 3 * task.sigma} if isinstance(task, Regression) else {}
    if "gamma" in grid:
        numbers = np.array([gamma for gamma in grid["gamma"] if not isinstance(gamma, str)])
        has_choice = len(set(numbers)) > 1
        start["gamma"] = (
            most_varied_gamma(X, task.weight, numbers, job) if has_choice else grid["gamma"][0]
        )
    return start
