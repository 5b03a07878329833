"""One table in each format, free text, sparse scaling, and LIBSVM's other files."""

import gzip
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from command_line import (
    HEADER,
    LABEL,
    PLAIN,
    ROWS,
    SIGNAL,
    X,
    as_text,
    complaint,
    facts,
    run,
    train,
    write,
)
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import minmax_scale

from fastsvm import SVC, SVR, io

FRAME = pd.DataFrame(ROWS, columns=HEADER).astype(dict.fromkeys(HEADER[:3], float))
FRAME.loc[4, "tilt"] = FRAME.loc[7, "city"] = None
SAVE = {
    "a.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "b.xlsx": lambda frame, name: frame.to_excel(name, startrow=2, startcol=1),
    "c.parquet": lambda frame, name: frame.astype({"city": "category"}).to_parquet(name),
    "d.parquet": lambda frame, name: (
        frame.convert_dtypes().set_index(frame.index * 3).to_parquet(name)
    ),
    **{
        f"e.csv.{end}": lambda frame, name: frame.to_csv(name) for end in ("gz", "bz2", "xz", "zip")
    },
}


@pytest.mark.parametrize("name", SAVE)
@pytest.mark.parametrize("target", ["verdict", "mass"])
def test_every_format_gives_the_same_model(name, target):
    options = "--missing", "median", "--target", target
    expected = train(FRAME.to_csv(index=False), *options)
    SAVE[name](FRAME, name)
    found = facts("train", name, "-o", "other", *options, *PLAIN)
    for key in ("features", "categories", "kernel", "n_support", "held_out", "n_filled"):
        assert found[key] == expected[key]
    assert facts("predict", "model", name) == facts("predict", "other", "data.csv")


def test_arff_gives_the_same_model():
    rows = [
        [*row[:3], f"'{row[3][0]} x'", "ab"[label == "bad"]]
        for row, label in zip(ROWS, LABEL.tolist(), strict=True)
    ]
    head = "% a note\n@relation r\n" + "".join(f"@attribute {name} real\n" for name in "pqr")
    head += "@attribute 'the city' {'K x', 'S x', 'Y x'}\n@attribute kind {a,b}\n@data\n"
    found = facts("train", write(head + as_text(rows), "data.arff"), *PLAIN)
    expected = train("p,q,r,the city,kind\n" + as_text(rows).replace("'", ""))
    assert (found["categories"], found["held_out"]) == (
        expected["categories"],
        expected["held_out"],
    )


def test_arff_may_quote_only_its_later_rows():
    head = "@relation r\n@attribute x real\n@attribute c {blue,'dark red'}\n@data\n"
    said = facts("train", write(head + "1,blue\n2,'dark red'\n" * 3, "a.arff"), *PLAIN)
    assert said["classes"] == ["blue", "dark red"]


def test_a_merged_cell_counts_for_each_of_its_rows():
    frame = FRAME.dropna().sort_values("city")[["city", "mass", "tilt", "verdict"]]
    frame.set_index(["city", "mass"]).to_excel("a.xlsx")
    assert (
        facts("train", "a.xlsx", *PLAIN)["held_out"] == train(frame.to_csv(index=False))["held_out"]
    )


def test_the_sheet_is_the_first_that_shows_something_or_the_one_named():
    with pd.ExcelWriter("a.xlsx") as book:
        for name, count in ("old", 20), ("empty", 0), ("data", 30), ("more", 40):
            (FRAME[10 : 10 + count] if count else pd.DataFrame()).to_excel(book, sheet_name=name)
        book.book["old"].sheet_state = "hidden"
    result = run("train", "a.xlsx", *PLAIN)
    assert "30 rows" in result.out
    assert "sheet 'data' is read. For 'more', pass --sheet" in result.err
    assert facts("train", "a.xlsx", "--sheet", "more", *PLAIN)["n_samples"] == 40
    assert "only 'old', 'empty'" in complaint("train", "a.xlsx", "--sheet", "other")


def test_a_formula_without_a_value_is_named():
    FRAME.dropna().assign(verdict="=A2>1500").to_excel("a.xlsx", index=False)
    assert "cell E2 has a formula that was never calculated" in run("train", "a.xlsx", *PLAIN).err


def test_parquet_types_read_as_they_print():
    frame = pd.DataFrame({"x": X[:, 0], "word": [b"p", b"q"] * 30, "list": X.tolist()})
    frame.assign(y=np.where(SIGNAL > 0, 0.1, 0.7).astype("f4")).to_parquet("a.parquet")
    assert "'list' holds lists" in run("train", "a.parquet", *PLAIN).err
    said = facts("train", "a.parquet", *PLAIN)
    assert (said["categories"], said["classes"]) == ({"word": ["p", "q"]}, ["0.1", "0.7"])


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("end", [6, 9])
def test_a_stray_quote_is_never_silent_among_cells_that_all_differ(width, end):
    rows = [[f"r{k}", f"s{k}", f"t{k} has a few more words"][-width:] for k in range(30)]
    train([["c", "y"], *([row[-1], k % 2] for k, row in enumerate(rows))])
    rows[5][-1], rows[end][-1] = '"' + rows[5][-1], rows[end][-1] + '"'
    result = run("predict", "model", write([["a", "b", "c"][-width:], *rows]), "--header")
    assert "row 7, column 'c': a quote opens here" in result.err
    assert result.status == (width > 1 and end > 6)


def test_a_fault_in_a_sheet_is_named_by_its_row():
    FRAME.astype({"mass": object}).replace(X[9, 0], "heavy").to_excel("a.xlsx", index=False)
    assert "row 11, column 'mass'" in complaint("train", "a.xlsx", "--missing", "drop")


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.csv.zip", "a.csv.xz", "a.arff"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(name):
    complaint("train", write([HEADER, *ROWS], name))


def test_a_file_that_unpacks_too_far_is_refused():
    write(gzip.compress(b"0" * 2**24) * 9, "a.csv.gz")
    with (
        zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as book,
        book.open("sheet", "w") as sheet,
    ):
        for _ in range(9):
            sheet.write(b"0" * 2**24)
    far = pytest.importorskip("openpyxl").Workbook()
    far.active["A1"] = far.active["XFD1048576"] = 1
    far.save("b.xlsx")
    for name in ("a.csv.gz", "a.xlsx", "b.xlsx"):
        assert "more than the limit" in complaint("train", name)
    assert not list(Path().glob("*.fsvm"))


def test_header_rows_are_joined_or_dropped():
    body = as_text([[*row[:2], row[4]] for row in ROWS])
    assert train("mass,tilt,kind\nkg,deg,\n" + body)["features"] == ["mass", "tilt"]
    assert train("Tokyo,Tokyo,\nmass,tilt,kind\n" + body, "--header")["features"] == [
        "Tokyo mass",
        "Tokyo tilt",
    ]


def test_spaces_with_a_tab_and_cells_with_line_breaks():
    lines = [f'{a}   {b}  {c}\t"{city}"' for a, b, c, city, _ in ROWS]
    assert train("\n".join(lines))["n_features"] == 3
    noted = FRAME.dropna().assign(city=lambda frame: frame["city"] + ",\nnear, or far")
    assert train(noted.to_csv(index=False))["n_samples"] == 58
    rows = [list(row) for row in ROWS]
    rows[3][3], rows[6][3] = '"York', 'York"'
    assert "row 5, column 'city': a quote" in complaint("train", write([HEADER, *rows]))


def test_only_a_counter_is_left_out_for_counting():
    rows = [[k, k, *row] for k, row in enumerate(ROWS)]
    result = run("train", write([["No.", "dose", *HEADER], *rows]), *PLAIN)
    assert "No. (row names" in result.out
    assert "'dose' counts up" in result.err


def test_free_text_becomes_tf_idf():
    random = np.random.default_rng(0)
    texts = [" ".join([*(f"w{k}" for k in random.integers(40, size=7)), label]) for label in LABEL]
    said = train([["text", "verdict"], *zip(texts, LABEL, strict=True)], "--gamma", 1)
    assert said["free_text"] == ["text"]
    assert said["cv_score"] > said["held_out"]["baseline"] + 0.2
    rows = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    expected = sklearn.svm.SVC(gamma=1, tol=1e-9).fit(rows, LABEL).decision_function(rows)
    assert_allclose(
        facts("predict", "model", "data.csv", "--scores")["scores"], expected, atol=1e-3
    )
    assert list(facts("explain", "model", "data.csv")["importance"]) == ["text"]
    for name in ("m.c", "m.model", *(["m.onnx"] if find_spec("onnxruntime") else [])):
        assert "text" in complaint("export", "model", "-o", name)
    short = write(
        [
            ["text", "verdict"],
            *((text[-16:], label) for text, label in zip(texts, LABEL, strict=True)),
        ]
    )
    assert "--free-text 'text'" in complaint("train", short)
    assert facts("train", short, "--free-text", "text", *PLAIN)["free_text"] == ["text"]


def test_a_polars_frame_is_taken_as_one_of_pandas():
    polars, table = pytest.importorskip("polars"), FRAME[HEADER[:4]]
    theirs = polars.DataFrame(
        {name: [None if pd.isna(v) else v for v in cells] for name, cells in table.items()}
    )
    first, second = (
        io.TableModel(SVC(), missing="median").fit(each, LABEL) for each in (table, theirs)
    )
    assert_allclose(second.decision_function(theirs), first.decision_function(table))


def test_sparse_columns_keep_their_sizes_unless_their_units_differ():
    rows = sp.random(60, 30, 0.2, "csr", random_state=0)
    assert_allclose(io.TableModel(SVC()).fit(rows, LABEL).prepare(rows).toarray(), rows.toarray())
    rows = rows @ sp.diags([1e4] + [1] * 29)
    prepared = io.TableModel(SVC()).fit(rows, LABEL).prepare(rows)
    assert_allclose(prepared.sum(axis=0), rows.getnnz(axis=0))


def test_multilabel_libsvm_data():
    bits = np.column_stack([SIGNAL > 0, X[:, 1] > 0, X[:, 2] > 6]).astype(int)
    dump_svmlight_file(X, bits, "data.svm", multilabel=True, zero_based=False)
    assert facts("train", "data.svm", "-o", "model")["outputs"] == ["0", "1", "2"]
    said = facts("predict", "model", "data.svm")
    assert said["score"] == (np.array(said["predictions"]) == bits).all(axis=1).mean() > 0.7
    assert facts("evaluate", "model", "data.svm")["accuracy"] == pytest.approx(said["score"])


def test_a_precomputed_kernel_is_refused_by_name():
    dump_svmlight_file(np.column_stack([1 + np.arange(60), X @ X.T]), SIGNAL > 0, "gram")
    assert "precomputed kernel" in complaint("train", "gram")


def test_a_range_file_beside_a_model_scales_raw_data_only():
    scaled, low, high = minmax_scale(X, (-1, 1)), X.min(axis=0), X.max(axis=0)
    io.save_libsvm(model := SVR().fit(scaled, SIGNAL), "data.model")
    write("x\n-1 1\n" + as_text(zip((1, 2, 3), low, high, strict=True), " "), "data.range")
    for name, rows in (("raw", X), ("scaled", scaled)):
        dump_svmlight_file(rows, SIGNAL, name, zero_based=False)
        result = run("predict", "data.model", name)
        assert_allclose(np.array(result.out.split(), float), model.predict(scaled))
        assert f"the data is {name}" in result.err
    write("y\n0 1\n10 30\n" + Path("data.range").read_text(), "both")
    found = facts("predict", "data.model", "raw", "--range", "both")["predictions"]
    assert_allclose(found, 10 + 20 * model.predict(scaled))
    assert_allclose(
        facts("predict", "data.model", "raw", "--no-range")["predictions"], model.predict(X)
    )
