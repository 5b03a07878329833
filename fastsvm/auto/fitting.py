"""The steps of an automatic fit: read, encode, choose a model, and fit it on all rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.preprocessing import StandardScaler

from .._runtime import Job
from .._types import Array, Data, Indices, Matrix
from .._validation import take_rows
from ..tuning.metrics import accuracy, overall, r2
from ..tuning.scoring import Scorer
from .calibration import calibrated
from .encoding import learn_encoding
from .fitted import FittedAuto
from .metric import Metric
from .noise import fit_noise
from .reading import Reading
from .remarks import remarks_on
from .sample import sample_of
from .selection import Selection
from .trials import Trial, fitted, svm_at

# A candidate replaces the best so far if it leads by this many standard errors.
_CLEAR_LEAD = 1.5
# The shares of the time that is left which go to the metric, to the choice, and to each later step.
_LEARNING_TIME, _CHOOSING_TIME, _HELD_OUT_TIME, _NOISE_TIME = 0.3, 0.5, 0.4, 0.2


@dataclass(frozen=True)
class Target:
    """y as the user gave it and as the solvers take it: standardised, or as places in `classes`."""

    given: Any
    y: Any
    classes: Any = ()
    prices: Any = None  # of an error in each class
    centre: float = 0.0
    scale: float = 1.0


class Fitting:
    """One fit of `estimator`, which gives the parameters and is not changed."""

    def __init__(
        self, estimator: Any, X: Data, reading: Reading, target: Target, weight: Array, groups: Data
    ) -> None:
        self.estimator, self.X, self.reading = estimator, X, reading
        self.target, self.weight = target, weight
        self.table = reading.apply(X, type(estimator).__name__)
        self.sample = sample_of(self.table, target.y, len(target.classes), weight, groups)
        self.encoding = learn_encoding(take_rows(self.table, self.sample.rows), reading)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unseen categories")  # in rows without weight
            self.encoded = self.encoding.apply(self.table)

    def _value(self, svm: Any, metric: Metric, trial: Trial) -> FittedAuto:
        """Return the value around an SVM of the classes' places, calibrated as in the trial."""
        target = self.target
        if trial.calibration is not None:
            svm = calibrated(svm, trial.calibration, target.classes, target.prices)
        return FittedAuto(
            features=self.reading.features,
            reading=self.reading,
            encoding=self.encoding,
            metric=metric,
            estimator=svm,
            target_centre=target.centre,
            target_scale=target.scale,
        )

    def _mean_score(self, models: list[Any], tests: list[Indices]) -> float:
        """Return the mean by `scoring` of the folds, without those that have no score."""
        scorer, scores = Scorer(self.estimator.scoring, self.estimator, self.target.classes), []
        for model, rows in zip(models, tests, strict=True):
            weights = {"sample_weight": self.sample.weight_of(rows)} if scorer.takes_weights else {}
            if scorer.is_ranking and len(np.unique(self.target.y[rows])) < len(self.target.classes):
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UndefinedMetricWarning)
                scores.append(
                    scorer(model, take_rows(self.X, rows), self.target.given[rows], weights)
                )
        scores = [score for score in scores if not np.isnan(score)]
        return float(np.mean(scores)) if scores else np.nan

    def _score(self, trial: Trial) -> float:
        """Return a trial's held-out score: by `scoring`, or else its accuracy or r²."""
        if self.estimator.scoring is not None:
            values = (
                self._value(*each, trial) for each in zip(trial.svms, trial.metrics, strict=True)
            )
            return self._mean_score([self.estimator._with(_fitted=v) for v in values], trial.tests)
        if trial.calibration is None:
            return overall(r2, self.sample.y[trial.rows], trial.answers[:, 0], trial.weight)
        winners = (trial.calibration(trial.answers) * self.target.prices).argmax(axis=1)
        return overall(accuracy, self.sample.y[trial.rows], winners, trial.weight)

    def _trivial_score(self, trial: Trial) -> float:
        """Return the held-out score of a model that knows only the mean or the classes' shares."""
        dummy = DummyClassifier() if len(self.target.classes) else DummyRegressor()
        # r² is the same for the standardised target, whose squares cannot overflow.
        y = self.target.y if self.estimator.scoring is None else self.target.given
        dummy.fit(np.zeros(len(y)), y, self.weight)
        if self.estimator.scoring is not None:
            try:
                return self._mean_score([dummy] * len(trial.tests), trial.tests)
            except AttributeError:  # the scorer needs more of a model than that has
                return np.nan
        return float(dummy.score(None, y[trial.rows], trial.weight))

    def _judge(self, on_trial: Callable[[], None]) -> Callable[[Trial, Trial], bool]:
        score = cache(self._score)

        def is_better(trial: Trial, best: Trial) -> bool:
            on_trial()
            lead = np.nan if self.estimator.scoring is None else score(trial) - score(best)
            # The loss settles what `scoring` leaves open.
            return bool(lead > 0 if abs(lead) > 0 else trial.lead_over(best) > _CLEAR_LEAD)

        return is_better

    def _final_svm(self, best: Trial, coordinates: Matrix, job: Job) -> Any:
        """Return the SVM of all rows, with the weights that the user gave."""
        point = best.point._replace(C=best.point.C / self.sample.weight_unit)
        svm = svm_at(point, self.sample, len(self.sample.rows))
        return fitted(svm, coordinates, self.target.y, self.weight, None, job)

    def run(
        self, random: np.random.Generator, on_trial: Callable[[], None], job: Job
    ) -> FittedAuto:
        selection = Selection(self.encoding, self.encoded, self.sample, random)
        starts = selection.starts(self.reading.keeps_sparse, job.part(_LEARNING_TIME))
        best = selection.best(starts, self._judge(on_trial), job.part(_CHOOSING_TIME))
        if job.seconds_left() > 0:
            full = selection.in_full(best, job.part(_HELD_OUT_TIME))
            best = best if _ran_out_of_time(full.svms[0]) and best.lead_over(full) > 0 else full
        metric, noise = selection.metric(best.point), None
        coordinates = metric.apply(self.encoded)
        spreads = _spreads(coordinates[best.rows])
        if not len(self.target.classes):
            data = coordinates, spreads, self.encoded, self.sample
            noise = fit_noise(best, *data, job.part(_NOISE_TIME))
        svm = self._final_svm(best, coordinates, job)
        # The held-out rows vouch for the candidate, and not for a final fit that was cut short.
        if is_candidate := _ran_out_of_time(svm):
            svm, metric = best.svms[0], best.metrics[0]
        return replace(
            self._value(svm, metric, best),
            noise=noise,
            is_candidate=is_candidate,
            best_params=_parameters(best, svm, self.target),
            best_score=self._score(best),
            trivial_score=self._trivial_score(best),
            n_held_out=len(best.rows),
            spreads=spreads,
            remarks=remarks_on(self.table, self.reading, self.sample),
        )


def _ran_out_of_time(svm: Any) -> bool:
    return any(report["stop_reason"] == "max_time" for report in svm.optimization_report())


def _spreads(rows: Matrix) -> Array:
    """Return the standard deviation of each column."""
    return np.asarray(np.sqrt(StandardScaler(with_mean=False).fit(rows).var_))


def _parameters(best: Trial, svm: Any, target: Target) -> dict[str, Any]:
    """Return what was chosen. Under a plain loss, a regression's C has the units of the target."""
    point = best.point
    parameters = {"kernel": point.kernel, "loss": svm.loss, "metric_share": point.share}
    parameters["C"] = svm.C * (1.0 if point.is_squared else target.scale)
    return parameters if point.kernel == "linear" else parameters | {"gamma": point.gamma}
