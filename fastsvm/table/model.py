"""An SVM together with the preparation of its columns: what ``fastsvm train`` saves."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from .._estimator import FITTED_SVM, Estimator, Fitted, View
from .._help import returns
from .._parameters import BOOLEAN, FINITE, NONE, POSITIVE, Rule, integer, one_of
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, list_of, record, require
from .._types import Array, Data, Indices, Matrix
from .._validation import check_outputs
from .columns import Preparation, as_table, learn_preparation, means_and_scales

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
        different units.
    missing : {"error", "median"}, default="error"
        "median" fills in a column's training median, or its most frequent text.
    free_text : list of str, default=()
        Text columns that hold sentences. They become tf-idf vectors of their words.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the numeric columns, followed by each text column's indicators, and then words.
    categories_ : dict
        The values of each text column. Any other value has no indicator set.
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
        features, preparation = learn_preparation(X, self.scale, self.free_text)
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
        """The rows as ``estimator_`` sees them."""
        fitted = self._require_fitted()
        return fitted.preparation.apply(as_table(X), fitted.features, self.missing == "median")

    def _sources(self, X: Data) -> Indices:
        """The column of X that each prepared one comes from."""
        fitted = self._require_fitted()
        numeric, names = fitted.preparation.columns, fitted.features.names
        widths = fitted.preparation.widths
        texts = np.array([names.tolist().index(name) for name in widths], np.intp)
        sources = np.append(numeric, np.repeat(texts, [*widths.values()]) if widths else texts)
        if names is None or not hasattr(X, "columns"):
            return sources
        places = {str(name): place for place, name in enumerate(X.columns)}
        return np.array([places[name] for name in names[sources]])

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """The estimator's prediction, for a regressor in the target's own units."""
        prepared = self.prepare(X)
        predicted = self.estimator_.predict(prepared)
        if is_regressor(self.estimator_):
            return self.target_centre_ + self.target_scale_ * predicted
        return predicted

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    @returns("ndarray")
    def decision_function(self, X: Data) -> Array:
        """The estimator's decision values."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.decision_function(prepared))

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    @returns("ndarray of shape (n_samples, n_classes)")
    def predict_proba(self, X: Data) -> Array:
        """The probability of each of ``classes_``."""
        prepared = self.prepare(X)
        return np.asarray(self.estimator_.predict_proba(prepared))

    @_inner_has("score")  # type: ignore[untyped-decorator]
    @returns("float")
    def score(self, X: Data, y: Data) -> float:
        """Accuracy, or r²."""
        measure = accuracy_score if is_classifier(self.estimator) else r2_score
        return float(measure(y, self.predict(X)))
