"""Which classes of scikit-learn equal fastsvm's, and what both directions of conversion share."""

import copy
import inspect
from typing import Any

import scipy.sparse as sp
from sklearn import config_context, kernel_approximation, preprocessing
from sklearn.linear_model import SGDClassifier
from sklearn.utils.metadata_routing import get_routing_for_object

from ..._sklearn_svm import SKLEARN_SVMS
from ..agreement import LIBSVM_COUPLING, answers, require_agreement
from ..probes import dense_rows, probe_rows

_SVM_ATTRIBUTES = ("classes_", "class_weight_", "shape_fit_", "n_iter_")
_LINEAR_ATTRIBUTES = ("classes_", "coef_", "intercept_", "n_iter_")
# scikit-learn's class of each name, and the fitted attributes that mean the same in both.
EQUALS: dict[str, tuple[Any, tuple[str, ...]]] = {
    **{
        name: (SKLEARN_SVMS[name], _SVM_ATTRIBUTES)
        for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
    },
    "LinearSVC": (SKLEARN_SVMS["LinearSVC"], _LINEAR_ATTRIBUTES),
    "LinearSVR": (SKLEARN_SVMS["LinearSVR"], _LINEAR_ATTRIBUTES),
    "PegasosSVC": (SGDClassifier, _LINEAR_ATTRIBUTES),  # one way only
    "RBFSampler": (kernel_approximation.RBFSampler, ("random_weights_", "random_offset_")),
    "Nystroem": (kernel_approximation.Nystroem, ("components_", "component_indices_")),
    "KernelCenterer": (preprocessing.KernelCenterer, ("K_fit_rows_", "K_fit_all_")),
}
TARGET = "scikit-learn"


def copy_of(source: Any, name: str) -> Any:
    """Return a copy of an attribute that can be written to, or None if there is none."""
    return copy.deepcopy(getattr(source, name, None))


def copy_attributes(source: Any, target: Any, *names: str) -> None:
    """Copy those of the attributes that the source has."""
    for name in names:
        if hasattr(source, name):
            setattr(target, name, copy_of(source, name))


def copy_settings(source: Any, target: Any) -> None:
    """Copy what `set_output` and the `set_*_request` methods have set, where the target has it."""
    copy_attributes(source, target, "_sklearn_output_config")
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


def require_equal(target: str, ours: Any, theirs: Any) -> None:
    """Raise unless scikit-learn's estimator gives the answers of fastsvm's on probe rows."""
    rows = probe_rows(ours)
    if sp.issparse(rows) and getattr(theirs, "_sparse", None) is False:
        rows = dense_rows(rows)
    require_agreement(target, ours, rows, answers(theirs, rows), coupling=LIBSVM_COUPLING)


def shared_parameters(model: Any, kind: type) -> dict[str, Any]:
    """Return those of the model's parameters that the other class has too."""
    known = inspect.signature(kind).parameters
    return {key: value for key, value in model.get_params(deep=False).items() if key in known}
