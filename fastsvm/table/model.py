"""An SVM together with the preparation of its columns: what ``fastsvm train`` saves."""

from dataclasses import replace
from functools import wraps
from typing import Any, ClassVar

from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from .._estimator import Estimator, View
from .._help import returns
from .._model.conformal import intervals
from .._model.inputs import InputStep
from .._model.resolve import Resolved, Schema, resolve
from .._model.translation import TRANSLATORS
from .._parameters import BOOLEAN, Rule, one_of
from .._types import Array, Data, Matrix
from .._validation import check_outputs
from .columns import as_table, learn_preparation, means_and_scales
from .fitted import FittedTable
from .kernel_needs import gamma_lengths, kernel_needs
from .passing_on import ATTRIBUTES, METHODS_OF_ROWS, OF_THE_SEARCH, targets
from .scoring import in_target_units, scorings_with_units


def _inner_has(method: str) -> Any:
    """Return a decorator for a method that exists only if the estimator has this one."""
    return available_if(lambda self: hasattr(self._inner, method))


class TableModel(MetaEstimatorMixin, Estimator):
    """An estimator that standardises numeric columns and one-hot encodes text ones first.

    It has the methods and fitted attributes of its estimator, in the table's own units and columns.
    Intervals, ``cv_predictions_``, ``epsilon_``, ``error_bound_``, a search's scores, and an SVM's
    ε and C in its points are in the target's units. C under a squared loss has none. ``coef_``,
    ``intercept_``, ``decision_gradient`` and ``decision_hessian`` are for the raw columns, and a
    text column's derivatives are NaN. ``feature_importances_`` adds up the parts of a text column.
    γ and the optimisation report describe the prepared problem. Whatever has no such meaning raises
    an AttributeError that says why, and is found on ``estimator_``.

    Parameters
    ----------
    estimator : estimator
        A classifier, regressor or outlier detector. Its parameters apply to the prepared data.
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

    @property
    def _inner(self) -> Any:
        return self.estimator if self._fitted is None else self._fitted.estimator

    def __getattr__(self, name: str) -> Any:
        """Return what the estimator has under this name, in the table's units and columns."""
        is_own = name.startswith(("_", "set_")) or name in self._rules or hasattr(type(self), name)
        is_parameter = not is_own and name in self._inner.get_params(deep=False)
        if is_own or is_parameter:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name == "predict_interval" and self._fitted and self._fitted.errors is not None:
            return self._held_out_intervals
        try:
            item = getattr(self._inner, name)
        except AttributeError:
            if self._fitted is None or (reason := self._why_absent(name)) is None:
                raise
            raise AttributeError(f"This TableModel has no {name}, as {reason}.") from None
        if name in METHODS_OF_ROWS:

            @wraps(item)
            def method(X: Data, *arguments: Any, **options: Any) -> Any:
                prepared = self.prepare(X)
                result = getattr(self._inner, name)(prepared, *arguments, **options)
                return METHODS_OF_ROWS[name](self._fitted, result, *arguments, **options)

            return method
        reason = f"the estimator's {name} takes or describes prepared rows, and not the table's"
        if name in ATTRIBUTES:
            try:
                return ATTRIBUTES[name](self._require_fitted(), item)
            except AttributeError as error:
                reason = str(error)
        raise AttributeError(f"This TableModel has no {name}, as {reason}. See estimator_.{name}.")

    def _why_absent(self, name: str) -> str | None:
        """Return why the fitted estimator lacks an attribute that one might expect, or None."""
        svm = resolve(self._inner)
        if svm.is_compressed and name == "predict_interval" and self._fitted.regresses:
            return "it was compressed, and only the original model was tried on held-out rows"
        if svm.is_compressed and name in OF_THE_SEARCH:
            return "it was compressed, and only the original model can describe a search"
        if hasattr(getattr(self._inner, "best_estimator_", None), name):
            return (
                f"its {type(self._inner).__name__} has none. See "
                f"estimator_.best_estimator_.{name}, which is for the prepared data"
            )
        return None

    def __dir__(self) -> list[str]:
        passed_on = (name for name in (*METHODS_OF_ROWS, *ATTRIBUTES) if hasattr(self, name))
        return sorted({*super().__dir__(), *passed_on})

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
        params, needs = self._routed("fit", params), kernel_needs(self.estimator)
        features, preparation = learn_preparation(X, self.scale, self.free_text, needs)
        centre: Any = 0.0
        scale: Any = 1.0
        scorings = {}
        if is_regressor(self.estimator) and self.scale:
            y = check_outputs(self, X, y)
            centre, scale = means_and_scales(y.reshape(len(y), -1))
            centre, scale = (centre, scale) if y.ndim == 2 else (centre.item(), scale.item())
            y, scorings = (y - centre) / scale, scorings_with_units(self.estimator)
        estimator = clone(self.estimator)
        scorers = {n: in_target_units(estimator, s, centre, scale) for n, s in scorings.items()}
        rows = preparation.apply(X, features, fills)
        try:
            estimator.set_params(**scorers).fit(rows, y, **params)
        except ValueError as error:
            if not (preparation.widths and gamma_lengths(estimator) - {rows.shape[1]}):
                raise
            raise ValueError(
                f"{error} A TableModel's estimator sees {rows.shape[1]} prepared columns: first "
                f"the {len(preparation.columns)} numeric ones, and then one for each value or word "
                f"of the text columns, {preparation.widths}."
            ) from error
        self._fitted = FittedTable(
            features=features,
            preparation=preparation,
            target_centre=centre,
            target_scale=scale,
            estimator=estimator.set_params(**scorings),
            scores_target=True,
        )
        return self

    @returns("{ndarray, sparse matrix}")
    def prepare(self, X: Data) -> Matrix:
        """Return the rows as ``estimator_`` sees them."""
        fitted = self._require_fitted()
        return fitted.preparation.apply(as_table(X), fitted.features, self.missing == "median")

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return the estimator's prediction, for a regressor in the target's own units."""
        prepared = self.prepare(X)
        return targets(self._fitted, self.estimator_.predict(prepared))

    @_inner_has("fit_predict")  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples,)")
    def fit_predict(self, X: Data, y: Data = None, **params: Any) -> Any:
        """Fit an outlier detector, and return +1 for each inlier of X and −1 for each outlier."""
        return self.fit(X, y, **params).predict(X)

    def _held_out_intervals(self, X: Data, confidence_level: float = 0.9) -> Array:
        """Return intervals as `SVRCV.predict_interval` does, from the errors of `fastsvm train`."""
        fitted = self._fitted
        return intervals(self.predict(X), fitted.errors, fitted.error_weights, confidence_level)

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
        # The held-out errors say nothing of another estimator.
        changed = replace(fitted, estimator=estimator, errors=None, error_weights=None)
        return table._with(_fitted=changed)

    preparation = fitted.preparation
    schema = Schema(
        picks_by_name=True,
        categories=preparation.categories,
        free_text=list(preparation.vocabularies),
        is_scaled=bool(preparation.centre.any() or (preparation.scale != 1).any()),
        has_medians=True,
        target_names=fitted.outputs,
        origin=fitted.origin,
    )
    units = fitted.target_centre, fitted.target_scale
    return replace(
        resolve(fitted.estimator).inside([_Preparer(table)], around, *units), schema=schema
    )
