"""What `SVCCV` and `SVRCV` share: checks, the course of a search, and the refit."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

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
from .._state import Versioned
from .._types import Array, Data, Matrix
from ..estimators.base import all_or_nothing
from ..estimators.kernel_base import KernelSVM
from ..kernels.algebra import PARAMETERS, Kernel
from ..kernels.gamma import GAMMA
from ..kernels.gram_variance import most_varied_gamma
from .folds import is_count, make_folds
from .grams import Grams
from .metadata import Metadata, for_scorer, for_splitter, requests
from .reach import within_reach
from .results import Trial, edge_warnings, tabulate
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


class BaseSearch(Versioned, BaseEstimator, metaclass=ABCMeta):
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
    search: str
    refine_gamma: bool
    cv: Any
    scoring: Any
    kernel: Any
    degree: int
    coef0: float
    max_iter: int
    verbose: bool
    n_jobs: int | None

    @abstractmethod
    def _task(self, X: Data, y: Data, sample_weight: Data) -> Task: ...

    @abstractmethod
    def _default_grid(self, task: Any) -> dict[str, Array]: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._model()).input_tags
        return tags

    def _shared_rules(self) -> dict[str, Rule]:
        return {name: rule for name, rule in self._estimator._rules.items() if name in vars(self)}

    def _model(self, **point: Any) -> Any:
        shared = {name: vars(self)[name] for name in self._shared_rules()}
        return self._estimator(**{**shared, "verbose": False}, **point)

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
        check_parameters(type(self).__name__, {**self._rules, **self._shared_rules()}, vars(self))
        self.get_metadata_routing().validate_metadata(method="fit", params=params)
        metadata = {"sample_weight": sample_weight, "groups": groups, **params}
        declined = requests(super().get_metadata_routing(), "fit").get("sample_weight") is False
        if declined and requests(self.scoring, "score").get("sample_weight"):
            sample_weight = None  # they have come for the scorer alone
        with all_or_nothing(self):
            with Job(self.n_jobs) as job:
                trials, best = self._search(X, y, sample_weight, metadata, job)
            self.cv_results_ = tabulate(trials)
            self.best_index_ = next(row for row, trial in enumerate(trials) if trial is best)
            self.best_params_, self.best_score_ = dict(best.point), best.score
            self.best_estimator_ = self._model(**best.point).fit(X, y, sample_weight)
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
        if isinstance(self.kernel, str) and self.kernel == "rbf":
            defaults["gamma"] = within_reach(defaults["gamma"], X, task.weight)
        for name, default in defaults.items():
            given = vars(self)[f"{name}s"]
            values = default if given is None else given
            grid[name] = check_grid(type(self).__name__, f"{name}s", values, _CANDIDATES[name])
        if not (isinstance(self.kernel, str) and "gamma" in PARAMETERS.get(self.kernel, ())):
            del grid["gamma"]
        return grid

    def _search(
        self, X: Data, y: Data, sample_weight: Data, metadata: Metadata, job: Job
    ) -> tuple[list[Trial], Trial]:
        # The estimator knows how to read every kind of kernel. Any γ will do for that.
        reader = self._model(gamma=1.0)
        rows = reader._check_training_data(X)
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(reader, name):
                setattr(self, name, getattr(reader, name))
        task = self._task(rows, y, sample_weight)
        grid = self._grid(rows, task)
        scorer = Scorer(self.scoring, reader, getattr(task, "classes", ()))
        if sample_weight is not None:
            metadata = {**metadata, "sample_weight": task.weight}
        # A splitter or a scorer may look rows up by the index of a Series.
        y = y if hasattr(y, "iloc") and y.ndim == 1 else task.y
        folds = make_folds(
            self.cv, X, y, task.weight, for_splitter(self.cv, metadata), is_classifier(self)
        )
        self.n_splits_ = len(folds)
        data = reader._set_kernel(rows, task.weight, job)

        def kernel_at(gamma: float | None) -> Kernel | None:
            if gamma is None:
                return reader._native_kernel  # type: ignore[no-any-return]
            return Kernel(self.kernel, gamma, self.degree, self.coef0)

        numbers = [gamma for gamma in grid.get("gamma", []) if not isinstance(gamma, str)]
        grams = Grams(data, kernel_at(max(numbers, default=None)), reader._settings(), job)
        validator = Validator(task, folds, grams, kernel_at, job)
        trials = Trials(validator, self._model, scorer, X, y, for_scorer(scorer, metadata), job)
        return self._run(grid, data, validator, trials, job)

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

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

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

    def predict(self, X: Data) -> Any:
        """What ``best_estimator_`` predicts."""
        return self._best().predict(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> float:
        """The score of ``best_estimator_``, by ``scoring``. ``params`` are as for ``fit``."""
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
