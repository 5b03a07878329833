"""Chooses between the projection and a new fit for each expansion, and puts the model together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.fitted import COMPRESSED, Imported
from .._model.heads import Labels, Threshold, Vote
from .._model.kernel import KernelModel
from .._model.resolve import Resolved
from .._runtime import Job
from ..kernels.algebra import LINEAR
from .bounds import error_bound
from .detectors import reduced_detector
from .projection import Smaller, projection, shared_out
from .refit import refit
from .rows import Rows, by_cell, stacked, stand_ins
from .sizes import mock_up
from .task import Task

# Without rows, a new fit must give the model's answers on this share more of the stand-ins than the
# projection does, as its values stray further.
_CLEAR_LEAD = 0.03
# With a smaller head it may differ from the model this many times as often, plus this share.
# It also learns from the vectors' own labels, so such differences are mostly no errors.
_MOST_RATIO, _MOST_EXTRA = 6.0, 0.01
_JUDGED = 1500  # the last stand-ins, which are kept for that comparison


def _share_missed(model: KernelModel, rows: Rows, job: Job) -> float:
    return float(np.mean(model.predict(rows.X, job, "winners") != rows.y))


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
        weights = settings["class_weight"] if isinstance(model.head, Labels) else fit.class_weight
        task = Task(
            has_squared_loss=settings.get("loss", "").startswith("squared"),
            class_weight=weights if rows.are_observed else None,  # else the labels have them in
            intercept_shift=fit.intercept_shift,
            has_pairs=self._has_pairs(model),
        )
        small = refit(model, task, rows, projected.model, self.job)
        if small is projected.model:
            return projected
        return Smaller(small, error_bound(model, small, self.job))

    def _with_stand_ins(
        self, model: KernelModel, fit: Any, rows: Rows | None, projected: Smaller
    ) -> Smaller:
        """Return a classifier's fit to stand-ins and any rows, or else its projection."""
        made = stand_ins(model, self.svm.is_compressed, self.job)
        others, judged = map(made.take, np.split(np.arange(len(made.y)), [-_JUDGED]))
        allowed = _share_missed(projected.model, judged, self.job)
        if self._has_pairs(model) == model.has_pairs:
            allowed -= _CLEAR_LEAD
        else:
            allowed = 1.0 if self.counts_bytes else _MOST_RATIO * allowed + _MOST_EXTRA
        if allowed < 0:
            return projected
        if rows is not None:
            others = Rows(stacked([others.X, rows.X]), np.concatenate([others.y, rows.y]), False)
        found = self._refit(model, fit, others, projected)
        return found if _share_missed(found.model, judged, self.job) <= allowed else projected

    def _smaller(self, model: KernelModel, fit: Any, rows: Rows | None, count: int) -> Smaller:
        """Return one expansion with at most so many vectors. `fit` is the account of its fit."""
        projected = projection(model, count, self.job)
        is_exact = len(projected.model.support) < count or projected.error == 0
        if is_exact and (projected.model.is_grouped or self._has_pairs(model) == model.has_pairs):
            return projected
        # Rows that are far fewer than the vectors tell less than those do.
        has_enough = rows is not None and 2 * len(rows.y) >= len(model.support)
        if rows is not None and has_enough and (rows.are_observed or model.classes is None):
            return self._refit(model, fit, rows, projected)
        if model.classes is None or self.svm.is_local:
            return projected
        return self._with_stand_ins(model, fit, rows, projected)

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
