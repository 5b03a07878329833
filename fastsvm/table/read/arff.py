"""Reads ARFF as Weka writes it, with the kinds of columns that it declares."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .rows import Blocks, Rows
from .source import Source

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|,(?=\s*,)|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"{": "categories", "date": "dates", "string": None}
_KINDS |= dict.fromkeys(["numeric", "real", "integer"], "numbers")
_BLOCK_CELLS = 2**20


class Attribute(NamedTuple):
    name: str
    kind: str | None
    values: frozenset[str | None]  # that a nominal one may have
    default: str | None  # in a sparse row that leaves it out


def _lines(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tokens of each line that has more than a comment."""
    with source.open() as stream:
        for number, line in enumerate(stream, 1):
            if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
                yield number, tokens


def _value(token: str) -> str | None:
    if token[0] not in "'\"" or token[-1] != token[0]:
        return None if token == "?" else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _attributes(lines: Iterator[tuple[int, list[str]]]) -> list[Attribute]:
    found: list[Attribute] = []
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data" and found:
            return found
        if keyword.lower() == "@attribute" and len(rest) > 1 and rest[1].lower() in _KINDS:
            kind, values = _KINDS[rest[1].lower()], [*map(_value, rest[2:-1]), None]
            default = "0" if kind == "numbers" else values[0] if kind == "categories" else None
            found.append(Attribute(_value(rest[0]) or "", kind, frozenset(values), default))
        elif keyword.lower() != "@relation":
            raise ValueError(
                f"line {number} of this ARFF file declares no numeric, nominal, string or date "
                "attribute. Put quotes around a name with spaces, or save the file as CSV."
            )
    raise ValueError("this ARFF file ends before its @data.")


def _cells(number: int, tokens: list[str], defaults: list[str | None]) -> list[str | None]:
    """Return the cells of a dense or sparse row, and then its weight."""
    weight = "1"
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[0] != "{":
        if len(tokens) != len(defaults):
            raise ValueError(
                f"row {number} has {len(tokens)} cells, and {len(defaults)} attributes are "
                "declared. Correct it, and put quotes around any cell with a space or a comma."
            )
        return [*map(_value, tokens), weight]
    cells, places = defaults.copy(), tokens[1:-1:2]
    if (
        len(tokens) % 2
        or tokens[-1] != "}"
        or not all(p.isdecimal() and int(p) < len(cells) for p in places)
    ):
        raise ValueError(
            f"row {number} is not a list {{index value, ...}} of indices below {len(cells)}."
        )
    for place, token in zip(places, tokens[2::2], strict=True):
        cells[int(place)] = _value(token)
    return [*cells, weight]


def _read_blocks(source: Source) -> Iterator[Rows]:
    """Yield the rows, whose last cell is their weight."""
    attributes, done = _attributes(lines := _lines(source)), 0
    defaults = [attribute.default for attribute in attributes]
    while block := dict(islice(lines, _BLOCK_CELLS // len(defaults) + 20)):
        source.refuse_growth(done := done + len(block) * len(defaults))
        rows = Rows.of([_cells(*line, defaults) for line in block.items()], list(block))
        for (name, kind, values, _), cells in zip(attributes, rows.cells.columns, strict=False):
            for value in set(cells.unique().to_pylist()) - values if kind == "categories" else ():
                number = rows.numbers[cells.index(value).as_py()]
                raise ValueError(
                    f"row {number}, column {name!r}: {value!r} is not declared. Correct it."
                )
        yield rows


def read_arff(source: Source) -> tuple[list[str], list[str | None], Blocks]:
    """Return the columns' names, their kinds where those are declared, and the rows."""
    found = _attributes(_lines(source))
    return [a.name for a in found], [a.kind for a in found], lambda: _read_blocks(source)
