"""A one-class model whose threshold comes from held-out rows."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv

from .._help import returns
from .._model.conformal import p_values, quantile_table, rounded_up, upper_limit
from .._model.fitted import FittedKernelSVM
from .._model.kernel import KernelModel
from .._parameters import RANDOM_STATE, Rule, number
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.folds import Folds
from .._solvers.formulation import Formulation
from .._solvers.grams import Gram
from .._solvers.held_out import predict_rows, solve_folds
from .._state.fields import floats
from .._types import Array, Data, Matrix
from .._validation import Features
from ..estimators.one_class import OneClassSVM
from .splits import CV, is_count, shuffled_folds, split, usual_count

# Scores that agree to this share of the largest tie. Rows that tie with the threshold are inliers.
_TIE = 1e-12
_STORED_BITS = 8


def _by_rank(scores: Array, own: Array, whole: Array) -> Array:
    """Return a fold's scores as the whole model's, by matching quantiles on its training rows.

    With a small ν the scores are nearly level inside the boundary, and each fold has its own level.
    """
    floor = min(0.0, scores.min(initial=0), own.min(), whole.min())
    knots, values = (np.append(floor, np.sort(each)) for each in (own, whole))
    return np.asarray(np.interp(scores, knots, values))


def _coarsened(anomalies: Array, limit: float) -> Array:
    """Return anomalies rounded up, so that they cannot confirm that a row was a training row.

    Those near 0 and near the threshold keep their detail, and none crosses either.
    """
    from_limit = limit + rounded_up(anomalies - limit, _STORED_BITS)
    return np.minimum(rounded_up(anomalies, _STORED_BITS), from_limit)


def _training_scores(model: KernelModel, data: Matrix, job: Job) -> Array:
    """Return a model's scores of the rows that the solver read, or of its Gram matrix."""
    if not model.has_formula:
        model = replace(model, kernel="precomputed", shape_fit=data.shape)
    scoring = replace(model, intercept=np.zeros(1))
    return np.asarray(predict_rows(scoring, data, np.arange(data.shape[0]), job)[:, 0])


def _held_out_scores(
    backend: Backend, gram: Gram, formulation: Formulation, folds: Folds, fitted: Array, job: Job
) -> tuple[Array, bool]:
    """Return the scores of the folds' pool, and whether all the folds converged.

    They are on the scale of `fitted`, the whole model's scores of all rows.
    """
    held_out, converged = [], True
    for _, solved in solve_folds(formulation, folds, gram, lambda _: None, job, backend.solve):
        converged &= solved.solutions.reports.converged
        for place, fold in enumerate(solved.folds):
            (trained,) = fold.training_weight(formulation.sample_weight).nonzero()
            rows = np.concatenate([fold.test, trained])
            values = solved.decisions(np.full(len(rows), place), rows, job)[:, 0]
            new, own = np.split(values - solved.solutions.bias[place], [len(fold.test)])
            held_out.append(_by_rank(new, own, fitted[trained]))
    # New rows score no higher than training rows do. Many duplicates could make it seem so.
    pooled = np.concatenate(held_out)
    ceiling = np.sort(fitted[folds.pool])[pooled.argsort().argsort()]
    return np.minimum(pooled, ceiling), converged


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOneClassCV(FittedKernelSVM):
    """A one-class model whose intercept is minus the threshold from held-out rows.

    Its reports describe the model with `solved_intercept`, which the solver found.
    """

    solved_intercept: Annotated[Array, floats("binary models")]
    # The table of minus the held-out scores that conformal.py describes.
    anomalies: Annotated[Array, floats("held-out rows")]
    anomaly_weights: Annotated[Array, floats("held-out rows")]

    def as_solved(self) -> "FittedOneClassCV":
        return replace(self, model=replace(self.model, intercept=self.solved_intercept))

    @property
    def held_out_scores(self) -> tuple[Array, Array]:
        return -self.anomalies[::-1], self.anomaly_weights[::-1]

    def with_held_out_scores(self, move: Callable[[Array], Array]) -> "FittedOneClassCV":
        return replace(self, anomalies=-move(-self.anomalies))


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
        A number means that many shuffled folds, in which the copies of a row stay together.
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

    if TYPE_CHECKING:  # or the dataclass would list it among the parameters
        _fitted: FittedOneClassCV | None = field(init=False)
    _fitted_kind = FittedOneClassCV
    _rules: ClassVar[dict[str, Rule]] = {
        **OneClassSVM._rules,
        "false_alarm_rate": number(0.0, 1.0, "()"),
        "cv": CV,
        "random_state": RANDOM_STATE,
    }

    def _folds(self, X: Data, data: Matrix, formulation: Formulation) -> Folds:
        weight = formulation.sample_weight
        if not is_count(self.cv):
            return split(check_cv(self.cv), X, None, weight, {})
        if np.count_nonzero(weight) < 2:
            raise ValueError("OneClassSVMCV cannot hold out rows from 1 sample.")
        return shuffled_folds(usual_count(self.cv), data, formulation, self.random_state)

    def _solve(
        self,
        backend: Backend,
        X: Data,
        features: Features,
        formulation: Formulation,
        earlier: Any,
        job: Job,
    ) -> FittedOneClassCV:
        weight = formulation.sample_weight
        data, kernel, _ = self._resolve_kernel(backend, X, weight, job)
        folds = self._folds(X, data, formulation)
        own = job.part(2 / (len(folds) + 2))
        fitted = super()._solve(backend, X, features, formulation, earlier, own)

        settings = replace(self._settings(), products=True, history=False)
        gram = backend.shared_gram(data, kernel, len(folds), settings, job)
        fitted_scores = _training_scores(fitted.model, data, job)
        scores, converged = _held_out_scores(
            backend, gram, formulation, folds, fitted_scores, job.part(watched=False)
        )
        if not converged and fitted.reports and fitted.reports.converged:
            warnings.warn(
                "The model converged, but the folds behind its threshold did not, so its rate of "
                "false alarms may be off. Allow the fit more time or iterations.",
                ConvergenceWarning,
                stacklevel=5,
            )
        slack = _TIE * np.abs(fitted_scores).max() + np.finfo(float).tiny
        scores = self._above_zero(scores, weight[folds.pool], slack)
        anomalies, counts = quantile_table(
            slack - scores, weight[folds.pool], self.false_alarm_rate
        )
        limit = self._anomaly_limit(anomalies, counts)
        model = replace(fitted.model, intercept=np.array([limit]))
        return FittedOneClassCV(
            **vars(replace(fitted, model=model)),
            solved_intercept=fitted.model.intercept,
            anomalies=_coarsened(anomalies, limit),
            anomaly_weights=counts,
        )

    def _above_zero(self, scores: Array, weight: Array, slack: float) -> Array:
        """Return the scores, with those that tie with 0 raised just above it.

        Where no score is negative, 0 is that of a row infinitely far from the data. Such a row must
        be flagged, even if more of the training rows are as far out than the rate allows.
        """
        if scores.min() < -slack:
            return scores
        share = np.average(scores < 2 * slack, weights=weight)
        if share > self.false_alarm_rate:
            warnings.warn(
                f"{share:.1%} of the rows are too far from all the others for the kernel to see. "
                f"Rows like them will be flagged, which is more than false_alarm_rate="
                f"{self.false_alarm_rate}. If they are normal, lower gamma.",
                stacklevel=6,
            )
        return np.maximum(scores, 2 * slack)

    def _anomaly_limit(self, anomalies: Array, counts: Array) -> float:
        """Return minus the threshold."""
        limit, n = upper_limit(anomalies, counts, 1 - self.false_alarm_rate), round(counts.sum())
        if limit == np.inf:
            warnings.warn(
                f"{n} held-out rows are too few for false_alarm_rate={self.false_alarm_rate}. The "
                f"threshold is the lowest of their scores, and will flag about 1 new row in "
                f"{n + 1}.",
                stacklevel=6,
            )
        return min(limit, float(anomalies[-1]))

    @returns("ndarray of shape (n_samples,)")
    def p_values(self, X: Data) -> Array:
        """Return the chance that a normal row scores as low as each of these."""
        scores, fitted = self.score_samples(X), self._require_fitted()
        return p_values(fitted.anomalies, fitted.anomaly_weights, -scores)
