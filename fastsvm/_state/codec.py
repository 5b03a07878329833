"""A model's state as a tree of plain values, for pickles and model files alike.

The tree names no class of NumPy, SciPy or fastsvm, so it outlives their private modules.
A node is None, a bool, an int, a finite float, a string, a list, or `{tag: content}`.
"""

import inspect
import math
import re
import reprlib
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from .fields import ModelFileError

# A pickle holds larger arrays as they are, so that joblib can map them. Each map costs a page.
_MAPPED_BYTES = 4096
_DTYPE = re.compile(r"[<>|](b1|[iu][1248]|f[248]|[US][1-9]\d{0,7}|[Mm]8\[\w+\])")
_SPARSE = {"csr_matrix": sp.csr_matrix, "csr_array": sp.csr_array}


class Codec:
    """Turns values into the nodes of a tree, and back.

    This class serves pickles, which can hold bytes and any other object. The subclass for model
    files overrides the four methods that keep those.
    """

    holds_objects = True

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict and all(type(key) is str for key in value):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if kind is dict:
            return {"items": [self.encode(list(pair)) for pair in value.items()]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind.__module__.startswith("sklearn.") and _splitter(kind.__name__) is kind:
            held = {**vars(value), **vars(value).get("cvargs", {})}
            arguments = {key: held[key] for key in inspect.signature(kind).parameters}
            return {"splitter": [kind.__name__, self.encode(arguments)]}
        return self._encode_numerical(value) or self.encode_other(value)

    def _encode_numerical(self, value: Any) -> Any:
        """Return the node for a value of NumPy or SciPy, or None if it has no node of its own."""
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and value.dtype == object:
            return {"objects": [list(value.shape), self.encode(value.ravel().tolist())]}
        if kind is np.ndarray and value.dtype.kind == "T":
            return {"strings": self.encode(value.astype(object))}
        if kind in (np.ndarray, np.memmap) and _DTYPE.fullmatch(value.dtype.str):
            if self.holds_objects and value.nbytes >= _MAPPED_BYTES:
                return self.encode_other(np.asarray(value))
            # Products round differently in the two layouts.
            order = "F" if value.flags.fnc else "C"
            data = self.store(value.tobytes(order))
            return {"array": [value.dtype.str, list(value.shape), order, data]}
        if isinstance(value, np.generic) and _DTYPE.fullmatch(value.dtype.str):
            return {"scalar": self.encode(np.array(value))}
        if kind in _SPARSE.values():
            parts = [value.data, value.indices, value.indptr]
            return {kind.__name__: [[int(size) for size in value.shape], *self.encode(parts)]}
        if kind is np.random.RandomState:
            state = value.get_state(legacy=False)
            return {"random": self.encode(state)} if state["bit_generator"] == "MT19937" else None
        return None

    def decode(self, node: Any) -> Any:
        if type(node) is list:
            return [self.decode(item) for item in node]
        if type(node) is not dict:
            return node
        ((tag, content),) = node.items()
        match tag:
            case "float":
                return float(content)
            case "tuple":
                return tuple(self._decode_list(content))
            case "dict":
                return {key: self.decode(item) for key, item in content.items()}
            case "items":
                return dict(map(self._decode_list, content))
            case "range":
                return range(*content)
            case "objects":
                items = self._decode_list(content[1])
                return np.fromiter(items, dtype=object, count=len(items)).reshape(content[0])
            case "strings":
                return _strings(self.decode(content))
            case "array":
                return self._decode_array(*content)
            case "scalar":
                return self.decode(content).reshape(())[()]
            case "csr_matrix" | "csr_array":
                shape, *arrays = _without_ranges(content)
                return _sparse_matrix(tag, shape, *self.decode(arrays))
            case "random":
                return _random_state(self.decode(_without_ranges(content)))
            case "splitter":
                return _splitter(content[0])(**self.decode(_without_ranges(content[1])))
        return self.decode_other(tag, content)

    def _decode_list(self, node: Any) -> list[Any]:
        """Return the items of a list. Each must be written out, so a range will not do."""
        if type(node) is not list:
            raise ModelFileError(f"it has {reprlib.repr(node)} where a list should be")
        return [self.decode(item) for item in node]

    def _decode_array(self, code: str, shape: list[int], order: Any, token: Any) -> Any:
        """Return a stored array in native byte order, having checked its type and size."""
        if not _DTYPE.fullmatch(code):
            raise ModelFileError(f"an array has the unknown type {code!r}")
        dtype, data = np.dtype(code), self.fetch(token)
        whole = all(type(size) is int and size >= 0 for size in shape)
        if not whole or math.prod(shape) * dtype.itemsize != len(data):
            raise ModelFileError(f"an array claims the shape {shape}, and has {len(data):,} bytes")
        if dtype.kind == "U" and (np.frombuffer(data, f"{code[0]}u4") > 0x10FFFF).any():
            raise ModelFileError("an array of text is not Unicode")
        return (
            np.frombuffer(data, dtype).astype(dtype.newbyteorder("=")).reshape(shape, order=order)
        )

    def store(self, data: bytes) -> Any:
        """Keep an array's bytes, and return the token by which `fetch` finds them."""
        return data

    def fetch(self, token: Any) -> Any:
        return token

    def encode_other(self, value: Any) -> Any:
        """Return the node for a value of a type that the tree has no tag for."""
        return {"object": value}

    def decode_other(self, tag: str, content: Any) -> Any:
        return content


def _without_ranges(node: Any) -> Any:
    """Return the node, unless it holds a range, which another library may turn into an array."""
    if type(node) is dict and "range" in node:
        raise ModelFileError("it has a range inside a sparse matrix, splitter or random generator")
    if type(node) in (dict, list):
        for item in node.values() if type(node) is dict else node:
            _without_ranges(item)
    return node


def _strings(items: Any) -> Any:
    """Return an array of Python strings as one of StringDType, where NumPy has that type."""
    if items.dtype != object or not all(type(item) is str for item in items.flat):
        raise ModelFileError("an array of text holds something else")
    return items.astype("T") if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else items


def _splitter(name: str) -> Any:
    """Return scikit-learn's cross-validation splitter of this name, or None."""
    if not name.endswith(("Fold", "Out", "Split")):
        return None
    return getattr(import_module("sklearn.model_selection"), name, None)


def _sparse_matrix(kind: str, shape: list[int], data: Any, indices: Any, starts: Any) -> Any:
    if not indices.dtype.kind == starts.dtype.kind == "i" or (np.diff(starts) < 0).any():
        raise ModelFileError("a sparse matrix has impossible indices")
    matrix = _SPARSE[kind]((data, indices, starts), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    # NumPy takes the position on trust, and reads its key there.
    if not 0 <= state["state"]["pos"] <= 624:
        raise ModelFileError("a random generator is at an impossible position")
    random = np.random.RandomState(0)
    random.set_state(state)
    return random
