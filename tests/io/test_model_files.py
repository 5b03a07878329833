"""`save`, `load` and pickles give a model back whole, now and from every earlier version."""

import copy
import json
import os
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from stored.write_fixtures import HERE, MODELS, TARGET, THREE, TWO, X, answers
from stored_models import CURRENT, NAMES, fresh, pack, unpack

import fastsvm as fs
from fastsvm import io
from fastsvm._state import versions
from fastsvm._state.values import Value

STORED = sorted([*HERE.glob("v*/*.fsvm"), *HERE.glob("v*/*.pickle")])
RECORDED = {"alpha", "upper", "linear_term"}


@pytest.fixture
def through_a_file(tmp_path):
    def trip(model):
        io.save(model, tmp_path / "model", training_record=True)
        return io.load(tmp_path / "model")

    return trip


def through_a_pickle(model):
    return pickle.loads(pickle.dumps(model))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[key] for key in ours], [theirs[key] for key in ours])
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif hasattr(ours, "toarray"):
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    elif isinstance(ours, Value):
        assert_same(ours.to_tree(), theirs.to_tree())
    elif hasattr(ours, "__dict__"):
        assert_same(vars(ours), vars(theirs))
    else:
        np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_bit_for_bit(name, through_a_file):
    for trip in (through_a_file, copy.deepcopy):
        twin = trip(fresh(name))
        assert_same(fresh(name), twin)
        assert answers(twin, name) == answers(fresh(name), name)
    said, expected = (answers(each, name) for each in (through_a_pickle(twin), twin))
    assert said == {key: expected[key] for key in said}
    assert expected.keys() - said.keys() <= RECORDED


@pytest.mark.parametrize("name", NAMES)
def test_a_model_can_be_stored_before_its_fit(name, through_a_file):
    model = clone(fresh(name))
    assert_same(model, through_a_file(model))


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_stored_model_still_opens_whole(path, through_a_file):
    model = io.load(path) if path.suffix == ".fsvm" else pickle.loads(path.read_bytes())
    said = answers(through_a_file(model), path.stem)  # `save` checks it against today's schema
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if key in RECORDED and path.suffix == ".pickle" and path.parent.name != "v1":
            continue
        if np.asarray(expected).dtype.kind == "f":  # instruction sets round differently
            np.testing.assert_allclose(said[key], expected, rtol=1e-10, atol=1e-10)
        else:
            assert said[key] == expected


@pytest.mark.parametrize("name", ["local-svc", "local-svr", "local-svc-ovr"])
def test_the_cells_of_an_old_local_model_are_still_certified(name):
    model, rows = io.load(HERE / "v2" / f"{name}.fsvm"), MODELS[name][1]
    reports = fs.certify(model, rows, TARGET if name == "local-svr" else THREE)
    assert len(reports) == len(model.optimization_report())
    assert all(report["converged"] for report in reports)


def test_an_old_local_model_loses_the_row_at_its_root():
    assert (
        io.load(HERE / "v2" / "local-svr.fsvm")._fitted.model.partition.scores[:1].weights.nnz == 0
    )


def stored_state(name):
    manifest, arrays = unpack(CURRENT / f"{name}.fsvm")
    return manifest, arrays, manifest["model"]["state"]


def test_a_parameter_that_is_newer_than_the_file_takes_its_default(tmp_path):
    manifest, arrays, state = stored_state("svc")
    del state["parameters"]["dict"]["break_ties"]
    assert io.load(pack(tmp_path / "model", manifest, arrays)).break_ties is False
    stored = fs.SVC(cache_size=1).__getstate__()
    del stored["state"]["dict"]["parameters"]["dict"]["cache_size"]
    (model := io.unpickle("SVC", io.FORMAT_VERSION)).__setstate__(stored)
    assert model.cache_size == 200


def test_every_public_estimator_has_a_fixture():
    public = [getattr(module, name) for module in (fs, io) for name in module.__all__]
    estimators = {k for k in public if isinstance(k, type) and issubclass(k, BaseEstimator)}
    assert estimators == {type(fresh(name)) for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_pickles_name_only_public_modules(name):
    operations = pickletools.genops(pickle.dumps(fresh(name), protocol=3))
    named = {argument for code, argument, _ in operations if code.name == "GLOBAL"}
    assert named == {"fastsvm.io unpickle"}


def test_a_newer_pickle_asks_for_an_upgrade():
    state = fs.SVC().__getstate__() | {"version": io.FORMAT_VERSION + 1}
    with pytest.raises(io.ModelFileError, match="upgrade fastsvm"):
        fs.SVC().__setstate__(state)
    with pytest.raises(io.ModelFileError, match="upgrade fastsvm"):
        io.unpickle("Kernel", io.FORMAT_VERSION + 1)


def test_old_files_and_pickles_pass_through_the_upgrades(monkeypatch):
    def upgrade(name, state):
        return state | {"parameters": state["parameters"] | {"cache_size": len(name)}}

    monkeypatch.setitem(versions.UPGRADES, io.FORMAT_VERSION, upgrade)
    monkeypatch.setattr(versions, "FORMAT_VERSION", io.FORMAT_VERSION + 1)
    pickled = pickle.loads((CURRENT / "svc-cv.pickle").read_bytes())
    for model in (pickled, io.load(CURRENT / "svc-cv.fsvm")):
        assert (model.cache_size, model.best_estimator_.cache_size) == (5, 3)


class Subclass(fs.SVC):
    pass


def dot(A, B):
    return np.asarray(A) @ np.asarray(B).T


def test_pickles_keep_subclasses_callables_and_extra_attributes():
    model = Subclass(kernel=dot).fit(X, TWO)
    model.note = {"tags": {"a", "b"}}
    twin = through_a_pickle(model)
    assert (type(twin), twin.kernel, twin.note) == (Subclass, dot, model.note)
    np.testing.assert_array_equal(twin.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    "labels",
    [
        TWO.astype(object),
        TWO == "yes",
        THREE.astype(np.uint8),
        THREE.astype(np.float32),
        np.array(["é", "猫", ""])[THREE],
        np.datetime64("2020-01-01") + THREE.astype("m8[D]"),
        pd.Series(TWO, dtype="category"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, through_a_file):
    model = fs.SVC().fit(X, labels)
    assert_same(model.predict(X), through_a_file(model).predict(X))


@pytest.mark.parametrize(
    "model",
    [
        fs.SVC(C=np.inf, gamma=np.float32(2), class_weight={np.int64(1): 2.0}),
        fs.SVC(probability=True, random_state=np.random.RandomState(5)),
        fs.SVCCV(range(1, 3), ("scale",), cv=RepeatedStratifiedKFold(n_splits=2, random_state=1)),
        fs.SVCCV(np.array([1.0]), [1.0], cv=LeaveOneOut()),
        fs.SVCCV([1.0], [1.0], cv=[(np.arange(16), np.arange(16, 24))]),
    ],
)
@pytest.mark.filterwarnings("ignore:The best")
def test_parameters_survive_to_fit_the_same_again(model, through_a_file):
    twin = through_a_file(model.fit(X, THREE))
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    assert_same(*(getattr(each.fit(X, THREE), method)(X) for each in (model, twin)))


def test_a_loaded_model_resumes_warm(through_a_file):
    model = fs.SVR(warm_start=True).fit(X, TARGET)
    assert model.n_iter_ > 0
    assert through_a_file(model).fit(X, TARGET).n_iter_ == 0


def _with_a_note():
    model = fs.SVC().fit(X, TWO)
    model.note = 1
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: fs.SVC(kernel=dot).fit(X, TWO), "callable dot, which is code"),
        (lambda: make_pipeline(fs.SVC()), "not a sklearn.pipeline.Pipeline"),
        (Subclass, "Subclass"),
        (_with_a_note, "no attribute note"),
        (lambda: fs.SVC(C=-1), "'C' parameter"),
    ],
)
def test_a_refused_model_leaves_the_old_file(make, reason, tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match=reason):
        io.save(make(), tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="permissions and links")
def test_saving_keeps_a_private_file_private_and_a_link_a_link(tmp_path):
    (tmp_path / "model").touch(0o600)
    (tmp_path / "link").symlink_to("model")
    io.save(fresh("svc"), tmp_path / "link", training_record=True)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
    assert_same(fresh("svc"), io.load(tmp_path / "model"))
