"""Turns scikit-learn's fitted SVMs and feature maps into fastsvm's."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.decomposition import KernelPCA

from ..._model.fitted import Imported
from ..._model.kernel import KernelModel
from ..._model.linear import LinearModel
from ..._state.versions import public_class
from ..._validation import Features, as_dense, as_matrix
from ...estimators.kernel_base import KernelSVM
from ...estimators.linear_base import LinearSVM
from ...kernels.algebra import Kernel
from ...kernels.approximations import FourierFeatures, Landmarks, Nystroem, RBFSampler
from ...kernels.centring import Centre
from ...kernels.steps import PARAMETERS
from ..exchange import adopt, from_libsvm_signs
from ..nesting import is_fitted, rebuilt
from .equals import EQUALS, TARGET, copy_of, copy_settings, require_equal, shared_parameters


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
        source.n_support_ if is_classifier(source) else np.array([len(source.support_)]),
        as_dense(source._dual_coef_),
        source._intercept_,
        getattr(source, "classes_", None),
        (source._probA, source._probB) if has_sigmoids else (None, None),
    )


def _nystroem_kernel(source: Any) -> dict[str, Any]:
    """Return the arguments of the `Kernel` that scikit-learn's Nystroem uses."""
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


def _import_fit(source: Any, model: Any) -> Any:
    """Give fastsvm's estimator the fitted state of its equal."""
    features = Features(copy_of(source, "n_features_in_"), copy_of(source, "feature_names_in_"))

    def fields(*names: str) -> dict[str, Any]:
        return {name: copy_of(source, f"{name}_") for name in names}

    if isinstance(model, KernelSVM):
        weights = fields("class_weight") if is_classifier(source) else {}
        origin = Imported(source=TARGET, **fields("n_iter"))
        return adopt(model, features, _kernel_model(source), origin, **weights)
    if isinstance(model, LinearSVM):
        linear = LinearModel(**fields("coef", "intercept", "classes"))
        return adopt(model, features, linear, Imported(source=TARGET, n_iter=int(source.n_iter_)))
    if isinstance(model, RBFSampler):
        waves = fields("random_weights", "random_offset")
        fitted = FourierFeatures(features=features, gamma=source._gamma, **waves)
        return model._with(_fitted=fitted)
    if isinstance(model, Nystroem):
        # Its features are ours in another basis, which the step after it has been fitted to.
        projection = np.array(source.normalization_.T, dtype=np.float64)
        landmarks = Landmarks(
            features=features,
            kernel=Kernel(**_nystroem_kernel(source)),
            components=as_matrix(source.components_.copy()),
            eigenvalues=np.linalg.svd(projection, compute_uv=False)[::-1] ** -2.0,
            projection=projection,
            **fields("component_indices"),
        )
        return model._with(_fitted=landmarks)
    centre = Centre(features=features, means=source.K_fit_rows_.copy(), mean=source.K_fit_all_)
    return model._with(_fitted=centre)


def _imported(source: Any) -> Any:
    """Return fastsvm's equal of one of scikit-learn's estimators, or None."""
    name = type(source).__name__
    if name not in EQUALS or type(source) is not EQUALS[name][0]:
        return None
    kind = public_class(name)
    model = kind(**shared_parameters(source, kind))
    copy_settings(source, model)
    if isinstance(model, Nystroem):
        kernel = _nystroem_kernel(source)
        model.set_params(kernel=kernel["name"], degree=kernel["degree"], coef0=kernel["coef0"])
    if is_fitted(source):
        model = _import_fit(source, model)
        require_equal("fastsvm", model, source)
    return model


def with_own_estimators(model: Any) -> Any:
    """Return a copy with fastsvm's equals for scikit-learn's SVMs and maps, ready for an export."""
    # KernelPCA is left whole, since skl2onnx reads the KernelCenterer inside it.
    return rebuilt(model, lambda item: item if type(item) is KernelPCA else _imported(item))


def from_sklearn(model: Any) -> Any:
    """Return the same model in fastsvm's classes, without fitting it again.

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
        found.append(_imported(source))
        return found[-1]

    result = rebuilt(model, convert)
    if all(item is None for item in found):
        raise ValueError(
            f"fastsvm has no equal of {type(model).__name__}, and it holds no SVM of "
            "scikit-learn. Pass one of sklearn.svm's estimators, or a pipeline with one."
        )
    return result
