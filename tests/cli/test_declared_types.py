"""ARFF, Parquet and workbooks say what their columns hold, and that counts before any rule."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from command_line import PLAIN, SIGNAL, X, as_text, complaint, facts, run, write
from numpy.testing import assert_allclose

from fastsvm.io import load

A, STATE = X[:, 1], np.where(SIGNAL > 0, "on", "off")


def arff(second, cells, tail=""):
    head = (
        f"@relation r\n@attribute a numeric\n@attribute {second}\n@attribute s {{on,off}}\n@data\n"
    )
    rows = zip(A, np.resize(cells, 60), np.char.add(STATE, np.resize(tail, 60)), strict=True)
    return write(head + as_text(rows), "a.arff")


def train(name, *options):
    return facts("train", name, "-o", "model", *PLAIN, *options)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ("4,1,9", ["1", "4", "9"]),
        ("NA,None,na", ["NA", "None", "na"]),
        (r"""'\'(0-1]\'',"it's",'5\%'""", ["'(0-1]'", "5%", "it's"]),
    ],
)
def test_nominal_values_are_categories_as_they_stand(values, words):
    said = train(arff(f"b {{{values}}}", values.split(",")))
    assert (said["categories"], said["n_filled"]) == ({"b": words}, 0)
    result = run("predict", "model", "a.arff")
    assert (result.status, "warning" in result.err) == (0, False)


@pytest.mark.parametrize("form", ["arff", "parquet"])
def test_a_declared_class_is_never_regressed_on(form):
    labels = np.arange(60) % 30
    name = arff(f"b {{{','.join(map(str, range(30)))}}}", labels)
    if form == "parquet":
        pd.DataFrame({"a": A, "b": pd.Categorical(labels)}).to_parquet(name := "a.parquet")
    assert train(name, "--target", "b", "--cv", 0)["classes"] == [str(k) for k in range(30)]
    assert train(name, "--target", "b", "--task", "regress")["task"] == "regress"


def test_arff_weights_count_in_the_fit_and_in_the_score():
    train(arff("b real", X[:, 2], [",{5}", ""]), "--no-scale", "--gamma", 0.5, "--cv", 0)
    weight = np.resize([5, 1], 60)
    peer = sklearn.svm.SVC(gamma=0.5, tol=1e-9).fit(X[:, 1:], STATE, weight)
    found = facts("predict", "model", "a.arff", "--scores")["scores"]
    assert_allclose(found, peer.decision_function(X[:, 1:]), atol=2e-3)
    accuracy = facts("evaluate", "model", "a.arff")["accuracy"]
    assert accuracy == pytest.approx(peer.score(X[:, 1:], STATE, weight))


@pytest.mark.parametrize(
    ("second", "cells", "message"),
    [
        ("b real", ["1", "2,3"], "row 7 has 4 cells, and 3 attributes"),
        ("b real", ["1", "x"], "row 7, column 'b': 'x' is not a number"),
        ("b {p,q}", ["p", "r"], "row 7, column 'b': 'r' is not declared"),
        ("b relational", ["1"], "line 3 of this ARFF file"),
        ("b real", ["{0 1, 3 1} %"], "row 6 has"),
    ],
)
def test_a_fault_in_arff_is_named(second, cells, message):
    assert message in complaint("train", arff(second, cells))


def test_dates_of_any_form_are_left_out():
    assert train(arff('b date "yyyyMMdd"', ["20240105", "20240106"]))["dates"] == ["b"]


def test_the_index_of_parquet_only_names_the_rows():
    index = pd.Index(X[:, 0], name="mass")
    pd.DataFrame({"a": A, "state": STATE}, index).to_parquet("a.parquet")
    said = train("a.parquet")
    assert (said["features"], said["row_names"]) == (["a"], ["mass"])
    ids = facts("predict", "model", "a.parquet", "--id", "mass")["ids"]
    assert_allclose(np.array(ids, float), X[:, 0])
    assert train("a.parquet", "--keep", "mass")["features"] == ["mass", "a"]


@pytest.mark.parametrize("form", ["duration", "time", "parquet"])
def test_durations_are_seconds(form):
    seconds = np.round(X[:, 0])
    spans = [dt.timedelta(seconds=each) for each in seconds]
    if form == "parquet":
        pd.DataFrame({"lap": spans, "state": STATE}).to_parquet(name := "a.parquet")
    else:
        book = pytest.importorskip("openpyxl").Workbook()
        spans = spans if form == "duration" else [(dt.datetime.min + s).time() for s in spans]
        for row in [("lap", "state"), *zip(spans, STATE, strict=True)]:
            book.active.append(row)
        book.save(name := "a.xlsx")
    train(name)
    assert load("model").centre_ == pytest.approx([seconds.mean()])
