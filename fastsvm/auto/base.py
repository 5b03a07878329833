"""What AutoSVC and AutoSVR share."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state

from .._estimator import Estimator, View
from .._help import returns
from .._model.inputs import InputStep
from .._model.resolve import Resolved, Schema, resolve
from .._model.translation import TRANSLATORS
from .._parameters import BOOLEAN, N_JOBS, NON_NEGATIVE, NONE, RANDOM_STATE, Rule, integer
from .._runtime import Job
from .._types import Array, Data, Matrix, Report
from .._validation import check_sample_weight
from ..tuning.metadata import for_scorer
from ..tuning.scoring import SCORING, Scorer
from .fitted import FittedAuto
from .fitting import Fitting, Target
from .reading import checked_table, learn_reading
from .summary import summary

Self = TypeVar("Self", bound="AutoSVM")


@contextmanager
def _candidate_counter(name: str, is_shown: bool) -> Iterator[Callable[[], Any]]:
    """Yield the function to call after each candidate."""
    if not is_shown:
        yield lambda: None
        return
    from tqdm.auto import tqdm  # slow to import, and it looks for a notebook

    with tqdm(desc=name, unit=" candidates", miniters=1) as bar:
        yield bar.update


def _require_known_targets(y: Data) -> None:
    """Raise an error that names y's column, if it has a name, and its first gap or infinity."""
    values = np.asarray(y)
    name = getattr(y, "name", None) if not hasattr(y, "columns") else next(iter(y.columns), None)
    subject = "Input y" if name in (None, "") else f"Input y, the column {name!r},"
    if values.dtype.kind == "f" and (is_infinite := np.isinf(values)).any():
        raise ValueError(
            f"{subject} contains infinity at position {is_infinite.argmax()}. Correct it."
        )
    if values.dtype == object:
        is_gap = [each is None or str(each) in ("nan", "<NA>", "NaT") for each in values.flat]
    else:
        is_gap = np.ravel(values != values).tolist()
    if y is not None and any(is_gap):
        raise ValueError(
            f"{subject} contains NaN or another gap at position {is_gap.index(True)}. Drop the "
            "rows that have no target."
        )


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSVM(Estimator):
    """A subclass implements `_target`, and has a `_usual_score`."""

    _rules: ClassVar[dict[str, Rule]] = {
        "scoring": SCORING,
        "max_time": NON_NEGATIVE | NONE,
        "n_jobs": N_JOBS,
        "verbose": integer(0) | BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _fitted_kind = FittedAuto

    scoring: Any = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0

    estimator_ = View("estimator")
    best_params_ = View("best_params", settable=False)
    best_score_ = View("best_score", settable=False)
    feature_importances_ = View("importances", settable=False)
    converged_ = View("converged", settable=False)
    error_bound_ = View("error_bound", settable=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _target(self, X: Data, y: Data, weight: Array) -> Target:
        """Check y, and return it in the forms that a fit needs."""
        raise NotImplementedError

    def fit(self: Self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Choose a model on held-out rows, and fit it on all rows.

        Parameters
        ----------
        X : data frame of pandas or polars, array-like or sparse matrix
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A row counts as this many copies of itself.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient, are held out together.

        Returns
        -------
        self
        """
        return self._fit_with_kinds(X, y, sample_weight, groups, {})

    def _fit_with_kinds(
        self: Self, X: Data, y: Data, sample_weight: Data, groups: Data, kinds: dict[str, str]
    ) -> Self:
        """Fit as `fit` does, where the kinds of some columns are known already."""
        self._check_parameters()
        name, seed = type(self).__name__, check_random_state(self.random_state).randint(2**31)
        with (
            Job(self.n_jobs, self.max_time) as job,
            _candidate_counter(name, self.verbose) as count,
        ):
            X = checked_table(X, self)
            _require_known_targets(y)
            weight = check_sample_weight(sample_weight, X.shape[0])
            check_consistent_length(X, groups)
            target = self._target(X, y, weight)
            fitting = Fitting(self, X, learn_reading(X, kinds), target, weight, groups)
            self._fitted = fitting.run(np.random.default_rng(seed), count, job)
        if self._fitted.is_candidate:
            warnings.warn(
                f"{name} reached max_time={self.max_time} before it had fitted all rows, and keeps "
                "its best model of some of them. Raise max_time for a better one.",
                ConvergenceWarning,
                stacklevel=3,
            )
        elif not (svm := self.estimator_).converged_:
            explanation = svm._with(max_time=self.max_time)._explain_early_stop(svm._fitted.reports)
            warnings.warn(explanation, ConvergenceWarning, stacklevel=3)
        return self

    @property
    def _svm(self) -> Any:
        """The fitted SVM, with this estimator's threads."""
        return self._require_fitted().estimator._with(n_jobs=self.n_jobs)

    @returns("{ndarray, sparse matrix}")
    def prepare(self, X: Data) -> Matrix:
        """Return the rows as ``estimator_`` sees them."""
        return self._require_fitted().coordinates(checked_table(X, self), type(self).__name__)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return the score by ``scoring``, which by default is the accuracy or r².

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        float
        """
        if self.scoring is None:
            return float(self._usual_score(X, y, sample_weight))
        scorer = Scorer(self.scoring, self, getattr(self, "classes_", ()))
        return scorer(self, X, y, for_scorer(scorer, {"sample_weight": sample_weight}))

    def optimization_report(self) -> list[Report]:
        """Return the certificate of ``estimator_``: see :meth:`SVC.optimization_report`."""
        return list(self._svm.optimization_report())

    def summary(self) -> str:
        """Return a few lines: how each column was taken, the model chosen, and its held-out score.

        They also point out a column that looks like an id, or like a copy of the target.
        """
        usual = "accuracy" if is_classifier(self) else "r2"
        name = getattr(self.scoring, "__name__", self.scoring) or usual
        return summary(self._require_fitted(), name)


class _Coordinates:
    """An automatic model without its SVM, as a transformer for `resolve`."""

    def __init__(self, model: AutoSVM) -> None:
        self.fitted: FittedAuto = model._require_fitted()
        self.transform = model.prepare
        self.n_features_in_ = self.fitted.features.count
        self.feature_names_in_ = self.fitted.features.names

    def step(self) -> InputStep:
        return self.fitted.step()


TRANSLATORS[_Coordinates] = _Coordinates.step


@resolve.register(AutoSVM)
def _resolve_automatic(model: AutoSVM) -> Resolved:
    fitted = model._require_fitted()

    def around(svm: Any) -> Any:
        # The held-out errors say nothing of another SVM.
        return model._with(_fitted=replace(fitted, estimator=svm, noise=None))

    reading, preparation = fitted.reading, fitted.encoding.preparation
    schema = Schema(
        picks_by_name=True,
        categories=preparation.categories,
        free_text=list(preparation.vocabularies),
        is_scaled=True,
        has_medians=True,
        origin=fitted.origin,
        other_text=list(reading.named("dates", "ids", "empty", "unread dates")),
        with_numbers=reading.with_numbers,
    )
    inner = resolve(model._svm)
    units = fitted.target_centre, fitted.target_scale
    whole = inner.inside([_Coordinates(model)], around, *units)
    return replace(whole, schema=schema, best_params=fitted.best_params)
