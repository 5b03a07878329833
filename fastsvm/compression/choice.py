"""Chooses between the projection and a new fit for each expansion, and puts the model together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.fitted import COMPRESSED, Imported
from .._model.heads import CLASSIFIERS, Labels, Threshold, Vote
from .._model.kernel import KernelModel
from .._model.resolve import Resolved
from .._runtime import Job
from ..kernels.algebra import LINEAR
from .bounds import error_bound
from .detectors import reduced_detector
from .projection import Smaller, projection, shared_out
from .refit import Task, refit
from .rows import Rows, by_cell, stand_ins
from .sizes import mock_up

# Without rows, a new fit is compared with the projection on one in so many stand-ins. Its values
# stray further, so it must lead by the first share. With a smaller head it may trail by the second,
# which is about what the projection gains from having seen those stand-ins.
_JUDGED_EVERY, _CLEAR_LEAD, _NEAR_ENOUGH = 5, 0.03, 0.02


def _agreement(model: KernelModel, rows: Rows, job: Job) -> float:
    return float(np.mean(model.predict(rows.X, job, "winners") == rows.y))


@dataclass(frozen=True)
class Compression:
    """One call of `compress`, which may ask for several sizes."""

    svm: Resolved
    rows: Rows | None
    counts_bytes: bool  # in which case the smaller head is taken, however it compares
    job: Job

    def _has_pairs(self, model: KernelModel) -> bool:
        """Return whether the small model is to have pairs. From four classes on, they are more."""
        settings = self.svm.estimator.get_params(deep=False)
        is_asked = self.svm.is_local or settings.get("decision_function_shape") == "ovo"
        return model.has_pairs and (is_asked or len(model.classes) < 4 or model.kernel == LINEAR)

    def _refit(self, model: KernelModel, fit: Any, rows: Rows, projected: Smaller) -> Smaller:
        settings = self.svm.estimator.get_params(deep=False)
        class_weight = (
            settings["class_weight"] if isinstance(model.head, Labels) else fit.class_weight
        )
        if self.rows is not None and not rows.are_observed:
            class_weight = None  # the model's answers have the weights in them already
        is_squared = settings.get("loss", "").startswith("squared")
        task = Task(is_squared, class_weight, fit.intercept_shift, self._has_pairs(model))
        start = np.flatnonzero(np.isin(model.support, projected.model.support))
        small = refit(model, task, rows, start, self.job)
        return Smaller(small, error_bound(model, small, self.job))

    def _without_rows(self, model: KernelModel, fit: Any, projected: Smaller) -> Smaller:
        """Return a classifier's fit to stand-ins, or its projection if that agrees with it more."""
        rows = stand_ins(model, self.svm.is_compressed, self.job)
        is_judged = np.arange(len(rows.y)) % _JUDGED_EVERY == 0
        judged, others = (rows.take(np.flatnonzero(each)) for each in (is_judged, ~is_judged))
        needed = _agreement(projected.model, judged, self.job)
        if self._has_pairs(model) == model.has_pairs:
            needed += _CLEAR_LEAD
        else:
            needed = 0.0 if self.counts_bytes else needed - _NEAR_ENOUGH
        if needed > _agreement(model, judged, self.job):  # there is not that much to gain
            return projected
        found = self._refit(model, fit, others, projected)
        return found if _agreement(found.model, judged, self.job) >= needed else projected

    def _smaller(self, model: KernelModel, fit: Any, rows: Rows | None, count: int) -> Smaller:
        """Return one expansion with at most so many vectors. `fit` is the account of its fit."""
        projected = projection(model, count, self.job)
        is_exact = len(projected.model.support) < count or projected.error == 0
        if is_exact and (projected.model.is_grouped or self._has_pairs(model) == model.has_pairs):
            return projected
        if rows is not None and len(rows.y) > 1:
            return self._refit(model, fit, rows, projected)
        if isinstance(self.svm.head, CLASSIFIERS) and not self.svm.is_local:
            return self._without_rows(model, fit, projected)
        return projected

    def _around(self, fitted: Any, found: list[Smaller]) -> Any:
        """Return the whole model around these expansions."""
        errors = [each.error for each in found]
        earlier = fitted.error_bound if self.svm.is_compressed else 0.0
        bound = None if None in (*errors, earlier) else max(e or 0.0 for e in errors) + earlier
        imported = Imported(source=COMPRESSED, error_bound=bound)
        fitted = fitted.with_expansions([each.model for each in found], imported)
        if self.rows is not None and self.svm.is_local:
            fitted = fitted.with_statistics_of(self.rows.X, self.job)
        estimator = self.svm.estimator._with(_fitted=fitted)
        has_lost_pairs = isinstance(self.svm.head, Vote) and not found[0].model.has_pairs
        if has_lost_pairs and hasattr(estimator, "multi_class"):
            estimator = estimator._with(multi_class="ovr")
        return self.svm.rewrap(estimator)

    def unchanged(self) -> Any:
        return self._around(self.svm._fitted, [Smaller(each, 0.0) for each in self.svm.expansions])

    def compressed(self, n_vectors: int) -> Any:
        fitted, models = self.svm._fitted, self.svm.expansions
        if isinstance(self.svm.head, Threshold):
            if n_vectors >= len(models[0].support):
                return self.unchanged()
            fitted, smaller = reduced_detector(fitted, n_vectors, self.rows, self.job)
            return self._around(fitted, [smaller])
        fits = fitted.fits if self.svm.is_local else [fitted]
        rows = [None] * len(models) if self.rows is None else by_cell(self.svm, self.rows, self.job)
        counts = shared_out(models, n_vectors, self.job)
        cells = zip(models, fits, rows, counts, strict=True)
        return self._around(fitted, [self._smaller(*cell) for cell in cells])

    def mocked(self, n_vectors: int) -> Any:
        """Return a model as large as that of so many vectors, which is quick to make."""
        models = self.svm.expansions
        sizes = np.array([len(model.support) for model in models])
        counts = np.ceil(n_vectors * sizes / sizes.sum()).astype(int)
        pairs = zip(models, counts, strict=True)
        found = [Smaller(mock_up(model, n, self._has_pairs(model)), 0.0) for model, n in pairs]
        return replace(self, rows=None)._around(self.svm._fitted, found)
