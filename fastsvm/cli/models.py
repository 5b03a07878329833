"""Opens a model for a command, and answers the commands' questions about any kind of model."""

import codecs
from argparse import Namespace
from typing import Any

from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..analysis.wrappers import final_estimator
from ..io import TableModel, load, load_libsvm
from ..local.estimators import LocalSVC, LocalSVR

SCORE_NAMES = {"classify": "accuracy", "regress": "r2", "outliers": "inliers"}


def read_model(path: str, zero_based: bool = False) -> Any:
    with open(path, "rb") as stream:
        start = stream.read(16).removeprefix(codecs.BOM_UTF8)
    is_text = start.startswith((b"svm_type", b"solver_type"))
    model = load_libsvm(path, zero_based=zero_based) if is_text else load(path)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise ValueError(f"{path} holds a {model!r} that was saved before any fit.") from None
    return model


def ready_model(options: Namespace) -> Any:
    """To be given a file's rows. Also settles --missing."""
    model = read_model(options.model, options.zero_based)
    if task_of(model) == "transform":
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which predicts nothing.")
    if hasattr(svm := svm_of(model), "decision_function_shape"):
        svm.decision_function_shape = "ovr"  # a score for each class
    options.missing = options.missing or origin_of(model)["missing"]
    if isinstance(model, TableModel):
        model.missing = "median"  # the reader deals with the other two
    elif options.missing == "median":
        raise ValueError("only a model from `fastsvm train` has medians. Use --missing drop.")
    return model


def refuse_local(model: Any, command: str) -> None:
    if isinstance(svm_of(model), LocalSVC | LocalSVR):
        raise ValueError(f"{command} needs one model of all the rows. Train with --no-local.")


def svm_of(model: Any) -> Any:
    return final_estimator(model.estimator_ if isinstance(model, TableModel) else model)[0]


def task_of(model: Any) -> str:
    if is_classifier(model):
        return "classify"
    if is_regressor(model):
        return "regress"
    return "outliers" if is_outlier_detector(model) else "transform"


def new_origin(**known: Any) -> dict[str, Any]:
    """What a model keeps of its training file, to read the next one."""
    plain = {"header": False, "target": None, "first_index": None, "missing": "error"}
    return plain | {"columns": [], "literal": [], "like_row_names": [], "spellings": {}} | known


def origin_of(model: Any) -> dict[str, Any]:
    """For a model that was fitted in Python, the plain case: features, and then the target."""
    first_index = model._imported.first_index if hasattr(model, "_imported") else None
    plain = new_origin(header=hasattr(model, "feature_names_in_"), first_index=first_index)
    return dict(getattr(model, "_origin", plain))


def is_from_libsvm(model: Any) -> bool:
    return hasattr(model, "_imported") and model._imported.source == "LIBSVM"


def outputs_of(model: Any) -> list[str] | None:
    """The names of its targets or labels, if `train` gave it several."""
    return getattr(model._fitted, "outputs", None)


def categories_of(model: Any) -> dict[str, list[str]]:
    return getattr(model, "categories_", {})


def free_text_of(model: Any) -> list[str]:
    return list(model._fitted.preparation.vocabularies) if isinstance(model, TableModel) else []


def spelt_classes(model: Any) -> list[str]:
    """As in the training file. A model that does not classify has none."""
    labels = model.classes_.tolist() if hasattr(model, "classes_") else []
    return [origin_of(model)["spellings"].get(label, str(label)) for label in labels]
