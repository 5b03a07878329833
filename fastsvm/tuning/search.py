"""What `SVCCV` and `SVRCV` share: checks, the course of a search, and the refit."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._estimator import View
from .._help import returns
from .._model.conformal import error_fields
from .._model.heads import OneVsRest, Vote
from .._model.resolve import resolve
from .._parameters import BOOLEAN, Rule, check_parameters, one_of
from .._runtime import Job
from .._solvers.cross_validator import Point
from .._solvers.folds import Fold, Folds
from .._types import Array, Data
from .._validation import take_rows
from .fold_scores import FoldScorer, ModelAndRows, fit_on_fold
from .grids import search_space
from .metadata import Metadata, for_scorer, for_splitter, requests
from .passing_on import PassesOn
from .progress import progress_bar
from .results import FittedSearch, Outcome, are_small, tabulate
from .scoring import SCORING, Scorer
from .splits import CV, folds_for, is_count, usual_count
from .strategies import Strategy
from .task import Task
from .walker import Walker

Self = TypeVar("Self", bound="BaseSearch")

# The share of max_time that the search may use. The refit needs about as long as one fold.
_SEARCH_SHARE = 0.85


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSearch(PassesOn):
    """A subclass names its `_estimator`, and implements `_standard_grid`.

    Every parameter that it shares with the estimator is passed on, and checked by that one's rule.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "search": one_of("pruned", "grid", "fast"),
        "refine_gamma": BOOLEAN,
        "cv": CV,
        "scoring": SCORING,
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

    def _standard_grid(self) -> dict[str, Array]:
        """Return the default candidates of each parameter, for standardised data."""
        raise NotImplementedError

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
        """Return a router for the search's own metadata, its splitter's and its scorer's."""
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
        fit_weight = None if self._weights_only_the_scorer() else sample_weight
        with Job(self.n_jobs, self.max_time) as job:
            # CrossValidator multiplies the estimator's C and ε by a point's. With both at 1, a
            # point holds the actual values.
            at_one = self._model(**dict.fromkeys(self._standard_grid(), 1.0))
            task = Task.read(at_one, X, y, fit_weight)
            if fit_weight is not None:
                metadata["sample_weight"] = task.weight
            outcome = self._search(task, X, y, metadata, job.part(_SEARCH_SHARE))
        seconds = None
        if self.max_time is not None:
            seconds = max(job.seconds_left(), (1 - _SEARCH_SHARE) * self.max_time)
        best = outcome.best
        model = self._model(**best.point, max_time=seconds).fit(X, y, fit_weight)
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
        for warning in outcome.warnings(self.max_time, self.max_iter):
            warnings.warn(warning, stacklevel=2)
        return self

    def _weights_only_the_scorer(self) -> bool:
        """Return whether, with routing, the scorer requests weights that `fit` declines."""
        declined = requests(super().get_metadata_routing(), "fit").get("sample_weight") is False
        return declined and bool(requests(self.scoring, "score").get("sample_weight"))

    def _search(self, task: Task, X: Data, y: Data, metadata: Metadata, job: Job) -> Outcome:
        """Set up the grid, the folds and the scorer, and let the strategy try points."""
        # A splitter or a scorer may look rows up by the index of a Series.
        y = y if hasattr(y, "iloc") and y.ndim == task.y.ndim else task.y
        data, kernel = task.kernel_data(job)
        standard = self._standard_grid()
        given = {name: getattr(self, f"{name}s") for name in standard}
        space = search_space(type(self).__name__, standard, given, task, data, kernel)
        classes = () if task.formulation.labels is None else task.classes
        scorer, cv = Scorer(self.scoring, task.estimator, classes), self.cv
        if scorer.is_ranking and is_count(cv):
            cv = usual_count(cv, task.formulation.labels)
        folds = folds_for(cv, task.formulation, data, X, y, for_splitter(cv, metadata))
        kernels = task.kernels(data, kernel, space.grid.get("gamma", ()))
        validator = task.cross_validator(folds, kernels, job, tol_follows_spread=True)

        if self.scoring is None:
            scorer_metadata = {"sample_weight": task.error_costs(folds.pool)}
        else:
            scorer_metadata = for_scorer(scorer, metadata)
        fold_scorer = FoldScorer(task, folds, scorer, scorer_metadata, y)

        def fit_fold(point: Point, threads: int, fold: Fold) -> ModelAndRows:
            # With more threads it would share the cores with the search that is waiting for it.
            return fit_on_fold(self._model(**point, n_jobs=threads), task, X, fold)

        strategy = Strategy(self.search, self.refine_gamma, has_deadline=self.max_time is not None)
        total = strategy.count_points(space.grid)
        with progress_bar(type(self).__name__, total, self.verbose) as advance:
            walker = Walker(task, validator, fold_scorer, advance, fit_fold)
            trials, best, is_complete = strategy.follow(space, walker, job)
        return Outcome(trials, best, space.grid, folds, is_complete)

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return what ``best_estimator_`` predicts."""
        return self._best().predict(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> float:
        """Return the score of ``best_estimator_``, by ``scoring``.

        Parameters
        ----------
        X, y, sample_weight, **params
            As for ``fit``.
        """
        self.get_metadata_routing().validate_metadata(method="score", params=params)
        head = resolve(self).head
        classes = head.classes if isinstance(head, Vote | OneVsRest) else ()
        scorer = Scorer(self.scoring, self._best(), classes)
        metadata = for_scorer(scorer, {"sample_weight": sample_weight, **params})
        return scorer(self._best(), X, y, metadata)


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
