"""fastsvm in the place of `sklearn.svm`, in this process, in workers and through `fastsvm run`."""

import os
import pickle
import subprocess
import sys

import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import fastsvm
from fastsvm import io, patch_sklearn, unpatch_sklearn

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
THEIRS = {name: getattr(sklearn.svm, name) for name in NAMES}
X, y = load_iris(return_X_y=True)
# A library that binds a class as it is imported.
LIBRARY = """
from sklearn.svm import SVC

def package():
    return SVC.__module__.split(".")[0]
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def installed():
    return {name: getattr(sklearn.svm, name) for name in NAMES}


def test_a_block_undoes_only_its_own_patch():
    ours = {name: getattr(fastsvm, name) for name in NAMES}
    with patch_sklearn():
        with patch_sklearn():
            assert isinstance(fastsvm.LinearSVC(), sklearn.svm.LinearSVC)
        assert installed() == ours
    unpatch_sklearn()
    assert installed() == THEIRS


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_scikit_learns_models_stay_its_own(name):
    theirs = THEIRS[name]().fit(X, y)
    stored = pickle.dumps(theirs)
    with patch_sklearn():
        loaded = pickle.loads(pickle.dumps(pickle.loads(stored)))
        assert type(loaded) is THEIRS[name]
        assert_array_equal(loaded.predict(X), theirs.predict(X))
        ours = io.from_sklearn(loaded)
        assert type(ours) is getattr(fastsvm, name)
        back = io.to_sklearn(ours)
        assert type(back) is THEIRS[name]
        assert_allclose(back.predict(X + 0.03), theirs.predict(X + 0.03), atol=1e-9)


def test_converters_that_load_under_the_patch_reach_the_real_classes(tmp_path):
    pytest.importorskip("skl2onnx")
    program = """
import fastsvm
fastsvm.patch_sklearn()
import sklearn.svm
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline

X, y = load_iris(return_X_y=True)
model = make_pipeline(KMeans(3, random_state=0), sklearn.svm.SVC()).fit(X, y)
fastsvm.io.to_onnx(model, X)
theirs = fastsvm.io.to_sklearn(model)[-1]
import skl2onnx
print(type(model[-1]).__module__, skl2onnx.get_model_alias(type(theirs)))
"""
    done = python(tmp_path, "-c", program)
    assert done.stdout.split() == ["fastsvm", "SklearnSVC"], done.stderr


@pytest.mark.slow
def test_workers_follow_the_patch_as_it_comes_and_goes(tmp_path):
    (tmp_path / "library.py").write_text(LIBRARY)
    program = """
import fastsvm, joblib, library

def ask():
    print(*{*joblib.Parallel(2)(joblib.delayed(library.package)() for _ in range(4))})

ask()
with joblib.parallel_config("loky"), fastsvm.patch_sklearn():
    ask()
ask()
"""
    done = python(tmp_path, "-c", program)
    assert done.stdout.split() == ["sklearn", "fastsvm", "sklearn"], done.stderr


@pytest.mark.parametrize("target", [[os.path.join("code", "main.py")], ["-m", "main"]], ids=str)
def test_a_program_runs_unedited(tmp_path, target):
    (folder := tmp_path / "code").mkdir()
    (folder / "library.py").write_text(LIBRARY)
    (folder / "main.py").write_text(
        "import sys, library\nprint(__name__, library.package(), *sys.argv[1:])\nsys.exit(3)"
    )
    arguments = ["-m", "--help", "a"]
    where = folder if "-m" in target else tmp_path
    done = python(where, "-m", "fastsvm", "run", *target, *arguments)
    assert done.stdout.split() == ["__main__", "fastsvm", *arguments], done.stderr
    assert done.returncode == 3


@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        (["absent.py"], 1, "no file absent.py"),
        (["-m", "json.absent"], 1, "no module"),
        ([], 2, "name a"),
    ],
)
def test_a_missing_program_is_named(tmp_path, target, status, message):
    done = python(tmp_path, "-m", "fastsvm", "run", *target)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert message in done.stderr
