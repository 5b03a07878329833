"""`compress` with rows, with many classes, and within a budget of bytes."""

import pickle
import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_gaussian_quantiles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import SVC, SVR, compress, io
from fastsvm._runtime import Job
from fastsvm.compression.losses import LogLoss, TubeLoss
from fastsvm.compression.primal import Primal, Solution

DIGITS, NAMES = load_digits(return_X_y=True)
X, Y, NEW, TRUTH = DIGITS[::2], NAMES[::2], DIGITS[1::2], NAMES[1::2]


def noisy(n_classes, n=3000):
    shares = 0.6 ** np.arange(n_classes) / (0.6 ** np.arange(n_classes)).sum()
    X, y = make_classification(
        n,
        6,
        n_informative=5,
        n_redundant=0,
        n_classes=n_classes,
        weights=shares.tolist(),
        flip_y=0.1,
        random_state=0,
    )
    return X[:800], y[:800], X[800:], y[800:]


def waves(n=2500):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (n, 2))
    y = 1e4 + 50 * (np.sin(2 * X[:, 0]) * X[:, 1] + 0.2 * random.normal(size=n))
    return X[:700], y[:700], X[700:], y[700:]


@pytest.mark.parametrize("kind", ["softmax", "squared hinge", "pinball"])
def test_the_minimum_is_that_of_scipy(kind):
    rows, y, _, _ = noisy(3, 900)
    rows, y, weight = rows[:150], y[:150], np.resize([1.0, 2.0], 150)
    K, signs, target = rbf_kernel(rows[:8], rows, gamma=0.1), np.where(y, 1, -1), rows[:, 0]

    def row_losses(f):
        if kind == "softmax":
            return np.log(np.exp(f).sum(axis=0)) - f[y, np.arange(150)]
        if kind == "squared hinge":
            return np.maximum(1 - signs * f[0], 0) ** 2 / 2
        excess = f[0] - target
        huber = np.where(abs(excess) < 0.1, excess**2 / 2, 0.1 * (abs(excess) - 0.05))
        return 2 * np.where(excess < 0, 0.8, 0.2) * huber

    def objective(flat):
        b, w = np.hsplit(flat.reshape(-1, 9), [1])
        return weight @ row_losses(w @ K + b) + 0.3 * np.sum(w @ K[:, :8] * w) / 2

    loss = {
        "softmax": LogLoss(np.eye(3)[:, y], weight),
        "squared hinge": TubeLoss(np.where([y], 1, -np.inf), np.where([y], np.inf, -1), weight),
        "pinball": TubeLoss(target[None], target[None], weight, 0.1, 0.8),
    }[kind]
    start = Solution(
        fs.Kernel("rbf", 0.1), 0.3, np.arange(8), np.zeros((1 + 2 * (kind == "softmax"), 9))
    )
    found = Primal(rows, rows, loss, Job(1)).minimum(start, 8)
    assert objective(found.coef) == pytest.approx(minimize(objective, start.coef.ravel()).fun, 1e-4)


@pytest.mark.parametrize("has_rows", [True, False])
@pytest.mark.parametrize(
    "model",
    [SVC(), fs.NuSVC(nu=0.1), SVC(multi_class="ovr", gamma=0.002)],
    ids=["ovo", "nu", "narrow"],
)
def test_many_classes_get_a_row_each_and_beat_as_many_random_vectors(model, has_rows):
    model = clone(model).fit(X, Y)
    small = pickle.loads(pickle.dumps(compress(model, 15, *(X, Y) if has_rows else ())))
    assert type(small) is type(model)
    assert small.dual_coef_.shape == (10, 15)
    assert_array_equal(small.support_vectors_, X[small.support_])
    assert (small.error_bound_ is None) == hasattr(model, "class_pairs_")
    features = [rbf_kernel(rows, X[:15], gamma=1 / (64 * X.var())) for rows in (X, NEW)]
    peer = LogisticRegression(C=1e3, max_iter=5000).fit(features[0], Y)
    assert small.score(NEW, TRUTH) > peer.score(features[1], TRUTH)
    assert_array_equal(small.predict(NEW), small.decision_function(NEW).argmax(axis=1))


def test_pairs_that_are_asked_for_give_the_same_answers(tmp_path):
    model = SVC(probability=True, random_state=0).fit(X, Y)
    by_class = compress(model, 15, X, Y)
    by_pair = compress(model.set_params(decision_function_shape="ovo"), 15, X, Y)
    assert by_pair.decision_function(NEW).shape == (len(NEW), 45)
    assert_array_equal(by_pair.predict(NEW), by_class.predict(NEW))
    sure = by_class.predict_proba(NEW)  # coupling keeps each pair 1e-7 from 0 and 1
    assert_allclose(by_pair.predict_proba(NEW), sure, atol=1e-4)
    io.save_libsvm(by_pair, tmp_path / "model")


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (SVC(), 2),
        (SVC(gamma=2, C=10), 2),
        (SVC(decision_function_shape="ovo"), 3),
        (SVC(multi_class="ovr", kernel="laplacian"), 4),
        (SVC(kernel="poly", coef0=0.1), 2),
        (SVR(), 3),
    ],
    ids=lambda item: str(item)[:16],
)
def test_the_bound_holds_near_the_rows_and_far_from_them(model, n_classes, form):
    rows, y, new, _ = noisy(n_classes)
    model, new = clone(model).fit(form(rows), y), np.vstack([new, 0 * new[:1], 30 * new[:50]])
    small = compress(model, 12, form(rows), y)
    before, after = (each._predict(form(new)) for each in (model, small))
    sizes = np.sqrt(model._fitted.model.kernel(new).diagonal()).clip(min=1)
    assert (np.abs(after - before).max(axis=1) <= small.error_bound_ * sizes).all()


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, class_weight="balanced", random_state=0),
        fs.AutoSVC(),
        fs.LocalSVC(probability=True, cell_size=400),
    ],
    ids=["balanced", "automatic", "local"],
)
def test_probabilities_are_fitted_again(model, n_classes, tmp_path):
    rows, y, new, truth = noisy(n_classes)
    model = clone(model).fit(rows, y)
    io.save(compress(model, 60, rows, y), tmp_path / "model")
    chances = (small := io.load(tmp_path / "model")).predict_proba(new)
    assert log_loss(truth, chances) < 1.15 * log_loss(truth, model.predict_proba(new))
    assert_allclose(chances.mean(axis=0), np.bincount(truth) / len(truth), atol=0.05)
    if isinstance(model, fs.AutoSVC):
        assert_array_equal(small.predict(new), chances.argmax(axis=1))


def test_class_weights_still_favour_the_rare_class():
    rows, y, new, _ = noisy(2)
    shares = [
        compress(SVC(class_weight={1: w}).fit(rows, y), 9, rows, y).predict(new).mean()
        for w in (1, 6)
    ]
    assert shares[1] > shares[0] + 0.1


def test_labels_and_their_probabilities():
    rows, _, new, _ = waves()
    y, truth = (
        np.column_stack([each[:, 0] * each[:, 1] > 0, each[:, 0] > 1]) for each in (rows, new)
    )
    small = compress(SVC(probability=True, random_state=0).fit(rows, y), 10, rows, y)
    assert small.score(new, truth) > 0.93
    assert np.abs(small.predict_proba(new) - truth).mean() < 0.05


@pytest.mark.parametrize("n_targets", [1, 2])
def test_a_regression_is_fitted_in_its_own_units(n_targets):
    rows, y, new, truth = waves()
    y, truth = (np.column_stack([each, -each / 1e6][:n_targets]).squeeze() for each in (y, truth))
    model = io.TableModel(SVR(gamma=4, C=3)).fit(rows, y)
    scores = [compress(model, 15, *each).score(new, truth) for each in ((), (rows, y), (rows,))]
    assert scores[0] < 0.85 < min(scores[1:])


def test_quantiles_keep_their_levels():
    new, truth, rows, y = waves()
    model = fs.QuantileSVR([0.1, 0.9], C=300, gamma=1).fit(rows, y)
    shares = (truth[:, None] < compress(model, 30, rows, y).predict(new)).mean(axis=0)
    assert_allclose(shares, [0.1, 0.9], atol=0.05)


@pytest.mark.parametrize("n_vectors", [1, 3, 20, 70])
@pytest.mark.parametrize(
    "model", [fs.OneClassSVM(nu=0.1), fs.SVDD(0.1), fs.OneClassSVMCV(0.1)], ids=str
)
def test_a_detectors_threshold_follows_its_rows(model, n_vectors):
    rows, new = np.split(np.random.default_rng(0).standard_t(5, size=(9000, 8)), [3000])
    small = compress(clone(model).fit(rows), n_vectors, rows)
    assert np.mean(small.predict(new) < 0) == pytest.approx(0.1, abs=0.035)


@pytest.mark.parametrize("n_rows", [4, 30])
def test_very_few_rows_and_a_class_without_weight(n_rows):
    y = np.arange(n_rows) % 4
    rows = 9 * np.eye(4)[y] + np.random.default_rng(0).normal(size=(n_rows, 4))
    for shape in "ovr", "ovo":
        model = SVC(decision_function_shape=shape, probability=True).fit(rows, y, y != 1)
        small = compress(model, 2, rows, y)
        assert set(small.predict(np.vstack([rows, 50 * rows, -rows]))) <= {0, 2, 3}
        assert_array_equal(small.predict_proba(rows)[:, 1], 0)


def test_threads_change_no_bit():
    first, second = (compress(SVC(n_jobs=n).fit(X, Y), 20, X, Y) for n in (1, 3))
    assert_array_equal(first.dual_coef_, second.dual_coef_)


def bytes_of_tables(source):
    sizes = {"float": 4, "int8_t": 1, "uint8_t": 1, "int16_t": 2, "uint16_t": 2, "int32_t": 4}
    tables = re.findall(r"static const (\w+) \w+\[\] = \{([^}]*)\}", source)
    return sum(sizes[kind] * (numbers.count(",") + 1) for kind, numbers in tables)


@pytest.mark.parametrize("has_rows", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), SVC(probability=True)),
        SVR(),
        fs.OneClassSVM(),
        fs.LocalSVR(cell_size=400),
    ],
    ids=["classes", "regression", "detector", "local"],
)
def test_a_budget_is_nearly_filled_and_never_passed(model, has_rows):
    model = clone(model).fit(X, Y)
    small = compress(model, None, *(X, Y) if has_rows else (), max_bytes=9000)
    assert 7000 < bytes_of_tables(io.to_c(small, dtype="float32")) <= 9000
    assert_array_equal(compress(model, max_bytes=10**7).predict(NEW), model.predict(NEW))


def test_a_budget_holds_for_sparse_vectors_of_uneven_sizes():
    rows = sp.random(300, 2000, 0.01, "lil", random_state=0)
    rows[::7, :200] = 0.3
    y = np.arange(300) % 7 == 0
    small = compress(SVC().fit(rows, y), None, rows, y, max_bytes=3000)
    assert bytes_of_tables(io.to_c(small, dtype="float32")) <= 3000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either n_vectors or max_bytes"),
        ({"n_vectors": 5, "max_bytes": 9000}, "and not both"),
        ({"max_bytes": 100}, "max_bytes=100 is too small: .* take [0-9]{3} bytes"),
        ({"n_vectors": 5, "y": Y}, "y without X"),
        ({"n_vectors": 5, "X": X[:, 1:], "y": Y}, "63 features"),
        ({"n_vectors": 5, "X": X, "y": Y + 2}, "labels that the model lacks: 1[01], 1[01]"),
        ({"n_vectors": 5, "X": X, "y": Y % 9}, "no row of 9"),
        ({"n_vectors": 5, "X": X, "y": Y[1:]}, "899 rows, and y has 898"),
        ({"n_vectors": 5, "X": X, "y": np.c_[Y, Y]}, "y has 2 columns"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compress(SVC().fit(X, Y), **arguments)


@pytest.mark.parametrize("limit", [{"n_vectors": 30}, {"n_vectors": 60}, {"max_bytes": 3200}])
def test_without_rows_the_outermost_class_is_kept_beyond_the_vectors(limit):
    rows, rings = make_gaussian_quantiles(n_samples=6000, n_classes=4, random_state=5)
    model = SVC(C=30).fit(rows[:3000], rings[:3000])
    is_outside = np.hypot(*rows.T) > np.hypot(*model.support_vectors_.T).max()
    assert is_outside.sum() > 500
    assert np.mean(compress(model, **limit).predict(rows[is_outside]) == 3) > 0.99


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_without_rows_a_kernel_of_counts_is_given_no_negative_value(form):
    model = SVC(kernel="chi2").fit(form(X), Y)
    assert compress(model, 60).score(form(NEW), TRUTH) > model.score(form(NEW), TRUTH) - 0.04


def test_without_rows_a_projection_that_loses_nothing_keeps_its_pairs():
    model = SVC(kernel="poly").fit(X, Y)
    assert_array_equal(compress(model, 250).predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    "rows", [(X[Y < 5],), (DIGITS[:30], NAMES[:30])], ids=["half the classes", "few"]
)
def test_rows_that_tell_too_little_do_no_harm(rows):
    model = SVC().fit(X, Y)
    assert compress(model, 40, *rows).score(NEW, TRUTH) > model.score(NEW, TRUTH) - 0.04


@pytest.mark.parametrize("seed", [1, 2, 7])
def test_a_row_far_out_does_not_choose_the_penalty(seed):
    """Twenty vectors span all cubics of three features, so nothing need be lost."""
    random = np.random.RandomState(seed)
    rows = random.lognormal(size=(6000, 3))
    y = np.digitize(np.log(rows).sum(axis=1) + 0.3 * random.randn(6000), [-2, 0, 1.5, 3])
    model = make_pipeline(StandardScaler(), SVC(kernel="poly", coef0=1)).fit(rows[:2000], y[:2000])
    small = compress(model, 20, rows[:2000], y[:2000])
    assert small.score(rows[2000:], y[2000:]) > model.score(rows[2000:], y[2000:]) - 0.02


def test_a_few_wild_targets_do_not_lead_a_regression_astray():
    rows, y, new, truth = waves()
    y = np.where(np.arange(len(y)) < 5, 1e6, y)
    assert compress(SVR(C=100, gamma=1).fit(rows, y), 20, rows, y).score(new, truth) > 0.85


def test_copies_of_one_row_on_a_detectors_boundary_are_not_flagged():
    rows = np.random.default_rng(0).exponential(size=(1500, 4))
    rows[:450] = 0
    assert np.mean(compress(fs.OneClassSVM(nu=0.05).fit(rows), 10, rows).predict(rows) < 0) < 0.08
