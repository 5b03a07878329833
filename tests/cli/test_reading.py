"""A file as people save it gives the numbers that were typed, or names the cell that is wrong."""

import numpy as np
import pytest
from command_line import (
    CITY,
    HEADER,
    LABEL,
    PLAIN,
    ROWS,
    X,
    as_text,
    complaint,
    facts,
    run,
    train,
    write,
)

from fastsvm.io import load
from fastsvm.table.cells import parse_number
from fastsvm.table.kinds import is_date

TABLE = [HEADER, *ROWS]
CLEAN = as_text(TABLE)
GROUPED = [HEADER, *([f"{float(row[0]):,.2f}", *row[1:]] for row in ROWS)]
KILOS = [[f"{row[0]} kg", *row[1:]] for row in ROWS]
FORMS = {
    "clean": CLEAN,
    "units": as_text([HEADER, *KILOS]),
    "units, no header": as_text(KILOS),
    "a row of units": as_text([HEADER, ["", "", "cm", "", ""], *ROWS]),
    "names that start with digits": as_text(
        [["400nm", "2m_temp", "1 day", "city", "verdict"], *ROWS]
    ),
    "falling numbers as names": as_text([[4000, 3998, 3996, "city", "verdict"], *ROWS]),
    "a row without units": as_text([HEADER, ["-", "-", "-", "", ""], *ROWS]),
    "settings": "Bench,,,,\nOperator:,XY,,,\nBatch:,17,,,\n" + CLEAN,
    "notes": CLEAN + "\nSource:,own tests\nDraft\n",
    "count of rows": CLEAN + "(60 rows)\n",
    "space before quotes": as_text([[*row[:3], f' "{row[3]}"', row[4]] for row in TABLE]),
    "decimal commas": as_text(TABLE, ";").replace(".", ","),
    "the same, no header": as_text(ROWS, ";").replace(".", ","),
    "quoted decimal commas": as_text([[f'"{c}"'.replace(".", ",") for c in r] for r in TABLE]),
    "grouped thousands": as_text(GROUPED, "\t"),
    "grouped by points": as_text(GROUPED, ";").translate(str.maketrans(".,", ",.")),
    "bars": as_text(TABLE, "|"),
    "aligned": as_text([[f'"{c}"' if " " in c else c for c in row] for row in TABLE], "   "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": as_text(TABLE, "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "title": "Trial 7; second run\nExported,2024\n\n" + CLEAN,
    "padded title": "Trial,,,,\n,,,,\n" + CLEAN,
    "title, no header": "Trial\n" + as_text(ROWS),
    "comments": "# a, b, c, d, e\n# more\n" + CLEAN,
    "Excel's hint": "sep=;\n" + as_text(TABLE, ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n , ,,,\n", 9) + ",,,,\n  \n",
    "empty columns": as_text([["", *row, "", ""] for row in TABLE]),
    "trailing delimiter": as_text([HEADER, *([*row, ""] for row in ROWS)]),
    "index": as_text([[at - 1 if at else "", *row] for at, row in enumerate(TABLE)]),
    "R's row names": as_text([HEADER, *([f'"{at}"', *row] for at, row in enumerate(ROWS, 1))]),
    "stray spaces": as_text([[f" {cell}\xa0" for cell in row] for row in TABLE]),
    "numbers as names": as_text([[400, 410, 420, "city", "verdict"], *ROWS]),
    "uneven numbers as names": as_text([[7, 30, 365, "city", "verdict"], *ROWS]),
    "index, saved twice": as_text(
        [["", "Unnamed: 0", *HEADER], *([at, 2 * at, *row] for at, row in enumerate(ROWS))]
    ),
    "pandas' names": as_text([range(5), *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model_and_predictions(form):
    said = train(FORMS[form], "--no-probability", "--cv", 0)
    model = load("model")
    assert (said["n_samples"], said["classes"]) == (60, sorted(set(LABEL)))
    assert list(said["categories"].values()) == [sorted(set(CITY))]
    np.testing.assert_allclose([model.centre_, model.scale_], [X.mean(0), X.std(0)], rtol=1e-12)
    predicted = facts("predict", "model", "data.csv")
    assert (
        predicted["score"] == said["training_score"] == np.mean(predicted["predictions"] == LABEL)
    )


def edited(row, column, text, rows=ROWS * 5):
    cells = [list(each) for each in [HEADER, *rows]]
    cells[row - 1][column] = text
    return as_text(cells)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (edited(2, 0, "n.d."), "row 2, column 'mass': 'n.d.' is not a number"),
        (edited(290, 1, "1O"), "row 290, column 'tilt': '1O' is not a number"),
        ("Title\n\n" + edited(7, 1, "inf"), "row 9, column 'tilt': 'inf' is not a number"),
        (edited(2, 0, "x").partition("\n")[2], "row 1, column '1': 'x' is not a number"),
        (edited(9, 1, '"1,5"'), "Its decimal mark is not '.'"),
        (edited(9, 1, '"1,234"'), "row 9, column 'tilt': '1,234' may have decimals or thousands"),
        (edited(9, 4, "Bad."), "row 9, column 'verdict': 'Bad.' looks like 'bad'"),
        (edited(9, 3, "YORK"), "row 9, column 'city': 'YORK' looks like 'York'"),
        ("n.d.,-1,3,90\n1,0,2,80\n2,-2,4,99\n3,5,1,70\n", "row 1, column '1': 'n.d.' is not"),
        ("x,day\n1,2024-01-05\n2,2024-01-05\n3,2024-01-06\n", "the target 'day' holds dates"),
        (as_text([[x / 7, f"note {x % 40}"] for x in range(60)]), "40 different labels in 60"),
        (edited(9, 4, "bad,1"), "row 9 has 6 cells, and the table has 5"),
        ("T\n\n" + edited(102, 4, "bad,1,2"), "row 104 has 7 cells"),
        (edited(150, 4, "bad,1,2"), "row 150 has 7 cells"),
        (edited(9, 3, '"York'), "row 9 opens a quote"),
        (CLEAN + "1,2\n", "row 62 has 2 cells, and the table has 5"),
        (edited(9, 0, "2 lb", KILOS), "'2 lb' is not a number, in a column of numbers in 'kg'"),
        (edited(9, 0, "950", KILOS), "row 9, column 'mass': '950' lacks the unit 'kg'"),
        (edited(9, 0, "12k"), "row 9, column 'mass': '12k' is not a number"),
        ("who,x,y\n" + "a,1,2\nb,2,3\nc,3,4\nTotal,6,9\n", "row 5 sums up"),
        ("x;y\n1,234;a\n2,345;b\n", "row 2: '1,234' may have decimals or thousands"),
        ("x,y\n1,1\n2,1\n3,2\n4,two\n", "row 5, column 'y': 'two' is not a number"),
        ("x,y\n1,a\n2,a\n", "every row has the same label"),
        ("x,y\n1e300,a\n-1e300,b\n", "too large to standardise"),
        ("x,z,y\n1,a,\n2,b,\n", "column 'y' has no values"),
        (
            CLEAN + "\n" + as_text([list("abcde"), *ROWS * 2]),
            "a second table seems to start at row 63",
        ),
        (CLEAN * 9 + "1," * 9999, "row 550 has 10,000 cells"),
        ("x,y\n42%,a\n7%,b\n42,a\n", "'42' lacks the unit '%'"),
        ("x\n1\n2\n", "no column is left"),
        ("", "holds no data"),
        (" \n,,\n", "holds no data"),
        ("x,y\n", "no rows of data"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "not a text file"),
        ("1 1:1\n2 2:x\n", "line 2: expected `label index:value"),
        ("1 1:1\n2 2:nan\n", "line 2: a value is NaN"),
    ],
    ids=lambda value: value[:40] if "\n" not in str(value) and isinstance(value, str) else "",
)
def test_a_fault_in_the_file_is_named(content, message):
    said = complaint("train", write(content), "--missing", "median")
    assert message in said


def test_a_column_of_numbers_is_not_taken_for_text_by_its_first_rows():
    rows = [["" if at < 210 else row[0], *row[1:]] for at, row in enumerate(ROWS * 5)]
    assert list(train([HEADER, *rows], "--missing", "drop")["categories"]) == ["city"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_in_the_last_row_is_read(encoding):
    content = ("1.5,a\n2.5,b\n" + "\n" * 20_000 + "3.5,crème\n3.6,crème\n").encode(encoding)
    assert train(content)["classes"] == ["a", "b", "crème"]


@pytest.mark.parametrize(
    "content",
    ["0,1,2\n5,1,1\n3,0,2\n4,4,1\n", "cat,,,,,a\ndog,1,2,3,4,a\ncat,2,1,3,4,b\ndog,1,1,1,1,b\n"],
)
def test_an_odd_first_row_is_still_data(content):
    assert train(content, "--missing", "median")["n_samples"] == 4


def test_options_overrule_the_guesses():
    content = "1;2\n1,234;да\n2,345;нет\n".encode("cp1251")
    said = train(content, "--header", "--decimal", ",", "--encoding", "cp1251")
    assert (said["classes"], said["n_samples"]) == (["да", "нет"], 2)
    assert load("model").centre_ == pytest.approx([1.7895])
    said = train("zip:region\n10:NA\n20:EU\n", "--delimiter", ":", "--text", 1, "--text", 2)
    assert (said["categories"], said["classes"]) == ({"zip": ["10", "20"]}, ["EU", "NA"])


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1250", ["červená", "zelená"]),
        ("cp1251", ["да", "нет"]),
        ("cp1254", ["erkek", "kadın"]),
        ("cp949", ["불합격", "합격"]),
        ("big5", ["不合格", "合格"]),
    ],
)
def test_a_code_page_is_found_and_every_command_names_it(encoding, labels):
    content = as_text([[x + 0.5, labels[x % 2]] for x in range(8)]).encode(encoding)
    assert train(content)["classes"] == sorted(labels)
    for command in (
        ["train", *PLAIN],
        *([name, "model"] for name in ("predict", "evaluate", "explain")),
    ):
        assert run(*command, "data.csv").err.count(f"the text is read as {encoding}") == 1


@pytest.mark.parametrize(
    ("encoding", "label"), [("mac-roman", "Köln"), ("cp1252", "Tromsø"), ("cp1252", "España")]
)
def test_a_word_that_leaves_the_code_page_open_is_shown_and_the_advice_works(encoding, label):
    content = as_text([[x + 0.5, ["no", label][x % 2]] for x in range(8)]).encode(encoding)
    assert "is garbled, pass --encoding" in run("train", write(content), *PLAIN).err
    assert label in train(content, "--encoding", encoding)["classes"]


@pytest.mark.parametrize("label", ["región", "città", "élevé", "20 °C", "18–24", "don’t", "größe"])
def test_western_text_needs_no_option(label):
    content = as_text([[x + 0.5, ["no", label][x % 2]] for x in range(8)]).encode("cp1252")
    assert label in train(content)["classes"]


@pytest.mark.parametrize("labels", [["いいえ", "はい"], ["不良品", "良品"], ["大阪", "東京"]])
def test_japanese_text_needs_no_option(labels):
    content = as_text([[x + 0.5, labels[x % 2]] for x in range(8)]).encode("cp932")
    assert train(content)["classes"] == labels


def test_codes_taken_as_text_keep_their_zeros():
    said = train("01,a\n1,b\n" * 10, "--text", 1)
    assert said["categories"] == {"1": ["01", "1"]}


def test_a_total_is_found_under_a_column_that_is_ignored():
    content = write("who,x,y\na,1,2\nb,2,3\nc,3,4\nTotal,6,9\n")
    assert "row 5 sums up" in complaint("train", content, "--ignore", "who")
    facts(
        "train",
        write("who,x,y\na,1,2\nb,2,3\nc,3,4\n", "a.csv"),
        "--ignore",
        1,
        "-o",
        "model",
        *PLAIN,
    )
    assert "row 5 sums up" in complaint("evaluate", "model", content)


def test_the_order_of_the_columns_does_not_matter():
    turned = train([[*row[3::-1], row[4]] for row in TABLE])
    assert turned["held_out"] == train(TABLE)["held_out"]


def test_names_that_repeat_are_all_kept():
    said = train([["a", "a", "a (2)", "a", "y"], *ROWS])
    assert said["features"] == ["a", "a (2)", "a (2) (2)", "a (3)"]


def test_a_wide_table_is_judged_by_fewer_rows_and_read_whole():
    rows = np.random.default_rng(0).normal(size=(100, 1200)).round(2)
    said = train([[*row, "ab"[at % 2]] for at, row in enumerate(rows)], "--cv", 0)
    assert (said["n_samples"], said["n_features"]) == (100, 1200)
    np.testing.assert_allclose(load("model").centre_, rows.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_short_row_is_told_from_a_gap(quote):
    rows = [[*row[:3], row[4], f"{quote}{row[3]}{quote}"] for row in ROWS]
    rows[5][-1] = ""
    assert train(rows, "--target", 4, "--missing", "median")["n_filled"] == 1
    del rows[9][-1]
    assert "row 10 has 4 cells" in complaint("train", write(rows), "--target", 4)


@pytest.mark.parametrize("text", ["1.2.3", "1.2.10", "18-24", "1000-20", "10 to 20", "May", "3/4"])
def test_versions_and_ranges_are_no_dates(text):
    assert not is_date(text)


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        *[("1,234.5", ".", 1234.5), ("1 234,5", ",", 1234.5), ("1'234'567", ".", 1234567)],
        *[("-$5.50", ".", -5.5), ("5,5 €", ",", 5.5), ("12.5%", ".", 0.125), ("−.5", ".", -0.5)],
        *[
            ("12,34,567", ".", 1234567),
            ("(3)", ".", -3),
            ("3-", ".", -3),
            ("５．１", ".", 5.1),
            ("1,5E3", ",", 1500),
        ],
        *[("1,5", ".", None), ("0,123", ".", None), ("1.2.3", ",", None), ("2²", ".", None)],
        *[("", ".", None), ("%", ".", None), ("2024-01-05", ".", None), ("1.5.2024", ",", None)],
    ],
)
def test_numbers_as_people_write_them(text, decimal, value):
    assert parse_number(text, decimal) == value


@pytest.mark.parametrize("cell", ["{} 200 7 9", "{};0;7;1", "red|{}|x"])
def test_a_delimiter_inside_cells_loses_to_one_that_splits_the_header(cell):
    said = train([["a", "y"], *([cell.format(k % 3), "pq"[k % 2]] for k in range(60))], "--text", 1)
    assert (said["features"], said["classes"]) == (["a"], ["p", "q"])


def test_no_row_of_new_data_is_lost_in_silence():
    train([["c", "a", "y"], *zip(["A1", "B2", "no code"] * 20, X[:, 1], LABEL, strict=True)])
    content = write("c,a\nno code,\nA1,1\nB2,2\nno code,\n")
    assert facts("predict", "model", content, "--missing", "drop")["n_samples"] == 4
    assert "row 2 is taken for units" in run("predict", "model", write("c,a\n,kg\nA1,1\n")).err
    train([["a", "y"], *zip(X[:, 1], LABEL, strict=True)])
    found = facts("predict", "model", write("a\n1,5\n-1,5\n"))["predictions"]
    assert found == load("model").predict([[1.5], [-1.5]]).tolist()
