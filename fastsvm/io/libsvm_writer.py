"""Writes LIBSVM's model file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._validation import as_dense, as_matrix
from ..estimators.base import BaseSVM
from ..estimators.kernel_base import KernelSVM
from ..estimators.pairs import class_pairs
from ..estimators.pegasos import PegasosSVC
from ..kernels.algebra import LINEAR, PARAMETERS
from .agreement import answers, require_agreement
from .atomic import FilePath, replacing
from .expansion import Expansion, expansion_of, refuse_weightless_classes, shared_kernel
from .libsvm_reader import KERNEL_TYPES, SVM_TYPES, read_model
from .probes import probe_rows


def _linear_expansion(model: Any) -> Expansion:
    """Each class's weights act as its only vector.

    A pair's decision is then the difference of two scores, so the highest score wins
    all its pairs, and voting gives what one-vs-rest does.
    """
    check_is_fitted(model)
    refuse_weightless_classes(model, "LIBSVM")
    weights = np.atleast_2d(as_dense(model.coef_))
    biases = np.broadcast_to(model.intercept_, len(weights))
    classes = getattr(model, "classes_", None)
    if classes is not None and len(classes) == 2:
        weights, biases = np.vstack([np.zeros_like(weights), weights]), np.append(0.0, biases)
    k, d = weights.shape
    parts = shared_kernel(LINEAR, "LIBSVM"), d, weights, np.arange(k), np.ones(k, dtype=int)
    if classes is None:
        return Expansion("SVR", *parts, np.ones((1, 1)), biases)
    first, second = class_pairs(k).T
    signs = np.where(np.arange(k - 1)[:, None] >= np.arange(k), 1.0, -1.0)
    # Equal scores go to the first class, and in LIBSVM a decision of 0 goes to the second.
    intercepts = biases[first] - biases[second] + np.finfo(float).tiny
    return Expansion("SVC", *parts, signs, intercepts, classes)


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


def _expansion(model: Any) -> Expansion:
    if not isinstance(model, BaseSVM | PegasosSVC):
        raise ValueError(
            f"LIBSVM cannot express a {type(model).__name__}: its file holds one SVM, and no "
            "preparation of the data. Pass the SVM by itself, or use to_onnx."
        )
    is_kernel = isinstance(model, KernelSVM)
    expansion = expansion_of(model, "LIBSVM") if is_kernel else _linear_expansion(model)
    if expansion.classes is None:
        return expansion
    if getattr(model, "break_ties", False) and len(expansion.classes) > 2:
        raise ValueError("LIBSVM cannot express break_ties=True. Set it to False first.")
    expansion = replace(expansion, classes=_whole_labels(expansion.classes))
    order = vars(model).get("_imported", {}).get("class_order")
    return expansion.reordered(np.array(order)) if order else expansion


def _words(values: Iterable[Any]) -> str:
    """Python prints the shortest digits that read back as the same number."""
    return " ".join(map(str, np.asarray(values).tolist()))


def _header(expansion: Expansion, kept: dict[str, list[float]]) -> Iterator[str]:
    kernel = expansion.kernel
    yield f"svm_type {SVM_TYPES[expansion.name]}"
    yield f"kernel_type {KERNEL_TYPES[kernel['kernel']]}"
    for key in ("degree", "gamma", "coef0"):
        if key in PARAMETERS.get(kernel["kernel"], ()):
            yield f"{key} {kernel[key]}"
    yield f"nr_class {max(len(expansion.counts), 2)}"
    yield f"total_sv {len(expansion.support)}"
    yield f"rho {_words(-expansion.intercepts)}"
    yield from (f"{key} {_words(values)}" for key, values in kept.items())
    if expansion.classes is not None:
        yield f"label {_words(expansion.classes)}"
        if expansion.sigmoids.size:
            yield f"probA {_words(expansion.sigmoids[0])}"
            yield f"probB {_words(expansion.sigmoids[1])}"
        yield f"nr_sv {_words(expansion.counts)}"
    yield "SV"


def _vectors(expansion: Expansion, first_index: int) -> Iterator[str]:
    if expansion.kernel["kernel"] == "precomputed":
        yield from (f"0:{row + 1}" for row in expansion.support.tolist())
        return
    vectors = as_matrix(sp.csr_array(expansion.vectors))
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
    expansion = _expansion(model)
    imported = vars(model).get("_imported", {})
    kept = imported.get("libsvm_lines", {})
    zero_based = imported.get("first_index") == 0
    lines = [f"{line}\n" for line in _header(expansion, kept)]
    vectors = _vectors(expansion, 0 if zero_based else 1)
    for coefficients, vector in zip(expansion.coefficients.T, vectors, strict=True):
        lines.append(f"{_words(coefficients)} {vector} \n")
    _require_equal(model, read_model(lines, expansion.n_features, zero_based))
    with replacing(path) as stream:
        stream.writelines(map(str.encode, lines))
