"""Converts fitted models to and from scikit-learn's own classes.

scikit-learn has no public way to set a fitted SVM's state, or to read the γ that it used.
The private attributes that this takes are confined to this module.
"""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn import kernel_approximation, preprocessing
from sklearn.base import BaseEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import Pipeline

from .._state import Versioned, public_class, public_name
from .._validation import as_dense, as_matrix, sparse_output
from ..estimators.hyperplanes import HyperplaneClassifier
from ..estimators.kernel_base import KernelSVM
from ..estimators.linear_base import LinearSVM
from ..kernels.algebra import PARAMETERS, Kernel
from ..kernels.approximations import Nystroem, RBFSampler
from .expansion import (
    SHARED_KERNELS,
    Expansion,
    adopt,
    expansion_of,
    fill,
    refuse_weightless_classes,
    shared_kernel,
    shared_parameters,
)
from .preparation import in_target_units, preparation
from .table_model import TableModel

_SVM_ATTRIBUTES = ("classes_", "class_weight_", "shape_fit_", "n_iter_")
_LINEAR_ATTRIBUTES = ("classes_", "coef_", "intercept_", "n_iter_")
# scikit-learn's class of each name, and the fitted attributes that mean the same in both.
_EQUALS: dict[str, tuple[Any, tuple[str, ...]]] = {
    **{
        name: (getattr(sklearn.svm, name), _SVM_ATTRIBUTES)
        for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
    },
    "LinearSVC": (sklearn.svm.LinearSVC, _LINEAR_ATTRIBUTES),
    "LinearSVR": (sklearn.svm.LinearSVR, _LINEAR_ATTRIBUTES),
    "PegasosSVC": (SGDClassifier, _LINEAR_ATTRIBUTES),  # one way only
    "RBFSampler": (kernel_approximation.RBFSampler, ("random_weights_", "random_offset_")),
    "Nystroem": (kernel_approximation.Nystroem, ("components_", "component_indices_")),
    "KernelCenterer": (preprocessing.KernelCenterer, ("K_fit_rows_", "K_fit_all_")),
}


def _is_fitted(model: Any) -> bool:
    return any(name.endswith("_") for name in vars(model))


def _copy_attributes(source: Any, target: Any, *names: str) -> None:
    for name in ("n_features_in_", "feature_names_in_", "_sklearn_output_config", *names):
        if name in vars(source):
            setattr(target, name, copy.deepcopy(vars(source)[name]))


def _rebuilt(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy in which each estimator that `convert` answers for is replaced, however deep."""
    if type(value) in (list, tuple):
        return type(value)(_rebuilt(item, convert) for item in value)
    if type(value) is dict:
        return {key: _rebuilt(item, convert) for key, item in value.items()}
    if (converted := convert(value)) is not None:
        return converted
    # CalibratedClassifierCV keeps its classifiers in objects that are not estimators.
    is_holder = type(value).__module__ == "sklearn.calibration" or isinstance(value, BaseEstimator)
    if not is_holder:
        return value
    twin = copy.copy(value)
    vars(twin).update(_rebuilt(vars(value), convert))
    return twin


class Exporter:
    """Builds scikit-learn's equal of a model. A refusal names the target it is meant for."""

    target = "scikit-learn"
    missing_text: Any = np.nan

    def export(self, model: Any) -> Any:
        return _rebuilt(model, self._convert)

    def _convert(self, model: Any) -> Any:
        if not isinstance(model, Versioned):
            return None
        if hasattr(model, "best_estimator_"):
            return self.export(model.best_estimator_)
        if isinstance(model, TableModel) and _is_fitted(model):
            return self._table_model(model)
        name = public_name(model)
        if name not in _EQUALS:
            raise ValueError(f"{self.target} has no equal of this {name}. Fit it first.")
        kind, attributes = _EQUALS[name]
        result = kind(**self._parameters(model, kind))
        if _is_fitted(model):
            _copy_attributes(model, result, *attributes)
            self.complete(model, result)
        return result

    def _parameters(self, model: Any, kind: type) -> dict[str, Any]:
        parameters = shared_parameters(model, kind)
        if not hasattr(model, "predict_proba"):  # to give any value is deprecated there
            parameters.pop("probability", None)
        is_template = isinstance(model, KernelSVM) and not _is_fitted(model)
        if is_template and model.kernel not in SHARED_KERNELS:
            kernel = Kernel(model.kernel) if isinstance(model.kernel, str) else model.kernel
            parameters |= shared_kernel(kernel, self.target)
        return parameters

    def complete(self, model: Any, result: Any) -> None:
        """Set the fitted state that is not a plain copy."""
        if isinstance(model, KernelSVM):
            self._complete_kernel_svm(model, result)
        elif isinstance(model, HyperplaneClassifier):
            refuse_weightless_classes(model, self.target)
        elif isinstance(model, RBFSampler):
            result.gamma = result._gamma = model.gamma_
            result.n_components = result._n_features_out = model.n_features_out_
        elif isinstance(model, Nystroem):
            step, *others = model.kernel_.program
            if others:
                shared_kernel(model.kernel_, self.target)
            result.set_params(kernel=step.name, gamma=step.gamma, coef0=step.coef0)
            result.degree = step.degree if step.name == "poly" else None
            result.normalization_ = model.projection_.T.copy()
            result._n_features_out = model.n_features_out_

    def expansion(self, model: Any) -> Expansion:
        return expansion_of(model, self.target)

    def _complete_kernel_svm(self, model: Any, result: Any) -> None:
        expansion = self.expansion(model)
        _fill_sklearn(result.set_params(**expansion.kernel), expansion)
        if len(vars(model).get("_imported", {}).get("class_order") or ()) > 2:
            warnings.warn(
                f"{self.target} cannot express the order of this LIBSVM model's classes: a "
                "tied vote will go to the lowest label, and no longer to the first in the file.",
                stacklevel=2,
            )

    def _table_model(self, model: TableModel) -> Pipeline:
        svm = self.export(in_target_units(model))
        return Pipeline([("prepare", preparation(model, self.missing_text)), ("svm", svm)])


def _fill_sklearn(model: Any, expansion: Expansion) -> None:
    vectors, coefficients = expansion.vectors.copy(), expansion.coefficients.copy()
    model._sparse = sp.issparse(vectors)
    if model._sparse:  # LIBSVM reads the stored values as one dense block
        vectors, coefficients = sparse_output(vectors), sparse_output(np.ones(coefficients.shape))
        coefficients.data[:] = expansion.coefficients.ravel()
    model.support_vectors_, model.support_ = vectors, expansion.support.astype(np.int32)
    counts = expansion.counts.astype(np.int32)
    model._n_support = counts if len(counts) > 1 else np.repeat(counts, 2)
    model._dual_coef_, model._intercept_ = coefficients, expansion.intercepts.copy()
    model.dual_coef_ = expansion.public_sign * coefficients
    model.intercept_ = expansion.public_sign * expansion.intercepts
    model._probA, model._probB = (values.copy() for values in expansion.sigmoids)
    model._gamma, model._effective_probability = model.gamma, bool(expansion.sigmoids.size)
    if expansion.name == "OneClassSVM":
        model.offset_ = -model.intercept_


def _import_kernel_svm(source: Any, model: Any) -> None:
    if callable(source.kernel):
        raise ValueError(
            "A model with a callable kernel cannot be converted, as scikit-learn hides its "
            f"training rows. Fit fastsvm.{type(model).__name__} with the same kernel."
        )
    sigmoids = np.empty((2, 0))
    if hasattr(source, "predict_proba"):
        sigmoids = np.array([source._probA, source._probB])
    kernel = {key: getattr(source, key) for key in ("kernel", "degree", "coef0")}
    expansion = Expansion(
        type(model).__name__,
        kernel | {"gamma": source._gamma},
        source.n_features_in_,
        as_matrix(source.support_vectors_),
        source.support_,
        # scikit-learn 1.6 miscounts the vectors of a sparse model that has no classes.
        source.n_support_ if hasattr(source, "classes_") else np.array([len(source.support_)]),
        as_dense(source._dual_coef_),
        source._intercept_,
        getattr(source, "classes_", None),
        sigmoids,
    )
    fill(model, expansion, source.shape_fit_[0])
    adopt(model, "scikit-learn", len(expansion.intercepts))


def _import_nystroem(source: Any, model: Any) -> None:
    """Its features are ours in another basis, which the step after it has been fitted to."""
    name = {"polynomial": "poly"}.get(source.kernel, source.kernel)
    if name not in PARAMETERS or source.kernel_params:
        raise ValueError(
            f"fastsvm's Nystroem cannot express kernel={source.kernel!r} with kernel_params="
            f"{source.kernel_params}. Use one of {', '.join(PARAMETERS)}, and no kernel_params."
        )
    defaults = {"gamma": 1 / getattr(source, "n_features_in_", np.inf), "degree": 3, "coef0": 1.0}
    values = {key: vars(source)[key] for key in defaults if vars(source)[key] is not None}
    values = defaults | values
    model.set_params(kernel=name, degree=values["degree"], coef0=values["coef0"])
    if _is_fitted(source):
        model.kernel_, model.components_ = Kernel(name, **values), as_matrix(model.components_)
        model.projection_ = np.array(source.normalization_.T, dtype=np.float64)
        model.eigenvalues_ = np.linalg.svd(model.projection_, compute_uv=False)[::-1] ** -2.0
        model.n_features_out_ = model.projection_.shape[1]


def _import(source: Any) -> Any:
    name = type(source).__name__
    if name not in _EQUALS or type(source) is not _EQUALS[name][0]:
        return None
    kind = public_class(name)
    model = kind(**shared_parameters(source, kind))
    _copy_attributes(source, model, *_EQUALS[name][1])
    if isinstance(model, Nystroem):
        _import_nystroem(source, model)
    elif isinstance(model, RBFSampler) and _is_fitted(source):
        model.gamma_, model.n_features_out_ = source._gamma, len(source.random_offset_)
    elif isinstance(model, KernelSVM) and _is_fitted(source):
        _import_kernel_svm(source, model)
    elif isinstance(model, LinearSVM) and _is_fitted(source):
        model.n_iter_ = int(source.n_iter_)
        adopt(model, "scikit-learn", model.coef_.shape[0] if model.coef_.ndim == 2 else 1)
    return model


def to_sklearn(model: Any) -> Any:
    """The same model in scikit-learn's classes, for a place that has no fastsvm.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, or a pipeline or other meta-estimator that holds some. It is left
        as it is. Laplacian, composed and callable kernels are refused.

    Returns
    -------
    estimator

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import to_sklearn
    >>> model = to_sklearn(SVC().fit([[0.0], [1.0]], ["no", "yes"]))
    >>> type(model).__module__.split(".")[0], model.predict([[0.9]]).tolist()
    ('sklearn', ['yes'])
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"to_sklearn takes an estimator. Got {model!r} instead.")
    return Exporter().export(model)


def from_sklearn(model: Any) -> Any:
    """The same model in fastsvm's classes, without fitting it again.

    Nothing about its optimality is known, so ``converged_`` is None, and
    ``optimization_report`` and ``dual_problem`` raise. :func:`fastsvm.certify` can check it.

    Parameters
    ----------
    model : estimator
        One that fastsvm has a class of the same name for, or a pipeline or other
        meta-estimator that holds some. It is left as it is.

    Returns
    -------
    estimator

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from fastsvm.io import from_sklearn
    >>> model = from_sklearn(SVC().fit([[0.0], [1.0]], ["no", "yes"]))
    >>> model.predict([[0.9]]).tolist(), model.converged_
    (['yes'], None)
    """
    found = []

    def convert(source: Any) -> Any:
        found.append(_import(source))
        return found[-1]

    result = _rebuilt(model, convert)
    if all(item is None for item in found):
        raise ValueError(
            f"fastsvm has no equal of {type(model).__name__}, and it holds no SVM of "
            "scikit-learn. Pass one of sklearn.svm's estimators, or a pipeline with one."
        )
    return result
