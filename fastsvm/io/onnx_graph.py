"""Builds an ONNX graph, a node at a time."""

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from .._validation import as_dense

# One matrix, or one tensor of shape (n, 1) for each column. Numbers are float64.
Rows: TypeAlias = str | list[str]
# The tensor of each method that a model has. A classifier predicts a position in its classes_.
Results: TypeAlias = dict[str, str]

# Old enough for runtimes from 2022 on.
OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8
_MOST_BYTES = 2**31 - 2**24  # a protocol buffer's limit, less room for the nodes


def declare(name: str, dtype: Any, shape: Sequence[int | None] | None = None) -> Any:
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


class Graph:
    """`graph("Add", x, 1.0)` adds a node, and names its result. Only a str names a tensor."""

    def __init__(self, dtype: Any = np.float64) -> None:
        self.dtype = dtype  # of the numbers at its ends
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.opsets = dict(OPSETS)
        self.text: set[str] = set()  # the tensors of strings
        self.models: list[Any] = []  # those of fastsvm that have been written
        self.may_jump = False  # whether a step may have thresholds, which probes rarely meet
        self._numbers, self._bytes = count(), 0

    def name(self, stem: str) -> str:
        """Return a new name for a tensor. It has a slash, which no input or output has."""
        return f"{stem}/{next(self._numbers)}"

    def reserve(self, shape: Sequence[int]) -> None:
        """Refuse a constant that will not fit, before it is made dense."""
        if (size := self._bytes + 8 * math.prod(shape)) > _MOST_BYTES:
            raise ValueError(
                f"ONNX cannot express a model of {size / 2**30:,.1f} GiB or more: its matrices are "
                "dense, and its limit is 2 GiB. Use a linear estimator, or save_libsvm."
            )

    def constant(self, value: Any) -> str:
        self.reserve(np.shape(value))
        array = as_dense(value) if hasattr(value, "nnz") else np.asarray(value)
        wide = {"i": np.int64, "u": np.int64, "b": np.int64, "f": np.float64}
        array = array.astype(wide.get(array.dtype.kind, object), copy=False)
        self._bytes += array.nbytes
        self.constants.append(numpy_helper.from_array(array, name := self.name("constant")))
        return name

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        inputs = [item if isinstance(item, str) else self.constant(item) for item in operands]
        name = name or self.name(operator)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def cast(self, tensor: str, dtype: Any = np.float64, name: str = "") -> str:
        return self("Cast", tensor, to=_element_type(dtype), name=name)

    def matrix(self, X: Rows) -> str:
        if isinstance(X, str):
            return X
        name = self("Concat", *X, axis=1)
        self.text.update([name] * self.text.issuperset(X))
        return name

    def columns(self, X: Rows, places: Any) -> Rows:
        return self.take(X, places) if isinstance(X, str) else [X[place] for place in places]

    def take(self, tensor: str, places: Any) -> str:
        """Return tensor[:, places]."""
        return self("Gather", tensor, np.asarray(places, dtype=np.int64), axis=1)

    def total(self, tensor: str, axis: int = 1, keep: bool = True) -> str:
        return self("ReduceSum", tensor, [axis], keepdims=int(keep))

    def best(self, scores: str) -> str:
        """Return the first of each row's highest columns."""
        return self("ArgMax", scores, axis=1, keepdims=0)

    def lookup(self, tensor: str, table: dict[Any, int]) -> str:
        """Return the table's value for each string or integer, or −1."""
        kind = "strings" if isinstance(next(iter(table)), str) else "int64s"
        entries: dict[str, Any] = {f"keys_{kind}": [*table], "values_int64s": [*table.values()]}
        return self("LabelEncoder", tensor, domain="ai.onnx.ml", **entries)

    def scan(self, step: Callable[..., str], inputs: dict[str, tuple[Any, int]]) -> str:
        """Loop over the items of the last input. `step(body, *names)` adds nodes to `body`.

        Its results are stacked or, if there is an input before the items, each takes the place
        of that. An input comes with the type and rank that a step sees. The result has the first's.
        """
        body = Graph()
        body._numbers = self._numbers
        kinds = [(dtype, [None] * rank) for dtype, rank in inputs.values()]
        seen = [declare(self.name("input"), *kind) for kind in kinds]
        result = declare(step(body, *(item.name for item in seen)), *kinds[0])
        graph = helper.make_graph(body.nodes, "step", seen, [result], body.constants)
        self._bytes += body._bytes
        return self("Scan", *inputs, body=graph, num_scan_inputs=1)

    def by_rows(self, function: Callable[[str], str], X: str) -> str:
        """Return `function(X)`, for a function that treats rows separately and needs at least one.

        onnxruntime cannot loop over an empty batch, so that gets a row of zeros for the while.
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
        self.constants += graph.initializer
        self.opsets = {opset.domain: opset.version for opset in model.opset_import} | self.opsets
        return list(graph.output)

    def finish(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        """Return the ONNX model of these outputs, without what they do not need."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self.constants if constant.name in needed]
        domains = {node.domain for node in nodes}
        return helper.make_model(
            helper.make_graph(nodes[::-1], name, inputs, outputs, constants),
            opset_imports=[helper.make_opsetid(*o) for o in self.opsets.items() if o[0] in domains],
            ir_version=_IR_VERSION,
            producer_name="fastsvm",
        )
