"""Writes a file and a pickle of each kind of model, in the current format version.

The file has the training record, and the pickle, as is the default, does not.

Run it for each new version or kind: `python tests/io/stored/write_fixtures.py`. A fixture that
exists never changes, because it stands for the files that users hold.
"""

import copy
import json
import pickle
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import clone
from sklearn.model_selection import KFold

import fastsvm as fs
from fastsvm import io
from fastsvm.cli import main

HERE = Path(__file__).parent
# Formulas, as NumPy's generators may change their streams.
X = np.round(np.sin(np.arange(72.0).reshape(24, 3) ** 2), 3)
TARGET = X[:, 0] + 0.5 * X[:, 1]
THREE = np.digitize(TARGET, [-0.4, 0.4])
TWO = np.where(TARGET > 0, "yes", "no")
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shade": np.where(X[:, 2] > 0, "dark", "pale")})
METHODS = ("predict", "decision_function", "predict_proba", "transform")


def _imported_from_libsvm():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").write_text(
            "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0.1\n"
            "label 1 -1\nprobA -2\nprobB 0.1\nnr_sv 1 1\nSV\n1 1:1 3:0.5 \n-1 2:1 \n"
        )
        return io.load_libsvm(Path(folder, "model"))


def _from_the_command():
    with tempfile.TemporaryDirectory() as folder:
        TABLE.assign(label=np.where(TARGET > 0, "+1", "-1")).to_csv(f"{folder}/data.csv")
        assert main(["train", f"{folder}/data.csv", "-o", f"{folder}/model"]) == 0
        return io.load(f"{folder}/model")


def _fitted(model, rows, y=None):
    return lambda: clone(model).fit(rows, y)


_GRID = {"Cs": [1.0, 10.0], "gammas": [0.5]}
_COMPOSED = fs.Kernel("rbf", gamma=0.4) + 0.1 * fs.Kernel("linear")
_ON_COLUMNS = fs.Kernel("tanimoto", columns=[0, 2]) + fs.Kernel("matern", [1, 2, 3], nu=2.5)
_LOCAL_ON_COLUMNS = fs.LocalSVC(12, kernel=_ON_COLUMNS, multi_class="ovr", warm_start=True)
_GRAM = X[:4] @ X[:4].T
_SPARSE = sp.csr_matrix(X * (X > 0))
# How to make each model, and the rows that it is tried on.
_NOTED = TABLE.assign(note=[f"word{k % 3} and word{k % 5}" for k in range(len(TABLE))])
_DATED = _NOTED.assign(
    id=np.arange(len(TABLE)),
    a=TABLE["a"].mask(TABLE["b"] > 0.9),
    day=[f"{1 + k * k % 28}/{1 + k % 12}/2020" for k in range(len(TABLE))],
    note=[f"word{k % 3} and then word{k % 5} or word{k}" for k in range(len(TABLE))],
)[:12]
MODELS = {
    "svc": (_fitted(fs.SVC(probability=True, random_state=0, history=True), X, THREE), X),
    "svc-composed": (_fitted(fs.SVC(kernel=_COMPOSED, warm_start=True), X, TWO), X),
    "svc-precomputed": (_fitted(fs.SVC(kernel="precomputed"), X @ X.T, TWO), X @ X.T),
    "nu-svc-sparse": (_fitted(fs.NuSVC(class_weight={0: 1.2}), _SPARSE, THREE), _SPARSE),
    "svr-named": (_fitted(fs.SVR(kernel="linear"), TABLE[["a", "b"]], TARGET), TABLE[["a", "b"]]),
    "nu-svr": (_fitted(fs.NuSVR(kernel="poly", coef0=1.0), X, TARGET), X),
    "one-class": (_fitted(fs.OneClassSVM(kernel="laplacian", nu=0.2), X), X + 0.1),
    "linear-svc": (_fitted(fs.LinearSVC(loss="hinge", history=True), X, THREE), X),
    "linear-svc-joint": (_fitted(fs.LinearSVC(multi_class="crammer_singer"), X, THREE), X),
    "linear-svc-l1": (lambda: fs.LinearSVC("l1", fit_intercept=False).fit(X, TWO).sparsify(), X),
    "linear-svr": (_fitted(fs.LinearSVR(penalize_intercept=False, epsilon=0.1), X, TARGET), X),
    "pegasos": (_fitted(fs.PegasosSVC(alpha=0.01, random_state=0), X, THREE), X),
    "local-svc": (_fitted(fs.LocalSVC(8, probability=True, random_state=0), X, THREE), X),
    "local-svr": (_fitted(fs.LocalSVR(8), _SPARSE, TARGET), _SPARSE),
    "local-svc-ovr": (_fitted(_LOCAL_ON_COLUMNS, _SPARSE, THREE), _SPARSE),
    "table-local": (_fitted(io.TableModel(fs.LocalSVC(8, tune=True)), TABLE, TWO), TABLE),
    "svc-ovr": (_fitted(fs.SVC(multi_class="ovr", probability=True, random_state=0), X, THREE), X),
    "svc-labels": (_fitted(fs.SVC(kernel=_ON_COLUMNS, class_weight="balanced"), X, X > 0), X),
    "nu-svr-outputs": (_fitted(fs.NuSVR(gamma=[0.1, 0.2, 0.3]), X, X**2), X),
    "quantiles": (_fitted(fs.QuantileSVR([0.7, 0.2], kernel="cosine"), X, TARGET), X),
    "svdd": (_fitted(fs.SVDD(0.3, kernel="poly", coef0=1.0), X), X + 0.1),
    "linear-svc-labels": (_fitted(fs.LinearSVC(probability=True), X, X > 0), X),
    "one-class-cv": (_fitted(fs.OneClassSVMCV(0.2), X), X + 0.1),
    "svr-cv-outputs": (_fitted(fs.SVRCV(**_GRID, search="pruned", cv=3), X, X**2), X),
    "compressed": (lambda: fs.compress(fs.SVC().fit(X, THREE), 4), X),
    "table-text": (_fitted(io.TableModel(fs.SVR(), free_text=["note"]), _NOTED, X[:, :2]), _NOTED),
    "svc-cv": (_fitted(fs.SVCCV(**_GRID, cv=KFold(3)), X, THREE), X),
    "svr-cv": (_fitted(fs.SVRCV(**_GRID, epsilons=[0.1], cv=3), X, TARGET), X),
    "rbf-sampler": (_fitted(fs.RBFSampler(n_components=3, random_state=0), X), X),
    "nystroem": (_fitted(fs.Nystroem(n_components=3, random_state=0), _SPARSE), _SPARSE),
    "centerer": (_fitted(fs.KernelCenterer().set_output(transform="default"), _GRAM), _GRAM),
    "table-regressor": (_fitted(io.TableModel(fs.SVR()), TABLE, 100 * TARGET), TABLE),
    "table-command": (_from_the_command, TABLE),
    "auto-svc": (_fitted(fs.AutoSVC(class_weight="balanced"), _DATED, THREE[:12]), _DATED),
    "auto-svr": (_fitted(fs.AutoSVR(), X, 100 * TARGET), X),
    "from-libsvm": (_imported_from_libsvm, X),
    "from-sklearn-linear": (lambda: io.from_sklearn(sklearn.svm.LinearSVC().fit(X, TWO)), X),
    "from-sklearn": (lambda: io.from_sklearn(sklearn.svm.SVR().fit(X, TARGET)), X),
}


def make(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best .* is on the edge")
        return MODELS[name][0]()


def answers(model, name):
    """All that a model says of its rows, and of its fit."""
    rows = MODELS[name][1]
    said = {method: getattr(model, method)(rows) for method in METHODS if hasattr(model, method)}
    if getattr(model, "converged_", None):
        said["dual_objective"] = [r["dual_objective"] for r in model.optimization_report()]
        with suppress(ValueError, AttributeError):  # it has no training record, or no such form
            said |= {key: model.dual_problem()[key] for key in ("alpha", "upper", "linear_term")}
    if hasattr(model, "partial_fit"):
        said["resumed"] = copy.deepcopy(model).partial_fit(rows, THREE).coef_
    return {key: np.asarray(value).tolist() for key, value in said.items()}


if __name__ == "__main__":
    folder = HERE / f"v{io.FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name in MODELS:
        if (folder / f"{name}.json").exists():
            continue
        model = make(name)
        io.save(model, folder / f"{name}.fsvm", training_record=True)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        (folder / f"{name}.json").write_text(json.dumps(answers(model, name)) + "\n")
