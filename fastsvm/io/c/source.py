"""Writes numbers, text, tables and functions as C99 source.

Everywhere `$` stands for the name that the user chooses for the file's symbols.
"""

import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

# The longest string literal that every C99 compiler must accept.
_LONGEST_STRING = 4095
# Neither these nor any sequence of them means anything in a string, or opens a comment.
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 _-+=.,:;()[]<>")


def _number(value: float) -> str:
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return "NAN" if math.isnan(value) else repr(value)


def _string(value: Any) -> str:
    """Return a literal in UTF-8. Users' text appears only in these, never in comments or names."""
    encoded = str(value).encode(errors="backslashreplace")
    if len(encoded) > _LONGEST_STRING:
        return "(const char[]){" + "".join(f"'\\{byte:03o}',\n" for byte in encoded) + "0}"
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'


def table(name: str, values: Any) -> str:
    """Return a flat array of doubles, or of the narrowest integers that surely hold the values."""
    values = np.ravel(values)
    if values.dtype.kind == "f":
        kind, step = "double", 4
    else:
        kind, step = "short" if np.abs(values).max(initial=0) < 2**15 else "long", 12
    items = [*map(_number, (values + 0).tolist())]  # the sum turns booleans into integers
    lines = (", ".join(items[first : first + step]) for first in range(0, len(items), step))
    body = ",\n    ".join(lines) or "0"  # an array cannot be empty
    return f"static const {kind} {name}[] = {{\n    {body}}};\n"


def strings(name: str, values: Iterable[Any]) -> str:
    """Return a public list of strings, which ends in a null pointer."""
    items = "".join(f"    {_string(value)},\n" for value in values)
    return f"extern const char *const {name}[];\nconst char *const {name}[] = {{\n{items}    0}};\n"


def block(opening: str, *statements: str) -> str:
    """Return the statements, indented, between `opening` and a closing brace."""
    lines = (textwrap.dedent(each).strip("\n").rstrip() for each in statements if each)
    return "\n".join([opening, textwrap.indent("\n".join(lines), "    "), "}"])


def function(signature: str, *statements: str) -> str:
    """Return a function's definition. A public one comes with its prototype."""
    prototype = "" if signature.startswith("static") else f"{signature};\n"
    return block(f"{prototype}{signature}\n{{", *statements) + "\n"


class Unit:
    """The functions of one expansion or input step, kept apart from the numbers that they read.

    In their code, `@name` is a field or another of the functions, and `@max_name` is a constant
    that is at least the field, for the size of an array. A field is a number or an array.
    """

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self._functions: dict[str, str] = {}

    def define(self, **fields: Any) -> None:
        self.fields |= fields

    def function(
        self, name: str, *statements: str, takes: str = "const double *f, double *out"
    ) -> None:
        """Add a function, after those that it calls."""
        self._functions[name] = function(f"static void @{name}({takes})", *statements)

    def code(self, entries: Iterable[str]) -> str:
        """Return the functions that the entries need. Compilers warn of any others."""
        needed, kept = set(entries), []
        for name, text in reversed(self._functions.items()):
            if name in needed:
                needed.update(re.findall(r"@(\w+)\(", text))
                kept.append(text)
        return "\n".join(reversed(kept))


class Linked:
    """The source of many units, in which all those that have the same code share one copy of it.

    Such units are of one kind. A field in which they differ becomes a table, and their functions
    take a unit's place among its kind as their first argument.
    """

    def __init__(self, units: list[Unit], entries: Iterable[str], prefix: str) -> None:
        self._prefix, self.kind_of_unit, self.places = prefix, [], []
        groups: dict[str, tuple[int, list[Unit]]] = {}
        for unit in units:
            kind, members = groups.setdefault(unit.code(entries), (len(groups), []))
            self.kind_of_unit.append(kind)
            self.places.append(len(members))
            members.append(unit)
        self.source = [
            _shared_source(code, members, f"{prefix}{kind}_")
            for code, (kind, members) in groups.items()
        ]

    def call(self, kind: int, place: int | str, name: str, arguments: str) -> str:
        """Return a statement that calls a function of the unit at a place among its kind."""
        first = f"{place}, " if self.kind_of_unit.count(kind) > 1 else ""
        return f"{self._prefix}{kind}_{name}({first}{arguments});"


def _shared_source(code: str, units: list[Unit], prefix: str) -> str:
    """Return the tables of these units, and their code with each `@name` written out."""
    if len(units) > 1:
        # Each call passes the unit on: `@f(x)` becomes `@f(unit, x)`.
        code = re.sub(r"(?<!void )(@\w+\()", r"\1unit, ", code)
        # Each definition takes it first, and marks it as used in case it reads no table.
        code = re.sub(r"(void @\w+\()(.*\n\{)", r"\1long unit, \2\n    (void)unit;", code)
    # Functions get their full names, so every `@name` that remains is a field.
    code = re.sub(r"@(\w+\()", rf"{prefix}\1", code)
    tables, written = [], {}
    for name in dict.fromkeys(re.findall(r"@(\w+)", code)):
        values = [np.asarray(unit.fields[name.removeprefix("max_")]) for unit in units]
        symbol, first = prefix + name, values[0]
        is_shared = all(np.array_equal(each, first, equal_nan=True) for each in values[1:])
        if name.startswith("max_"):
            written[name] = str(max(*values, 1))
        elif is_shared and first.ndim == 0:
            literal = _number((first + 0).item())
            written[name] = f"({literal})" if literal.startswith("-") else literal
        elif is_shared or first.ndim == 0:
            tables.append(table(symbol, first if is_shared else values))
            written[name] = symbol if is_shared else f"{symbol}[unit]"
        else:
            tables.append(table(symbol, np.concatenate([each.ravel() for each in values])))
            tables.append(table(f"{symbol}_at", np.cumsum([0, *map(np.size, values[:-1])])))
            written[name] = f"({symbol} + {symbol}_at[unit])"
    return "\n".join([*tables, re.sub(r"@(\w+)", lambda found: written[found[1]], code)])
