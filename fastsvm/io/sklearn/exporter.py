"""Turns fastsvm's estimators into scikit-learn's, wherever a model holds them."""

import copy
import warnings
from dataclasses import replace
from types import MethodType
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ..._estimator import Estimator
from ..._model.heads import CLASSIFIERS, Regression, Vote
from ..._model.kernel import KernelModel
from ..._model.pairs import public_sign
from ..._model.resolve import Resolved, resolve
from ..._sklearn_svm import SKLEARN_SVMS
from ..._state.versions import public_name
from ..._validation import as_dense, as_matrix, sparse_output
from ...estimators.probability import wants_probability
from ...kernels.algebra import Kernel
from ...kernels.approximations import Nystroem, RBFSampler
from ...table.model import TableModel
from ..exchange import (
    SHARED_KERNELS,
    exported_model,
    in_target_units,
    only_cell,
    refuse_absent_classes,
    refuse_own_formulations,
    shared_kernel,
    with_model,
)
from ..nesting import is_fitted, rebuilt
from .equals import EQUALS, TARGET, copy_attributes, copy_settings, require_equal, shared_parameters

# What a fitted search keeps of its candidates. Prediction needs none of it.
_RECORDS = ("param_grid", "param_distributions", "cv_results_", "best_params_")


def _is_ours(item: Any) -> bool:
    """Return whether an object is one of fastsvm's functions or classes, or is made from one."""
    kinds = (item if isinstance(item, type) else type(item)).__mro__
    modules = (str(getattr(source, "__module__", "")) for source in (item, *kinds))
    return any(module.partition(".")[0] == "fastsvm" for module in modules)


def _exported(item: Any) -> Any:
    """Return scikit-learn's equal of anything of fastsvm's, and None for what can stay as it is."""
    if isinstance(item, Estimator):
        return _equal(item)
    if isinstance(item, BaseEstimator) and "cv_results_" in vars(item):
        search = copy.copy(item)
        for name, value in vars(item).items():
            vars(search)[name] = rebuilt(value, _recorded if name in _RECORDS else _exported)
        return search
    if isinstance(item, MethodType) or not _is_ours(item):  # a method follows its owner
        return None
    if isinstance(item, type) and item.__name__ in EQUALS:
        return EQUALS[item.__name__][0]
    raise ValueError(
        f"{TARGET} cannot express {getattr(item, '__name__', item)!r}, which needs fastsvm. "
        "Fit the model with one of scikit-learn's kernels or functions in its place."
    )


def _recorded(item: Any) -> Any:
    """Return what `_exported` does, or the item's repr if scikit-learn has no equal of it."""
    try:
        return _exported(item)
    except ValueError:
        return repr(item)


def _has_own_loss(model: Any) -> bool:
    """Return whether it is a kernel estimator with a squared loss, which scikit-learn lacks."""
    return hasattr(model, "kernel") and getattr(model, "loss", "").startswith("squared")


def _equal(model: Any) -> Any:
    """Return scikit-learn's equal of one of fastsvm's estimators, checked if it is fitted."""
    if not is_fitted(model):  # the template of some meta-estimator
        if _has_own_loss(model):
            warnings.warn(
                f"{TARGET} cannot express loss={model.loss!r} with a kernel: fitted models keep "
                "their answers, but a new fit there will use the plain loss.",
                stacklevel=2,
            )
        return (
            rebuilt(model.estimator, _exported) if isinstance(model, TableModel) else _twin(model)
        )
    svm = resolve(model)
    if isinstance(model, TableModel):
        result = _table_pipeline(model, svm)
    elif svm.transformers:
        raise ValueError(
            f"{TARGET} cannot express {public_name(model)}, as it has no such estimator, and no "
            "transformers for the steps before its SVM. Use to_onnx or to_c."
        )
    elif svm.estimator is not model:  # a search gives way to its best estimator
        result = _equal(svm.estimator)
        copy_settings(model, result)
        return result
    else:
        result = _fitted_twin(only_cell(svm, TARGET))
    require_equal(TARGET, _with_sorted_ties(model, svm), result)
    return result


def _table_pipeline(table: TableModel, svm: Resolved) -> Pipeline:
    """Return a pipeline of the table's preparation and of its estimator, in the target's units."""
    fitted = table._fitted
    prepare = fitted.preparation.transformer(fitted.features, table.missing == "median")
    if svm.model is not None or svm.local is not None:
        inner = resolve(table.estimator_).rewrap(in_target_units(only_cell(svm, TARGET), TARGET))
    elif isinstance(svm.head, Regression):
        inner = _with_scaled_target(table.estimator_, fitted.target_centre, fitted.target_scale)
    else:
        inner = table.estimator_
    return Pipeline([("prepare", prepare), ("svm", rebuilt(inner, _exported))])


def _with_scaled_target(regressor: Any, centre: Any, scale: Any) -> Any:
    """Return a fitted wrapper that predicts centre + scale·(the regressor's prediction)."""
    scaler = StandardScaler().fit(np.zeros((1, np.size(centre))))
    scaler.mean_, scaler.scale_ = np.array(centre, ndmin=1), np.array(scale, ndmin=1)
    result = TransformedTargetRegressor(regressor, transformer=scaler)
    result.regressor_, result.transformer_ = regressor, scaler
    result._training_dim = 1 + np.ndim(centre)
    return result


def _twin(model: Any) -> Any:
    """Return scikit-learn's estimator with the same parameters and settings, not yet fitted."""
    if (name := public_name(model).removesuffix("CV")) not in EQUALS:
        raise ValueError(f"{TARGET} cannot express {name}, as it has no such estimator.")
    kind = EQUALS[name][0]
    result = kind(**_parameters(model, kind))
    copy_settings(model, result)
    return result


def _fitted_twin(svm: Resolved) -> Any:
    model = svm.estimator
    if svm.model is not None:
        refuse_own_formulations(svm.model, TARGET)
    if isinstance(svm.head, CLASSIFIERS) and len(model.classes_) == 1:
        raise ValueError(f"{TARGET} cannot express a classifier of only one class.")
    result, attributes = _twin(model), EQUALS[public_name(model).removesuffix("CV")][1]
    copy_attributes(model, result, "n_features_in_", "feature_names_in_", *attributes)
    _complete(svm, result)
    return result


def _parameters(model: Any, kind: type) -> dict[str, Any]:
    parameters = shared_parameters(model, kind)
    if "probability" in parameters and not wants_probability(model):
        del parameters["probability"]  # to give any value is deprecated there
    kernel = parameters.pop("kernel", None)
    if kernel is None or is_fitted(model):  # `_complete` sets the kernel that was used
        return parameters
    if kernel in SHARED_KERNELS or (isinstance(model, Nystroem) and kernel in kernel_metrics()):
        return parameters | {"kernel": kernel}
    kernel = Kernel(kernel) if isinstance(kernel, str) else kernel
    return parameters | shared_kernel(kernel, TARGET)


def _complete(svm: Resolved, result: Any) -> None:
    """Set the fitted state that is not a plain copy."""
    model = svm.estimator
    if isinstance(svm.model, KernelModel):
        exported = exported_model(svm, TARGET)
        _fill_sklearn(result.set_params(**shared_kernel(exported.kernel, TARGET)), exported)
    elif svm.model is not None:
        refuse_absent_classes(svm.model, TARGET)
    elif isinstance(model, RBFSampler):
        result.gamma = result._gamma = model.gamma_
        result.n_components = result._n_features_out = model.n_features_out_
    elif isinstance(model, Nystroem):
        step, *others = model.kernel_.program
        if others or step.name not in kernel_metrics() or type(step.gamma) is tuple:
            shared_kernel(model.kernel_, TARGET)
        result.set_params(kernel=step.name, gamma=step.gamma, coef0=step.coef0)
        result.degree = step.degree if step.name == "poly" else None
        result.normalization_ = model.projection_.T.copy()
        result._n_features_out = model.n_features_out_


def _with_sorted_ties(model: Any, svm: Resolved) -> Any:
    """Return the model as it would be if a tied vote went to the lowest label, as it does there."""
    if not isinstance(svm.head, Vote) or svm.head.order is None or len(svm.head.order) == 2:
        return model
    warnings.warn(
        f"{TARGET} cannot express the order of this LIBSVM model's classes: a tied vote will "
        "go to the lowest label, and no longer to the first in the file.",
        stacklevel=2,
    )
    return svm.rewrap(with_model(svm, replace(svm.estimator._fitted.model, class_order=None)))


def _fill_sklearn(result: Any, model: KernelModel) -> None:
    """Set the private arrays from which scikit-learn's LIBSVM predicts."""
    sign, vectors = public_sign(len(model.n_support)), as_matrix(model.support_vectors).copy()
    coefficients = values = sign * as_dense(model.dual_coef)
    result._sparse = sp.issparse(vectors)
    if result._sparse:  # LIBSVM reads the stored values as one dense block
        vectors, coefficients = sparse_output(vectors), sparse_output(np.ones(values.shape))
        coefficients.data[:] = values.ravel()
    result.support_vectors_, result.support_ = vectors, model.support.astype(np.int32)
    counts = model.n_support.astype(np.int32)
    result._n_support = counts if len(counts) > 1 else np.repeat(counts, 2)
    result._dual_coef_, result._intercept_ = coefficients, sign * model.intercept
    result.dual_coef_, result.intercept_ = sign * coefficients, np.array(model.intercept)
    result._gamma, result._effective_probability = result.gamma, model.prob_a is not None
    sigmoids: Any = (model.prob_a, model.prob_b) if result._effective_probability else ([], [])
    result._probA, result._probB = map(np.array, sigmoids)
    if isinstance(result, SKLEARN_SVMS["OneClassSVM"]):
        result.offset_ = -result.intercept_


def to_sklearn(model: Any) -> Any:
    """Return the same model in scikit-learn's classes, for a place that has no fastsvm.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, or a pipeline or other meta-estimator that holds some. It is left
        as it is. Kernels and formulations that scikit-learn lacks are refused. A kernel model
        with a squared loss keeps its answers, but a new fit there uses the plain loss.

    Returns
    -------
    estimator
        Each converted model has given the same answers as its original on probe rows.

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
    is_unfitted = isinstance(model, Estimator) and not is_fitted(model)
    if is_unfitted and (public_name(model) not in EQUALS or _has_own_loss(model)):
        raise ValueError(f"{TARGET} has no equal of this {public_name(model)}. Fit it first.")
    return rebuilt(model, _exported)
