"""Opens a model for a command, and answers the commands' questions about any kind of model."""

import codecs
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._model.heads import CLASSIFIERS, Regression, Vote
from .._model.resolve import resolve
from ..auto.base import AutoSVM
from ..io import TableModel, load, load_libsvm
from ..tuning.metrics import accuracy, overall, r2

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
    """Return the model, set up to take a file's rows."""
    model = read_model(options.model, options.zero_based)
    if task_of(model) == "transform":
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which predicts nothing.")
    if isinstance((svm := resolve(model)).head, Vote):
        # The commands print a score for each class, and not for each pair.
        model = svm.rewrap(svm.estimator._with(decision_function_shape="ovr"))
    return with_gaps_as_asked(model, options)


def with_gaps_as_asked(model: Any, options: Namespace) -> Any:
    """Return the model, set up for the option --missing, whose default it settles."""
    svm, options.missing = resolve(model), options.missing or origin_of(model)["missing"]
    if options.missing != "median":  # the reader itself refuses or drops rows with gaps
        return model
    if not svm.schema.has_medians:
        raise ValueError("only a model from `fastsvm train` has medians. Use --missing drop.")
    return model._with(missing="median") if isinstance(model, TableModel) else model


def task_of(model: Any) -> str:
    """Return "classify", "regress", "outliers" or "transform"."""
    head = resolve(model).head
    if head is None:
        return "transform"
    if isinstance(head, CLASSIFIERS):
        return "classify"
    return "regress" if isinstance(head, Regression) else "outliers"


def usual_score(model: Any, X: Any, y: Any) -> float | None:
    """Return the score that SCORE_NAMES names, or None if it needs targets and there are none."""
    if (task := task_of(model)) == "outliers":
        return float(np.mean(model.predict(X) > 0))
    measure = accuracy if task == "classify" else r2
    return None if y is None else overall(measure, y, model.predict(X))


def is_automatic(model: Any) -> bool:
    return isinstance(model, AutoSVM)


def usual_missing(is_automatic: bool) -> str:
    """Return what --missing is by default. An automatic model learns from the gaps themselves."""
    return "median" if is_automatic else "error"


def new_origin(**known: Any) -> dict[str, Any]:
    """Return what a model keeps of its training file, to read the next one."""
    plain = {"header": False, "target": None, "first_index": None, "missing": "error"}
    lists: dict[str, Any] = {"columns": [], "literal": [], "like_row_names": []}
    return plain | lists | {"spellings": {}, "units": {}} | known


def origin_of(model: Any) -> dict[str, Any]:
    """Return what is known of the training file.

    For a model that was fitted in Python, that is the plain case: features, and then the target.
    """
    svm = resolve(model)
    first_index = svm.imported.first_index if svm.imported else None
    plain = new_origin(
        header=svm.feature_names is not None,
        first_index=first_index,
        missing=usual_missing(is_automatic(model)),
    )
    return plain | (svm.schema.origin or {})


def is_from_libsvm(model: Any) -> bool:
    imported = resolve(model).imported
    return imported is not None and imported.source == "LIBSVM"


def outputs_of(model: Any) -> list[str] | None:
    """Return the names of its targets or labels, if `train` gave it several."""
    return resolve(model).schema.target_names


def categories_of(model: Any) -> dict[str, list[str]]:
    return resolve(model).schema.categories


def free_text_of(model: Any) -> list[str]:
    return resolve(model).schema.free_text


def unused_of(model: Any) -> list[str]:
    """Return the columns that an automatic model was given, and left out. A file may lack them."""
    if not is_automatic(model) or (names := resolve(model).feature_names) is None:
        return []
    used = set(model._fitted.reading.used.tolist())
    return [name for place, name in enumerate(names) if place not in used]


def dates_of(model: Any) -> list[str]:
    """Return the columns of dates that the model learnt from, which it reads from text itself."""
    unused = set(unused_of(model))
    return [name for name in resolve(model).schema.other_text if name not in unused]


def units_of(model: Any) -> dict[str, str]:
    """Return the unit of each column whose numbers were written with one."""
    if not is_automatic(model):
        return dict(origin_of(model)["units"])
    reading = model._fitted.reading
    forms = {name: reading.forms.get(name, ".") for name in reading.named("numbers")}
    return {name: form[1:] for name, form in forms.items()} | dict(origin_of(model)["units"])


def digits_of(model: Any) -> dict[str, str]:
    """Return the digit for each folded word that may stand in a column of numbers.

    An automatic model that was fitted in Python took its booleans as numbers.
    """
    is_from_python = is_automatic(model) and resolve(model).schema.origin is None
    return {"false": "0", "true": "1"} if is_from_python else {}


def spelt_classes(model: Any) -> list[str]:
    """Return the classes as the training file spelt them, or none if it does not classify."""
    labels = model.classes_.tolist() if task_of(model) == "classify" else []
    spellings = origin_of(model)["spellings"]
    return [spellings.get(label, str(label)) for label in labels]
