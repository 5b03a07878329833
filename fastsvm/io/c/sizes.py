"""Bounds the memory that a C file takes on a 32-bit device, from its pieces."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from .text import REAL_LITERAL, Piece, Strings, Table

# A frame holds, beside its arrays, saved registers and up to this many numbers and counters. That
# covers a build without optimisation, which keeps every variable on the stack.
_FRAME_BYTES, _FRAME_NUMBERS = 112, 12
_FUNCTION = re.compile(r"^(static )?\w+ (\$\w+)\(.*\n\{\n((?:.*\n)*?)\}$", re.MULTILINE)
_DECLARATION = re.compile(r"^ *double (.*);", re.MULTILINE)
_ARRAY = re.compile(r"(?:^|, )\w+((?:\[[^]]+\])+)")


class Footprint(NamedTuple):
    """Upper bounds on the bytes of a C file's constant data, and of the stack of any one call."""

    constants: int
    stack: int


def _padded(size: int, alignment: int) -> int:
    return math.ceil(size / alignment) * alignment


def _constant_bytes(piece: Piece, dtype: Any) -> int:
    real_size: int = np.dtype(dtype).itemsize
    if isinstance(piece, Table):
        return _padded(max(np.size(piece.values), 1) * piece.element(dtype)[1], real_size)
    if isinstance(piece, Strings):
        # Pointers count as 8 bytes, so that the bound also holds on the machine that exports.
        sizes = [_padded(len(each) + 1, 4) for each in piece.encoded()]
        return _padded(sum(sizes) + 8 * (len(sizes) + 1), real_size)
    literals = REAL_LITERAL.findall(piece) + re.findall("NAN|INFINITY|HUGE_VAL", piece)
    return real_size * len(literals)


def _count_array_entries(body: str, macros: dict[str, str]) -> int:
    """Return the number of entries in all the arrays that a function declares."""

    def length(expression: str) -> int:
        return sum(int(macros.get(term, term)) for term in expression.split(" + "))

    shapes = [shape for line in _DECLARATION.findall(body) for shape in _ARRAY.findall(line)]
    return sum(math.prod(map(length, shape[1:-1].split("]["))) for shape in shapes)


def _stack_bytes(code: str, real_size: int) -> int:
    """Return the most stack that a public function takes, without that of libm.

    A compiler may inline all that a function calls into one frame. So the arrays of all those
    functions count, and not only the arrays along one chain of calls.
    """
    macros = dict(re.findall(r"#define (\S+) (\d+)", code))
    entries: dict[str, int] = {}
    depths: dict[str, int] = {}
    reached: dict[str, set[str]] = {}
    most = 0
    for is_private, name, body in _FUNCTION.findall(code):  # each follows those that it calls
        callees = set(re.findall(r"(\$\w+)\(", body))
        entries[name] = _count_array_entries(body, macros)
        depths[name] = 1 + max((depths[each] for each in callees), default=0)
        reached[name] = {name}.union(*(reached[each] for each in callees))
        if not is_private:
            arrays = real_size * sum(entries[each] for each in reached[name])
            frames = depths[name] * (_FRAME_BYTES + real_size * _FRAME_NUMBERS)
            most = max(most, arrays + frames)
    return most


def footprint_of(pieces: list[Piece], dtype: Any) -> Footprint:
    """Return the footprint of the file that these pieces make in this dtype."""
    code = "\n".join(piece for piece in pieces if isinstance(piece, str))
    return Footprint(
        constants=sum(_constant_bytes(piece, dtype) for piece in pieces),
        stack=_stack_bytes(code, np.dtype(dtype).itemsize),
    )
