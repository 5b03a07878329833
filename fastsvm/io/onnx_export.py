"""Gives a model's graph its inputs and outputs, and checks it with onnxruntime."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import onnxruntime
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import check_array

from .._types import Data
from ..table.model import TableModel
from .agreement import answers, require_agreement
from .nesting import parts, rebuilt
from .onnx_graph import Graph, Results, declare
from .onnx_steps import onnx_labels
from .onnx_wrappers import result, write
from .preparation import refuse_free_text
from .probes import N_PROBES, count_dense, dense_rows, probe_rows, varied
from .scikit_learn import imported


def _identifiers(names: Iterable[str]) -> list[str]:
    """Distinct names of letters, digits and underscores, by skl2onnx's rule."""
    taken: dict[str, None] = {}
    for name in names:
        stem = candidate = re.sub(r"^(?=[0-9]|$)|[^\w+]", "_", name)
        number = 0
        while candidate in taken:
            candidate = f"{stem}{(number := number + 1)}"
        taken[candidate] = None
    return list(taken)


def _outputs(results: Results, model: Any) -> dict[str, str]:
    """The method behind each output."""
    if not hasattr(model, "predict"):
        return {"variable": "transform"}
    result(results, model, "predict")  # a selector's graph, for one, has only its transform
    if len(results) == 1:
        return {"variable": "predict"}
    method = "predict_proba" if "predict_proba" in results else min(results.keys() - {"predict"})
    is_probability = is_classifier(model) or method == "predict_proba"
    return {"label": "predict", "probabilities" if is_probability else "scores": method}


def _feed(rows: Data, dtype: Any) -> dict[str, Any]:
    if not hasattr(rows, "columns"):
        return {"X": rows.astype(dtype)}
    feed = {}
    for name, (_, cells) in zip(_identifiers(map(str, rows)), rows.items(), strict=True):
        is_text = cells.dtype.kind != "f"
        values = cells.astype("string").fillna("") if is_text else cells
        feed[name] = values.to_numpy(object if is_text else dtype)[:, None]
    return feed


def _rounded(rows: Data, dtype: Any) -> Data:
    if not hasattr(rows, "columns"):
        return rows.astype(dtype).astype(float)
    numbers = rows.select_dtypes(float).columns
    return rows.astype(dict.fromkeys(numbers, dtype)).astype(dict.fromkeys(numbers, float))


def _run(proto: Any, feed: dict[str, Any]) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        serialised = proto.SerializeToString()
        session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
        return list(session.run(None, feed))
    except Exception as error:  # its errors share no other base
        raise ValueError(
            f"ONNX cannot express this {proto.graph.name}. onnxruntime says: {error}"
        ) from error


def _written(model: Any, rows: Data, dtype: Any) -> tuple[Any, list[str], list[Any]]:
    """The graph for input like these rows, with numbers of this type at both ends.

    With it come the method behind each output, and those of fastsvm's models that it holds.
    """
    graph, feed = Graph(), _feed(rows, dtype)
    inputs = [declare(name, x.dtype, [None, x.shape[1]]) for name, x in feed.items()]
    graph.text.update(name for name in feed if feed[name].dtype == object)
    X = [name if name in graph.text else graph.cast(name) for name in feed]
    results = write(graph, X if hasattr(rows, "columns") else X[0], model)

    methods, outputs = _outputs(results, model), []
    names = _identifiers([*feed, *methods])[len(feed) :]
    for name, (role, method) in zip(names, methods.items(), strict=True):
        if role == "label" and is_classifier(model):
            labels = onnx_labels(model.classes_)
            graph("Gather", labels, results[method], name=name)
            outputs.append(declare(name, labels.dtype))
        else:
            kind = np.int64 if role == "label" else dtype
            outputs.append(declare(graph.cast(results[method], kind, name), kind))
    return graph.finish(type(model).__name__, inputs, outputs), [*methods.values()], graph.models


def _check(proto: Any, methods: list[str], model: Any, rows: Data, dtype: Any) -> None:
    """Compare the graph with the model, and declare the shapes that its outputs have."""
    found, values = {}, _run(proto, _feed(rows, dtype))
    for method, output, x in zip(methods, proto.graph.output, values, strict=True):
        output.CopyFrom(declare(output.name, x.dtype, [None, *x.shape[1:]]))
        is_binary = method == "decision_function" and len(getattr(model, "classes_", ())) == 2
        is_binary &= values[0].ndim == 1  # two labels are not two classes
        found[method] = x[:, -1:] if is_binary else x.reshape(len(x), -1)
    require_agreement("ONNX", model, _rounded(rows, dtype), found, unrounded=rows)


def _sample(model: Any, X: Data) -> tuple[Any, dict[str, bool] | None]:
    """Some of X as an array and, if the model picks columns by name, whether each is text."""
    pickers = [
        part
        for part in (parts(model) if hasattr(X, "columns") else ())
        if isinstance(part, ColumnTransformer | TableModel) and hasattr(part, "feature_names_in_")
    ]
    if not pickers:
        rows = X.tocsr()[:N_PROBES] if hasattr(X, "tocsr") else X[:N_PROBES]
        return dense_rows(check_array(rows, accept_sparse=True, ensure_all_finite=False)), None
    names = getattr(model, "feature_names_in_", pickers[0].feature_names_in_)
    X = X.iloc[:N_PROBES].rename(columns=str)[names]
    if isinstance(pickers[0], TableModel):
        refuse_free_text(pickers[0], "ONNX")
        is_text = {name: name in pickers[0].categories_ for name in names}
    else:
        is_text = {name: X[name].dtype.kind not in "biuf" for name in names}
    return X.astype(object).to_numpy(na_value=np.nan), is_text


def _as_input(cells: Any, is_text: dict[str, bool] | None) -> Data:
    if is_text is None:
        return cells.astype(float)
    import pandas as pd  # X is a data frame

    columns = zip(is_text, cells.T, strict=True)
    return pd.DataFrame(
        {
            name: pd.Series(x, dtype=object) if is_text[name] else _as_input(x, None)
            for name, x in columns
        }
    )


def _probes(model: Any, cells: Any, is_text: dict[str, bool] | None) -> Data:
    """The sample and variations of it, unless the model itself rejects those."""
    copies = cells[np.arange(count_dense(cells.shape[1])) % len(cells)]
    with warnings.catch_warnings(), suppress(ValueError):
        warnings.simplefilter("ignore")
        more = varied(model, copies, np.random.default_rng(0))
        rows = _as_input(np.vstack([cells, more]), is_text)
        answers(model, rows, ("predict", "transform"))
        return rows
    return _as_input(cells, is_text)


def export(model: Any, X: Data) -> Any:
    # scikit-learn's SVMs and maps get the graphs of their equals. KernelPCA must keep its centerer.
    model = rebuilt(model, lambda item: None if type(item) is KernelCenterer else imported(item))
    cells, is_text = _sample(model, X)
    rows = _as_input(cells, is_text)
    answers(model, rows, ("predict", "transform"))  # the model says best what is wrong with X
    proto, methods, models = _written(model, rows, np.float32)
    _check(proto, methods, model, _probes(model, cells, is_text), np.float32)
    # The steps before a model may have kept the probes away from where it varies.
    for part in models:
        if part is not model:
            rows = dense_rows(probe_rows(part))
            _check(*_written(part, rows, np.float64)[:2], part, rows, np.float64)
    return proto
