"""A stored model holds nothing of the training rows that are not its support vectors."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_regressor
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

import fastsvm as fs
from fastsvm import io
from fastsvm._model.resolve import resolve

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
N = 400
ONE_POINT = {"Cs": [30], "gammas": [0.1]}
MODELS = [
    fs.SVC(C=30, probability=True),
    fs.SVC(C=30, multi_class="ovr", probability=True),
    fs.SVC(kernel="linear"),
    fs.NuSVC(nu=0.1),
    fs.SVR(epsilon=1),
    fs.NuSVR(nu=0.1),
    fs.QuantileSVR(),
    fs.OneClassSVM(nu=0.1),
    fs.SVDD(0.1),
    fs.OneClassSVMCV(nu=0.1),
    fs.LinearSVC(probability=True),
    fs.LinearSVR(),
    fs.PegasosSVC(),
    fs.SVCCV(**ONE_POINT),
    fs.SVCCV([1e-4, 30], [0.1], "grid", cv=LeaveOneOut()),
    fs.SVRCV(**ONE_POINT, epsilons=[1]),
    fs.SVRCV(**ONE_POINT, epsilons=[1], cv=LeaveOneOut()),
    fs.LocalSVC(50, C=30, probability=True),
    fs.LocalSVR(50, epsilon=1),
    fs.AutoSVC(),
    fs.AutoSVR(),
    io.TableModel(fs.SVRCV(**ONE_POINT, epsilons=[1]), scale=False),
]


def training_data(model, form):
    random = np.random.default_rng(0)
    y = random.integers(3, size=N)
    X = random.normal(size=(N, 6)) + 5 * np.eye(3, 6)[y]
    X *= random.random(X.shape) < 0.9
    return form(X), X[:, 0] if is_regressor(model) else y, random.uniform(1, 2, N)


def stored_arrays(node):
    """Every array of numbers, wherever it lies. Loose numbers count as one too."""
    if sp.issparse(node):
        yield node.data
    elif isinstance(node, np.ndarray):
        yield from [node] if node.dtype.kind in "biuf" else []
    elif isinstance(node, dict | list | tuple):
        parts = list(node.values() if isinstance(node, dict) else node)
        yield np.array([part for part in parts if isinstance(part, float | int)], float)
        for part in parts:
            yield from stored_arrays(part)
    elif hasattr(node, "__dict__"):
        yield from stored_arrays(vars(node))


def support_rows(model, X):
    """Found by their values, as a cell numbers its vectors among its own rows."""
    svms = getattr(model, "estimators_", [getattr(model, "estimator_", model)])
    parts = [sp.csr_array(svm.support_vectors_) for svm in svms if hasattr(svm, "support_")]
    vectors = {tuple(row) for part in parts for row in part.toarray()}
    return np.array([tuple(row) in vectors for row in sp.csr_array(X).toarray()])


def test_every_estimator_is_listed():
    kinds = {getattr(fs, name) for name in fs.__all__}
    assert {kind for kind in kinds if hasattr(kind, "predict")} <= set(map(type, MODELS))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_no_other_row_target_label_or_weight_is_stored(model, form, tmp_path):
    X, y, weight = training_data(model, form)
    model = clone(model).fit(X, y, sample_weight=weight)
    others = ~support_rows(model, resolve(model).prepare(X))
    secrets = [sp.csr_array(X)[others].data, weight[others], weight[others] / weight.mean()]
    if is_regressor(model):
        secrets.append(y[others][y[others] != 0])
    if is_regressor(model) and hasattr(model, "cv_predictions_"):
        secrets.append(np.abs(model.cv_predictions_ - y)[others])
    if resolve(model).schema.has_medians:  # the middle row's value is the median that fills gaps
        secrets = [np.setdiff1d(each, np.median(sp.csr_array(X).toarray(), 0)) for each in secrets]

    io.save(model, tmp_path / "model")
    for stored in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        arrays = list(stored_arrays(stored))
        numbers = np.concatenate([array.ravel() for array in arrays])
        assert not np.isin(np.concatenate(secrets), numbers).any()
        # Labels cannot be told by their values, but they need an entry or a column for each row.
        assert others.sum() < 10 or not any(N in array.shape for array in arrays)
        assert len(getattr(stored, "cv_results_", ())) < 20


def test_the_scores_of_large_folds_are_stored_and_those_of_small_ones_on_request(tmp_path):
    X, y, _ = training_data(fs.SVC(), np.asarray)
    groups = np.minimum(np.arange(N), 1) + np.arange(N) // 200  # the first row is a group
    large = fs.SVCCV(**ONE_POINT).fit(X, y)
    small = fs.SVCCV(**ONE_POINT, cv=LeaveOneGroupOut()).fit(X, y, groups=groups)
    assert "split0_test_score" in pickle.loads(pickle.dumps(large)).cv_results_
    assert "split0_test_score" not in pickle.loads(pickle.dumps(small)).cv_results_
    io.save(small, tmp_path / "model", training_record=True)
    assert "split0_test_score" in io.load(tmp_path / "model").cv_results_


@pytest.mark.parametrize("model", [fs.SVRCV([1], [3], [0.1]), fs.OneClassSVMCV(nu=0.001)], ids=repr)
def test_the_table_of_held_out_scores_is_bounded(model):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    stored = pickle.loads(pickle.dumps(model.fit(X, X[:, 0])))
    assert max(array.size for array in stored_arrays(stored)) < 200


def test_a_detectors_table_does_not_confirm_its_training_rows():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = fs.OneClassSVMCV(0.1, nu=0.3).fit(X)
    stored, scores = -model._fitted.anomalies, model.score_samples(X)
    is_listed = np.isclose(stored[:, None], scores, rtol=1e-8).any(axis=0)
    assert is_listed.sum() <= 1  # the threshold
