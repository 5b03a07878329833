"""``fastsvm export``: a model as ONNX, as C, or for LIBSVM, perhaps compressed first."""

import copy
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .. import io
from .._model.heads import Vote
from .._model.resolve import resolve
from .._validation import sparse_output, take_rows
from .._wording import listed
from ..compression.api import compress
from ..io.atomic import replacing
from ..io.c.export import footprint
from ..io.exchange import in_target_units, only_cell
from ..io.probes import probe_rows
from .models import (
    SCORE_NAMES,
    is_automatic,
    read_model,
    spelt_classes,
    task_of,
    usual_score,
    with_gaps_as_asked,
)
from .new_data import read_whole
from .output import as_json, print_lines, refuse_overwriting, rounded, score_text
from .ranges import range_path, range_text


def _write_onnx(model: Any, path: str, dtype: str | None) -> None:
    graph = io.to_onnx(model, probe_rows(model), dtype=dtype)
    with replacing(path) as stream:
        stream.write(graph.SerializeToString())


def _write_c(model: Any, path: str, dtype: str) -> dict[str, Any]:
    name = re.sub(r"^(?=[0-9_]|$)", "model_", re.sub("[^A-Za-z0-9_]", "_", Path(path).stem))
    source = io.to_c(model, name, dtype)
    with replacing(path) as stream:
        stream.write(source.encode())
    constants, stack = footprint(model, dtype)
    return {"function": f"{name}_predict", "bytes": constants, "stack_bytes": stack}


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


def _training_rows(model: Any, options: Namespace) -> tuple[Any, Any, Any]:
    """Return the model as it takes the rows of --data, those rows, and their targets if any."""
    whole = read_whole(model, options)
    if task_of(model) == "outliers" or whole.truth is None:
        return whole.model, whole.X, None
    known, y = whole.targets()
    if y.dtype == object:  # the model's classes need not be text
        y = pd.Series(y).replace(dict(zip(spelt_classes(model), model.classes_, strict=True)))
    return whole.model, take_rows(whole.X, np.flatnonzero(known)), np.array(y.tolist())


def _smaller(model: Any, options: Namespace, keeps_pairs: bool) -> tuple[Any, dict[str, Any]]:
    """Return the model within the options' limit, and the facts of that change."""
    X, y, facts = None, None, dict[str, Any]()
    if options.data:
        model, X, y = _training_rows(with_gaps_as_asked(model, options), options)
        facts = {
            "score_name": SCORE_NAMES[task_of(model)],
            "score_before": usual_score(model, X, y),
        }
    if options.vectors or options.max_bytes:
        if keeps_pairs and isinstance((svm := resolve(model)).head, Vote):
            model = svm.rewrap(svm.estimator._with(decision_function_shape="ovo"))
        model = compress(model, options.vectors, X, y, max_bytes=options.max_bytes)
        small = resolve(model)
        bound = small._fitted.error_bound
        facts["n_support"] = small.n_vectors or 0
        facts["error_bound"] = bound and np.max(small.target_scale) * bound
    return model, facts | {"score": usual_score(model, X, y)} if options.data else facts


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "saved", listed([facts[key] for key in ("model", "range") if key in facts])
    yield from ((key, facts[key]) for key in ("function", "first feature") if key in facts)
    if labels := [f"{number} for {label}" for number, label in facts.get("labels", {}).items()]:
        yield "labels", listed(labels)
    size, stack = f"{facts['bytes']:,} bytes", facts.get("stack_bytes")
    yield "size", f"{size} of constants, and {stack:,} of stack" if stack else size
    if "n_support" in facts:
        yield "support vectors", f"{facts['n_support']:,}"
    if facts.get("score") is not None:
        name = facts["score_name"]
        before, after = (score_text(name, facts[key]) for key in ("score_before", "score"))
        change = f"{before} before, and {after} after" if "n_support" in facts else after
        yield name, f"{change}, on the rows of --data"
    elif facts.get("error_bound") is not None:
        yield "error bound", f"{rounded(facts['error_bound'])}; usual changes are far smaller"
    elif "n_support" in facts:
        yield "note", "--data fits the vectors to training rows, and scores the result"


def run(options: Namespace) -> None:
    if (suffix := Path(options.output).suffix.lower()) not in (".onnx", ".c", ".model"):
        raise ValueError(f"{options.output} must end in .onnx, .c or .model.")
    if options.float32 and suffix == ".model":
        raise ValueError("--float32 is for .c and .onnx. LIBSVM computes in float64.")
    if options.max_bytes and suffix != ".c":
        raise ValueError("--max-bytes bounds the constants of a .c file. Pass --vectors.")
    if options.range and not options.data:
        raise ValueError("--range scales the rows of --data. Pass those too.")
    refuse_overwriting(options.output, options.model, options.data)
    model = read_model(options.model, options.zero_based)
    if suffix == ".model" and is_automatic(model):
        _refuse_automatic(model)
    model, facts = _smaller(model, options, keeps_pairs=suffix == ".model")
    dtype = "float32" if options.float32 or options.max_bytes else None
    if suffix == ".c":
        facts |= _write_c(model, options.output, dtype or "float64")
    elif suffix == ".onnx":
        _write_onnx(model, options.output, dtype)
    else:
        facts |= _write_libsvm(model, options.output)
    facts = {"model": options.output, "bytes": Path(options.output).stat().st_size} | facts
    if options.json:
        print(as_json(facts))
    else:
        print_lines(_lines(facts))
