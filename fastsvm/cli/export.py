"""``fastsvm export``: a model as ONNX, as C, or for LIBSVM, perhaps compressed first."""

import copy
import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import io
from .._model.resolve import resolve
from .._validation import sparse_output
from .._wording import listed
from ..analysis.compression import compress
from ..io.atomic import replacing
from ..io.exchange import in_target_units, only_cell
from ..io.probes import probe_rows
from .models import is_automatic, read_model, spelt_classes, task_of
from .output import as_json, print_lines, refuse_overwriting, rounded
from .ranges import range_path, range_text


def _write_onnx(model: Any, path: str) -> dict[str, Any]:
    graph = io.to_onnx(model, probe_rows(model))
    with replacing(path) as stream:
        stream.write(graph.SerializeToString())
    return {}


def _write_c(model: Any, path: str) -> dict[str, Any]:
    name = re.sub(r"^(?=[0-9_]|$)", "model_", re.sub("[^A-Za-z0-9_]", "_", Path(path).stem))
    source = io.to_c(model, name)
    with replacing(path) as stream:
        stream.write(source.encode())
    return {"function": f"{name}_predict"}


def _refuse_automatic(model: Any) -> None:
    """Raise an error that says how to train a model which LIBSVM's format can hold."""
    schema = resolve(model).schema
    options = ["--kernel rbf"]
    if len(model._fitted.encoding.incomplete):
        options.append("--missing median")
    texts = [repr(name) for name in (*schema.categories, *schema.free_text)]
    ignoring = f", and with --ignore for each text column: {listed(texts)}" if texts else ""
    others = "" if schema.free_text else " This one can be exported as .onnx or .c."
    raise ValueError(
        f"LIBSVM cannot express how an {type(model).__name__} prepares its columns. For a plain "
        f"SVM, run `fastsvm train` with {' '.join(options)}{ignoring}.{others}"
    )


def _write_libsvm(model: Any, path: str) -> dict[str, Any]:
    """Write a LIBSVM model, with text labels as whole numbers and the scaling as a range file."""
    resolved, facts = resolve(model), dict[str, Any]()
    schema = resolved.schema
    if texts := [*schema.categories, *schema.free_text]:
        raise ValueError(f"LIBSVM cannot express the text column {texts[0]!r}: it reads numbers.")
    inner = only_cell(resolved, "LIBSVM")
    svm = inner.estimator if inner.model is None else in_target_units(inner, "LIBSVM")
    if task_of(model) == "classify" and svm.classes_.dtype.kind not in "iuf":
        numbered = replace(svm._fitted.model, classes=np.arange(len(svm.classes_)))
        svm = svm._with(_fitted=replace(svm._fitted, model=numbered), class_weight=None)
        facts["labels"] = dict(enumerate(spelt_classes(model)))
    if schema.origin and schema.origin["first_index"] == 0:
        facts["first feature"] = "1, where the training file had 0"
    if svm.n_features_in_ != resolved.n_features:
        svm = _with_all_columns(svm, model)
    ranges = range_path(path)
    if not schema.is_scaled:
        if ranges.exists():
            raise ValueError(f"{ranges} would be taken for this model's scaling. Remove it first.")
        io.save_libsvm(svm, path)
        return facts
    with replacing(ranges) as stream:
        stream.write(range_text(model.columns_, model.centre_, model.scale_).encode())
        io.save_libsvm(svm, path)
    return facts | {"range": str(ranges)}


def _with_all_columns(svm: Any, model: Any) -> Any:
    """Return the SVM on all the file's columns. Very sparse data was fitted on those in use."""
    svm = copy.copy(svm)
    vectors = sp.csr_array(svm.support_vectors_)
    entries = vectors.data, model.columns_[vectors.indices].astype(np.int32), vectors.indptr
    svm.support_vectors_ = sparse_output(entries, (vectors.shape[0], model.n_features_in_))
    svm.n_features_in_ = model.n_features_in_
    svm.shape_fit_ = (svm.shape_fit_[0], model.n_features_in_)
    return svm


_WRITERS = {".onnx": _write_onnx, ".c": _write_c, ".model": _write_libsvm}


def run(options: Namespace) -> None:
    if (write := _WRITERS.get(Path(options.output).suffix.lower())) is None:
        raise ValueError(f"{options.output} must end in .onnx, .c or .model.")
    refuse_overwriting(options.output, options.model)
    model, facts = read_model(options.model), dict[str, Any]()
    if write is _write_libsvm and is_automatic(model):
        _refuse_automatic(model)
    if options.vectors:
        model = compress(model, options.vectors)
        small = resolve(model)
        facts = {
            "n_support": small.n_vectors or 0,
            "error_bound": np.max(small.target_scale) * small._fitted.error_bound,
        }
    facts |= {"model": options.output, **write(model, options.output)}
    if options.json:
        print(as_json(facts))
        return
    lines = [("saved", listed([facts.pop(key) for key in ("model", "range") if key in facts]))]
    if options.vectors:
        lines.append(("support vectors", f"{facts.pop('n_support'):,}"))
        lines.append(
            ("error bound", f"{rounded(facts.pop('error_bound'))}; usual changes are far smaller")
        )
    if "labels" in facts:
        facts["labels"] = listed(
            [f"{number} for {label}" for number, label in facts["labels"].items()]
        )
    print_lines([*lines, *facts.items()])
