"""`resolve`: any fitted model, as input steps, an expansion or cells of them, and a head.

This is the one place that looks inside pipelines, searches and other wrappers. An operation takes
the `Resolved` value, and never asks what wrapped the SVM. A wrapper that is defined in a later
layer, as TableModel is, adds itself with `resolve.register`.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._sklearn_svm import SKLEARN_SVMS
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, as_matrix
from .fitted import COMPRESSED, FittedSVM, Imported
from .heads import Head, OneVsRest, Regression, Sphere, Threshold, Vote
from .inputs import Affine, Chain
from .kernel import KernelModel, translated
from .linear import LinearModel
from .local import LocalModel
from .partition import grouped
from .reports import Reports
from .stream import FittedPegasos
from .translation import TRANSLATORS, transformers_among, translate

_VOTERS = (SKLEARN_SVMS["SVC"], SKLEARN_SVMS["NuSVC"])
_KERNEL_SVMS = (*_VOTERS, *(SKLEARN_SVMS[name] for name in ("SVR", "NuSVR", "OneClassSVM")))


@dataclass(frozen=True, eq=False)
class Schema:
    """What a model knows of the table that it was fitted on. By default it knows nothing."""

    picks_by_name: bool = False  # whether it finds its columns in a data frame that has others too
    categories: dict[str, list[str]] = field(default_factory=dict)
    free_text: list[str] = field(default_factory=list)
    is_scaled: bool = False
    has_medians: bool = False  # with which it can fill in missing values
    # From `fastsvm train`: the names of several targets or labels, and the layout of the file.
    target_names: list[str] | None = None
    origin: dict[str, Any] | None = None
    # Further columns that may hold text: dates, and those that the model leaves out.
    other_text: list[str] = field(default_factory=list)
    # Turns a data frame's dates, and its text that holds numbers, into what the input steps take.
    with_numbers: Callable[[Data], Data] = lambda frame: frame


@dataclass(frozen=True, eq=False)
class Resolved:
    """A fitted model, taken apart. A row passes through `inputs`, `model` or `cells`, and `head`.

    `estimator` is the innermost one, which has the parameters of the fit. `transformers` come
    before it, and `inputs` describes them. It was fitted on (y − target_centre) / target_scale.
    `best_params` are those that `search` chose for it, in those units. `rewrap` returns a copy of
    the whole model around another estimator, in which a search has given way to its best one.
    """

    estimator: Any
    transformers: tuple[Any, ...] = ()
    target_centre: Any = 0.0
    target_scale: Any = 1.0
    best_params: dict[str, Any] | None = None
    rewrap: Callable[[Any], Any] = lambda estimator: estimator
    search: Any = None
    schema: Schema = field(default_factory=Schema)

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
    def expansions(self) -> list[Any]:
        """The one expansion, or that of each cell. Another library's estimator has none."""
        if self.local is not None:
            return [cell.model for cell in self.local.cells]
        return [] if self.model is None else [self.model]

    @property
    def n_vectors(self) -> int | None:
        """The number of support vectors in all the expansions, or None if they have no kernel."""
        counts = [len(each.support) for each in self.expansions if isinstance(each, KernelModel)]
        return sum(counts) if counts else None

    @property
    def has_probabilities(self) -> bool:
        """Whether the expansions were calibrated."""
        return any(each.has_probabilities for each in self.expansions)

    def values(self, prepared: Data) -> Array:
        """Return the value of each binary model at the prepared rows, before any head."""
        if self.expansions:
            return np.asarray(self.estimator._predict(prepared))
        estimator = self.estimator
        if isinstance(self.head, Vote):
            estimator = copy.copy(estimator).set_params(decision_function_shape="ovo")
        values = estimator.decision_function(prepared)
        return np.asarray(values).reshape(len(values), -1)

    @property
    def _is_certified(self) -> bool:
        """Whether the fitted value has either reports or an account of its import."""
        return isinstance(self._fitted, FittedSVM) or self.is_local

    def as_solved(self) -> "Resolved":
        """Return the model as its solver left it, before any calibration moved its thresholds."""
        if not self._is_certified:
            return self
        return replace(self, estimator=self.estimator._with(_fitted=self._fitted.as_solved()))

    @property
    def imported(self) -> Imported | None:
        """Where the model came from, if fastsvm converted or compressed it."""
        return self._fitted.imported if self._is_certified else None

    @property
    def is_compressed(self) -> bool:
        """Whether `compress` made the model from a larger one."""
        return self.imported is not None and self.imported.source == COMPRESSED

    @property
    def reports(self) -> Reports | None:
        """How far from optimal the fit ended, if one of fastsvm's certified solvers made it."""
        return self._fitted.reports if self._is_certified else None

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

    def split(self, prepared: Data) -> list[tuple["Resolved", Indices, Matrix]]:
        """Return each of `cells`, with the positions of the prepared rows in it, and those rows."""
        places = grouped(self.cells_of(prepared), len(self.cells))
        X = self.estimator._check_new_data(prepared)
        return [(cell, rows, X[rows]) for cell, rows in zip(self.cells, places, strict=True)]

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


class _Translation:
    """A transformer that measures a sphere's rows from its origin."""

    def __init__(self, sphere: Any, origin: Array) -> None:
        self.check, self.origin = sphere._check_new_data, origin
        self.n_features_in_ = len(origin)
        self.feature_names_in_ = sphere._fitted.features.names

    def transform(self, X: Data) -> Matrix:
        return as_matrix(translated(self.check(X), -self.origin))


TRANSLATORS[_Translation] = lambda translation: Affine(translation.origin)


def _resolve_estimator(estimator: Any) -> Resolved:
    """Return the parts of an estimator. A sphere's origin becomes an input step."""
    model = Resolved(estimator).model
    if not isinstance(model, KernelModel) or (origin := model.origin) is None:
        return Resolved(estimator)
    features = estimator._fitted.features

    def around(moved: Any) -> Any:
        fitted = moved._fitted
        whole = fitted.model.moved_back(origin)
        return moved._with(_fitted=replace(fitted, features=features, model=whole))

    fitted = replace(estimator._fitted, features=Features(features.count), model=model.moved)
    moved = Resolved(estimator._with(_fitted=fitted))
    return moved.inside([_Translation(estimator, origin)], around)


@singledispatch
def resolve(model: Any) -> Resolved:
    """Return the parts of a fitted estimator, or of any nesting of wrappers around one."""
    check_is_fitted(model)
    # Searches share no public base class, here or in other libraries, but all have this attribute.
    if hasattr(model, "best_estimator_"):
        return replace(resolve(model.best_estimator_), best_params=model.best_params_, search=model)
    return _resolve_estimator(model)


@resolve.register(Pipeline)
def _resolve_pipeline(pipeline: Any) -> Resolved:
    steps = list(pipeline.steps)
    while len(steps) > 1 and steps[-1][1] in (None, "passthrough"):
        steps.pop()
    name, last = steps.pop()

    def around(estimator: Any) -> Any:
        twin = copy.copy(pipeline)
        twin.steps = [*copy.deepcopy(steps), (name, estimator)]
        return twin

    return resolve(last).inside(transformers_among(steps), around)


@resolve.register(FrozenEstimator)
def _resolve_frozen(frozen: Any) -> Resolved:
    return resolve(frozen.estimator).inside([], FrozenEstimator)
