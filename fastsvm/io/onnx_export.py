"""Gives a model's graph its inputs and outputs, and checks it with onnxruntime."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import check_array

from .._types import Data
from ..table.model import TableModel
from .agreement import DisagreementError, answers, require_agreement, survives_float32
from .nesting import parts, rebuilt
from .onnx_graph import Graph, Results, declare, run
from .onnx_steps import onnx_labels
from .onnx_wrappers import result, write
from .preparation import refuse_free_text
from .probes import N_PROBES, count_dense, dense_rows, probe_rows, varied
from .scikit_learn import imported


def _identifiers(names: Iterable[str]) -> list[str]:
    """Return distinct names of letters, digits and underscores, by skl2onnx's rule."""
    taken: dict[str, None] = {}
    for name in names:
        stem = candidate = re.sub(r"^(?=[0-9]|$)|[^\w+]", "_", name)
        number = 0
        while candidate in taken:
            candidate = f"{stem}{(number := number + 1)}"
        taken[candidate] = None
    return list(taken)


def _outputs(results: Results, model: Any) -> dict[str, str]:
    """Return the name of each output, with the method that gives it."""
    if not hasattr(model, "predict"):
        return {"variable": "transform"}
    result(results, model, "predict")  # a selector's graph, for one, has only its transform
    if len(results) == 1:
        return {"variable": "predict"}
    method = "predict_proba" if "predict_proba" in results else min(results.keys() - {"predict"})
    is_probability = is_classifier(model) or method == "predict_proba"
    return {"label": "predict", "probabilities" if is_probability else "scores": method}


@np.errstate(over="ignore")  # numbers beyond float32 become infinite, and then fail the check
def _feed(rows: Data, dtype: Any) -> dict[str, Any]:
    if not hasattr(rows, "columns"):
        return {"X": rows.astype(dtype)}
    feed = {}
    for name, (_, cells) in zip(_identifiers(map(str, rows)), rows.items(), strict=True):
        is_text = cells.dtype.kind != "f"
        values = cells.astype("string").fillna("") if is_text else cells
        feed[name] = values.to_numpy(object if is_text else dtype)[:, None]
    return feed


def _written(model: Any, rows: Data, dtype: Any) -> tuple[Any, list[str], Graph]:
    """Return the graph for input like these rows, with numbers of this type at both ends.

    With it come the method behind each output, and the builder of the graph.
    """
    graph, feed = Graph(dtype), _feed(rows, dtype)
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
    return graph.finish(type(model).__name__, inputs, outputs), [*methods.values()], graph


def _check(
    proto: Any, methods: list[str], model: Any, rows: Data, dtype: Any, n_typical: int | None = None
) -> None:
    """Compare the graph with the model, and declare the shapes that its outputs have."""
    found, values = {}, run(proto, _feed(rows, dtype))
    for method, output, x in zip(methods, proto.graph.output, values, strict=True):
        output.CopyFrom(declare(output.name, x.dtype, [None, *x.shape[1:]]))
        is_binary = method == "decision_function" and len(getattr(model, "classes_", ())) == 2
        is_binary &= values[0].ndim == 1  # two labels are not two classes
        found[method] = x[:, -1:] if is_binary else x.reshape(len(x), -1)
    require_agreement("ONNX", model, rows, found, n_typical=n_typical)


def _sample(model: Any, X: Data) -> tuple[Any, dict[str, bool] | None]:
    """Return some of X as an array and, if columns are picked by name, whether each is text."""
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


def _probes(model: Any, cells: Any, is_text: dict[str, bool] | None, typical: bool) -> Data:
    """Return variations of the sample, unless the model rejects those, and then the sample."""
    copies = cells[np.arange(count_dense(cells.shape[1])) % len(cells)]
    with warnings.catch_warnings(), suppress(ValueError):
        warnings.simplefilter("ignore")
        more = varied(model, copies, np.random.default_rng(0), typical)
        rows = _as_input(np.vstack([more, cells]), is_text)
        answers(model, rows, ("predict", "transform"))
        return rows
    return _as_input(cells, is_text)


def export(model: Any, X: Data) -> Any:
    """Return the model's graph, with float32 at its ends if that is right, and else float64."""
    # scikit-learn's SVMs and maps get the graphs of their equals. KernelPCA must keep its centerer.
    model = rebuilt(model, lambda item: None if type(item) is KernelCenterer else imported(item))
    cells, is_text = _sample(model, X)
    sample = _as_input(cells, is_text)
    answers(model, sample, ("predict", "transform"))  # the model says best what is wrong with X
    proto, methods, graph = _written(model, sample, np.float32)
    probes, typical = (_probes(model, cells, is_text, each) for each in (False, True))
    n_typical = count_dense(cells.shape[1])

    def check(dtype: Any) -> None:
        _check(proto, methods, model, probes, dtype)
        _check(proto, methods, model, typical, dtype, n_typical)

    numbers = typical if is_text is None else typical.select_dtypes(float).to_numpy(float)
    is_right = not graph.may_jump or survives_float32(numbers[:n_typical])
    try:
        check(np.float32)
    except DisagreementError:
        is_right = False
    if not is_right:
        proto, methods, graph = _written(model, sample, np.float64)
        check(np.float64)
    # The steps before a model may have kept the probes away from where it varies.
    for part in graph.models:
        if part is not model:
            rows = dense_rows(probe_rows(part))
            _check(*_written(part, rows, np.float64)[:2], part, rows, np.float64)
    return proto
