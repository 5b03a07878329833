"""Composes C99 functions, and links them with the tables that they read.

Everywhere `$` stands for the name that the user chooses for the file's symbols.
"""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from .text import Piece, Table, number

# What stands between the brackets of a subscript that has no effects, and holds no other.
_SUBSCRIPT = r"\[((?:[\w@ *]|\+(?!\+))+)\]"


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
    Code is written for `double` even in a unit that `is_float32`, and text.py rewrites it.
    """

    def __init__(self, dtype: Any) -> None:
        self.is_float32 = dtype == np.float32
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
        self.pieces: list[Piece] = []
        for code, (kind, members) in groups.items():
            self.pieces += _shared_pieces(code, members, f"{prefix}{kind}_")

    def call(self, kind: int, place: int | str, name: str, arguments: str) -> str:
        """Return a statement that calls a function of the unit at a place among its kind."""
        first = f"{place}, " if self.kind_of_unit.count(kind) > 1 else ""
        return f"{self._prefix}{kind}_{name}({first}{arguments});"


def _literal(value: Any) -> str:
    text = number((value + 0).item())  # the sum turns a boolean into an integer
    return f"({text})" if text.startswith("-") else text


def _without_plain_tables(code: str, units: list[Unit]) -> str:
    """Return code that does not read the arrays which repeat one number, or count from 0."""
    for name in dict.fromkeys(re.findall(r"@(\w+)\[", code)):
        arrays = [np.ravel(unit.fields[name]) for unit in units]
        entries = np.concatenate(arrays)
        if not entries.size:
            continue
        if np.array_equal(entries, np.full_like(entries, entries[0]), equal_nan=True):
            code = re.sub(f"@{name}{_SUBSCRIPT}", _literal(entries[0]), code)
        elif entries.dtype.kind == "i" and all((x == np.arange(len(x))).all() for x in arrays):
            code = re.sub(f"@{name}{_SUBSCRIPT}", r"(\1)", code)
    return code


def _shared_pieces(code: str, units: list[Unit], prefix: str) -> list[Piece]:
    """Return the tables of these units, and their code with each `@name` written out."""
    if units[0].is_float32:  # such a file is for a device on which every byte counts
        code = _without_plain_tables(code, units)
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
            written[name] = _literal(first)
        elif is_shared or first.ndim == 0:
            tables.append(Table(symbol, first if is_shared else values))
            written[name] = symbol if is_shared else f"{symbol}[unit]"
        else:
            tables.append(Table(symbol, np.concatenate([each.ravel() for each in values])))
            tables.append(Table(f"{symbol}_at", np.cumsum([0, *map(np.size, values[:-1])])))
            written[name] = f"({symbol} + {symbol}_at[unit])"
    return [*tables, re.sub(r"@(\w+)", lambda found: written[found[1]], code)]
