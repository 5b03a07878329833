"""An SVM together with the preparation of its columns: what ``fastsvm train`` saves."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from .._estimator import FITTED_SVM, Estimator, Fitted, View
from .._help import returns
from .._model.inputs import InputStep
from .._model.resolve import Resolved, resolve
from .._model.translation import TRANSLATORS
from .._parameters import BOOLEAN, FINITE, NONE, POSITIVE, Rule, integer, one_of
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, list_of, record, require
from .._types import Array, Data, Indices, Matrix
from .._validation import check_outputs
from ..kernels.algebra import Kernel, terms_of
from ..kernels.steps import PARAMETERS
from .columns import KernelNeeds, Preparation, as_table, learn_preparation, means_and_scales

# These compare bits, counts or histograms, and have no meaning for centred numbers.
_MEASURES_OF_COUNTS = ("tanimoto", "chi2_distance")
_ORIGIN = record(
    columns=list_of(TEXT),
    header=BOOLEAN,
    target=TEXT | NONE,
    literal=list_of(TEXT),
    like_row_names=list_of(TEXT),
    spellings=dict_of(integer(-(2**63), 2**63), TEXT),
    first_index=integer(0, 1) | NONE,
    missing=one_of("error", "drop", "median"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTable(Fitted):
    preparation: Preparation
    target_centre: Annotated[Any, FINITE | any_array("f", 1)]
    target_scale: Annotated[Any, POSITIVE | any_array("f", 1)]
    estimator: Annotated[Any, FITTED_SVM]
    # What the command line knows of the training file, so that it can read another like it.
    origin: Annotated[dict[str, Any] | None, _ORIGIN] = None
    # Also the names of several targets or labels, and a regression's held-out errors.
    outputs: Annotated[list[str] | None, list_of(TEXT)] = None
    errors: Annotated[Any, floats("held-out rows", "outputs")] = None
    error_weights: Annotated[Any, floats("held-out rows", "outputs")] = None

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        columns, categories = self.preparation.columns, self.preparation.categories
        names = () if self.features.names is None else self.features.names
        texts = np.delete(names, columns).tolist() if len(names) else []
        texts = [name for name in texts if name not in self.preparation.vocabularies]
        is_named = list(categories) == list(self.preparation.commonest) == texts
        is_named &= set(self.preparation.vocabularies) <= set(names)
        require(is_named, "categories does not name the text columns")
        if self.origin and self.origin["columns"]:
            require(set(names) <= set(self.origin["columns"]), "the training file lacks a feature")
        count = len(columns) + sum(self.preparation.widths.values())
        require(self.estimator.n_features_in_ == count, "the columns do not fit the estimator")


def _kernel_needs(estimator: Any) -> KernelNeeds:
    """Return what the kernels of an estimator, or of any that it wraps, ask of the columns."""
    parameters = [(name.rpartition("__")[2], item) for name, item in estimator.get_params().items()]
    kernels = [item for name, item in parameters if name == "kernel"]
    names = [kernel for kernel in kernels if isinstance(kernel, str)]
    if "precomputed" in names:
        return KernelNeeds([slice(None)], keeps_positions=True)
    kernels += [Kernel(name) for name in names if name in PARAMETERS]
    terms = [term for kernel in kernels if isinstance(kernel, Kernel) for term in terms_of(kernel)]
    gammas = [item for name, item in parameters if name == "gamma"] + [t.step.gamma for t in terms]
    return KernelNeeds(
        [term.columns or slice(None) for term in terms if term.measure in _MEASURES_OF_COUNTS],
        keeps_positions=any(term.columns for term in terms) or any(map(np.ndim, gammas)),
    )


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class TableModel(MetaEstimatorMixin, Estimator):
    """An estimator that standardises numeric columns and one-hot encodes text ones first.

    Parameters
    ----------
    estimator : estimator
        A classifier, regressor or outlier detector of fastsvm.
    scale : bool, default=True
        Whether to standardise the numeric columns, and a regressor's target. Sparse data
        stays sparse, and keeps the relative sizes of its columns unless they are plainly in
        different units. Columns that a Tanimoto or χ² kernel reads stay as they are, and so
        does a precomputed kernel.
    missing : {"error", "median"}, default="error"
        "median" fills in a column's training median, or its most frequent text.
    free_text : list of str, default=()
        Text columns that hold sentences. They become tf-idf vectors of their words.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the numeric columns, followed by each text column's indicators, and then words.
    categories_ : dict
        The values of each text column. A number finds its category in any type, so 1, 1.0 and
        "1" are the same. Any other value has no indicator set, and causes a warning.
    columns_ : ndarray
        The positions of the numeric columns.
    centre_, scale_, median_ : ndarray
        One value for each of ``columns_``.
    target_centre_, target_scale_ : float or ndarray
        A prediction is ``target_centre_ + target_scale_ *`` that of ``estimator_``.
    classes_ : ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    References
    ----------
    Hsu, Chang and Lin (2003), "A practical guide to support vector classification", section 2.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastsvm import SVC
    >>> from fastsvm.io import TableModel
    >>> fruit = pd.DataFrame({"grams": [5, 7, 150, 170], "skin": ["red", "red", "red", "green"]})
    >>> model = TableModel(SVC()).fit(fruit, ["cherry", "cherry", "apple", "apple"])
    >>> model.predict(pd.DataFrame({"skin": ["green"], "grams": [140]})).tolist()
    ['apple']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule("an estimator", lambda value: isinstance(value, BaseEstimator)),
        "scale": BOOLEAN,
        "missing": one_of("error", "median"),
        "free_text": Rule("a list of names", lambda value: isinstance(value, list | tuple)),
    }
    _fitted_kind = FittedTable
    __module__ = "fastsvm.io"

    estimator_ = View("estimator")
    categories_ = View("preparation.categories")
    columns_ = View("preparation.columns")
    centre_ = View("preparation.centre")
    scale_ = View("preparation.scale")
    median_ = View("preparation.median")
    target_centre_ = View("target_centre")
    target_scale_ = View("target_scale")
    _commonest = View("preparation.commonest")
    _origin = View("origin")

    def __init__(
        self, estimator: Any, *, scale: bool = True, missing: str = "error", free_text: Any = ()
    ) -> None:
        self.estimator = estimator
        self.scale = scale
        self.missing = missing
        self.free_text = free_text

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.estimator)
        tags.input_tags.allow_nan = self.missing == "median"
        return tags

    def __setattr__(self, name: str, item: Any) -> None:
        """Refuse the fitted attributes that predictions would not follow."""
        if self._fitted is not None and name.endswith("_") and not name.startswith("_"):
            inner = self._fitted.estimator
            if name in ("target_centre_", "target_scale_") and not is_regressor(inner):
                raise AttributeError(f"{name} cannot be set, as only a regressor follows it.")
            if not hasattr(type(self), name) and hasattr(inner, name):
                raise AttributeError(
                    f"{name} belongs to the estimator inside this TableModel. Set "
                    f"estimator_.{name}, which is in the units of the prepared data."
                )
        super().__setattr__(name, item)

    def get_metadata_routing(self) -> Any:
        """Return the router that gives the estimator's ``fit`` and ``score`` what they request."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _routed(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments for the estimator's method: without metadata routing, all."""
        if not get_config()["enable_metadata_routing"]:
            return params
        return dict(process_routing(self, method, **params)["estimator"][method])

    def fit(self, X: Data, y: Data = None, **params: Any) -> "TableModel":
        """Fit the preparation and the estimator.

        Parameters
        ----------
        X : data frame of pandas or polars, array-like or sparse matrix
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        **params
            For the estimator's ``fit``, such as ``sample_weight``.

        Returns
        -------
        self
        """
        self._check_parameters()
        X, fills = as_table(X), self.missing == "median"
        params, needs = self._routed("fit", params), _kernel_needs(self.estimator)
        features, preparation = learn_preparation(X, self.scale, self.free_text, needs)
        centre: Any = 0.0
        scale: Any = 1.0
        if is_regressor(self.estimator) and self.scale:
            y = check_outputs(self, X, y)
            centre, scale = means_and_scales(y.reshape(len(y), -1))
            centre, scale = (centre, scale) if y.ndim == 2 else (centre.item(), scale.item())
            y = (y - centre) / scale
        self._fitted = FittedTable(
            features=features,
            preparation=preparation,
            target_centre=centre,
            target_scale=scale,
            estimator=clone(self.estimator).fit(preparation.apply(X, features, fills), y, **params),
        )
        return self

    @returns("{ndarray, sparse matrix}")
    def prepare(self, X: Data) -> Matrix:
        """Return the rows as ``estimator_`` sees them."""
        fitted = self._require_fitted()
        return fitted.preparation.apply(as_table(X), fitted.features, self.missing == "median")

    def _sources(self, X: None) -> Indices:
        """Return the training column that each prepared one comes from, for `io.to_c`."""
        return resolve(self).inputs.steps[0].sources(np.arange(self.n_features_in_))

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return the estimator's prediction, for a regressor in the target's own units."""
        prepared = self.prepare(X)
        predicted = self.estimator_.predict(prepared)
        if is_regressor(self.estimator_):
            return self.target_centre_ + self.target_scale_ * predicted
        return predicted

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    @returns("ndarray")
    def decision_function(self, X: Data) -> Array:
        """Return the estimator's decision values."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.decision_function(prepared))

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each of ``classes_``."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.predict_proba(prepared))

    @_inner_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> float:
        """Return the estimator's own score, for a regressor in the target's own units.

        Parameters
        ----------
        X, y
            As for ``fit``.
        sample_weight : array-like of shape (n_samples,), default=None
        **params
            For the estimator's ``score``.

        Returns
        -------
        float
        """
        inner = self._require_fitted().estimator
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        params = self._routed("score", params)
        if is_regressor(inner):
            # A search's scoring may have units. A regressor's own score is a share, with none.
            if (scoring := inner.get_params().get("scoring")) is not None:
                return float(check_scoring(self, scoring)(self, X, y, **params))
            y = (check_outputs(self, X, y) - self.target_centre_) / self.target_scale_
        return float(inner.score(self.prepare(X), y, **params))


class _Preparer:
    """A TableModel without its estimator, as a transformer for `resolve`."""

    def __init__(self, table: TableModel) -> None:
        self.table, self.transform = table, table.prepare
        self.n_features_in_ = table.n_features_in_
        self.feature_names_in_ = table._fitted.features.names

    def step(self) -> InputStep:
        fitted: FittedTable = self.table._fitted
        return fitted.preparation.step(fitted.features, self.table.missing == "median")


TRANSLATORS[_Preparer] = _Preparer.step


@resolve.register(TableModel)
def _resolve_table(table: TableModel) -> Resolved:
    fitted = table._require_fitted()

    def around(estimator: Any) -> Any:
        return table._with(_fitted=replace(fitted, estimator=estimator))

    units = fitted.target_centre, fitted.target_scale
    return resolve(fitted.estimator).inside([_Preparer(table)], around, *units)
