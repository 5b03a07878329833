"""Puts a model's C file together: input steps, the choice of a cell, values, and answers."""

import re
from typing import Any

import numpy as np

from ..._model.heads import CLASSIFIERS
from ..._model.resolve import Resolved, resolve
from ..codes import coded
from ..float32 import checked_dtype
from ..folding import folded
from ..parts import count_decisions, parts_of
from ..sklearn.importer import with_own_estimators
from .check import check_float32, check_float64
from .heads import add_head
from .inputs import preparation_source
from .local import add_widening, partition_source
from .sizes import Footprint, footprint_of
from .source import Linked, Unit, block, function
from .text import Piece, Strings, Table, text_of
from .values import MATERN, add_values

__all__ = ["Footprint", "footprint", "to_c"]

_HEADER = """\
/* A support vector machine, written by fastsvm. It needs only libm, and allocates nothing.
 *
 * x holds $_n_features values, in the order of the training columns. A text column j is given as a
 * place in $_categories_j, or as -1 for any other text. Lists of text end in a null pointer.
 *
 *   $_predict        a place in $_classes, the prediction, or 1 for an inlier and else -1.
 *                    Of several targets, labels or quantiles, it answers for the first.
 *   $_decision       writes $_n_outputs decision values, or a regressor's predictions.
 *   $_predict_proba  writes $_n_classes probabilities, if the model has them. */
#include <math.h>
"""
# The public function behind each answer.
_SIGNATURES = {
    "prediction": "double $_predict(const double *x)",
    "decision": "void $_decision(const double *x, double *out)",
    "probabilities": "void $_predict_proba(const double *x, double *out)",
}


def to_c(model: Any, name: str = "model", dtype: Any = "float64") -> str:
    """Return the source of one C99 file that predicts as the model does, and needs only libm.

    It defines ``double NAME_predict(const double *x)``, which returns a class's index, the
    prediction, or ±1, and ``void NAME_decision(const double *x, double *out)``. A model with
    probabilities also gets ``NAME_predict_proba``, which is called like the latter.

    Parameters
    ----------
    model : estimator
        A fitted SVM or local model, by itself or in any nesting of pipelines, searches and a
        ``TableModel``. The steps before it, such as scalers, imputers, encoders and projections,
        become part of the file.
    name : str, default="model"
        A C identifier, with which all the file's names begin.
    dtype : {"float64", "float32"}, default="float64"
        With "float32", every ``double`` of the interface is a ``float``, and none is used inside.
        That suits processors without double precision, such as a Cortex-M4.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If C cannot express the model. Where a C compiler is found, the file is compiled and run
        in a temporary folder, and it is refused if its answers differ from the model's.
        A model that float32 cannot hold is refused with the column or constant at fault.

    Examples
    --------
    >>> from fastsvm import SVC, io
    >>> source = io.to_c(SVC().fit([[0.0], [1.0]], ["no", "yes"]), name="spam")
    >>> "double spam_predict(const double *x)" in source
    True
    >>> "double" in io.to_c(SVC().fit([[0.0], [1.0]], ["no", "yes"]), dtype="float32")
    False
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)):
        raise ValueError(f"name must be a C identifier, such as 'model'. Got {name!r} instead.")
    dtype, model = checked_dtype(dtype), with_own_estimators(model)
    svm = _resolved(model)
    source = text_of(_pieces(svm, dtype), dtype)
    check = check_float32 if dtype == np.float32 else check_float64
    check(source, model, svm)
    return source.replace("$", name)


def footprint(model: Any, dtype: Any = "float32") -> Footprint:
    """Return upper bounds on the bytes of constants and of stack that the model's C file takes.

    They are for a 32-bit ARM processor, and leave out the code and libm. The file is neither
    written nor checked, so this is quick, and says nothing of whether float32 can hold the model.
    """
    dtype = checked_dtype(dtype)
    return footprint_of(_pieces(_resolved(with_own_estimators(model)), dtype), dtype)


def _resolved(model: Any) -> Resolved:
    """Return the parts of a model, or raise if it is not one SVM or local model."""
    svm = resolve(model)
    if not svm.expansions:
        raise ValueError(
            f"to_c cannot express this {type(svm.estimator).__name__}: the functions of a C file "
            "give the predictions of one SVM or local model. Export each SVM, or use to_onnx."
        )
    return svm


def _pieces(svm: Resolved, dtype: Any) -> list[Piece]:
    """Return the code, tables and strings of the file, in their order."""
    inputs = coded(svm.inputs, svm.n_features)
    chain, svm = folded(inputs.chain, svm) if dtype == np.float32 else (inputs.chain, svm)
    preparation = preparation_source(chain, svm.n_features, dtype)
    parts = parts_of(svm)
    units = [Unit(dtype) for _ in parts]
    for unit, part in zip(units, parts, strict=True):
        add_values(unit, part.model)
        add_head(unit, part)
        add_widening(unit, part, count_decisions(svm, part))
    answers = [
        each for each in _SIGNATURES if each != "probabilities" or parts[0].has_probabilities
    ]
    entries = {each: f"wide_{each}" if parts[0].is_classifier_cell else each for each in answers}
    linked = Linked(units, ["values", *entries.values()], "$_svm")

    classes = svm.estimator.classes_ if isinstance(svm.head, CLASSIFIERS) else None
    sizes = {
        "features": svm.n_features,
        "prepared": svm.estimator.n_features_in_,
        "models": max(part.model.n_outputs for part in parts),
        "outputs": count_decisions(svm, parts[0]),
        "classes": 0 if classes is None else len(classes),
    }
    lists: dict[str, Any] = {"features": svm.feature_names, "classes": classes}
    lists |= {f"categories_{j}": words.codes for j, words in inputs.vocabularies.items()}
    private = [*preparation, *linked.pieces]
    if svm.local is not None and len(parts) > 1:
        private += [*partition_source(svm.local.partition, dtype), Table("$_places", linked.places)]
        private += [Table("$_kinds", linked.kind_of_unit)] if any(linked.kind_of_unit) else []
    has_matern = any(isinstance(each, str) and "$_matern" in each for each in private)
    return [
        _HEADER + ("#include <stdint.h>\n" if dtype == np.float32 else ""),
        "".join(f"#define $_n_{key} {size}\n" for key, size in sizes.items()),
        *(Strings(f"$_{key}", each) for key, each in lists.items() if each is not None),
        *([MATERN] if has_matern else []),
        *private,
        *(_public_function(each, entries[each], linked, bool(preparation)) for each in answers),
    ]


def _calls(linked: Linked, entry: str) -> list[str]:
    """Return statements that compute the cell's values, and call its `entry` on them."""

    def calls_of(kind: int) -> list[str]:
        values = linked.call(kind, "place", "values", "z, f")
        return [values, linked.call(kind, "place", entry, "f, out")]

    n_kinds = max(linked.kind_of_unit) + 1
    if n_kinds == 1:
        return calls_of(0)
    # The first kind is the default, so that a compiler sees that `out` is always written.
    labels = ["default", *(f"case {kind}" for kind in range(1, n_kinds))]
    cases = [block(f"{label}: {{", *calls_of(kind), "break;") for kind, label in enumerate(labels)]
    return [block("switch ($_kinds[cell]) {", *cases)]


def _public_function(answer: str, entry: str, linked: Linked, prepares: bool) -> str:
    """Return the function that prepares a row, finds its cell, and calls that cell's `entry`."""
    statements = ["double f[$_n_models];"]
    statements.append(
        "double z[$_n_prepared];\n$_prepare(x, z);" if prepares else "const double *z = x;"
    )
    if len(linked.kind_of_unit) > 1:
        statements.append("long cell;\n$_cells0_find(z, &cell);")
        statements.append("const long place = $_places[cell];\n(void)place;")
    statements += _calls(linked, entry)
    if answer == "prediction":
        statements = ["double out[1];", *statements, "return out[0];"]
    return function(_SIGNATURES[answer], *statements)
