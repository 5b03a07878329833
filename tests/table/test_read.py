"""A random table, written in any form that is supported, reads back as the same values."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm.cli.arguments import parse
from fastsvm.cli.training_data import read_training_data
from fastsvm.table.read import delimited
from fastsvm.table.read.source import opened
from fastsvm.table.read.totals import find_totals

WORDS = {
    "cp1252": ["élevé", "très bon", "défaut", "médiocre", "moyen"],
    "cp1251": ["Москва", "годен", "хорошо", "большой", "город"],
    "cp932": ["良品", "不良品", "大阪", "東京", "はい"],
    "gbk": ["合格", "不合格", "北京", "上海", "检验结果"],
    "utf-8": ["a, b", 'say "so"', "it's", "semi;colon", "50% {off}", "back\\slash", "=A1", "良品"],
}
WORDS |= dict.fromkeys(["utf-8-sig", "utf-16"], WORDS["utf-8"])
NUMBERS = ["{:.2f}", "{:.6e}", "{:,.2f}", "${:,.2f}", "{:.2f} €", "{:.2f} kg", "USD {:.2f}"]
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


def random_table(random, words):
    """Numbers with gaps, words, and last a label. Every word occurs in the first rows."""
    n, columns = pick(random, [25, 90, 700]), {}
    for j, is_numeric in enumerate(
        random.permutation([True, True, False, *(random.random(4) < 0.6)])
    ):
        cells = random.normal(0, 10.0 ** random.integers(5), n).round(2)
        cells = cells if is_numeric else np.resize(np.array(words, object), n)
        gaps = (random.random(n) < pick(random, [0, 0.1])) & (np.arange(n) >= 2 * len(words))
        columns[f"{'size' if is_numeric else 'sort'} {'abcdefg'[j]}"] = pd.Series(cells).mask(gaps)
    return pd.DataFrame(columns).assign(label=np.resize(words[:2], n))


def with_surroundings(random, table, rows):
    """Return the rows amid a header, titles, notes and empty rows, and if there is a header."""
    for at in random.integers(1, len(rows), pick(random, [0, 3])):
        rows.insert(at, [])
    rows += pick(random, [[], [[], []], [[], ["Source: own tests"], ["Draft"]]])
    if random.random() < 0.2:
        return pick(random, [[], [["Trial"]]]) + rows, False
    titles = pick(random, [[], [["Bench test"]], [["Operator:", "XY"], ["Batch:", 17], []]])
    units = pick(random, [[], [["kg" if "size" in name else "" for name in table]]])
    return [*titles, list(table), *units, *rows], True


def as_delimited(random, table, encoding):
    delimiter, decimal = pick(random, ",;\t| "), pick(random, ".,")
    marks = str.maketrans(".,", ",.") if decimal == "," else {}
    columns = []
    for name, cells in table.items():
        form, gap = (
            pick(random, NUMBERS[: 7 if "utf" in encoding else 4]),
            pick(random, ["NA", "?"]),
        )
        gap = gap if delimiter == " " else pick(random, ["", gap])
        write = (lambda v, form=form: form.format(v).translate(marks)) if "size" in name else str
        columns.append([gap if pd.isna(cell) else write(cell) for cell in cells])
    rows, has_header = with_surroundings(random, table, list(zip(*columns, strict=True)))
    quoting = (
        csv.QUOTE_ALL if delimiter == " " else pick(random, [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    )
    text, end = io.StringIO(), pick(random, ["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end).writerows(rows)
    return text.getvalue().encode(encoding), has_header


def save_xls(rows, stream):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(stream)


def save_xlsx(rows, stream):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    book.save(stream)


def save_ods(rows, stream):
    book = pytest.importorskip("odf.opendocument").OpenDocumentSpreadsheet()
    parts = pytest.importorskip("odf.table")
    book.spreadsheet.addElement(sheet := parts.Table(name="data"))
    for row in rows:
        sheet.addElement(line := parts.TableRow())
        for cell in row or [None]:
            kind, key = ("string", "stringvalue") if isinstance(cell, str) else ("float", "value")
            line.addElement(
                parts.TableCell(**{} if cell is None else {"valuetype": kind, key: cell})
            )
    book.save(stream)


def as_workbook(random, table, suffix):
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rows, has_header = with_surroundings(random, table, rows)
    save, margin = (
        {".xls": save_xls, ".xlsx": save_xlsx, ".ods": save_ods}[suffix],
        pick(random, [[], [None]]),
    )
    save([[*margin, *row] for row in rows], stream := io.BytesIO())
    return stream.getvalue(), has_header


def as_arff(random, table, words):
    def quoted(cell):
        if not isinstance(cell, str):
            return "?" if pd.isna(cell) else repr(cell)
        return "'" + "".join(f"\\{c}" if c in "\\'\"%" else c for c in cell) + "'"

    nominal = "{" + pick(random, [",", ", "]).join(map(quoted, words)) + "}"
    lines = ["% made up", "@RELATION 'a table'"]
    lines += [f"@attribute {quoted(n)}\t{'REAL' if 'size' in n else nominal}" for n in table]
    lines += ["", "@data"]
    for row in table.itertuples(index=False):
        entries = [f"{j} {quoted(cell)}" for j, cell in enumerate(row) if cell not in (0, words[0])]
        lines.append(pick(random, [",".join(map(quoted, row)), "{" + ", ".join(entries) + "}"]))
    return "\n".join(lines).encode()


def read(path, *options):
    with opened(str(path)) as source:
        return read_training_data(source, parse(["train", str(path), *options]))


@pytest.mark.filterwarnings("ignore:the (table ends|text is read)|row . is taken for units")
@pytest.mark.parametrize(
    ("suffix", "seed"),
    [(".csv", seed) for seed in range(150)]
    + [(end, seed) for end in (".xlsx", ".xls", ".ods", ".arff", ".parquet") for seed in range(8)],
)
def test_a_table_reads_back_the_same(suffix, seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", pick(random, [5000, 2**22]))
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)
    encoding = pick(random, WORDS) if suffix == ".csv" else "utf-8"
    words = [word for word in WORDS[encoding] if word != "=A1" or suffix != ".xlsx"]
    table, has_header = random_table(random, words), True
    if suffix == ".csv":
        content, has_header = as_delimited(random, table, encoding)
    elif suffix in (".arff", ".parquet"):
        content = as_arff(random, table, words) if suffix == ".arff" else table.to_parquet()
    else:
        content, has_header = as_workbook(random, table, suffix)
    path = tmp_path / f"table{suffix}{pick(random, [*PACKERS, '.zip'])}"
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"folder/table{suffix}", content)
    else:
        path.write_bytes(PACKERS.get(path.suffix, bytes)(content))

    data = read(path)
    assert_array_equal(data.y, table.pop("label"))
    assert data.origin["header"] == has_header
    for (found_name, found), (name, cells) in zip(data.X.items(), table.items(), strict=True):
        assert found_name.startswith(name) or not has_header
        if "size" in name:
            assert_allclose(found, cells, rtol=1e-15)
        else:
            assert found.astype(object).fillna("").tolist() == cells.fillna("").tolist()


@pytest.mark.parametrize("size", [1, 50, 333])
def test_blocks_may_end_inside_a_quoted_cell(size, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)
    rows = [[str(k), "line\n" * (k % 31) + 'a "quote"', "x\n" * (k % 3) + "."] for k in range(99)]
    with open(path := tmp_path / "a.csv", "w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    with opened(str(path)) as source:
        blocks = [
            b.texts(str) for b in delimited.read_blocks(source, ",", 3, size) if len(b.numbers)
        ]
    assert [pair for block in blocks for pair in block.items()] == list(enumerate(rows, 1))


@pytest.mark.parametrize("n", [20, 300, 5000])
@pytest.mark.parametrize("width", [1, 4])
def test_a_total_is_found_wherever_it_stands(n, width):
    values = np.random.default_rng(n).lognormal(size=(n, width))
    values[1, 0] = np.nan
    for place in 0, n // 2, n:
        with_total = np.insert(values, place, np.nansum(values, axis=0).round(3), axis=0)
        assert find_totals(with_total) == place
    assert find_totals(np.vstack([with_total, np.full(width, n)])) == n


def test_a_subtotal_and_a_last_row_of_means_are_found():
    values = np.random.default_rng(0).normal(50, 9, size=(40, 3))
    assert find_totals(np.insert(values, 7, values[:7].sum(axis=0), axis=0)) == 7
    assert find_totals(np.vstack([values, values.mean(axis=0).round(2)])) == 40


def test_ordinary_rows_do_not_add_up():
    random = np.random.default_rng(0)
    draws = [random.normal, random.lognormal, lambda size: random.poisson(1.5, size)]
    draws += [lambda size: random.integers(-2, 3, size), lambda size: random.random(size) < 0.1]
    tables = [draw(size=(n, d)) for draw in draws for n in (9, 99, 2000) for d in (2, 3, 9) * 9]
    grid = np.array([[a, b] for a in (-1, 1) for b in (-1, 1)] * 2 + [[0, 0]])
    tables += [grid, grid + 5, np.outer(np.arange(30), [1, 2, 3]), np.ones((30, 9))]
    tables += [2.0 ** np.arange(16)[:, None], *(random.zipf(1.8, (99, 500, 3)) - 1)]
    assert [table for table in tables if find_totals(table.astype(float)) is not None] == []


@pytest.mark.parametrize("place", [0, 1999])
def test_a_number_that_is_not_plain_is_read_in_any_block(place, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)
    values = np.random.default_rng(0).normal(size=2000).round(2)
    cells = [f"${value}" if at == place else value for at, value in enumerate(values)]
    pd.DataFrame({"a": cells, "b": values, "y": values > 0}).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(read(tmp_path / "a.csv").X, np.column_stack([values, values]))
