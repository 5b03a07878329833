"""Where a wrong guess would be silent, a command stops, and its advice works."""

import shlex

import numpy as np
import pandas as pd
import pytest
from command_line import LABEL, PLAIN, SIGNAL, X, as_text, complaint, facts, run, train, write
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import minmax_scale, scale

from fastsvm import SVC, SVR, AutoSVC, io

Y = np.where(SIGNAL > 0, 1, -1)


def table(**columns):
    return write(pd.DataFrame(columns).to_csv(index=False))


def test_data_that_may_be_raw_or_scaled_needs_an_option():
    scaled = minmax_scale(X)
    io.save_libsvm(model := SVR().fit(scaled, SIGNAL), "d.scale.model")
    write("x\n0 1\n1 0 16\n2 0 16\n3 0 16\n", "d.range")
    dump_svmlight_file(scaled, SIGNAL, "d.scale", zero_based=False)
    for command in "predict", "evaluate", "explain":
        said = complaint(command, "d.scale.model", "d.scale")
        assert "--range 'd.range' if they are raw, or --no-range" in said
    for options, rows in (["--no-range"], scaled), (["--range", "d.range"], scaled / 16):
        found = facts("predict", "d.scale.model", "d.scale", *options)["predictions"]
        assert_allclose(found, model.predict(rows))


def test_the_scale_files_of_e1071_are_applied():
    y = 40 + 3 * SIGNAL
    io.save_libsvm(model := SVR().fit(scale(X), scale(y)), "R.svm")
    write(as_text(zip(X.mean(0), X.std(0), strict=True), " "), "R.scale")
    assert "R.yscale" in complaint("predict", "R.svm", write(X.tolist()))
    write(f"{y.mean()} {y.std()}\n", "R.yscale")
    found = facts("predict", "R.svm", "data.csv")["predictions"]
    assert_allclose(found, y.mean() + y.std() * model.predict(scale(X)))
    write("1 2\n", "R.scale")
    assert "1 of the model's 3 features" in complaint("predict", "R.svm", "data.csv")


@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_a_model_without_names_is_not_matched_against_the_header(estimator):
    io.save_libsvm(model := estimator(gamma=1e-5).fit(X, Y), "m")
    a, b, c = X.T
    assert "--target" in complaint("predict", "m", table(kind=Y, a=a, b=b, c=c))
    said = facts("predict", "m", "data.csv", "--target", "kind")
    assert said["score"] == pytest.approx(model.score(X, Y))
    assert facts("predict", "m", table(a=a, b=b, c=c, label=Y)) == said
    assert "--target" in complaint("predict", "m", table(label=Y, a=a, b=b))
    assert "'id' for a feature" in complaint("predict", "m", table(id=9 * a, a=a, b=b))
    ids = facts("predict", "m", table(id=9 * a, a=a, b=b, c=c), "--id", "id")
    assert ids["predictions"] == said["predictions"]
    assert "out of order" in complaint("predict", "m", table(x3=c, x1=a, x2=b))
    assert facts("predict", "m", table(x=a, y=b, z=c))["predictions"] == said["predictions"]


@pytest.mark.parametrize("label", ["", "? "])
def test_libsvm_rows_need_no_labels(label):
    pairs = [f"1:{a} 2:{b}\n" for a, b, _ in X]
    train("".join(f"{y} {row}" for y, row in zip(Y, pairs, strict=True)))
    said = facts("predict", "model", write("".join(label + row for row in pairs), "new"))
    assert said["predictions"] == facts("predict", "model", "data.csv")["predictions"]
    assert said["score"] is None


def test_new_data_must_have_the_unit_of_training():
    kilos, pounds = (
        pd.DataFrame({"mass": [f"{x:.0f} {u}" for x in X[:, 0]], "b": X[:, 1]})
        for u in ("kg", "lb")
    )
    train(kilos.assign(y=LABEL).to_csv(index=False))
    io.save(automatic := AutoSVC(n_jobs=1).fit(kilos, LABEL), "automatic")
    for name in "model", "automatic":
        assert "numbers in 'kg'" in complaint("predict", name, table(**pounds))
        plain = facts("predict", name, table(mass=X[:, 0].round(), b=X[:, 1]))
        assert facts("predict", name, table(**kilos)) == plain
    with pytest.raises(ValueError, match="numbers in 'kg'"):
        automatic.predict(pounds)


def test_a_number_that_lacks_its_per_cent_sign_is_refused():
    facts("train", table(rate=[f"{x:.0f}%" for x in 9 * X[:, 2]], y=Y), "-o", "model", *PLAIN)
    assert "per cent in 'rate'" in complaint("predict", "model", table(rate=[70]))
    assert facts("predict", "model", table(rate=[0.7])) == facts(
        "predict", "model", table(rate=["70%"])
    )


def test_names_and_classes_with_numbers_in_them_stay_words():
    terms, years = np.where(Y > 0, "36 months", "60 months"), np.resize(["1 year", "2 years"], 60)
    columns = {"who": [f"rig {k}" for k in range(60)], "code": np.resize(["3G", "4G"], 60)}
    columns["bill"] = [f"INV {k}" for k in range(1001, 1061)]
    said = facts("train", table(**columns, years=years, y=terms), "-o", "model", *PLAIN)
    assert (said["row_names"], list(said["categories"])) == (["who", "bill"], ["code", "years"])
    assert io.load("model").classes_.tolist() == ["36 months", "60 months"]


def test_a_row_of_totals_stops_a_score_and_is_named_among_predictions():
    rows = np.abs(np.column_stack([X, SIGNAL]))
    train(rows.tolist())
    content = write([*rows[:9].tolist(), rows.sum(axis=0), *rows[9:].tolist()])
    for command in ["train"], ["evaluate", "model"], ["explain", "model"]:
        assert "row 10 sums up" in complaint(*command, content)
    assert facts("evaluate", "model", content, "--no-totals")["n_scored"] == 61
    result = run("predict", "model", content)
    assert (len(result.out.split()), "row 10 sums up" in result.err) == (61, True)


def test_every_column_at_fault_is_named():
    columns = {name: np.where(np.arange(60) == k, "x", X[:, 0]) for k, name in enumerate("pq", 5)}
    said = complaint("train", table(**columns, r=np.resize(["a", "a", "A"], 60), y=Y))
    assert all(f"column {name!r}" in said for name in "pqr")
    gaps = {name: np.where(np.arange(60) == 5, np.nan, X[:, 0]) for name in "pqr"}
    assert "'p': the value is missing, and so are some in 'q', 'r'" in complaint(
        "train", table(**gaps, y=Y), *PLAIN
    )


@pytest.mark.parametrize("name", ["it's $(x)", "-a b"])
def test_advice_is_a_command_that_works_and_keeps_a_name_as_text(name):
    content = table(**{name: np.resize(["1", "2", "3+"], 60)}, y=Y)
    advice = complaint("train", content).partition("pass ")[2].partition(" if it")[0]
    assert '"' not in advice
    assert facts("train", content, *PLAIN, *shlex.split(advice))["categories"] == {
        name: ["1", "2", "3+"]
    }


def test_empty_columns_are_left_out_and_strings_of_bits_are_refused():
    assert facts("train", table(a=X[:, 1], snow="", hail="NA", y=Y), *PLAIN)["empty"] == [
        "snow",
        "hail",
    ]
    bits = [f"{k * 2654435761 % 2**24:024b}" for k in range(60)]
    assert "'keys' holds strings of digits" in complaint("train", table(keys=bits, a=X[:, 1], y=Y))
