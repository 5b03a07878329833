"""Several targets, several labels, and one-vs-rest with its probabilities."""

import dask.array as da
import numpy as np
import oracle
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, both_sizes
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    LocalSVC,
    LocalSVR,
    NuSVR,
    certify,
    distributed,
    io,
)


def targets(n, features=4):
    """On scales of their own. The last is constant."""
    X, _ = blobs(n, features)
    return X, np.column_stack(
        [np.sin(X[:, 0]), 1e4 + X[:, 1] * X[:, 2], X[:, 3] / 50, np.full(n, 7.0)]
    )


def labels(n, features=4):
    """The last two are never and always on."""
    X, _ = blobs(n, features)
    noisy = X[:, :3] + np.random.default_rng(0).normal(size=(n, 3)) / 2
    return X, np.column_stack([noisy > [0, 1, 2], np.zeros(n), np.ones(n)]).astype(np.uint8)


@parametrize_with_checks(
    [SVC(multi_class="ovr"), LinearSVC(probability=True)],
    expected_failed_checks=lambda model: (
        {
            "check_sample_weight_equivalence_on_dense_data": "copies fall in different folds",
            "check_sample_weight_equivalence_on_sparse_data": "copies fall in different folds",
            "check_classifiers_train": "Platt's sigmoid need not cross one half at the boundary",
        }
        if model.probability
        else {}
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_sizes
@pytest.mark.parametrize("features", [4, 80])  # many features share one stored matrix
@pytest.mark.parametrize("model", [SVR(epsilon=0.01), NuSVR(), SVR(kernel="linear")], ids=repr)
def test_each_target_reaches_its_own_optimum(model, features, n):
    (X, y), weight = targets(n, features), np.arange(n) % 3.0
    model = clone(model).fit(X, y, weight)
    oracle.assert_optimal(model, X, y, weight)
    assert_allclose(model.predict(X), oracle.decisions(model, X, sample_weight=weight), atol=1e-7)
    assert model.dual_coef_.shape == (4, len(model.support_))
    assert all(report["converged"] for report in certify(model, X, y, weight))


@both_sizes
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_label_reaches_its_own_optimum(kernel, class_weight, n):
    X, y = labels(n)
    model = SVC(kernel=kernel, class_weight=class_weight).fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert model.predict(X).dtype == y.dtype
    assert_array_equal(model.predict(X), oracle.decisions(model, X) > 0)
    assert all(report["converged"] for report in certify(model, X, y))


@both_sizes
@pytest.mark.parametrize("features", [4, 80])
def test_one_vs_rest_is_that_of_scikit_learn(features, n):
    X, y = blobs(n, features, classes=4)
    model = SVC(multi_class="ovr", tol=1e-6).fit(X, y)
    oracle.assert_optimal(model, X, y)
    theirs = OneVsRestClassifier(sklearn.svm.SVC(tol=1e-6)).fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert all(report["converged"] for report in certify(model, X, y))


SEVERAL = [
    (SVR(tol=1e-7), targets),
    (NuSVR(tol=1e-7), targets),
    (LinearSVR(tol=1e-9, penalize_intercept=False, loss="squared_epsilon_insensitive"), targets),
    (SVC(tol=1e-7, class_weight="balanced"), labels),
    (LinearSVC(tol=1e-10), labels),
    (LinearSVC(tol=1e-10, class_weight="balanced"), labels),
]
every_kind = pytest.mark.parametrize(("model", "data"), SEVERAL, ids=lambda item: str(item)[:9])


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@every_kind
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_outputs_are_those_of_separate_fits(model, data, form):
    X, y = data(150)
    X, model = form(X), clone(model).set_params(warm_start=True)
    model.set_params(C=0.3).fit(X, y).set_params(C=1.0).fit(X, y)
    for output in range(3):
        alone = clone(model).fit(X, y[:, output])
        assert_allclose(values(model, X)[:, output], values(alone, X), atol=1e-4)
        assert_allclose(model.decision_gradient(X, output), alone.decision_gradient(X), atol=1e-4)
        for name, part in alone.dual_problem().items():
            if name != "alpha" and part is not None:
                assert_allclose(model.dual_problem(output)[name], part, atol=1e-9)
    assert all(report["converged"] for report in certify(model, X, y))


@every_kind
def test_files_and_onnx_keep_all_outputs_and_other_exports_refuse(model, data, tmp_path):
    X, y = data(80)
    model = clone(model).fit(X, y)
    io.save(model, tmp_path / "model", training_record=True)
    assert_array_equal(io.load(tmp_path / "model").predict(X), model.predict(X))
    for export in (io.to_sklearn, lambda model: io.save_libsvm(model, tmp_path / "other")):
        with pytest.raises(ValueError, match="cannot express several outputs"):
            export(model)
    session = pytest.importorskip("onnxruntime").InferenceSession(
        io.to_onnx(model, X).SerializeToString()
    )
    rows = X if y.dtype.kind == "f" else X.astype("f")  # one target is too offset for float32
    assert_allclose(session.run(None, {"X": rows})[0], model.predict(X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "data"), [SEVERAL[0], *SEVERAL[2:5]], ids=lambda item: str(item)[:9]
)
def test_dask_fits_all_outputs(model, data):
    X, y = data(400)
    spread = distributed.fit(clone(model), da.from_array(X, (150, -1)), da.from_array(y, (150, -1)))
    assert_allclose(values(spread, X), values(clone(model).fit(X, y), X), atol=1e-3)


def test_local_models_take_several_outputs():
    X, y = targets(600)
    together, alone = (LocalSVR(150, tol=1e-7).fit(X, each).predict(X) for each in (y, y[:, 1]))
    assert_allclose(together[:, 1], alone, atol=1e-4)
    X, y = labels(600)
    model = LocalSVC(150, probability=True, random_state=0).fit(X, y)
    assert ((model.predict_proba(X) > 0.5) == y).mean() > 0.85


def many_classes(each, seed):
    centres, y = np.random.default_rng(0).normal(size=(40, 12)), np.arange(40 * each) % 40
    return centres[y] + 0.8 * np.random.default_rng(seed).normal(size=(len(y), 12)), y


CALIBRATED = [
    SVC(multi_class="ovr", probability=True, random_state=0),
    SVC(kernel="linear", multi_class="ovr", probability=True, random_state=0),
    LinearSVC(probability=True),
    LinearSVC(probability=True, multi_class="crammer_singer"),
    SVC(probability=True, random_state=0),
]


@pytest.mark.parametrize("model", CALIBRATED, ids=repr)
def test_confidence_matches_accuracy_with_many_classes(model):
    (X, y), (new, truth) = many_classes(20, 1), many_classes(60, 2)
    model = clone(model).fit(X, y)
    probabilities = model.predict_proba(new)
    accuracy = np.mean(probabilities.argmax(axis=1) == truth)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)
    for factor in (0.7, 1.4):
        other = probabilities**factor
        assert log_loss(truth, probabilities) < log_loss(truth, other / other.sum(axis=1)[:, None])


@pytest.mark.parametrize("model", CALIBRATED[:3:2], ids=repr)
def test_probabilities_of_labels_and_of_rare_or_absent_classes(model, tmp_path):
    X, y = labels(500)
    probabilities = (model := clone(model).fit(X, y)).predict_proba(X)
    assert_allclose(probabilities.mean(axis=0), y.mean(axis=0), atol=0.02)
    binary = clone(model).fit(X, y[:, 0])
    assert_allclose(binary.predict_proba(X)[:, 1], probabilities[:, 0], atol=0.05)
    y, labelled = np.r_[3, 4, 4, np.arange(497) % 3], model
    model = clone(model).fit(X + y[:, None], y, y != 4)
    assert_allclose(model.predict_proba(X)[:, :4].sum(axis=1), 1)
    io.save(model, tmp_path / "model")
    assert_array_equal(io.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    pytest.importorskip("onnxruntime")
    for each in (labelled, binary, model):
        io.to_onnx(each, X)  # which checks itself


def test_dask_finds_the_same_temperature():
    X, y = blobs(300, classes=3)
    spread = distributed.fit(clone(CALIBRATED[0]), da.from_array(X, (100, -1)), y)
    assert spread.temperature_ == pytest.approx(clone(spread).fit(X, y).temperature_, rel=0.05)


@pytest.mark.parametrize("model", [SVR(), NuSVR(), LinearSVR()], ids=repr)
def test_a_gap_in_one_output_is_named(model):
    X, y = targets(30)
    y[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN or infinity in output 2"):
        model.fit(X, y)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=repr)
def test_labels_must_be_bits_and_may_be_sparse(model):
    X, y = labels(60)
    assert_array_equal(clone(model).fit(X, sp.csr_array(y)).predict(X), model.fit(X, y).predict(X))
    with pytest.raises(ValueError, match="only 0 and 1"):
        model.fit(X, 2 * y)
