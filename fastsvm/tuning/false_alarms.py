"""A one-class model whose threshold comes from held-out rows."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.model_selection import KFold, check_cv

from .._help import returns
from .._model.fitted import FittedKernelSVM
from .._parameters import RANDOM_STATE, Rule, number
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.formulation import Formulation
from .._state.fields import floats
from .._types import Array, Data
from .._validation import Features
from ..estimators.one_class import OneClassSVM
from .conformal import p_values, sorted_with_shares, upper_limit
from .folds import CV, WHOLE, Fold, Folds, is_count, split

# Scores that agree to this share of the largest tie. Rows that tie with the threshold are inliers.
_TIE = 1e-12


def _by_rank(scores: Array, own: Array, whole: Array) -> Array:
    """A fold's scores as the whole model's, by matching their quantiles on its training rows.

    With a small ν the scores are nearly level inside the boundary, and each fold has its own level.
    """
    floor = min(0.0, scores.min(initial=0), own.min(), whole.min())
    knots, values = (np.append(floor, np.sort(each)) for each in (own, whole))
    return np.asarray(np.interp(scores, knots, values))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOneClassCV(FittedKernelSVM):
    """The model's intercept is minus the threshold. The reports are of `solved_intercept`."""

    solved_intercept: Annotated[Array, floats("binary models")]
    # Minus the held-out scores, rising, and their weights.
    anomalies: Annotated[Array, floats("held-out rows")]
    anomaly_weights: Annotated[Array, floats("held-out rows")]

    def as_solved(self) -> "FittedOneClassCV":
        return replace(self, model=replace(self.model, intercept=self.solved_intercept))


@dataclass(eq=False, repr=False)
class OneClassSVMCV(OneClassSVM):
    """:class:`OneClassSVM`, with the threshold that flags a given share of new normal rows.

    ν bounds the share of training rows that are flagged, and new rows score lower than those. Here
    ν only shapes the scores, and the threshold is a quantile of those of held-out rows.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        It takes at least 1 / false_alarm_rate − 1 rows.
    cv : int, splitter or list of (train, test) indices, default=5
        A number means that many shuffled folds.
    random_state : int or RandomState, default=0
        For that shuffle.
    nu, normalize
        As for :class:`OneClassSVM`.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The threshold. Rows that score above it are inliers.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
        As for :class:`SVC`.

    References
    ----------
    Vovk (2015), "Cross-conformal predictors".

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import OneClassSVMCV
    >>> model = OneClassSVMCV(0.05).fit(np.random.default_rng(0).normal(size=(199, 2)))
    >>> model.predict([[0.0, 0.0], [5.0, 5.0]]), model.p_values([[5.0, 5.0]])
    (array([ 1, -1]), array([0.005]))
    """

    false_alarm_rate: float = 0.01
    _: KW_ONLY
    cv: Any = 5
    random_state: Any = 0

    _fitted_kind = FittedOneClassCV
    _rules: ClassVar[dict[str, Rule]] = {
        **OneClassSVM._rules,
        "false_alarm_rate": number(0.0, 1.0, "()"),
        "cv": CV,
        "random_state": RANDOM_STATE,
    }

    def _folds(self, X: Data, weight: Array) -> Folds:
        if not is_count(self.cv):
            return split(check_cv(self.cv), X, None, weight, {})
        if len(rows := np.flatnonzero(weight)) < 2:
            raise ValueError("OneClassSVMCV cannot hold out rows from 1 sample.")
        splitter = KFold(min(self.cv or 5, len(rows)), shuffle=True, random_state=self.random_state)
        parts = [(rows[train], rows[test]) for train, test in splitter.split(rows)]
        return split(check_cv(parts), X, None, weight, {})

    def _held_out_scores(
        self, backend: Backend, X: Data, stated: Formulation, folds: Folds, job: Job
    ) -> Array:
        """On the scale of the whole model, whose coefficients are taken to add up to 1."""
        data, kernel, _ = self._settle_kernel(backend, X, stated.sample_weight, job)
        settings = replace(self._settings(), products=True, history=False)
        rows = stated.problems.rows
        gram = backend.shared_gram(data, kernel, len(folds), settings, job)

        def scores_by(fold: Fold, n_left: int) -> Array:
            problems = replace(stated.problems, bounds=fold.training_weight(stated.bounds)[rows])
            own = job.part(1 / n_left, watched=False)
            solutions: Any = backend.solve(gram.data, gram.kernel, problems, None, settings, own)
            return np.asarray(solutions.products[0, 0] / solutions.coef.sum())

        whole, held_out = scores_by(WHOLE, len(folds) + 1), []
        for n_left, fold in zip(range(len(folds), 0, -1), folds, strict=True):
            scores, trains = scores_by(fold, n_left), fold.training_weight(stated.bounds)[rows] > 0
            held_out.append(
                _by_rank(scores[rows.searchsorted(fold.test)], scores[trains], whole[trains])
            )
        # New rows score no higher than training rows do. Many duplicates could make it seem so.
        pooled = np.concatenate(held_out)
        ceiling = np.sort(whole[rows.searchsorted(folds.pool)])[pooled.argsort().argsort()]
        return np.asarray(np.minimum(pooled, ceiling))

    def _solve(
        self,
        backend: Backend,
        X: Data,
        features: Features,
        stated: Formulation,
        earlier: Any,
        job: Job,
    ) -> FittedOneClassCV:
        folds = self._folds(X, stated.sample_weight)
        fitted = super()._solve(
            backend, X, features, stated, earlier, job.part(2 / (len(folds) + 2))
        )
        scores = fitted.model.dual_coef.sum() * self._held_out_scores(
            backend, X, stated, folds, job
        )
        slack = _TIE * np.abs(scores).max() + np.finfo(float).tiny
        anomalies, weights = sorted_with_shares(slack - scores, stated.sample_weight[folds.pool])
        limit = upper_limit(anomalies, weights, 1 - self.false_alarm_rate)
        if limit == np.inf:
            warnings.warn(
                f"{len(scores)} held-out rows are too few for false_alarm_rate="
                f"{self.false_alarm_rate}. The threshold is the lowest of their scores, and will "
                f"flag about 1 new row in {len(scores) + 1}.",
                stacklevel=5,
            )
        fields = dict(vars(fitted))
        fields["model"] = replace(fitted.model, intercept=np.array([min(limit, anomalies[-1])]))
        return FittedOneClassCV(
            **fields,
            solved_intercept=fitted.model.intercept,
            anomalies=anomalies,
            anomaly_weights=weights,
        )

    @returns("ndarray of shape (n_samples,)")
    def p_values(self, X: Data) -> Array:
        """The chance that a normal row scores as low as each of these."""
        scores, fitted = self.score_samples(X), self._fitted
        return p_values(fitted.anomalies, fitted.anomaly_weights, -scores)
