"""Writes LIBSVM's model file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.pairs import class_pairs, public_sign
from .._state.versions import public_name
from .._validation import as_dense, as_matrix
from ..estimators.decision import DecisionFunction
from ..estimators.kernel_base import KernelSVM
from ..kernels.algebra import LINEAR
from ..kernels.steps import PARAMETERS
from .agreement import answers, require_agreement
from .atomic import FilePath, replacing
from .exchange import (
    exported_model,
    from_libsvm_signs,
    refuse_absent_classes,
    refuse_own_formulations,
    reordered,
    shared_kernel,
)
from .libsvm_reader import KERNEL_TYPES, SVM_TYPES, read_model
from .probes import probe_rows


def _as_kernel_model(model: LinearModel) -> KernelModel:
    """Each class's weights act as its only vector.

    A pair's decision is then the difference of two scores, so the highest score wins
    all its pairs, and voting gives what one-vs-rest does.
    """
    refuse_absent_classes(model, "LIBSVM")
    refuse_own_formulations(model, "LIBSVM")
    planes, classes = model.hyperplanes(), model.classes
    weights, biases = planes[:, :-1], planes[:, -1]
    if classes is not None and len(classes) == 2:
        weights, biases = np.vstack([np.zeros_like(weights), weights]), np.append(0.0, biases)
    k, d = weights.shape
    parts = shared_kernel(LINEAR, "LIBSVM"), (k, d), weights, np.arange(k), np.ones(k, dtype=int)
    if classes is None:
        return from_libsvm_signs(*parts, np.ones((1, 1)), biases)
    first, second = class_pairs(k).T
    signs = np.where(np.arange(k - 1)[:, None] >= np.arange(k), 1.0, -1.0)
    # Equal scores go to the first class, and in LIBSVM a decision of 0 goes to the second.
    intercepts = biases[first] - biases[second] + np.finfo(float).tiny
    return from_libsvm_signs(*parts, signs, intercepts, classes)


def _whole_labels(classes: Any) -> Any:
    for label in classes.tolist():
        if not (
            isinstance(label, Real) and float(label).is_integer() and abs(float(label)) < 2**31
        ):
            raise ValueError(
                f"LIBSVM cannot express the label {label!r}: its labels are 32-bit integers. "
                "Fit the model on numbered classes."
            )
    return classes.astype(np.int64)


def _in_file_order(estimator: Any) -> tuple[str, KernelModel]:
    """The name of the kind of SVM, and its model."""
    if not isinstance(estimator, DecisionFunction):
        raise ValueError(
            f"LIBSVM cannot express a {type(estimator).__name__}: its file holds one SVM, and no "
            "preparation of the data. Pass the SVM by itself, or use to_onnx."
        )
    if isinstance(estimator, KernelSVM):
        name, model = public_name(estimator), exported_model(estimator, "LIBSVM")
    else:
        model = _as_kernel_model(estimator._require_fitted().model)
        name = "SVR" if model.classes is None else "SVC"
    if model.classes is None:
        return name, model
    if getattr(estimator, "break_ties", False) and len(model.classes) > 2:
        raise ValueError("LIBSVM cannot express break_ties=True. Set it to False first.")
    model = replace(model, classes=_whole_labels(model.classes))
    return name, model if model.class_order is None else reordered(model, model.class_order)


def _words(values: Iterable[Any]) -> str:
    """Python prints the shortest digits that read back as the same number."""
    return " ".join(map(str, np.asarray(values).tolist()))


def _header(name: str, model: KernelModel, kept: dict[str, list[float]]) -> Iterator[str]:
    kernel = shared_kernel(model.kernel, "LIBSVM")
    yield f"svm_type {SVM_TYPES[name]}"
    yield f"kernel_type {KERNEL_TYPES[kernel['kernel']]}"
    for key in ("degree", "gamma", "coef0"):
        if key in PARAMETERS.get(kernel["kernel"], ()):
            yield f"{key} {kernel[key]}"
    if model.classes is not None and len(model.classes) == 1:  # it has no pairs to list
        yield from ("nr_class 1", "total_sv 0", "rho", f"label {_words(model.classes)}")
        yield from ("probA", "probB") if model.has_probabilities else ()
        yield from ("nr_sv 0", "SV")
        return
    yield f"nr_class {max(len(model.n_support), 2)}"
    yield f"total_sv {len(model.support)}"
    yield f"rho {_words(-public_sign(len(model.n_support)) * model.intercept)}"
    yield from (f"{key} {_words(values)}" for key, values in kept.items())
    if model.classes is not None:
        yield f"label {_words(model.classes)}"
        if model.prob_a is not None and model.prob_b is not None:
            yield f"probA {_words(model.prob_a)}"
            yield f"probB {_words(model.prob_b)}"
        yield f"nr_sv {_words(model.n_support)}"
    yield "SV"


def _vectors(model: KernelModel, first_index: int) -> Iterator[str]:
    if not model.has_formula:
        yield from (f"0:{row + 1}" for row in model.support.tolist())
        return
    vectors = as_matrix(sp.csr_array(model.support_vectors))
    for start, end in zip(vectors.indptr[:-1], vectors.indptr[1:], strict=True):
        indices, values = first_index + vectors.indices[start:end], vectors.data[start:end]
        yield " ".join(map("{}:{}".format, indices.tolist(), values.tolist()))


def _require_equal(model: Any, read_back: Any) -> None:
    rows = probe_rows(model)
    if hasattr(model, "decision_function_shape"):
        read_back.decision_function_shape = model.decision_function_shape
    theirs = answers(read_back, rows)
    if not isinstance(model, KernelSVM) and len(getattr(model, "classes_", ())) > 2:
        del theirs["decision_function"]  # the file has votes for scores
    require_agreement("LIBSVM", model, rows, theirs)


def save_libsvm(model: Any, path: FilePath) -> None:
    """Write a model for LIBSVM's ``svm-predict`` and its bindings, with every digit kept.

    Column j of X is feature j + 1 of the file. Nothing is written unless the text, read back,
    gives the model's answers on probe rows.

    Parameters
    ----------
    model : estimator
        A fitted SVM, kernel or linear, or a search for one. Its labels must be integers,
        and its kernel one of LIBSVM's.
    path : str or path-like

    Examples
    --------
    >>> import tempfile
    >>> from fastsvm import SVC
    >>> from fastsvm.io import load_libsvm, save_libsvm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_libsvm(SVC().fit([[1.0], [2.0]], [3, 7]), f"{folder}/model")
    ...     load_libsvm(f"{folder}/model").predict([[1.9]])
    array([7])
    """
    model = getattr(model, "best_estimator_", model)
    name, written = _in_file_order(model)
    imported = getattr(model, "_imported", None)
    kept = imported and imported.libsvm_lines
    zero_based = bool(imported and imported.first_index == 0)
    lines = [f"{line}\n" for line in _header(name, written, kept or {})]
    columns = 0.0 + public_sign(len(written.n_support)) * as_dense(written.dual_coef).T
    for coefficients, vector in zip(
        columns, _vectors(written, 0 if zero_based else 1), strict=True
    ):
        lines.append(f"{_words(coefficients)} {vector} \n")
    _require_equal(model, read_model(lines, model.n_features_in_, zero_based))
    with replacing(path) as stream:
        stream.writelines(map(str.encode, lines))
