"""Writes the pieces of a C file as text, for either type of number.

All code is composed for `double`. For `float`, its types, functions and literals are rewritten
here. Users' text is a piece of its own, so that no rewriting can reach it.
"""

import math
import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# The longest string literal that every C99 compiler must accept.
_LONGEST_STRING = 4095
# Neither these nor any sequence of them means anything in a string, or opens a comment.
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 _-+=.,:;()[]<>")
_LIBM_CALL = re.compile(r"\b(asinh|cos|exp|expm1|fabs|fmax|fmin|hypot|log|pow|sqrt|tanh)\(")
REAL_LITERAL = re.compile(r"(?<![\w.])\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)")


class Table(NamedTuple):
    """A private array of numbers, which is stored flat."""

    name: str
    values: Any

    def element(self, dtype: Any) -> tuple[str, int]:
        """Return the C type of an entry in a file of this dtype, and the most bytes it takes."""
        values = np.asarray(self.values)
        if values.dtype.kind == "f":
            return ("float", 4) if dtype == np.float32 else ("double", 8)
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        is_short = max(-low, high) < 2**15
        if dtype != np.float32:
            return ("short", 2) if is_short else ("long", 8)
        if low >= 0 and high < 2**8:
            return "uint8_t", 1
        return ("int16_t", 2) if is_short else ("int32_t", 4)


class Strings(NamedTuple):
    """A public list of strings, which ends in a null pointer."""

    name: str
    values: Any

    def encoded(self) -> list[bytes]:
        """Return each string in UTF-8."""
        return [str(value).encode(errors="backslashreplace") for value in self.values]


# A str is code.
Piece: TypeAlias = str | Table | Strings


def number(value: float) -> str:
    """Return the literal of an integer or a double."""
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return "NAN" if math.isnan(value) else repr(value)


def _float(value: float) -> str:
    """Return the shortest literal of the nearest float."""
    nearest = np.float32(value)
    return f"{nearest!s}f" if math.isfinite(nearest) else number(float(nearest))


def _string(encoded: bytes) -> str:
    """Return a string's literal. Users' text appears only in these, never in comments or names."""
    if len(encoded) > _LONGEST_STRING:
        return "(const char[]){" + "".join(f"'\\{byte:03o}',\n" for byte in encoded) + "0}"
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'


def _strings(strings: Strings) -> str:
    name, items = strings.name, "".join(f"    {_string(each)},\n" for each in strings.encoded())
    return f"extern const char *const {name}[];\nconst char *const {name}[] = {{\n{items}    0}};\n"


def _table(table: Table, dtype: Any) -> str:
    values, (kind, _) = np.ravel(table.values), table.element(dtype)
    write = _float if kind == "float" else number
    items = [*map(write, (values + 0).tolist())]  # the sum turns booleans into integers
    step = {"double": 4, "float": 6}.get(kind, 12)
    lines = (", ".join(items[first : first + step]) for first in range(0, len(items), step))
    body = ",\n    ".join(lines) or "0"  # an array cannot be empty
    return f"static const {kind} {table.name}[] = {{\n    {body}}};\n"


def _in_float(code: str) -> str:
    """Return the code with `float` in place of `double`."""
    code = re.sub(r"\bdouble\b", "float", code).replace("HUGE_VAL", "HUGE_VALF")
    code = _LIBM_CALL.sub(r"\1f(", code)
    return REAL_LITERAL.sub(lambda found: _float(float(found[0])), code)


@np.errstate(over="ignore")  # a number beyond float32 is refused, with its name, by the check
def text_of(pieces: list[Piece], dtype: Any) -> str:
    """Return the source of a file whose numbers have this dtype."""

    def written(piece: Piece) -> str:
        if isinstance(piece, Table):
            return _table(piece, dtype)
        if isinstance(piece, Strings):
            return _strings(piece)
        return _in_float(piece) if dtype == np.float32 else piece

    return "\n".join(map(written, pieces))
