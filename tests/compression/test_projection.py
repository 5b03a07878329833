"""`compress` without rows, against projections and norms from the whole Gram matrix."""

import pickle

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import SVC, SVR, Kernel, compress, io


def noisy(n, classes=2):
    X, y = blobs(n, 3, classes=classes)
    return X + np.random.default_rng(0).normal(size=X.shape), y


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X).reshape(X.shape[0], -1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (SVC(), 2),
        (SVC(decision_function_shape="ovo"), 4),
        (SVC(multi_class="ovr", gamma=0.1), 3),
        (SVR(kernel="laplacian"), 3),
        (fs.NuSVR(kernel=Kernel("matern", 0.3) + Kernel("cosine")), 3),
        (SVR(gamma=[0.1, 0.5, 1.0]), 2),
    ],
    ids=lambda item: str(item)[:12],
)
def test_it_is_the_projection_and_the_bound_is_its_distance(model, classes, form):
    X, y = noisy(500, classes)
    model = clone(model).fit(form(X), y)
    small, whole = compress(model, 25), model._fitted.model
    assert type(small) is type(model)
    assert small.converged_ is None
    kept = np.argsort(model.support_)[np.sort(model.support_).searchsorted(small.support_)]
    assert len(kept) == 25
    K, coef = (
        oracle.expression_gram(whole.kernel.program, *[X[model.support_]] * 2),
        whole.coef_by_output(),
    )
    projected = np.linalg.solve(K[np.ix_(kept, kept)], K[kept] @ coef.T)
    assert_allclose(
        values(small, form(X[model.support_])), K[:, kept] @ projected + model.intercept_, atol=1e-6
    )
    coef[:, kept] -= projected.T
    distance = np.sqrt(np.einsum("ij,jk,ik->i", coef, K, coef).max())
    assert distance <= small.error_bound_ <= distance * (1 + 1e-5)
    assert compress(small, 10).error_bound_ > small.error_bound_ > compress(model, 60).error_bound_


@pytest.mark.parametrize(("d", "form"), [(2, np.asarray), (10, np.asarray), (10, sp.csr_array)])
@pytest.mark.parametrize(
    "model",
    [
        fs.OneClassSVM(nu=0.1),
        fs.OneClassSVM(nu=0.3, kernel="laplacian", normalize=True),
        fs.SVDD(0.1),
        fs.SVDD(0.1, kernel="poly", degree=2, coef0=1),
        fs.OneClassSVMCV(0.1),
    ],
    ids=lambda model: str(model)[:22],
)
def test_a_detector_flags_as_many_rows_and_keeps_its_bound(model, d, form):
    X, new = np.split(np.random.default_rng(d).normal(size=(2100, d)), [600])
    model = clone(model).fit(form(X))
    small, kernel = compress(model, 12), model._fitted.model.kernel
    before, after = (np.mean(each.predict(new) < 0) for each in (model, small))
    assert before / 2 < after < 1.5 * before
    assert small.predict(np.full((1, d), 1e3)) == -1
    coef = np.zeros(len(X))
    coef[model.support_] = sp.csr_array(model.dual_coef_).toarray()[0]
    coef[small.support_] -= sp.csr_array(small.dual_coef_).toarray()[0]
    distance = np.sqrt(max(coef @ oracle.expression_gram(kernel.program, X, X) @ coef, 0))
    distance *= 2 if isinstance(model, fs.SVDD) else 1
    assert distance <= small.error_bound_ <= distance + 1e-3 * (1 + distance)
    change = np.abs(small.decision_function(new) - model.decision_function(new))
    assert (change <= small.error_bound_ * np.sqrt(kernel(new).diagonal())).all()


@pytest.mark.parametrize("nu", [0.2, 0.5])
def test_a_compressed_detectors_p_values_stay_uniform_and_agree_with_its_flags(nu):
    X, new = np.split(np.random.default_rng(1).normal(size=(3000, 6)), [999])
    small = pickle.loads(pickle.dumps(compress(fs.OneClassSVMCV(0.05, nu=nu).fit(X), 12)))
    p = small.p_values(new)
    assert_array_equal(p <= 0.05, small.predict(new) < 0)
    assert np.mean(p <= 0.01) < 0.015
    for level in (0.05, 0.1, 0.3):
        assert level / 2 < np.mean(p <= level) < 1.5 * level


def test_the_first_vector_is_the_best_single_one():
    model = SVR().fit(*noisy(300))
    products = model.predict(model.support_vectors_) - model.intercept_
    assert compress(model, 1).support_ == model.support_[np.abs(products).argmax()]


@pytest.mark.parametrize(("kernel", "rank"), [("linear", 3), ("poly", 10)])
def test_a_kernel_of_low_rank_needs_no_more_vectors(kernel, rank):
    X, y = noisy(300)
    model = SVC(kernel=kernel).fit(X, y)
    small = compress(model, 50)
    assert len(small.support_) == rank
    assert_allclose(small.decision_function(X), model.decision_function(X), atol=1e-6)


def test_a_compressed_classifier_votes_stores_and_exports(tmp_path):
    X, y = noisy(600, 4)
    model = SVC(probability=True, random_state=0, decision_function_shape="ovo").fit(X, y)
    small = compress(model, 60)
    assert (small.predict(X) == model.predict(X)).mean() > 0.97
    assert_allclose(small.predict_proba(X), model.predict_proba(X), atol=0.1)
    assert_allclose(small.decision_gradient(X, 2), model.decision_gradient(X, 2), atol=0.5)
    assert_array_equal([small.predict(row[None])[0] for row in X[:50]], small.predict(X[:50]))
    io.save(small, tmp_path / "model")
    io.save_libsvm(small, tmp_path / "libsvm")
    stored = io.load(tmp_path / "model"), pickle.loads(pickle.dumps(small))
    assert [each.error_bound_ for each in stored] == [small.error_bound_] * 2
    for twin in (*stored, io.load_libsvm(tmp_path / "libsvm"), io.to_sklearn(small)):
        assert_array_equal(twin.predict(X), small.predict(X))
    with pytest.raises(ValueError, match="compression"):
        fs.certify(small, X, y)
    pytest.importorskip("onnxruntime")
    io.to_onnx(small, X)  # which checks itself


def test_it_goes_through_wrappers_and_leaves_them_as_they_were():
    X, y = noisy(200)
    for model in (
        make_pipeline(StandardScaler(), SVR()),
        io.TableModel(SVR()),
        fs.SVRCV([1.0], [0.1], [0.3]),
    ):
        before = model.fit(X, y).predict(X)
        assert 0 < np.abs(compress(model, 40).predict(X) - before).max() < 0.3
        assert_array_equal(compress(model, 10**6).predict(X), before)
        assert_array_equal(model.predict(X), before)


def test_threads_change_no_bit():
    first, second = (compress(SVC(n_jobs=n).fit(*noisy(2000)), 150) for n in (1, 3))
    assert_array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.parametrize(
    "model",
    [fs.LinearSVC(), SVC(kernel="sigmoid"), SVC(kernel=lambda a, b: a @ b.T)],
    ids=lambda m: str(m)[:12],
)
def test_a_model_without_a_feature_space_is_refused(model):
    with pytest.raises(ValueError, match="semidefinite"):
        compress(model.fit(*noisy(40)), 5)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (fs.LocalSVC(probability=True), 2),
        (fs.LocalSVC(probability=True, decision_function_shape="ovo"), 4),
        (fs.LocalSVC(probability=True, multi_class="ovr"), 4),
        (fs.LocalSVR(), 3),
    ],
    ids=["two", "pairs", "rest", "regression"],
)
def test_a_local_model_keeps_its_budget_and_its_bound(model, classes, form, tmp_path):
    X, y = noisy(400, classes)
    X = form(X)
    model = clone(model).set_params(cell_size=100).fit(X, y)
    io.save(compress(model, 90), tmp_path / "model")
    small, cells = io.load(tmp_path / "model"), model.apply(X)
    assert sum(len(cell.support_) for cell in small.estimators_) == 90
    for number, pair in enumerate(zip(model.estimators_, small.estimators_, strict=True)):
        rows = X[np.flatnonzero(cells == number)]
        before, after = (each._predict(rows) for each in pair)
        assert np.abs(after - before).max() <= small.error_bound_
    assert small.converged_ is None
    assert small.score(X, y) > model.score(X, y) - 0.05
    if hasattr(model, "predict_proba"):
        assert np.abs(small.predict_proba(X) - model.predict_proba(X)).mean() < 0.05
        assert small.decision_function(X).shape == model.decision_function(X).shape


def test_a_local_models_vectors_go_to_the_cell_that_needs_them():
    x = np.append(np.linspace(0, 1, 100), np.linspace(50, 70, 100))[:, None]
    y = np.sin(2 * x[:, 0]) + 0.01 * np.cos(999 * x[:, 0])
    table = io.TableModel(fs.LocalSVR(cell_size=100, gamma=1, epsilon=0), scale=False).fit(x, y)
    small = compress(table, 30)
    narrow, wide = (small.estimator_.estimators_[cell] for cell in small.apply([[0.5], [60.0]]))
    assert len(narrow.support_) < len(wide.support_) / 3
    assert np.abs(small.predict(x) - table.predict(x)).max() <= small.error_bound_
    assert_array_equal(compress(table, 200).predict(x), table.predict(x))
    with pytest.raises(ValueError, match="at least 2"):
        compress(table, 1)


def test_a_local_classifier_keeps_the_class_of_rows_beyond_the_bound():
    X, y = noisy(400)
    model = fs.LocalSVC(cell_size=100).fit(X, y)
    small, cells = compress(model, 90), model.apply(X)
    before, after = (
        np.choose(cells, [cell.decision_function(X) for cell in each.estimators_])
        for each in (model, small)
    )
    assert np.abs(after - before).max() <= small.error_bound_
    beyond = X[np.abs(before) > small.error_bound_]
    assert_array_equal(small.predict(beyond), model.predict(beyond))
