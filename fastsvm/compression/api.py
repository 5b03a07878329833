"""`compress`: a model of far fewer vectors, and the choice of how it is made."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.fitted import COMPRESSED, Imported
from .._model.heads import CLASSIFIERS, Labels, Threshold, Vote
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.partition import grouped
from .._model.resolve import Resolved, resolve
from .._parameters import NONE, check_parameters, integer
from .._runtime import Job
from .._types import Data
from .._wording import listed
from ..io.c.export import footprint
from ..kernels.algebra import LINEAR
from .bounds import error_bound
from .detectors import reduced_detector
from .projection import Smaller, projection, shared_out
from .refit import Task, refit
from .rows import Rows, given_rows, stand_ins
from .sizes import mock_up, within

# Without rows, a new fit is compared with the projection on one in so many stand-ins. Its values
# stray further, so it must lead by the first share. With a smaller head it may trail by the second,
# which is about what the projection gains from having seen those stand-ins.
_JUDGED_EVERY, _CLEAR_LEAD, _NEAR_ENOUGH = 5, 0.03, 0.02


def _agreement(model: KernelModel, rows: Rows, job: Job) -> float:
    return float(np.mean(model.predict(rows.X, job, "winners") == rows.y))


@dataclass(frozen=True)
class _Compression:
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
        task = Task(
            has_squared_loss=settings.get("loss", "").startswith("squared"),
            class_weight=settings["class_weight"]
            if isinstance(model.head, Labels)
            else fit.class_weight,
            intercept_shift=fit.intercept_shift,
            has_pairs=self._has_pairs(model),
        )
        if self.rows is not None and not rows.are_observed:
            # The model's answers have the classes' weights in them already
            task = replace(task, class_weight=None)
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

    def _rows_by_cell(self) -> list[Rows | None]:
        """Return the rows of each expansion, without those of classes that it lacks."""
        models, rows = self.svm.expansions, self.rows
        if rows is None:
            return [None] * len(models)
        parts = [rows]
        if (local := self.svm.local) is not None:
            places = grouped(local.partition.cells_of(rows.X, self.job), len(models))
            parts = [rows.take(each) for each in places]
        if rows.y.ndim > 1:
            return [*parts]
        found: list[Rows | None] = []
        for model, part in zip(models, parts, strict=True):
            classes = model.classes if self.svm.is_local else np.arange(len(model.classes))
            part = part.take(np.flatnonzero(np.isin(part.y, classes[~model.absent])))
            found.append(part._replace(y=classes.searchsorted(part.y)))
        return found

    def _around(self, fitted: Any, found: list[Smaller]) -> Any:
        """Return the whole model around these expansions."""
        errors = [each.error for each in found]
        earlier = fitted.error_bound if self.svm.is_compressed else 0.0
        bound = None if None in (*errors, earlier) else max(e or 0.0 for e in errors) + earlier
        imported = Imported(source=COMPRESSED, error_bound=bound)
        fitted, estimator = (
            fitted.with_expansions([each.model for each in found], imported),
            self.svm.estimator,
        )
        if self.rows is not None and self.svm.is_local:
            fitted = fitted.with_statistics_of(self.rows.X, self.job)
        has_lost_pairs = isinstance(self.svm.head, Vote) and not found[0].model.has_pairs
        settings = (
            {"multi_class": "ovr"} if has_lost_pairs and hasattr(estimator, "multi_class") else {}
        )
        return self.svm.rewrap(estimator._with(_fitted=fitted, **settings))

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
        counts = shared_out(models, n_vectors, self.job)
        cells = zip(models, fits, self._rows_by_cell(), counts, strict=True)
        return self._around(fitted, [self._smaller(*cell) for cell in cells])

    def mocked(self, n_vectors: int) -> Any:
        """Return a model as large as that of so many vectors, which is quick to make."""
        models = self.svm.expansions
        sizes = np.array([len(model.support) for model in models])
        counts = np.ceil(n_vectors * sizes / sizes.sum()).astype(int)
        pairs = zip(models, counts, strict=True)
        found = [Smaller(mock_up(model, n, self._has_pairs(model)), 0.0) for model, n in pairs]
        return replace(self, rows=None)._around(self.svm._fitted, found)


def _can_project(model: Any) -> bool:
    return isinstance(model, KernelModel) and model.has_formula and model.kernel.is_psd


def _require_all_classes(svm: Resolved, rows: Rows) -> None:
    head = svm.head
    if rows.are_observed and isinstance(head, CLASSIFIERS) and not isinstance(head, Labels):
        lacking = (np.bincount(rows.y, minlength=len(head.classes)) == 0) & ~head.absent
        if names := [*map(repr, head.classes[lacking].tolist())]:
            raise ValueError(f"y has no row of {listed(names)}. Pass rows of every class.")


def compress(
    model: Any,
    n_vectors: int | None = None,
    X: Data = None,
    y: Data = None,
    *,
    max_bytes: int | None = None,
) -> Any:
    """Return an estimator of the same kind with fewer support vectors, chosen from its own.

    With training rows, the vectors are chosen and fitted for the model's task, and so are its
    probabilities or its threshold. That may also lower γ. Without them, it comes as near to the
    model as its vectors tell. Like an imported model, the result claims nothing of a fit.

    A one-vs-one classifier of four or more classes becomes one-vs-rest, which is smaller, unless it
    has ``decision_function_shape="ovo"``. Without rows, it keeps its pairs if they do better.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted, with a built-in kernel that is positive semidefinite. A search gives its best
        estimator. An automatic model that chose the linear kernel has no vectors to drop, and
        keeps its answers. The model is left as it is.
    n_vectors : int, default=None
        The most vectors to keep in all. A local model's go to the cells with the largest errors,
        and each cell that has any needs at least one.
    X, y : default=None
        The training rows, as the model's ``fit`` took them. Without y, the model's own answers
        are the targets.
    max_bytes : int, default=None
        In place of ``n_vectors``, the most bytes of constants in ``to_c(..., dtype="float32")``.

    Returns
    -------
    estimator
        No binary model's value, and so no regression's prediction, changes by more than the SVM's
        ``error_bound_`` times the larger of 1 and √K(x, x). It is None if pairs have given way to
        classes. Scores that jump where a winner changes have no such bound: those made of
        one-vs-one votes, and a LocalSVC's, whose binary models are in ``estimators_``. A regressor
        loses its ``predict_interval``, as the held-out errors were those of the larger model.

    References
    ----------
    Schölkopf et al. (1999), "Input space versus feature space in kernel-based methods".

    Keerthi, Chapelle and DeCoste (2006), "Building support vector machines with reduced classifier
    complexity".

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastsvm import SVC, compress
    >>> X, y = load_digits(return_X_y=True)
    >>> small = compress(SVC().fit(X[::2], y[::2]), 30, X[::2], y[::2])
    >>> small.dual_coef_.shape, bool(small.score(X[1::2], y[1::2]) > 0.94)
    ((10, 30), True)
    """
    rules = dict.fromkeys(["n_vectors", "max_bytes"], integer(1) | NONE)
    check_parameters("compress", rules, {"n_vectors": n_vectors, "max_bytes": max_bytes})
    if (n_vectors is None) == (max_bytes is None):
        raise ValueError("compress needs either n_vectors or max_bytes, and not both.")
    if X is None and y is not None:
        raise ValueError("compress got y without X. Pass the training rows too.")
    svm = resolve(model)
    if not (models := svm.expansions):
        raise ValueError(f"compress needs a kernel SVM of fastsvm. Got {svm.estimator!r} instead.")
    # Whoever leaves the kernel to the model cannot know beforehand that it will be linear.
    chose_linear = isinstance(svm.model, LinearModel) and "kernel" in (svm.best_params or ())
    if not chose_linear and not all(map(_can_project, models)):
        raise ValueError(
            "compress projects support vectors in a feature space, so it needs a kernel SVM with a "
            f"built-in kernel that is positive semidefinite. Got {svm.estimator!r} instead."
        )
    with Job(svm.n_jobs) as job:
        rows = None if X is None else given_rows(svm, X, y, job)
        if rows is not None:
            _require_all_classes(svm, rows)
        work = _Compression(svm, rows, max_bytes is not None, job)
        if max_bytes is None:
            return work.compressed(int(n_vectors or 0)) if svm.n_vectors else work.unchanged()
        if not svm.n_vectors:
            return within(max_bytes, range(1), lambda _: model, lambda _: work.unchanged())
        if footprint(model).constants <= max_bytes:
            return work.unchanged()
        least = sum(len(each.support) > 0 for each in models)
        return within(max_bytes, range(least, svm.n_vectors + 1), work.mocked, work.compressed)
