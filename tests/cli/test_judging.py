"""Held-out quality, `evaluate`, the options of `predict`, `explain` and `export`."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from command_line import (
    CITY,
    HEADER,
    LABEL,
    PLAIN,
    ROWS,
    SIGNAL,
    X,
    complaint,
    facts,
    run,
    train,
    write,
)
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import compress, io
from fastsvm.cli import train as command

TABLE = pd.DataFrame(X, columns=HEADER[:3]).assign(city=CITY, verdict=LABEL)


def table_of(**columns):
    return TABLE[HEADER[:3]].assign(**columns).to_csv(index=False)


@pytest.mark.parametrize("target", ["verdict", "city"])
def test_evaluate_gives_scikit_learns_scores_of_classes(target):
    train([HEADER, *ROWS[:35]], "--target", target)
    new, weight = TABLE[35:], 1 + np.arange(25) % 3
    said = facts(
        "evaluate", "model", write(new.assign(w=weight).to_csv(index=False)), "--weight", "w"
    )
    model, truth = io.load("model"), new[target]
    for name in ("accuracy", "balanced_accuracy"):
        assert said[name] == pytest.approx(
            metrics.get_scorer(name)(model, new, truth, sample_weight=weight)
        )
    members = pd.get_dummies(truth, drop_first=target == "verdict").squeeze()
    assert said["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(members, model.decision_function(new), sample_weight=weight)
    )
    assert said["confusion_matrix"] == metrics.confusion_matrix(truth, model.predict(new)).tolist()
    assert said["baseline"] == pytest.approx(
        pd.Series(weight).groupby(truth.to_numpy()).sum().max() / weight.sum()
    )


def test_evaluate_gives_the_errors_of_a_regression_and_needs_the_target():
    train([HEADER, *ROWS[:35]], "--target", "mass")
    said, predicted = (
        facts("evaluate", "model", write([HEADER, *ROWS[35:]])),
        io.load("model").predict(TABLE[35:]),
    )
    assert said["r2"] == pytest.approx(metrics.r2_score(X[35:, 0], predicted))
    assert said["neg_root_mean_squared_error"] == pytest.approx(
        -metrics.root_mean_squared_error(X[35:, 0], predicted)
    )
    assert said["baseline"] == pytest.approx(-X[35:, 0].std())
    assert "lacks the target 'mass'" in complaint(
        "evaluate", "model", write([row[1:] for row in [HEADER, *ROWS]])
    )


def test_a_model_that_never_finds_the_rare_class_is_called_out():
    content = write(table_of(kind=np.where(np.arange(60) % 12, "no", "yes")))
    assert "NO BETTER" in run("train", content, *PLAIN).out
    assert "no longer the likeliest" in run("train", content, "--balanced", *PLAIN).out


def test_groups_are_held_out_together_and_weights_count():
    groups, weight = np.arange(60) % 9, 1.0 + np.arange(60) % 4
    content = table_of(kind=LABEL, site=groups, n=weight)
    said = train(content, "--group", "site", "--weight", "n", "--scoring", "f1_macro")
    assert (said["target"], said["features"]) == ("kind", HEADER[:3])
    peer, folds = (
        make_pipeline(StandardScaler(), sklearn.svm.SVC(gamma=0.3)),
        StratifiedGroupKFold(5, shuffle=True, random_state=0),
    )
    predicted = cross_val_predict(
        peer, X, LABEL, groups=groups, cv=folds, params={"svc__sample_weight": weight}
    )
    found = train(content, "--group", "site", "--weight", "n", "--gamma", 0.3)["cv_score"]
    assert found == pytest.approx(np.average(predicted == LABEL, weights=weight))
    assert 0.5 < said["held_out"]["f1_macro"] <= 1
    train(
        content,
        "--group",
        "site",
        "--weight",
        "n",
        "--tune",
        "--scoring",
        "neg_log_loss",
        "--cv",
        2,
    )
    assert "--scoring" in complaint("train", "data.csv", "--scoring", "f2")


def test_predict_adds_ids_scores_and_a_threshold():
    train([HEADER, *ROWS])
    ids = ["=1+1", "007", "a,b", *map(str, range(57))]
    new = write(TABLE.assign(key=ids).to_csv(index=False), "new.csv")
    options = "--id", "key", "--scores", "--probability", "--threshold", 0.9
    header, *rows = csv.reader(run("predict", "model", new, *options).out.splitlines())
    assert header == ["key", "prediction", "score", "bad", "très bon"]
    keys, labels, scores, _, chances = zip(*rows, strict=True)
    assert list(keys) == ["'=1+1", *ids[1:]]
    assert_allclose(np.array(scores, float), io.load("model").decision_function(TABLE), rtol=1e-5)
    assert [label == "très bon" for label in labels] == [float(p) >= 0.9 for p in chances]
    assert facts("predict", "model", new, *options)["ids"] == ids
    assert "--interval needs a regression" in complaint("predict", "model", new, "--interval", 0.9)


def test_several_targets_and_their_intervals():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(-2, 2, 1500)})
    table = table.assign(
        a=np.sin(table["x"]) + random.normal(size=1500) / 9,
        b=1e3 * (table["x"] + random.normal(size=1500)),
    )
    assert train(table[:700].to_csv(index=False), "--target", "a", "--target", "b")["outputs"] == [
        "a",
        "b",
    ]
    new = write(table[700:].to_csv(index=False))
    ends = np.reshape(facts("predict", "model", new, "--interval", 0.8)["intervals"], (-1, 2, 2))
    truth = table[700:][["a", "b"]].to_numpy()
    assert_allclose(
        ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0), 0.8, atol=0.06
    )
    assert run("predict", "model", new, "--interval", 0.8).out.startswith(
        "a,b,a lower,a upper,b lower,b upper\n"
    )
    assert facts("evaluate", "model", new)["by_target"]["a"]["r2"] > 0.9
    assert facts("export", "model", "-o", "2 m.c")["function"] == "model_2_m_predict"
    assert "too few" in complaint("predict", "model", new, "--interval", 0.9999)


@pytest.mark.parametrize("tune", [[], ["--tune"]])
@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2)])
def test_a_scorer_of_one_class_takes_the_second(labels, tune):
    rows = [[*row[:3], labels[row[4] == "bad"]] for row in ROWS]
    found = train(rows, "--scoring", "recall", *tune)["held_out"]
    missed, caught = found["confusion_matrix"][1]
    assert found["recall"] == pytest.approx(caught / (caught + missed), abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["neg_log_loss", "--no-probability"], "needs probabilities"),
        (["roc_auc", "--target", "mass"], "does not suit this target. Try r2"),
        (["f1", "--target", "city"], "does not suit this target. Try f1_macro"),
    ],
)
def test_a_scorer_that_cannot_be_served_is_refused(options, message):
    assert message in complaint("train", write([HEADER, *ROWS]), "--scoring", *options)


def test_many_tiny_classes_are_spread_over_fewer_folds():
    random = np.random.default_rng(0)
    rows = random.normal(size=(60, 10)).repeat(4, axis=0) + random.normal(size=(240, 10)) / 20
    said = train([[*row, f"c{k // 4}"] for k, row in enumerate(rows)], "--no-probability")
    assert said["cv_score"] == 1


def test_large_tables_get_local_models(monkeypatch):
    monkeypatch.setattr(command, "_MOST_EXACT_ROWS", 50)
    assert "--no-local" in run("train", write([HEADER, *ROWS]), "-o", "model", *PLAIN).out
    assert facts("evaluate", "model", "data.csv")["accuracy"] > 0.9
    assert facts("export", "model", "-o", "model.c")["function"] == "model_predict"
    assert "Shapley" in run("explain", "model", "data.csv").out
    assert train([HEADER, *ROWS], "--no-local")["estimator"] == "SVC"


def test_explain_ranks_the_columns_of_the_file():
    pytest.importorskip("matplotlib")
    train([HEADER, *ROWS])
    said = facts("explain", "model", "data.csv", "--plot", "why.png")
    assert set(list(said["importance"])[:2]) == {"mass", "tilt"}
    assert_allclose(
        np.sum(said["values"], axis=1) + said["base_values"],
        io.load("model").decision_function(TABLE),
    )
    assert Path("why.png").stat().st_size > 1000


def test_explain_says_the_same_of_a_row_that_is_alone_in_its_file():
    train([HEADER, *ROWS])
    (alone,) = facts("explain", "model", write([HEADER, ROWS[0]], "one.csv"))["values"]
    assert np.abs(alone).max() > 0.1
    assert_allclose(alone, facts("explain", "model", "data.csv")["values"][0])


def test_an_unseen_category_is_reported_once():
    train([HEADER, *ROWS])
    result = run("predict", "model", write([HEADER, [*ROWS[0][:3], "Lima", "bad"]], "new.csv"))
    assert result.err.count("warning") == result.err.count("Lima") == 1


def test_train_leaves_bits_as_they_are_for_the_tanimoto_kernel():
    bits = (np.array(ROWS)[:, :3].astype(float) > [1500, 0, 5]).astype(int)
    rows = [[*row, label] for row, label in zip(bits, LABEL, strict=True)]
    assert not train([["a", "b", "c", "y"], *rows], "--kernel", "tanimoto")["scaled"]


@pytest.mark.parametrize("target", [LABEL, SIGNAL * 50 + 9], ids=["classes", "numbers"])
def test_a_libsvm_export_predicts_the_same_from_raw_data(target):
    train(table_of(y=target))
    said = facts("export", "model", "-o", "out.model")
    expected, new = (
        facts("predict", "model", "data.csv")["predictions"],
        write(table_of(), "new.csv"),
    )
    found = facts("predict", "out.model", new)["predictions"]
    if "labels" in said:
        assert [said["labels"][label] for label in found] == expected
    else:
        assert_allclose(found, expected)


def test_export_compresses_and_writes_onnx():
    runtime = pytest.importorskip("onnxruntime")
    train([HEADER, *ROWS])
    assert facts("export", "model", "-o", "m.onnx", "--vectors", 12)["n_support"] == 12
    assert len(runtime.InferenceSession("m.onnx").get_inputs()) == 4
    assert "must end in" in complaint("export", "model", "-o", "m.txt")
    assert "text column 'city'" in complaint("export", "model", "-o", "m.model")
    assert not list(Path().glob("m.[mr]*"))


def test_a_compressed_regression_has_no_intervals():
    train([HEADER, *ROWS], "--target", "mass")
    io.save(compress(io.load("model"), 3), "small")
    assert "intervals" in facts("predict", "model", "data.csv", "--interval", 0.8)
    assert "was compressed" in complaint("predict", "small", "data.csv", "--interval", 0.8)


@pytest.mark.parametrize("target", ["verdict", "mass"])
def test_export_fits_a_budget_and_says_what_it_cost(target):
    train([HEADER, *ROWS], "--target", target)
    options = "export", "model", "-o", "m.c", "--max-bytes", 700, "--data", "data.csv"
    said, model = facts(*options), io.load("model")
    rows = pd.read_csv("data.csv")
    small = compress(model, None, rows, rows[target], max_bytes=700)
    assert Path("m.c").read_text() == io.to_c(small, "m", "float32")
    scores = [each.score(rows, rows[target]) for each in (model, small)]
    assert [said["score_before"], said["score"]] == pytest.approx(scores)
    assert 600 < said["bytes"] <= 700
    text = run(*options).out
    assert f"{said['bytes']} bytes of constants, and {said['stack_bytes']} of stack" in text
    assert "before, and" in text


def test_export_keeps_pairs_for_libsvm_and_names_a_bad_request():
    rows = [[*row[:3], k % 5] for k, row in enumerate(ROWS)]
    train(rows)
    assert facts("export", "model", "-o", "m.model", "--vectors", 4, "--data", "data.csv")[
        "error_bound"
    ]
    assert (
        facts("export", "model", "-o", "m.c", "--vectors", 4, "--data", "data.csv")["error_bound"]
        is None
    )
    assert "too small" in complaint("export", "model", "-o", "m.c", "--max-bytes", 20)
    assert "a .c file" in complaint("export", "model", "-o", "m.onnx", "--max-bytes", 900)
    other = write([*rows, [1, 2, 3, 7]], "other.csv")
    assert "lacks: 7" in complaint("export", "model", "-o", "m.c", "--vectors", 4, "--data", other)
