"""Builds an ONNX graph, a node at a time."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
import scipy.sparse as sp
from onnx import helper, numpy_helper

from ..._validation import as_dense
from ..jumps import Rounding

# One matrix, or one tensor of shape (n, 1) for each column. Numbers have the graph's precision.
Rows: TypeAlias = str | list[str]
# The tensor of each method that a model has. A classifier predicts a position in its classes_.
Results: TypeAlias = dict[str, str]

# Old enough for runtimes from 2022 on.
OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8
_MOST_BYTES = 2**31 - 2**24  # a protocol buffer's limit, less room for the nodes


def declare(name: str, dtype: Any, shape: Sequence[int | None] | None = None) -> Any:
    """Return the declaration of an input or an output."""
    return helper.make_tensor_value_info(name, _element_type(dtype), shape)


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def session(proto: Any) -> Any:
    """Return onnxruntime's session for an ONNX model, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    serialised = proto.SerializeToString()
    return onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])


def run(proto: Any, feed: dict[str, Any]) -> list[Any]:
    """Return the outputs of an ONNX model for these inputs."""
    try:
        return list(session(proto).run(None, feed))
    except Exception as error:  # its errors share no other base
        raise ValueError(
            f"ONNX cannot express this {proto.graph.name}. onnxruntime says: {error}"
        ) from error


def _tensors_read(node: Any) -> Iterator[str]:
    """Yield the inputs of a node, and those of the nodes in its loop."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _tensors_read(inner)


def has_float64(graph: Any) -> bool:
    """Return whether an ONNX graph, or a loop in it, declares, stores or casts to float64."""
    declared = (*graph.input, *graph.output, *graph.value_info)
    types = [each.type.tensor_type.elem_type for each in declared]
    types += [each.data_type for each in graph.initializer]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g") and has_float64(attribute.g):
                return True
            types.append(
                attribute.i if attribute.name in ("to", "dtype") else attribute.t.data_type
            )
    return onnx.TensorProto.DOUBLE in types


class Graph:
    """`graph("Add", x, 1.0)` adds a node, and returns the name of its result.

    An operand that is a str names a tensor, and any other is a constant.
    """

    def __init__(self, dtype: Any, precision: Any, prefix: str = "") -> None:
        self.dtype = dtype  # of the numbers in its inputs and outputs
        self.precision = precision  # the type in which it computes
        self.tiny = float(np.finfo(precision).tiny)
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        self.opsets = dict(OPSETS)
        self.text: set[str] = set()  # the tensors of strings
        self.models: list[Any] = []  # the estimators of fastsvm that have been written
        self.may_jump = False  # whether a step may have thresholds, which probes rarely meet
        self.needs_float64 = False  # whether float32 input may change a category or a bin
        self.rounding = Rounding()  # of the rows that reach the model that is being written
        self._prefix, self._numbers, self._bytes = prefix, count(), 0

    def name(self, stem: str) -> str:
        """Return a new name for a tensor. It has a slash, which no input or output has."""
        return f"{self._prefix}{stem}/{next(self._numbers)}"

    def reserve(self, shape: Sequence[int]) -> None:
        """Refuse a constant that will not fit, before it is made dense."""
        size = self._bytes + np.dtype(self.precision).itemsize * math.prod(shape)
        if size > _MOST_BYTES:
            raise ValueError(
                f"ONNX cannot express a model of {size / 2**30:,.1f} GiB or more: its matrices are "
                "dense, and its limit is 2 GiB. Use a linear estimator, or save_libsvm."
            )

    def rounded(self, values: Any) -> Any:
        """Return the float64 values that a constant of these will stand for."""
        return np.asarray(values, self.precision).astype(float)

    def constant(self, value: Any) -> str:
        """Add a constant of int64, of the graph's precision or of text, and return its name."""
        self.reserve(np.shape(value))
        array = as_dense(value) if sp.issparse(value) else np.asarray(value)
        wide = {"i": np.int64, "u": np.int64, "b": np.int64, "f": self.precision}
        array = array.astype(wide.get(array.dtype.kind, object), copy=False)
        self._bytes += array.nbytes
        self.constants[name := self.name("constant")] = array
        return name

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        inputs = [item if isinstance(item, str) else self.constant(item) for item in operands]
        name = name or self.name(operator)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def cast(self, tensor: str, dtype: Any = None, name: str = "") -> str:
        """Return the tensor in this type, or by default in the graph's precision."""
        return self("Cast", tensor, to=_element_type(dtype or self.precision), name=name)

    def matrix(self, X: Rows) -> str:
        """Return the columns, or blocks of columns, as one tensor."""
        if isinstance(X, str) or len(X) == 1:
            return X if isinstance(X, str) else X[0]
        name = self("Concat", *X, axis=1)
        if self.text.issuperset(X):
            self.text.add(name)
        return name

    def columns(self, X: Rows, places: Any) -> Rows:
        """Return the columns at these places. Separate columns stay separate, as some are text."""
        return self.take(X, places) if isinstance(X, str) else [X[place] for place in places]

    def take(self, tensor: str, places: Any) -> str:
        """Return tensor[:, places]."""
        return self("Gather", tensor, np.asarray(places, dtype=np.int64), axis=1)

    def total(self, tensor: str, axis: int = 1, keep: bool = True) -> str:
        """Return the sums along an axis."""
        return self("ReduceSum", tensor, [axis], keepdims=int(keep))

    def best(self, scores: str) -> str:
        """Return the first of each row's highest columns."""
        return self("ArgMax", scores, axis=1, keepdims=0)

    def lookup(self, tensor: str, table: dict[Any, int]) -> str:
        """Return the table's value for each string or integer, or −1."""
        kind = "strings" if isinstance(next(iter(table)), str) else "int64s"
        entries: dict[str, Any] = {f"keys_{kind}": [*table], "values_int64s": [*table.values()]}
        return self("LabelEncoder", tensor, domain="ai.onnx.ml", **entries)

    def _body(self, step: Callable[..., list[str]], inputs: list[Any], outputs: list[Any]) -> Any:
        """Return the body of a loop. Its inputs and outputs are given as pairs of type and rank."""
        body = copy.copy(self)  # it shares the constants and the counter of names
        body.nodes = []
        seen = [declare(self.name("input"), dtype, [None] * rank) for dtype, rank in inputs]
        results = zip(step(body, *(item.name for item in seen)), outputs, strict=True)
        self._bytes = body._bytes
        declared = [declare(name, dtype, [None] * rank) for name, (dtype, rank) in results]
        return helper.make_graph(body.nodes, "step", seen, declared)

    def stacked(self, step: Callable[..., str], items: str, kind: Any, rank: int) -> str:
        """Return `step(body, item)` for each of one or more items, stacked along a new first axis.

        `kind` is the type and rank of an item, and `rank` is that of a step's result.
        """
        body = self._body(lambda *given: [step(*given)], [kind], [(self.precision, rank)])
        return self("Scan", items, body=body, num_scan_inputs=1)

    def repeated(self, step: Callable[..., str], times: Any, state: str, rank: int) -> str:
        """Return the state after `state = step(body, state, turn)`, for each turn below `times`."""

        def turn(body: Graph, number: str, goes_on: str, state: str) -> list[str]:
            return [body("Identity", goes_on), step(body, state, number)]

        carried = [(bool, 0), (self.precision, rank)]
        body = self._body(turn, [(np.int64, 0), *carried], carried)
        return self("Loop", times, self.cast(self.constant(1), bool), state, body=body)

    def by_rows(self, function: Callable[[str], str], X: str) -> str:
        """Return `function(X)`, for a function that treats rows separately and needs at least one.

        onnxruntime cannot scan an empty batch, so that gets a row of zeros, which is cut off again.
        """
        count = self("Shape", X, end=1)
        missing = self("Sub", self("Max", count, [1]), count)
        padded = self("Pad", X, self("Mul", missing, [0, 0, 1, 0]))
        return self("Slice", function(padded), [0], count)

    def include(self, model: Any, inputs: list[str]) -> list[Any]:
        """Add another ONNX model's nodes, and return the declarations of its outputs."""
        graph = onnx.compose.add_prefix(model, self.name(model.graph.name) + "/").graph
        for tensor, declared in zip(inputs, graph.input, strict=True):
            if tensor in self.text:
                self("Identity", tensor, name=declared.name)
            else:
                self("Cast", tensor, to=declared.type.tensor_type.elem_type, name=declared.name)
        self.nodes += graph.node
        self.constants |= {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.opsets = {opset.domain: opset.version for opset in model.opset_import} | self.opsets
        return list(graph.output)

    def needed(self, outputs: Iterable[str]) -> tuple[list[Any], dict[str, Any]]:
        """Return the nodes and the constants from which these tensors are computed."""
        names, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if names.intersection(node.output):
                names.update(_tensors_read(node))
                nodes.append(node)
        return nodes[::-1], {name: x for name, x in self.constants.items() if name in names}

    def finish(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        """Return the ONNX model of these outputs, without what they do not need."""
        nodes, arrays = self.needed(output.name for output in outputs)
        constants = [numpy_helper.from_array(array, key) for key, array in arrays.items()]
        domains = {node.domain for node in nodes}
        return helper.make_model(
            helper.make_graph(nodes, name, inputs, outputs, constants),
            opset_imports=[helper.make_opsetid(*o) for o in self.opsets.items() if o[0] in domains],
            ir_version=_IR_VERSION,
            producer_name="fastsvm",
        )
