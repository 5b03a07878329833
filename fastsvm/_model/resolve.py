"""`resolve`: any fitted model, as input steps, an expansion or cells of them, and a head.

This is the one place that looks inside pipelines, searches and other wrappers. An operation takes
the `Resolved` value, and never asks what wrapped the SVM. A wrapper that is defined in a later
layer, as TableModel is, adds itself with `resolve.register`.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._types import Data
from .fitted import FittedSVM, Imported
from .heads import Head, OneVsRest, Regression, Sphere, Threshold, Vote
from .inputs import Chain
from .kernel import KernelModel
from .linear import LinearModel
from .local import LocalModel
from .stream import FittedPegasos
from .translation import transformers_among, translate

_VOTERS = (sklearn.svm.SVC, sklearn.svm.NuSVC)
_KERNEL_SVMS = (*_VOTERS, sklearn.svm.SVR, sklearn.svm.NuSVR, sklearn.svm.OneClassSVM)


@dataclass(frozen=True, eq=False)
class Resolved:
    """A fitted model, taken apart. A row passes through `inputs`, `model` or `cells`, and `head`.

    `estimator` is the innermost one, which has the parameters of the fit. `transformers` come
    before it, and `inputs` describes them. It was fitted on (y − target_centre) / target_scale.
    `best_params` are those that a search chose for it. `rewrap` returns a copy of the whole model
    around another estimator, in which a search has given way to its best estimator.
    """

    estimator: Any
    transformers: tuple[Any, ...] = ()
    target_centre: Any = 0.0
    target_scale: Any = 1.0
    best_params: dict[str, Any] | None = None
    rewrap: Callable[[Any], Any] = lambda estimator: estimator

    def inside(
        self,
        transformers: list[Any],
        wrap: Callable[[Any], Any],
        centre: Any = 0.0,
        scale: Any = 1.0,
    ) -> "Resolved":
        """Return this model within one more wrapper, which `wrap` copies around another model."""
        return replace(
            self,
            transformers=(*transformers, *self.transformers),
            target_centre=centre + scale * self.target_centre,
            target_scale=scale * self.target_scale,
            rewrap=lambda estimator: wrap(self.rewrap(estimator)),
        )

    @cached_property
    def inputs(self) -> Chain:
        """The steps from the model's features to those of the estimator."""
        return Chain(tuple(map(translate, self.transformers)))

    def prepare(self, X: Data) -> Data:
        """Return the rows as the estimator sees them."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    @property
    def _first(self) -> Any:
        return self.transformers[0] if self.transformers else self.estimator

    @property
    def n_features(self) -> int | None:
        """The number of columns that the model takes, or None if it takes documents or the like."""
        return getattr(self._first, "n_features_in_", None)

    @property
    def feature_names(self) -> list[str] | None:
        """The names of those columns, if the model was fitted on a data frame."""
        names = getattr(self._first, "feature_names_in_", None)
        return None if names is None else list(names)

    @property
    def _fitted(self) -> Any:
        return self.estimator._fitted if isinstance(self.estimator, Estimator) else None

    @property
    def model(self) -> KernelModel | LinearModel | None:
        """The expansion. It is None for a local model, and for another library's estimator."""
        fitted = self._fitted
        return fitted.model if isinstance(fitted, FittedSVM | FittedPegasos) else None

    @property
    def local(self) -> LocalModel | None:
        """The partition with an expansion for each cell, if the model is local."""
        model = getattr(self._fitted, "model", None)
        return model if isinstance(model, LocalModel) else None

    @property
    def imported(self) -> Imported | None:
        """Where the model came from, if fastsvm converted or compressed it."""
        return self._fitted.imported if isinstance(self._fitted, FittedSVM) else None

    @property
    def is_trained_here(self) -> bool:
        """Whether the model is as one of fastsvm's solvers left it."""
        return self._fitted is not None and self.imported is None

    @property
    def n_jobs(self) -> int | None:
        """The threads that the estimator asks for, if it has that parameter."""
        return getattr(self.estimator, "n_jobs", None)

    @property
    def has_support_vectors(self) -> bool:
        """Whether the estimator is one kernel SVM, of fastsvm or of scikit-learn."""
        return isinstance(self.model, KernelModel) or isinstance(self.estimator, _KERNEL_SVMS)

    @property
    def is_local(self) -> bool:
        """Whether each cell of a partition has a model of its own."""
        return self.local is not None

    @cached_property
    def cells(self) -> list["Resolved"]:
        """The models of a local model's cells, which take prepared rows."""
        return [Resolved(cell) for cell in self.estimator.estimators_] if self.is_local else []

    def cells_of(self, prepared: Data) -> Any:
        """Return each prepared row's position in `cells`."""
        return self.estimator.apply(prepared)

    @cached_property
    def head(self) -> Head | None:
        """What the values mean, in the units of the target. It is None if nothing is predicted."""
        head: Head | None
        if self.local is not None:
            head = self.local.head
        else:
            head = _foreign_head(self.estimator) if self.model is None else self.model.head
        # A stored expansion does not say whether it regresses or detects outliers.
        if is_outlier_detector(self.estimator) and not isinstance(head, Sphere):
            return Threshold()
        if isinstance(head, Regression):
            return replace(head, centre=self.target_centre, scale=self.target_scale)
        return head


def _foreign_head(estimator: Any) -> Head | None:
    """Return the head of another library's estimator, without its calibration."""
    if is_classifier(estimator):
        kind = Vote if isinstance(estimator, _VOTERS) else OneVsRest
        return kind(estimator.classes_, np.zeros(len(estimator.classes_), bool))
    return Regression() if is_regressor(estimator) else None


@singledispatch
def resolve(model: Any) -> Resolved:
    """Return the parts of a fitted estimator, or of any nesting of wrappers around one."""
    check_is_fitted(model)
    # Searches share no public base class, here or in other libraries, but all have this attribute.
    if hasattr(model, "best_estimator_"):
        return replace(resolve(model.best_estimator_), best_params=model.best_params_)
    return Resolved(model)


@resolve.register(Pipeline)
def _resolve_pipeline(pipeline: Any) -> Resolved:
    *steps, (name, last) = pipeline.steps

    def around(estimator: Any) -> Any:
        twin = copy.copy(pipeline)
        twin.steps = [*copy.deepcopy(steps), (name, estimator)]
        return twin

    return resolve(last).inside(transformers_among(steps), around)


@resolve.register(FrozenEstimator)
def _resolve_frozen(frozen: Any) -> Resolved:
    return resolve(frozen.estimator).inside([], FrozenEstimator)
