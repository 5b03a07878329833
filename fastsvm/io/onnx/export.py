"""Gives a model's graph its inputs and outputs, and checks it with onnxruntime."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.utils import check_array, get_tags

from ..._estimator import Estimator
from ..._model import inputs
from ..._model.resolve import resolve
from ..._types import Data
from ...table.columns import as_table
from ..agreement import DisagreementError, answers, require_agreement, survives_float32
from ..codes import predicts
from ..float32 import Float32Check, checked_dtype, typical_probes
from ..jumps import Rounding, rounding_after
from ..nesting import is_fitted, nested_estimators
from ..probes import N_PROBES, Probes, dense_rows, probe_rows
from ..sklearn.importer import with_own_estimators
from .foreign import onnx_labels
from .graph import Graph, Results, declare, has_float64, run
from .models import result, write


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
    if not predicts(model):
        return {"variable": "transform"}
    result(results, model, "predict")  # raises if the graph has only a transform
    if len(results) == 1:
        return {"variable": "predict"}
    method = "predict_proba" if "predict_proba" in results else min(results.keys() - {"predict"})
    is_probability = is_classifier(model) or method == "predict_proba"
    return {"label": "predict", "probabilities" if is_probability else "scores": method}


@np.errstate(over="ignore")  # numbers beyond float32 become infinite, and then fail the check
def _feed(rows: Data, dtype: Any) -> dict[str, Any]:
    """Return the rows as the graph's inputs: one matrix, or a column for each of a data frame's."""
    if not hasattr(rows, "columns"):
        return {"X": rows.astype(dtype)}
    feed = {}
    for name, (_, column) in zip(_identifiers(map(str, rows)), rows.items(), strict=True):
        is_text = column.dtype.kind != "f"
        values = column.astype("string").fillna("") if is_text else column
        feed[name] = values.to_numpy(object if is_text else dtype)[:, None]
    return feed


@np.errstate(over="ignore")  # a constant beyond float32 is refused, with its name, by the check
def _written(
    model: Any, rows: Data, dtype: Any, precision: Any = np.float64
) -> tuple[Any, list[str], Graph]:
    """Return the graph for input like these rows, with numbers of this type at both ends.

    It computes in `precision`. With it come the method behind each output, and its builder.
    """
    graph, feed = Graph(dtype, precision), _feed(rows, dtype)
    declared = [declare(name, x.dtype, [None, x.shape[1]]) for name, x in feed.items()]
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
    return graph.finish(type(model).__name__, declared, outputs), [*methods.values()], graph


def _answers(proto: Any, methods: list[str], model: Any, rows: Data, dtype: Any) -> dict[str, Any]:
    """Return the graph's answers as the model gives them, and declare the shapes of its outputs."""
    found, values = {}, run(proto, _feed(rows, dtype))
    for method, output, x in zip(methods, proto.graph.output, values, strict=True):
        output.CopyFrom(declare(output.name, x.dtype, [None, *x.shape[1:]]))
        is_binary = method == "decision_function" and len(getattr(model, "classes_", ())) == 2
        is_binary &= values[0].ndim == 1  # two labels are not two classes
        found[method] = x[:, -1:] if is_binary else x.reshape(len(x), -1)
    return found


def _check(
    proto: Any, methods: list[str], model: Any, rows: Data, dtype: Any, n_typical: int | None = None
) -> None:
    """Raise unless a graph that computes in float64 gives the model's answers."""
    found = _answers(proto, methods, model, rows, dtype)
    require_agreement("ONNX", model, rows, found, n_typical=n_typical)


def _columns_read(step: inputs.InputStep, width: int) -> set[int]:
    """Return the columns that a step may read."""
    match step:
        case inputs.Select():
            return set(step.columns.tolist())
        case inputs.Chain() if step.steps:
            return _columns_read(step.steps[0], width)
        case inputs.Branches():
            return set().union(*(_columns_read(branch, width) for branch in step.branches))
    return set(range(width))


def _counts_words(step: inputs.InputStep) -> bool:
    if isinstance(step, inputs.Chain):
        return any(map(_counts_words, step.steps))
    if isinstance(step, inputs.Branches):
        return any(map(_counts_words, step.branches))
    # Some vectorizers, such as HashingVectorizer, are known only by their tags.
    if isinstance(step, inputs.Opaque) and hasattr(step.transformer, "__sklearn_tags__"):
        tags = get_tags(step.transformer).input_tags
        return bool(tags.string and not tags.two_d_array)
    return isinstance(step, inputs.CountWords)


def _text_columns(frame: Any, chain: inputs.Chain) -> set[int]:
    """Return the columns whose type says that they hold text, even if these rows have only gaps."""
    read, found = _columns_read(chain, frame.shape[1]), set()
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype == "category":
            is_text = any(isinstance(each, str) for each in column.cat.categories)
        elif column.dtype == object:  # the model may also read these as numbers
            is_text = place not in read and column.isna().all()
        else:
            is_text = column.dtype.type is str
        if is_text:
            found.add(place)
    return found


def _picks_by_name(model: Any) -> bool:
    """Return whether an estimator finds its columns by their names, among any others."""
    if isinstance(model, Estimator) and is_fitted(model):
        return resolve(model).schema.picks_by_name
    return isinstance(model, ColumnTransformer)


def _sample(model: Any, X: Data) -> tuple[Probes, Any]:
    """Return the maker of probes for input like X, and the first rows of X as raw rows."""
    svm = resolve(model)
    names = svm.feature_names
    if svm.n_features is None and _counts_words(svm.inputs):
        raise ValueError(
            "ONNX cannot express a model that takes free text. Count the words before the model, "
            "and export the rest."
        )
    if names is not None and hasattr(X, "columns"):
        probes = Probes(model, len(names), names)
        members = nested_estimators(model)
        if any(map(_picks_by_name, members)) or probes.inputs.vocabularies:
            frame = as_table(X).iloc[:N_PROBES]
            answers(model, frame, ("predict", "transform"))  # it says best which column is absent
            frame = svm.schema.with_numbers(frame)
            # A column that the model leaves out need not be given, but keeps its input.
            frame = frame.assign(**{name: np.nan for name in names if name not in frame})
            probes.text_columns |= {
                names.index(name) for name in svm.schema.other_text if frame[name].dtype.kind == "O"
            }
            probes.text_columns |= _text_columns(frame[names], probes.inputs.chain)
            raw_rows = frame[names].astype(object).to_numpy(na_value=np.nan, copy=True)
            for column, vocabulary in probes.inputs.vocabularies.items():
                raw_rows[frame[names[column]].isna().to_numpy(), column] = vocabulary.gap
            return probes, raw_rows
    rows = X.tocsr()[:N_PROBES] if sp.issparse(X) else X[:N_PROBES]
    if not sp.issparse(rows) and any(
        isinstance(entry, str) for entry in np.array(rows, object).flat
    ):
        raise ValueError(
            "ONNX cannot express text in the one matrix of numbers that this graph would take. "
            "Fit the model on a data frame and pass one as X: each column then has its own input."
        )
    checked = check_array(rows, accept_sparse=True, ensure_all_finite=False)
    raw_rows = dense_rows(checked)
    # The model says best what is wrong with X. It gets X's own type, which may decide a category.
    answers(model, raw_rows.astype(checked.dtype), ("predict", "transform"))
    return Probes(model, raw_rows.shape[1]), raw_rows.astype(float)


def _in_float32(model: Any, probes: Probes, sample: Any) -> Any:
    """Return the graph that has no float64 in it, or raise if float32 cannot hold the model."""
    check = Float32Check(probes, typical_probes(probes, sample)[1], sample)
    proto, methods, _ = _written(model, probes.as_input(sample), np.float32, np.float32)
    if has_float64(proto.graph):
        raise ValueError(
            f"ONNX cannot express this {type(model).__name__} in float32, as skl2onnx writes one "
            "of its steps with float64. Apply that step outside the graph, or leave dtype out."
        )
    check.require_resolution()
    check.require_agreement(_answers(proto, methods, model, check.rows, np.float32))
    return proto


def _in_float64(model: Any, probes: Probes, sample: Any, may_narrow: bool) -> Any:
    """Return the graph that computes in float64. Its ends are float32 if they may and can be."""
    ends = np.float32 if may_narrow else np.float64
    proto, methods, graph = _written(model, probes.as_input(sample), ends)
    rounding = rounding_after(probes.inputs.chain, Rounding())
    telling = probes.find(sample, aims_at_edges=rounding.has_only_exact_jumps)[1]
    typical = probes.find(sample, is_typical=True)[1]
    telling_rows, typical_rows = (
        probes.as_input(np.vstack([x, sample])) for x in (telling, typical)
    )

    def check(dtype: Any) -> None:
        _check(proto, methods, model, telling_rows, dtype)
        _check(proto, methods, model, typical_rows, dtype, len(typical))

    columns = _feed(probes.as_input(typical), np.float64).values()
    is_right = not graph.may_jump or all(survives_float32(x) for x in columns if x.dtype != object)
    is_right &= not graph.needs_float64
    try:
        check(ends)
    except DisagreementError:
        if not may_narrow:
            raise
        is_right = False
    if may_narrow and not is_right:
        proto, methods, graph = _written(model, probes.as_input(sample), np.float64)
        check(np.float64)
    # The steps before a model may have kept the probes away from where it varies.
    for part in graph.models:
        if part is not model:
            rows = dense_rows(probe_rows(part))
            _check(*_written(part, rows, np.float64)[:2], part, rows, np.float64)
    return proto


def export(model: Any, X: Data, dtype: Any) -> Any:
    """Return the model's graph in this dtype. With None, its ends are float32 if that is right."""
    dtype = None if dtype is None else checked_dtype(dtype)
    if not (predicts(model) or hasattr(model, "transform")):
        raise ValueError(
            f"ONNX cannot express this {type(model).__name__}, which neither predicts nor "
            "transforms. Fit a search with refit=True."
        )
    model = with_own_estimators(model)
    probes, sample = _sample(model, X)
    if dtype == np.float32:
        return _in_float32(model, probes, sample)
    return _in_float64(model, probes, sample, may_narrow=dtype is None)
