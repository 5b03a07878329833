"""LIBSVM itself predicts the same from our files, and we from its."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import io

random = np.random.RandomState(0)
X, NEW = random.normal(size=(80, 4)), 1.5 * random.normal(size=(300, 4))
X[random.rand(*X.shape) < 0.2] = 0.0
TARGET = X[:, 0] + X[:, 1] ** 2
TWO = np.where(TARGET > 1, 1, -1)
# Noise, so that votes tie, and not first met in sorted order.
FOUR = np.concatenate([[7, -2, 9, 3], random.choice([7, -2, 9, 3], 76)])
KERNELS = ["linear", "poly", "rbf", "sigmoid"]


@pytest.fixture
def libsvm():
    return pytest.importorskip("libsvm.svmutil")


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model")


def their_answers(libsvm, path, rows=NEW, options=""):
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    labels, _, values = libsvm.svm_predict([], rows, libsvm.svm_load_model(path), f"-q {options}")
    return np.array(labels), np.array(values)


def with_serials(gram):
    return [dict(enumerate([serial, *row])) for serial, row in enumerate(gram.tolist(), 1)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (fs.SVC, TWO),
        (fs.SVC, FOUR),
        (fs.NuSVC, TWO),
        (fs.SVR, TARGET),
        (fs.NuSVR, TARGET),
        (fs.OneClassSVM, None),
    ],
)
def test_libsvm_predicts_the_same_from_our_file(kind, y, kernel, libsvm, path):
    rows = sp.csr_matrix(X) if kernel == "poly" else X + (y is None)  # one class needs an offset
    model = kind(kernel=kernel, gamma=0.1, coef0=0.5, degree=2).fit(rows, y)
    io.save_libsvm(model, path)
    np.testing.assert_allclose(their_answers(libsvm, path)[0], model.predict(NEW), atol=1e-10)
    np.testing.assert_allclose(io.load_libsvm(path).predict(NEW), model.predict(NEW), atol=1e-12)


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(
    ("svm_type", "y", "kind"),
    [
        (0, TWO, fs.SVC),
        (0, FOUR, fs.SVC),
        (1, TWO, fs.NuSVC),
        (2, TWO, fs.OneClassSVM),
        (3, TARGET, fs.SVR),
        (4, TARGET, fs.NuSVR),
    ],
)
def test_we_predict_the_same_from_its_file(svm_type, y, kind, kernel, libsvm, path):
    options = f"-q -s {svm_type} -t {kernel} -g 0.2 -r 0.5 -d 2"
    libsvm.svm_save_model(path, libsvm.svm_train(y.tolist(), X.tolist(), options))
    model = io.load_libsvm(path)
    assert type(model) is kind
    np.testing.assert_allclose(model.predict(NEW), their_answers(libsvm, path)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fs.LinearSVC(), TWO),
        (fs.LinearSVC(fit_intercept=False), FOUR),
        (fs.LinearSVR(), TARGET),
        (fs.PegasosSVC(random_state=0), FOUR),
        (fs.SVCCV([1.0], [0.5], cv=2), TWO),
    ],
)
def test_libsvm_predicts_as_our_linear_models_and_searches_do(model, y, libsvm, path):
    io.save_libsvm(model.fit(X, y), path)
    np.testing.assert_allclose(their_answers(libsvm, path)[0], model.predict(NEW), atol=1e-10)


@pytest.mark.parametrize("y", [TWO, FOUR])
def test_equal_linear_scores_go_to_the_first_class(y, libsvm, path):
    io.save_libsvm(fs.LinearSVC(fit_intercept=False).fit(X, y), path)
    assert their_answers(libsvm, path, np.zeros((1, 4)))[0].tolist() == [y.min()]


def test_tied_votes_go_to_the_first_class_in_the_file(path):
    # 5 beats 1, 3 beats 5 and 1 beats 3.
    Path(path).write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 0\nrho -1 1 -1\n"
        "label 5 1 3\nnr_sv 0 0 0\nSV\n"
    )
    model = io.load_libsvm(path)
    assert (model.classes_.tolist(), model.predict([[0.0]]).tolist()) == ([1, 3, 5], [5])
    with pytest.warns(UserWarning, match="tied vote"):
        io.to_sklearn(model)


@pytest.mark.parametrize("y", [TWO, FOUR])
def test_probabilities_go_both_ways(y, libsvm, path):
    # With more classes, LIBSVM stops coupling at an error of 0.005 / k.
    tolerance = 1e-10 if y is TWO else 2e-3
    ours = fs.SVC(probability=True, random_state=0).fit(X, y)
    io.save_libsvm(ours, path)
    theirs = their_answers(libsvm, path, options="-b 1")[1]
    np.testing.assert_allclose(theirs, ours.predict_proba(NEW), atol=tolerance)

    trained = libsvm.svm_train(y.tolist(), X.tolist(), "-q -b 1")
    libsvm.svm_save_model(path, trained)
    theirs = their_answers(libsvm, path, options="-b 1")[1][:, np.argsort(trained.get_labels())]
    np.testing.assert_allclose(io.load_libsvm(path).predict_proba(NEW), theirs, atol=tolerance)


@pytest.mark.parametrize(("svm_type", "y"), [(0, FOUR), (2, TWO), (3, TARGET)])
def test_its_file_survives_a_stay_with_us(svm_type, y, libsvm, path):
    def contents():
        lines = Path(path).read_text().replace(":", " ").splitlines()
        return [[w if w[0].isalpha() else float(w) for w in line.split()] for line in lines]

    libsvm.svm_save_model(path, libsvm.svm_train(y.tolist(), X.tolist(), f"-q -b 1 -s {svm_type}"))
    before = contents()
    assert any(line[0] in ("probA", "prob_density_marks") for line in before)
    io.save(io.load_libsvm(path), path)
    io.save_libsvm(io.load(path), path)
    assert contents() == before


def test_precomputed_kernels_go_both_ways(libsvm, path):
    gram, new = X @ X.T, NEW @ X.T
    ours = fs.SVC(kernel="precomputed").fit(gram, FOUR)
    io.save_libsvm(ours, path)
    assert their_answers(libsvm, path, with_serials(new))[0].tolist() == ours.predict(new).tolist()

    problem = libsvm.svm_problem(FOUR.tolist(), with_serials(gram), isKernel=True)
    libsvm.svm_save_model(path, libsvm.svm_train(problem, "-q -t 4"))
    predicted = io.load_libsvm(path, n_features=len(X)).predict(new)
    assert predicted.tolist() == their_answers(libsvm, path, with_serials(new))[0].tolist()


def test_the_width_can_be_given(path):
    io.save_libsvm(fs.SVR(gamma=0.5).fit(np.column_stack([X, np.zeros(80)]), TARGET), path)
    narrow, wide = io.load_libsvm(path), io.load_libsvm(path, n_features=5)
    factor = np.exp(-0.5 * 2.0**2)
    expected = factor * (narrow.predict(NEW) - narrow.intercept_) + narrow.intercept_
    np.testing.assert_allclose(wide.predict(np.column_stack([NEW, np.full(300, 2.0)])), expected)
    with pytest.raises(ValueError, match="uses 4 features, and n_features is 3"):
        io.load_libsvm(path, n_features=3)


@pytest.mark.parametrize(
    ("model", "y", "named"),
    [
        (fs.SVC(kernel="laplacian"), TWO, "laplacian"),
        (fs.SVC(kernel=fs.Kernel("rbf") + fs.Kernel("linear")), TWO, r"\+ Kernel\('linear'\)"),
        (fs.SVC(kernel=lambda a, b: a @ b.T), TWO, "callable kernel"),
        (fs.SVC(), np.where(TWO > 0, "yes", "no"), "label 'no'"),
        (fs.SVC(break_ties=True), FOUR, "break_ties"),
        (fs.SVC(probability=True, class_weight={7: 0}), FOUR, "no weight"),
        (make_pipeline(StandardScaler(), fs.SVC()), TWO, "steps of this Pipeline"),
        (fs.LocalSVC(20), TWO, "local model"),
    ],
)
def test_what_libsvm_cannot_express_is_named(model, y, named, path):
    with pytest.raises(ValueError, match=f"LIBSVM cannot express.*{named}"):
        io.save_libsvm(model.fit(X, y), path)
    assert not Path(path).exists()


@pytest.mark.skipif("FASTSVM_DATA" not in os.environ, reason="needs real data")
def test_the_guides_model_gives_the_guides_predictions():
    folder = Path(os.environ["FASTSVM_DATA"])
    rows = np.load(folder / "svmguide1.npz")["X_test"]
    predicted = io.load_libsvm(folder / "text/svmguide1.model").predict(rows)
    np.testing.assert_array_equal(predicted, np.loadtxt(folder / "text/svmguide1.predict"))


@pytest.mark.parametrize("options", ["", "-s 1 -t 0", "-b 1"])
def test_a_model_of_one_label(options, libsvm, path, tmp_path):
    libsvm.svm_save_model(path, libsvm.svm_train([7] * len(X), X.tolist(), f"-q {options}"))
    model = io.load_libsvm(path, n_features=4)
    assert (model.predict(NEW) == their_answers(libsvm, path)[0]).all()
    if options == "-b 1":
        assert (model.predict_proba(NEW) == their_answers(libsvm, path, options=options)[1]).all()
    io.save(model, tmp_path / "stored")
    io.save_libsvm(io.load(tmp_path / "stored"), tmp_path / "again")
    assert Path(path).read_text().split() == [
        word.removesuffix(".0") for word in (tmp_path / "again").read_text().split()
    ]
    io.to_c(model)  # which checks itself
    with pytest.raises(ValueError, match="only one class"):
        io.to_sklearn(model)


@pytest.mark.parametrize(
    "model",
    [
        fs.OneClassSVMCV(0.1),
        fs.LocalSVR(),
        make_pipeline("passthrough", make_pipeline(fs.NuSVR())),
        io.TableModel(fs.SVR(), scale=False),
    ],
)
def test_whatever_comes_down_to_one_svm_is_written(model, path):
    io.save_libsvm(model.fit(X, X[:, 0]), path)
    np.testing.assert_allclose(io.load_libsvm(path).predict(X), model.predict(X), atol=1e-12)
