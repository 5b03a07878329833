"""`fastsvm train` builds what a scikit-learn pipeline would, and says what it decided."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from command_line import (
    CITY,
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
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from fastsvm.io import load

NUMBERS = np.column_stack([X, 1000 + 80 * SIGNAL]).tolist()


def peer_regressor():
    svr = make_pipeline(StandardScaler(), sklearn.svm.SVR(tol=1e-9))
    return TransformedTargetRegressor(svr, transformer=StandardScaler())


def test_a_plain_svm_needs_only_its_kernel():
    result = run("train", write([[*row[:3], row[4]] for row in ROWS], "plain.csv"), *PLAIN)
    peer = make_pipeline(StandardScaler(), sklearn.svm.SVC()).fit(X, LABEL)
    said = dict(line.split("  ", 1) for line in result.out.splitlines() if line)
    said = {heading: text.strip() for heading, text in said.items()}
    assert (result.status, result.err) == (0, "")
    assert said["task"] == "classify, 2 classes: bad, très bon"
    assert (said["target"], said["saved"]) == ("column 4", "plain.fsvm")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    held_out = np.mean(cross_val_predict(peer, X, LABEL, cv=folds) == LABEL)
    assert said["accuracy"].startswith(f"{held_out:.1%} (always answering très bon")
    assert "training" not in result.out
    assert said["support vectors"] == str(len(peer[-1].support_))
    assert said["certificate"].startswith("converged, KKT violation")
    assert load("plain.fsvm").predict(X).tolist() == peer.predict(X).tolist()


def test_text_columns_are_one_hot_encoded():
    said = train([HEADER, *ROWS])
    rows = np.column_stack([scale(X), CITY[:, None] == np.unique(CITY)])
    peer = sklearn.svm.SVC(tol=1e-9).fit(rows, LABEL)
    assert (said["n_samples"], said["n_features"], said["converged"]) == (60, 4, True)
    found = load("model").estimator_.decision_function(rows)
    np.testing.assert_allclose(found, peer.decision_function(rows), atol=1e-3)


def test_regression_scales_its_target_and_prepares_inside_each_fold():
    rows = np.array(NUMBERS)
    rows[0, 1] = 500  # it would distort every fold's scale, if it leaked
    said = train(rows.tolist(), "--cv", 4)
    features, y = rows[:, :3], rows[:, 3]
    folds = KFold(4, shuffle=True, random_state=0)
    held_out = cross_val_predict(peer_regressor(), features, y, cv=folds)
    assert said["task"] == "regress"
    assert said["cv_score"] == pytest.approx(r2_score(y, held_out), abs=1e-4)
    expected = peer_regressor().fit(features, y).score(features, y)
    assert said["training_score"] == pytest.approx(expected, abs=1e-4)


def test_tuning_finds_a_wiggle_that_the_defaults_miss():
    curve = [[x, np.sin(6 * x)] for x in np.linspace(-3, 3, 80)]
    assert train(curve)["training_score"] < 0.3
    tuned = train(curve, "--tune", "--search", "grid", "--C", 8, "--epsilon", 0.01)
    assert tuned["training_score"] > 0.99
    assert tuned["tuned"]["epsilon"] == 0.01


def test_outliers_need_no_target():
    said = train(X.tolist(), "--task", "outliers", "--nu", 0.1)
    assert (said["n_features"], said["target"]) == (3, None)
    assert said["training_score"] >= 0.9
    assert run("predict", "model", write("1500,0,5\n9000,9,50\n")).out == "1\n-1\n"


@pytest.mark.parametrize(
    ("targets", "task"),
    [([1, 2, 3] * 20, "classify"), (range(60), "regress"), ([0.5, 1.5, 2] * 20, "regress")],
)
def test_the_task_follows_the_target(targets, task):
    assert train([[*x, y] for x, y in zip(X, targets, strict=True)])["task"] == task


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(7, 67)),
        ("n", range(1, 61)),
        ("Sample", range(1001, 1061)),
        ("patient_id", [7 * (i // 2) for i in range(60)]),
        ("Patient ID", [f"p{i // 2}" for i in range(60)]),
        ("PatientID", range(900, 780, -2)),
        ("who", [f"p{i}" for i in range(60)]),
    ],
)
def test_row_names_are_left_out_and_named(name, cells):
    table = [[cell, *row] for cell, row in zip([name, *cells], [HEADER, *ROWS], strict=True)]
    said = train(table)
    assert (said["row_names"], said["features"]) == ([name or "column 1"], HEADER[:4])
    assert train(table, "--keep", 1)["n_features"] == 5


def test_years_are_a_feature():
    assert train([[1960 + at, *row] for at, row in enumerate(ROWS)])["n_features"] == 5


def test_names_that_recur_and_a_counter_in_any_place_do_not_leak():
    patients = np.random.RandomState(0).randint(2, size=120).repeat(3)
    noise = np.random.RandomState(1).normal(size=360)
    rows = [[f"p{at // 3}", at + 1, noise[at], label] for at, label in enumerate(patients)]
    said = train([["who", "n", "noise", "ill"], *rows], "--cv", 3, "--C", 100, "--no-probability")
    assert (said["row_names"], said["features"]) == (["who", "n"], ["noise"])
    assert said["cv_score"] < 0.6


@pytest.mark.parametrize(
    "form",
    [
        *("2024-01-{:02}", "{}/1/2024", "1/{}/24", "{:02}.01.2024", "{} Jan 2024", "{}-Jan-24"),
        *('"Friday, January {}, 2024"', "1/{}/2024 12:30", "2024-01-{:02}T08:00:00Z", "2024-{:02}"),
    ],
)
def test_dates_are_left_out_and_named(form):
    table = [["day", *HEADER], *([form.format(at % 9 + 1), *row] for at, row in enumerate(ROWS))]
    plain = train([HEADER, *ROWS], "--no-probability")
    assert train(table, "--no-probability") == plain | {"dates": ["day"]}
    assert facts("predict", "model", "data.csv")["score"] == plain["training_score"]
    assert len(train(table, "--keep", "day", "--no-probability")["categories"]["day"]) == 9


def test_columns_are_chosen_by_name_or_position():
    said = train([HEADER, *ROWS], "--target", "City", "--ignore", 1, "--ignore", "tilt")
    assert (said["target"], said["features"]) == ("city", ["größe", "verdict"])
    assert "Did you mean 'verdict'?" in complaint("train", "data.csv", "--target", "verdikt")


def test_missing_values_stop_the_run_unless_told_otherwise():
    rows = [list(row) for row in ROWS]
    rows[3][1], rows[8][3], rows[9][4] = "?", "", "NA"
    write([HEADER, *rows])
    assert "row 5, column 'tilt': the value is missing" in complaint("train", "data.csv", *PLAIN)
    assert train([HEADER, *rows], "--missing", "drop")["n_samples"] == 57

    filled = train([HEADER, *rows], "--missing", "median")
    rows[3][1] = np.median(np.delete(X[:, 1], [3, 9]))
    rows[8][3] = max(set(CITY), key=np.delete(CITY, [8, 9]).tolist().count)
    by_hand = train([HEADER, *rows[:9], *rows[10:]])
    assert (filled["n_dropped"], filled["n_filled"], by_hand["n_filled"]) == (1, 2, 0)
    for key in ("kernel", "n_support", "training_score", "kkt_violation"):
        assert filled[key] == by_hand[key]


def test_sparse_data_stays_sparse_and_is_standardised():
    rows = np.column_stack([X, np.where(SIGNAL > 1, SIGNAL, 0)])
    dump_svmlight_file(rows, SIGNAL > 0.3, "data.svm", zero_based=False)
    assert facts("train", "data.svm", "-o", "model", "--gamma", 0.3)["n_features"] == 4
    model = load("model")
    peer = sklearn.svm.SVC(gamma=0.3, tol=1e-9).fit(scale(rows), SIGNAL > 0.3)
    assert sp.issparse(model.estimator_.support_vectors_)
    assert model.prepare(sp.csr_matrix(rows)).nnz <= np.count_nonzero(rows) + 1
    expected = peer.decision_function(scale(rows))
    np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-3)


def test_a_huge_feature_index_costs_nothing_or_is_refused():
    assert train("1 1:1 100000000:1\n2 2:1\n")["n_features"] == 100_000_000
    assert Path("model").stat().st_size < 20_000
    assert run("predict", "model", "data.csv").out == "1\n2\n"
    message = complaint("train", write("1 1:1\n\n2 2000000000:1\n"))
    assert "line 3: a feature index is above the limit" in message


@pytest.mark.parametrize(
    ("columns", "options", "text"),
    [
        ([0, 1, 4], [], "très bon is above 0"),
        ([0, 1, 3], [], "Predicted class"),
        ([0, 1, 3, 2], [], "Predicted"),
        ([0, 1, 2], ["--task", "outliers"], "outliers are below 0"),
    ],
)
def test_the_picture_suits_the_model(columns, options, text):
    pytest.importorskip("matplotlib")
    train([[row[at] for at in columns] for row in [HEADER, *ROWS]], "--plot", "fit.svg", *options)
    assert text in Path("fit.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--nu", 0.2], "--nu is for --task outliers"),
        (["--degree", 2], "the rbf kernel has no --degree"),
        (["--cv", 61], "more folds than the 60 rows"),
        (["--task", "regress"], "holds text"),
        (["--target", "mass", "--task", "classify"], "too many for classes"),
        (["--plot", "no/folder.png"], "no/folder.png: No such file"),
        (["--plot", "fit.doc"], "must end in .png"),
    ],
)
def test_a_failed_run_leaves_the_old_model(options, message):
    write("old", "model")
    assert message in complaint("train", write([HEADER, *ROWS]), "-o", "model", *PLAIN, *options)
    assert (Path("model").read_text(), sorted(os.listdir())) == ("old", ["data.csv", "model"])


def test_no_file_is_overwritten_unasked():
    write("old", "data.fsvm")
    assert facts("train", write(ROWS), *PLAIN)["model"] == "data-2.fsvm"
    assert "would overwrite" in complaint("train", "data.csv", "-o", "./data.csv")
    assert Path("data.fsvm").read_text() == "old"
    assert Path("data.csv").read_text(encoding="utf-8") == as_text(ROWS)


def test_a_missing_package_names_its_extra(monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith(("fastsvm.cli.", "fastsvm.table.read."))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert 'pip install "fastsvm[cli]"' in complaint("train", write(ROWS))


def test_inspect_agrees_with_train():
    trained = train([HEADER, *ROWS], "--C", 4, "--balanced")
    inspected = facts("inspect", "model")
    assert inspected == {key: trained[key] for key in inspected}
    assert inspected["parameters"] == {"C": 4}
    assert "1 one-hot encoded: city (3)" in run("inspect", "model").out
    assert "not a fastsvm model file" in complaint("inspect", "data.csv")


@pytest.mark.skipif("FASTSVM_DATA" not in os.environ, reason="needs real data")
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("sonar.csv", [], ("classify", 208, 60)),
        ("breast-cancer-wisconsin.csv", ["--missing", "drop"], ("classify", 683, 9)),
        ("iris_index_label_first.csv", ["--target", "species"], ("classify", 150, 4)),
        ("winequality-red_semicolon.csv", ["--task", "regress"], ("regress", 1599, 11)),
        ("descriptors_with_logS.csv", ["--target", "logS"], ("regress", 1290, 200)),
        ("heart_scale", [], ("classify", 270, 13)),
        ("svmguide2", [], ("classify", 391, 20)),
    ],
)
def test_real_files(name, options, expected):
    path = Path(os.environ["FASTSVM_DATA"], "text", name)
    said = facts("train", path, "-o", "model", *options, *PLAIN)
    assert (said["task"], said["n_samples"], said["n_features"]) == expected
    assert facts("predict", "model", path)["score"] == pytest.approx(said["training_score"])


@pytest.mark.parametrize("tune", [[], ["--tune", "--epsilon", 0.01, "--C", 100]])
def test_copies_of_a_row_do_not_flatter_a_regression(tune):
    """The target is noise, which only a row's own copy could predict."""
    rows = np.random.default_rng(0).normal(size=(40, 4)).round(3).tolist()
    options = tune or ["--C", 100, "--gamma", 10]
    assert train([["a", "b", "c", "y"], *rows * 3], *options)["held_out"]["r2"] < 0.2


def test_several_labels_are_tuned_together():
    values = np.random.default_rng(0).normal(size=(90, 2)).round(3)
    rows = [[a, b, int(a > 0), int(a * b > 0)] for a, b in values]
    found = train(
        [["a", "b", "p", "q"], *rows], "--target", "p", "--target", "q", "--tune", "--cv", 0
    )
    assert found["training_score"] > 0.9
