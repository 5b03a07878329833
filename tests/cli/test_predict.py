"""`fastsvm predict` finds the model's columns, and writes one safe prediction a row."""

import csv
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import (
    CITY,
    HEADER,
    LABEL,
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
from sklearn.metrics import r2_score

import fastsvm as fs
from fastsvm import io
from fastsvm.cli import sparse
from fastsvm.table.read import delimited

FRAME = pd.DataFrame(X, columns=HEADER[:3]).assign(city=CITY)


@pytest.fixture
def expected():
    train([HEADER, *ROWS])
    return io.load("model").predict(FRAME).tolist()


def split_after(monkeypatch, characters):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", characters)
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)


def predictions(content, *options):
    result = run("predict", "model", write(content, "new.csv"), *options)
    assert result.status == 0, result.err
    return result.out.splitlines()


def test_results_go_to_stdout_and_the_score_beside_them(expected):
    score = f"accuracy  {np.mean(expected == LABEL):.2%} on 60 rows\n"
    assert run("predict", "model", "data.csv") == (0, "\n".join(expected) + "\n", score)
    assert run("predict", "model", "data.csv", "-o", "out.csv") == (0, score, "")
    assert Path("out.csv").read_text(encoding="utf-8").splitlines() == expected
    assert predictions(ROWS, "-o", "-") == expected


def test_columns_are_matched_by_name_or_else_by_place(expected):
    shuffled = [["x", *row[3::-1]] for row in [[name.title() for name in HEADER], *ROWS]]
    assert predictions(shuffled) == expected
    assert predictions(ROWS) == predictions([row[:4] for row in ROWS]) == expected
    assert predictions([[f"r{at}", *row[:4]] for at, row in enumerate(ROWS)]) == expected
    assert predictions([ROWS[0][:4]]) == expected[:1]
    assert facts("predict", "model", "new.csv")["score"] is None
    lacking = write([row[1:] for row in [HEADER, *ROWS]])
    assert "the header lacks: 'mass'" in complaint("predict", "model", lacking)
    narrow = write([row[:2] for row in ROWS])
    assert "has 2 columns, and the model has 4" in complaint("predict", "model", narrow)


def test_a_target_that_came_first_may_be_left_out():
    train([[row[4], *row[:3]] for row in ROWS], "--target", 1)
    assert predictions(X.tolist()) == io.load("model").predict(X).tolist()


@pytest.mark.parametrize("first", ["{}", "p{}", "2024-01-{:02}"])
def test_a_column_that_was_left_out_is_not_taken_for_a_feature(first):
    rows = [[first.format(at + 1), *row[:3], int(row[4] == "bad")] for at, row in enumerate(ROWS)]
    train(rows)
    expected = predictions(rows)[20:23]
    assert predictions([row[:-1] for row in rows[20:23]]) == expected
    assert predictions([row[1:-1] for row in rows[20:23]]) == expected


@pytest.mark.parametrize(
    ("cell", "options"), [("{} is one of many words", []), ("p{}", ["--keep", 1])]
)
def test_a_first_column_of_new_texts_is_not_taken_for_row_names(cell, options):
    def rows(first):
        return [
            [cell.format(first + at), *row[:3], int(row[4] == "bad")] for at, row in enumerate(ROWS)
        ]

    train(rows(100), "--no-header", *options)
    new = pd.DataFrame(rows(500), columns=list("12345"))
    said = facts("predict", "model", write(rows(500)), "--no-header")
    assert said["score"] == io.load("model").score(new, new["5"])


def test_a_table_that_fits_in_two_ways_is_refused():
    train([[at, *row] for at, row in enumerate(X.tolist())])
    assert "may lack either the target" in complaint("predict", "model", write("61,1500,0\n"))


def test_a_feature_may_count_upwards():
    train(X.tolist())
    rows = [[x, 0] for x in range(1, 7)]
    assert predictions(rows) == list(map(str, io.load("model").predict(rows).tolist()))


def test_labels_are_scored_by_value():
    train([[x + 0.5, (0.5, 1.5)[x > 0]] for x in (-3, -2, 2, 3)])
    assert facts("predict", "model", write("-2,5;0,50\n2,5;1,50\n"))["score"] == 1


def test_words_match_despite_their_typing_and_new_ones_draw_a_warning(expected):
    assert predictions([HEADER, *([*row[:3], row[3].upper(), row[4]] for row in ROWS)]) == expected
    result = run("predict", "model", write("1500,0,5,Oslo\n"))
    assert "row 1, column '4': 'Oslo' was not in the training data" in result.err


@pytest.mark.parametrize(
    "labels", [("+1", "-1"), ("01", "10"), ("1.0", "2.0"), ("0.50", "1.5"), ("FALSE", "TRUE")]
)
def test_labels_keep_their_spelling(labels):
    train([[x + 0.5, labels[x > 0]] for x in (-3, -2, 2, 3) * 5])
    assert predictions("-2.5\n2.5\n") == list(labels)


@pytest.mark.parametrize("label", ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)"])
def test_a_label_never_becomes_a_formula(label):
    train([[x + 0.5, label if x > 0 else '"a;=2,""b"""'] for x in (-3, -2, 2, 3)])
    header, *rows = csv.reader(predictions("-2.5\n2.5\n", "--probability"))
    assert [row[0] for row in rows] == ['a;=2,"b"', f"'{label}"]
    assert header == ["prediction", f"'{label}", 'a;=2,"b"']
    assert facts("predict", "model", "new.csv")["predictions"][1] == label


def test_probabilities_have_a_column_for_each_class(expected):
    run("predict", "model", "data.csv", "--probability", "-o", "out.csv")
    written, true = pd.read_csv("out.csv"), io.load("model").predict_proba(FRAME)
    assert written.pop("prediction").tolist() == expected
    np.testing.assert_allclose(written[["bad", "très bon"]], true, rtol=1e-5)
    said = facts("predict", "model", "data.csv", "--probability")
    np.testing.assert_allclose(said["probabilities"], true, rtol=1e-5)
    train(ROWS, "--no-probability")
    assert "no probabilities" in complaint("predict", "model", "data.csv", "--probability")


def test_a_row_with_a_gap_keeps_its_place(expected):
    rows = [ROWS[0], ["?", *ROWS[1][1:]], ROWS[2]]
    assert "row 2, column '1': the value is missing" in complaint("predict", "model", write(rows))
    assert predictions(rows, "--missing", "drop") == [expected[0], '""', expected[2]]
    assert predictions([rows[1]], "--missing", "drop") == ['""']
    only_a_word = ["", "", "", ROWS[0][3], ""]
    assert predictions([only_a_word, ROWS[0]], "--missing", "drop") == ['""', expected[0]]
    filled = FRAME[:3].assign(mass=[X[0, 0], np.median(X[:, 0]), X[2, 0]])
    assert predictions(rows, "--missing", "median") == io.load("model").predict(filled).tolist()


def test_the_score_adds_up_over_chunks(monkeypatch):
    y = 1e9 + SIGNAL
    train(np.column_stack([X, y]).tolist())
    split_after(monkeypatch, 3000)
    order = np.repeat(np.argsort(y), 6)
    said = facts("predict", "model", write(np.column_stack([X, y])[order].tolist()))
    assert said["n_scored"] == 360
    assert said["score"] == pytest.approx(r2_score(y[order], said["predictions"]), abs=1e-6)


def test_memory_does_not_grow_with_the_file(expected, monkeypatch):
    split_after(monkeypatch, 60_000)
    peaks = []
    for copies in (200, 600):
        write(as_text([HEADER]) + as_text(ROWS) * copies)
        tracemalloc.start()
        assert facts("predict", "model", "data.csv", "-o", "out.csv")["n_samples"] == 60 * copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_late_fault_leaves_the_old_output(expected, monkeypatch):
    split_after(monkeypatch, 3000)
    write([HEADER, *ROWS * 5, ["oops", *ROWS[0][1:]]])
    assert "row 302" in complaint("predict", "model", "data.csv", "-o", write("old", "out.csv"))
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["data.csv", "model", "out.csv"]


def test_a_long_row_is_found_at_the_start_of_a_chunk(expected, monkeypatch):
    split_after(monkeypatch, 3000)
    write([*(ROWS * 2)[:100], [*ROWS[0], 1, 2], *ROWS])
    assert "row 101 has " in complaint("predict", "model", "data.csv", "-o", "out.csv")


@pytest.mark.parametrize("base", [0, 1])
def test_sparse_files_may_use_fewer_or_more_features(base, monkeypatch):
    monkeypatch.setattr(sparse, "CHUNK_CHARACTERS", 1)
    train("".join(f"+{c} qid:7 {c + base}:1 # note\n" for c in (0, 1, 2) * 2), "--C", 100)
    assert predictions(f"# c\n0 {1 + base}:1\n") == ["+1"]
    result = run("predict", "model", write(f"2 {2 + base}:1 9:5\n0 {base}:1\n"))
    assert (result.out, "are ignored" in result.err) == ("+2\n+0\n", True)
    if base:
        assert "line 1 has a feature 0" in complaint("predict", "model", write("1 0:1\n"))


def test_a_libsvm_model_counts_features_that_it_never_saw():
    header = "svm_type epsilon_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n"
    write(header + "2 1:1 \n", "model")
    found = np.array(predictions("0 1:1\n0 1:1 5:1\n"), dtype=float)
    np.testing.assert_allclose(found, [2, 2 / np.e])
    said = facts("inspect", "model")
    assert (said["converged"], said["imported_from"], said["parameters"]) == (None, "LIBSVM", {})


@pytest.mark.parametrize("rows", [X, FRAME[HEADER[:3]]], ids=["array", "frame"])
def test_a_model_saved_from_python_predicts_too(rows):
    model = fs.SVC().fit(rows, LABEL)
    io.save(model, "model")
    said = facts("predict", "model", write([[*row[:3], row[4]] for row in [HEADER, *ROWS]]))
    assert said["predictions"] == model.predict(rows).tolist()
    assert said["score"] == pytest.approx(model.score(rows, LABEL))
    io.save(fs.SVC(), "model")
    assert "before any fit" in complaint("predict", "model", "data.csv")
