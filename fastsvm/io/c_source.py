"""Numbers, text and tables as C99 source."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

# The longest string literal that every C99 compiler must accept.
_LONGEST_STRING = 4095
# Neither these nor any sequence of them means anything in a string, or opens a comment.
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 _-+=.,:;()[]<>")


def number(value: float) -> str:
    return "NAN" if math.isnan(value) else repr(float(value))


def string(value: Any) -> str:
    """In UTF-8. Users' text appears only in these, and never in a comment or a name."""
    encoded = str(value).encode(errors="backslashreplace")
    if len(encoded) > _LONGEST_STRING:
        return "(const char[]){" + "".join(f"'\\{byte:03o}',\n" for byte in encoded) + "0}"
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'


def table(name: str, values: Any) -> str:
    """Flat, of doubles or of the narrowest integers that are sure to hold the values."""
    values = np.ravel(values)
    if values.dtype.kind == "f":
        kind, items = "double", [*map(number, values.tolist())]
    else:
        kind = "short" if np.abs(values).max(initial=0) < 2**15 else "long"
        items = [*map(str, (values + 0).tolist())]
    step = 4 if kind == "double" else 12
    lines = (", ".join(items[first : first + step]) for first in range(0, len(items), step))
    body = ",\n    ".join(lines) or "0"  # an array cannot be empty
    return f"static const {kind} {name}[] = {{\n    {body}}};\n"


def strings(name: str, values: Iterable[Any]) -> str:
    """A public list, which ends in a null pointer."""
    items = "".join(f"    {string(value)},\n" for value in values)
    return f"extern const char *const {name}[];\nconst char *const {name}[] = {{\n{items}    0}};\n"


def function(signature: str, *statements: str) -> str:
    """A public one comes with its prototype."""
    body = textwrap.indent(
        "\n".join(textwrap.dedent(each).strip("\n").rstrip() for each in statements if each), "    "
    )
    prototype = "" if signature.startswith("static") else f"{signature};\n"
    return f"{prototype}{signature}\n{{\n{body}\n}}\n"
