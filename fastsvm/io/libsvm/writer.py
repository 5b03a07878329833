"""Writes LIBSVM's model file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.heads import OneVsRest, Threshold, Vote
from ..._model.kernel import KernelModel
from ..._model.linear import LinearModel
from ..._model.pairs import class_pairs, public_sign
from ..._model.resolve import Resolved, resolve
from ..._validation import as_dense, as_matrix
from ...kernels.algebra import LINEAR
from ...kernels.steps import PARAMETERS
from ..agreement import answers, require_agreement
from ..atomic import FilePath, replacing
from ..codes import coded
from ..exchange import (
    exported_model,
    from_libsvm_signs,
    in_target_units,
    only_cell,
    refuse_absent_classes,
    reordered,
    shared_kernel,
)
from ..probes import probes_of
from ..sklearn.importer import with_own_estimators
from .reader import KERNEL_TYPES, SVM_TYPES, read_model


def _as_kernel_model(model: LinearModel) -> KernelModel:
    """Return a linear model as a kernel model, in which each class's weights are its only vector.

    A pair's decision is then the difference of two scores, so the highest score wins
    all its pairs, and voting gives what one-vs-rest does.
    """
    refuse_absent_classes(model, "LIBSVM")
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


def _one_svm(model: Any) -> Resolved:
    """Return the SVM that gives the model's answers by itself, or raise if there is none."""
    svm = only_cell(resolve(with_own_estimators(model)), "LIBSVM")
    if svm.model is None:
        raise ValueError(
            f"LIBSVM cannot express this {type(svm.estimator).__name__}: its file holds one SVM. "
            "Pass an SVM, or use to_onnx."
        )
    if coded(svm.inputs, svm.n_features).chain.steps:
        raise ValueError(
            f"LIBSVM cannot express the steps of this {type(model).__name__}: its file holds no "
            "preparation of the data. Pass the SVM by itself, or use to_onnx or to_c."
        )
    return resolve(in_target_units(svm, "LIBSVM"))


def _in_file_order(svm: Resolved) -> tuple[str, KernelModel]:
    """Return the name of the type of SVM, and its model with the classes in the file's order."""
    own, settings = svm.model, svm.estimator.get_params()
    model = _as_kernel_model(own) if isinstance(own, LinearModel) else exported_model(svm, "LIBSVM")
    if isinstance(svm.head, Threshold):
        return "OneClassSVM", model
    name = ("Nu" if "nu" in settings else "") + ("SVR" if model.classes is None else "SVC")
    if model.classes is None:
        return name, model
    if settings.get("break_ties") and len(model.classes) > 2:
        raise ValueError(
            "LIBSVM cannot express break_ties=True: it gives a tied vote to the first class. "
            "Set it to False first."
        )
    model = replace(model, classes=_whole_labels(model.classes))
    return name, model if model.class_order is None else reordered(model, model.class_order)


def _words(values: Iterable[Any]) -> str:
    """Return the numbers as one line, each in the fewest digits that read back the same."""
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


def _require_equal(model: Any, svm: Resolved, read_back: Any) -> None:
    """Raise unless the file, as it was read back, gives the answers of the whole model."""
    if isinstance(svm.head, Vote):
        read_back.decision_function_shape = svm.estimator.decision_function_shape
    codes, cells = (probes := probes_of(model)).find()
    theirs = answers(read_back, codes)
    if isinstance(svm.head, OneVsRest) and len(svm.head.classes) > 2:
        del theirs["decision_function"]  # the file has votes in place of scores
    require_agreement("LIBSVM", model, probes.as_input(cells), theirs)


def save_libsvm(model: Any, path: FilePath) -> None:
    """Write a model for LIBSVM's ``svm-predict`` and its bindings, with every digit kept.

    Column j of X is feature j + 1 of the file. Nothing is written unless the text, read back,
    gives the model's answers on probe rows.

    Parameters
    ----------
    model : estimator
        A fitted SVM, kernel or linear, by itself or in a search or other wrapper that leaves
        the rows as they are. Its labels must be integers, and its kernel one of LIBSVM's.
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
    svm = _one_svm(model)
    (name, written), imported = _in_file_order(svm), svm.imported
    kept = imported and imported.libsvm_lines
    zero_based = bool(imported and imported.first_index == 0)
    lines = [f"{line}\n" for line in _header(name, written, kept or {})]
    columns = 0.0 + public_sign(len(written.n_support)) * as_dense(written.dual_coef).T
    for coefficients, vector in zip(
        columns, _vectors(written, 0 if zero_based else 1), strict=True
    ):
        lines.append(f"{_words(coefficients)} {vector} \n")
    _require_equal(model, svm, read_model(lines, svm.n_features, zero_based))
    with replacing(path) as stream:
        stream.writelines(map(str.encode, lines))
