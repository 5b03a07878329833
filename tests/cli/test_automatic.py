"""`fastsvm train` gives a table the automatic model, and every command takes that model."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import (
    CITY,
    HEADER,
    LABEL,
    PLAIN,
    SIGNAL,
    X,
    complaint,
    facts,
    run,
    train_by_default,
    write,
)
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from fastsvm import AutoSVC, AutoSVR, io
from fastsvm.cli import held_out
from fastsvm.tuning.scoring import with_positive_class

FRAME = pd.DataFrame(X, columns=HEADER[:3]).assign(city=CITY)
FRAME.loc[4, "tilt"] = FRAME.loc[7, "city"] = None
DAYS = pd.date_range("2024-01-20", periods=60).strftime("%d/%m/%Y")
NAMES = [f"p{at}" for at in range(60)]


def table_of(frame=FRAME, **columns):
    return frame.assign(**columns).to_csv(index=False)


def test_a_table_gets_the_model_that_python_would_fit_and_every_command_takes_it():
    site, weight = np.arange(60) % 9, 1.0 + np.arange(60) % 4
    options = "--group site --weight n --balanced --scoring recall --seed 3 --threads 1 --cv 0"
    content = table_of(day=DAYS, who=NAMES, verdict=LABEL, site=site, n=weight)
    said = train_by_default(content, *options.split())
    assert (said["estimator"], said["n_filled"]) == ("AutoSVC", 2)
    assert (said["dates"], said["row_names"], said["features"]) == (["day"], ["who"], HEADER[:4])
    model, expected = io.load("model"), AutoSVC(class_weight="balanced", random_state=3)
    assert model.get_params() == expected.get_params() | {"scoring": "recall"}
    assert model.estimator_.n_jobs is None

    expected.set_params(scoring=with_positive_class("recall", "très bon"), n_jobs=1)
    expected.fit(FRAME, LABEL, weight, site)
    inspected = facts("inspect", "model")
    assert inspected == {key: said[key] for key in inspected}
    assert inspected["tuned"] == expected.best_params_
    assert said["chosen"] == type(expected.estimator_).__name__
    found = facts("predict", "model", "data.csv", "--probability")
    assert_allclose(found["probabilities"], expected.predict_proba(FRAME), rtol=1e-5)
    assert facts("evaluate", "model", "data.csv")["accuracy"] == said["training_score"]
    assert set(list(facts("explain", "model", "data.csv")["importance"])[:2]) == {"mass", "tilt"}
    assert "row 6, column 'tilt'" in complaint("predict", "model", "data.csv", "--missing", "error")
    exported = facts("export", "model", "-o", "small.c", "--vectors", 9)
    assert exported["n_support"] == (9 if said["n_support"] else 0)

    advice = "--kernel rbf --missing median, and with --ignore for each text column: 'city'"
    assert advice in complaint("export", "model", "-o", "m.model")
    assert not list(Path().glob("m.*"))
    train_by_default(table_of(y=LABEL), *PLAIN, "--missing", "median", "--ignore", "city")
    assert facts("export", "model", "-o", "m.model")["range"] == "m.range"


def test_a_large_regression_holds_out_one_fold_and_points_out_suspects(monkeypatch):
    monkeypatch.setattr(held_out, "_MANY_TUNED_ROWS", 50)
    serial = np.random.RandomState(0).permutation(100)[:60]
    _, held = next(KFold(5, shuffle=True, random_state=0).split(X))
    rare = np.where(np.arange(60) == held[0], 0.5, np.nan)  # the trial fit finds it empty
    content = write(table_of(serial=serial, rare=rare, twice=2 * SIGNAL, y=SIGNAL))
    text = run("train", content, "-o", "model", "--threads", 1).out
    assert "12 rows, held out from a trial fit" in text
    assert re.search("check +column 'serial' .* If it is an id", text)
    assert "'twice' gives the target away" in text
    assert list(facts("inspect", "model")["remarks"]) == ["serial", "twice"]
    found = facts("predict", "model", content, "--interval", 0.8)["intervals"]
    assert_allclose(found, io.load("model").predict_interval(pd.read_csv(content), 0.8), rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        *("--kernel rbf", "--C 1", "--gamma scale", "--epsilon 0", "--degree 2", "--coef0 0"),
        *("--tune", "--search grid", "--local", "--no-local", "--no-scale", "--no-probability"),
        *("--task outliers", "--target mass --target größe"),
    ],
)
def test_a_plain_model_still_stops_at_a_gap(options):
    message = complaint("train", write(table_of(y=SIGNAL)), *options.split())
    assert "row 6, column 'tilt': the value is missing" in message


def test_the_readers_kinds_rule():
    notes = [f"{'fine' if label == 'bad' else 'poor'} lot" for label in LABEL]
    content = table_of(who=NAMES, code=np.arange(60) % 3, note=notes, y=LABEL)
    options = "--keep who --text code --free-text note --missing drop --cv 0 --threads 1"
    said = train_by_default(content, *options.split())
    assert (list(said["categories"]), said["free_text"]) == (["city", "who", "code"], ["note"])
    assert facts("predict", "model", "data.csv")["n_skipped"] == said["n_dropped"] == 2


def test_a_model_from_python_reads_dates_and_booleans_and_does_without_its_ids():
    frame = FRAME.assign(day=DAYS, is_big=X[:, 0] > 1500)
    frame.insert(0, "who", NAMES)
    frame.loc[9, "day"] = None
    io.save(model := AutoSVR(n_jobs=1).fit(frame, SIGNAL), "model")
    said = facts("inspect", "model")
    assert (said["date_features"], said["unused"]) == (["day"], ["who"])
    assert "4 numeric" in run("inspect", "model").out
    for each in (frame, frame.drop(columns=["who"])):
        for header in (True, False):
            content = write(each.assign(y=SIGNAL).to_csv(index=False, header=header))
            found = facts("predict", "model", content)
            assert_allclose(found["predictions"], model.predict(frame), rtol=1e-5)
            assert found["score"] == pytest.approx(model.score(frame, SIGNAL))
    assert "day" in facts("explain", "model", content)["importance"]
    assert facts("export", "model", "-o", "m.c")["function"] == "m_predict"
    assert "lacks: 'day'" in complaint("predict", "model", write(table_of(is_big=True)))
    wrong = write(table_of(frame, day="soon"))
    assert "row 2, column 'day'" in complaint("predict", "model", wrong)


def test_a_model_of_an_array_from_python_takes_gaps():
    rows = FRAME[HEADER[:3]].to_numpy()
    io.save(model := AutoSVC(n_jobs=1).fit(rows, CITY), "model")
    found = facts("predict", "model", write(rows.tolist()), "--scores")
    assert_allclose(found["scores"], model.decision_function(rows), rtol=1e-5)
