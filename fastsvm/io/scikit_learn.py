"""Converts fitted models to and from scikit-learn's own classes.

scikit-learn has no public way to set a fitted SVM's state, or to read the γ that it used.
The private attributes that this takes are confined to this module.
"""

import copy
import inspect
import warnings
from dataclasses import replace
from types import MethodType
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn import config_context, kernel_approximation, preprocessing
from sklearn.base import BaseEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._estimator import Estimator
from .._model.fitted import Imported
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.pairs import public_sign
from .._state.versions import public_class, public_name
from .._validation import Features, as_dense, as_matrix, sparse_output
from ..estimators.hyperplanes import HyperplaneClassifier
from ..estimators.kernel_base import KernelSVM
from ..estimators.linear_base import LinearSVM
from ..kernels.algebra import Kernel
from ..kernels.approximations import FourierFeatures, Landmarks, Nystroem, RBFSampler
from ..kernels.centring import Centre
from ..kernels.steps import PARAMETERS
from ..table.model import TableModel
from .agreement import LIBSVM_COUPLING, answers, require_agreement
from .exchange import (
    SHARED_KERNELS,
    adopt,
    exported_model,
    from_libsvm_signs,
    refuse_absent_classes,
    refuse_own_formulations,
    shared_kernel,
    shared_parameters,
)
from .nesting import is_fitted, rebuilt
from .preparation import in_target_units, refuse_free_text
from .probes import dense_rows, probe_rows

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
_TARGET = "scikit-learn"
# What a fitted search keeps of its candidates. Prediction needs none of it.
_RECORDS = ("param_grid", "param_distributions", "cv_results_", "best_params_")


def _copy_of(source: Any, name: str) -> Any:
    """Return a copy of an attribute that can be written to, or None if there is none."""
    return copy.deepcopy(getattr(source, name, None))


def _copy_attributes(source: Any, target: Any, *names: str) -> None:
    for name in names:
        if hasattr(source, name):
            setattr(target, name, _copy_of(source, name))


def _copy_settings(source: Any, target: Any) -> None:
    """Copy what `set_output` and the `set_*_request` methods have set, where the target has it."""
    _copy_attributes(source, target, "_sklearn_output_config")
    if not hasattr(source, "_metadata_request"):
        return
    # The object itself will not do, as it refers to its estimator.
    stated = get_routing_for_object(source._metadata_request)
    with config_context(enable_metadata_routing=True):
        for method in ("fit", "partial_fit", "score"):
            if setter := getattr(target, f"set_{method}_request", None):
                known = inspect.signature(getattr(target, method)).parameters
                requests = getattr(stated, method).requests
                setter(**{name: alias for name, alias in requests.items() if name in known})


def _require_equal(target: str, ours: Any, theirs: Any) -> None:
    rows = probe_rows(ours)
    if sp.issparse(rows) and getattr(theirs, "_sparse", None) is False:
        rows = dense_rows(rows)
    require_agreement(target, ours, rows, answers(theirs, rows), coupling=LIBSVM_COUPLING)


def _is_ours(item: Any) -> bool:
    """Whether it is one of fastsvm's functions or classes, or is made from one."""
    kinds = (item if isinstance(item, type) else type(item)).__mro__
    modules = (str(getattr(source, "__module__", "")) for source in (item, *kinds))
    return any(module.partition(".")[0] == "fastsvm" for module in modules)


def _exported(item: Any) -> Any:
    """scikit-learn's equal of anything of fastsvm's, and None for what can stay as it is."""
    if isinstance(item, Estimator):
        return _equal(item)
    if isinstance(item, BaseEstimator) and "cv_results_" in vars(item):
        search = copy.copy(item)
        for name, value in vars(item).items():
            vars(search)[name] = rebuilt(value, _recorded if name in _RECORDS else _exported)
        return search
    if isinstance(item, MethodType) or not _is_ours(item):  # a method follows its owner
        return None
    if isinstance(item, type) and item.__name__ in _EQUALS:
        return _EQUALS[item.__name__][0]
    raise ValueError(
        f"{_TARGET} cannot express {getattr(item, '__name__', item)!r}, which needs fastsvm. "
        "Fit the model with one of scikit-learn's kernels or functions in its place."
    )


def _recorded(item: Any) -> Any:
    try:
        return _exported(item)
    except ValueError:
        return repr(item)


def _equal(model: Any) -> Any:
    if hasattr(model, "best_estimator_"):
        result = _equal(model.best_estimator_)
        _copy_settings(model, result)
        return result
    if isinstance(model, TableModel) and not is_fitted(model):  # a wrapper's template
        return rebuilt(model.estimator, _exported)
    if isinstance(model, TableModel):
        refuse_free_text(model, _TARGET)
        fitted, fills = model._fitted, model.missing == "median"
        prepare = fitted.preparation.transformer(fitted.features, fills)
        result = Pipeline(
            [("prepare", prepare), ("svm", rebuilt(in_target_units(model), _exported))]
        )
    else:
        if (name := public_name(model).removesuffix("CV")) not in _EQUALS:
            raise ValueError(f"{_TARGET} cannot express {name}, as it has no such estimator.")
        if isinstance(model, KernelSVM | LinearSVM) and is_fitted(model):
            refuse_own_formulations(model._require_fitted().model, _TARGET)
        if len(getattr(model, "classes_", ())) == 1:
            raise ValueError(f"{_TARGET} cannot express a classifier of only one class.")
        kind, attributes = _EQUALS[name]
        result = kind(**_parameters(model, kind))
        _copy_settings(model, result)
        if not is_fitted(model):
            return result
        _copy_attributes(model, result, "n_features_in_", "feature_names_in_", *attributes)
        _complete(model, result)
    _require_equal(_TARGET, _with_sorted_ties(model), result)
    return result


def _parameters(model: Any, kind: type) -> dict[str, Any]:
    parameters = shared_parameters(model, kind)
    if not hasattr(model, "predict_proba"):  # to give any value is deprecated there
        parameters.pop("probability", None)
    kernel = parameters.pop("kernel", None)
    if kernel is None or is_fitted(model):  # `_complete` sets the kernel that was used
        return parameters
    if kernel in SHARED_KERNELS or (isinstance(model, Nystroem) and kernel in kernel_metrics()):
        return parameters | {"kernel": kernel}
    kernel = Kernel(kernel) if isinstance(kernel, str) else kernel
    return parameters | shared_kernel(kernel, _TARGET)


def _complete(model: Any, result: Any) -> None:
    """Set the fitted state that is not a plain copy."""
    if isinstance(model, KernelSVM):
        exported = exported_model(model, _TARGET)
        _fill_sklearn(result.set_params(**shared_kernel(exported.kernel, _TARGET)), exported)
    elif isinstance(model, HyperplaneClassifier):
        refuse_absent_classes(model._fitted.model, _TARGET)
    elif isinstance(model, RBFSampler):
        result.gamma = result._gamma = model.gamma_
        result.n_components = result._n_features_out = model.n_features_out_
    elif isinstance(model, Nystroem):
        step, *others = model.kernel_.program
        if others or step.name not in kernel_metrics() or type(step.gamma) is tuple:
            shared_kernel(model.kernel_, _TARGET)
        result.set_params(kernel=step.name, gamma=step.gamma, coef0=step.coef0)
        result.degree = step.degree if step.name == "poly" else None
        result.normalization_ = model.projection_.T.copy()
        result._n_features_out = model.n_features_out_


def _with_sorted_ties(model: Any) -> Any:
    if not isinstance(model, KernelSVM):
        return model
    fitted = model._require_fitted()
    if fitted.model.class_order is None or len(fitted.model.class_order) <= 2:
        return model
    warnings.warn(
        f"{_TARGET} cannot express the order of this LIBSVM model's classes: a tied vote will "
        "go to the lowest label, and no longer to the first in the file.",
        stacklevel=2,
    )
    twin = copy.copy(model)
    twin._fitted = replace(fitted, model=replace(fitted.model, class_order=None))
    return twin


def _fill_sklearn(result: Any, model: KernelModel) -> None:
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
    if isinstance(result, sklearn.svm.OneClassSVM):
        result.offset_ = -result.intercept_


def _kernel_model(source: Any) -> KernelModel:
    if callable(source.kernel):
        raise ValueError(
            "A model with a callable kernel cannot be converted, as scikit-learn hides its "
            f"training rows. Fit fastsvm.{type(source).__name__} with the same kernel."
        )
    kernel = {key: getattr(source, key) for key in ("kernel", "degree", "coef0")}
    has_sigmoids = hasattr(source, "predict_proba") and source._probA.size
    return from_libsvm_signs(
        kernel | {"gamma": source._gamma},
        (source.shape_fit_[0], source.n_features_in_),
        as_matrix(source.support_vectors_),
        source.support_,
        # scikit-learn 1.6 miscounts the vectors of a sparse model that has no classes.
        source.n_support_ if hasattr(source, "classes_") else np.array([len(source.support_)]),
        as_dense(source._dual_coef_),
        source._intercept_,
        getattr(source, "classes_", None),
        (source._probA, source._probB) if has_sigmoids else (None, None),
    )


def _nystroem_kernel(source: Any) -> dict[str, Any]:
    name = {"polynomial": "poly"}.get(source.kernel, source.kernel)
    if name not in PARAMETERS or source.kernel_params:
        raise ValueError(
            f"fastsvm's Nystroem cannot express kernel={source.kernel!r} with kernel_params="
            f"{source.kernel_params}. Use one of {', '.join(PARAMETERS)}, and no kernel_params."
        )
    gamma = 1.0 if name == "chi2" else 1 / getattr(source, "n_features_in_", np.inf)
    defaults = {"gamma": gamma, "degree": 3, "coef0": 1.0}
    given = {key: value for key in defaults if (value := getattr(source, key)) is not None}
    return {"name": name} | defaults | given


def _import_fit(source: Any, model: Any) -> None:
    features = Features(_copy_of(source, "n_features_in_"), _copy_of(source, "feature_names_in_"))

    def fields(*names: str) -> dict[str, Any]:
        return {name: _copy_of(source, f"{name}_") for name in names}

    if isinstance(model, KernelSVM):
        weights = fields("class_weight") if hasattr(source, "classes_") else {}
        story = Imported(source=_TARGET, **fields("n_iter"))
        adopt(model, features, _kernel_model(source), story, **weights)
    elif isinstance(model, LinearSVM):
        planes = LinearModel(**fields("coef", "intercept", "classes"))
        adopt(model, features, planes, Imported(source=_TARGET, n_iter=int(source.n_iter_)))
    elif isinstance(model, RBFSampler):
        waves = fields("random_weights", "random_offset")
        model._fitted = FourierFeatures(features=features, gamma=source._gamma, **waves)
    elif isinstance(model, Nystroem):
        # Its features are ours in another basis, which the step after it has been fitted to.
        projection = np.array(source.normalization_.T, dtype=np.float64)
        model._fitted = Landmarks(
            features=features,
            kernel=Kernel(**_nystroem_kernel(source)),
            components=as_matrix(source.components_.copy()),
            eigenvalues=np.linalg.svd(projection, compute_uv=False)[::-1] ** -2.0,
            projection=projection,
            **fields("component_indices"),
        )
    else:
        means = source.K_fit_rows_.copy()
        model._fitted = Centre(features=features, means=means, mean=source.K_fit_all_)


def imported(source: Any) -> Any:
    """fastsvm's equal of one of scikit-learn's estimators, or None."""
    name = type(source).__name__
    if name not in _EQUALS or type(source) is not _EQUALS[name][0]:
        return None
    kind = public_class(name)
    model = kind(**shared_parameters(source, kind))
    _copy_settings(source, model)
    if isinstance(model, Nystroem):
        kernel = _nystroem_kernel(source)
        model.set_params(kernel=kernel["name"], degree=kernel["degree"], coef0=kernel["coef0"])
    if is_fitted(source):
        _import_fit(source, model)
        _require_equal("fastsvm", model, source)
    return model


def to_sklearn(model: Any) -> Any:
    """The same model in scikit-learn's classes, for a place that has no fastsvm.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, or a pipeline or other meta-estimator that holds some. It is left
        as it is. Kernels and formulations that scikit-learn lacks are refused.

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
    if isinstance(model, Estimator) and public_name(model) not in _EQUALS and not is_fitted(model):
        raise ValueError(f"{_TARGET} has no equal of this {public_name(model)}. Fit it first.")
    return rebuilt(model, _exported)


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
        Each converted model has given the same answers as its original on probe rows.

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
        found.append(imported(source))
        return found[-1]

    result = rebuilt(model, convert)
    if all(item is None for item in found):
        raise ValueError(
            f"fastsvm has no equal of {type(model).__name__}, and it holds no SVM of "
            "scikit-learn. Pass one of sklearn.svm's estimators, or a pipeline with one."
        )
    return result
