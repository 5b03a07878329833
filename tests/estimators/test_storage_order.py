"""float32 and Fortran order are read in place, and give the model of the same values in float64."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, Nystroem, OneClassSVM, RBFSampler

FORMS = {
    "float32": np.asarray,
    "fortran32": np.asfortranarray,
    "fortran64": lambda X: np.asfortranarray(X, dtype=float),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "frame": pd.DataFrame,
}
MODELS = {
    "rbf": SVC(),
    "far-apart": SVC(gamma=1e3),
    "laplacian": SVC(kernel="laplacian"),
    "poly": NuSVC(kernel="poly", coef0=1.0),
    "linear-kernel": SVR(kernel="linear", C=0.01),
    "one-class": OneClassSVM(nu=0.1),
    "newton": LinearSVC(solver="newton"),
    "dual-cd": LinearSVC(solver="dual_cd", C=1e-4),
    "l1": LinearSVC(penalty="l1"),
    "crammer-singer": LinearSVC(multi_class="crammer_singer", C=1e-3),
    "regression": LinearSVR(C=0.01),
}


def problem(n, d, offset=0.0):
    X = np.random.default_rng(0).normal(size=(n, d))
    y = (X[:, 0] + X[:, -1] > 0).astype(int)
    X[n // 2] = X[0]
    return (X + 2 * y[:, None] * (np.arange(d) < 9) + offset).astype(np.float32), y


def assert_same_fit(model, X, y, forms):
    """Predictions come from the same rows, so that only the fits are compared."""
    rows = X[:50].astype(float)

    def answers(data):
        model.fit(data, y)
        return getattr(model, "decision_function", model.predict)(rows)

    expected = answers(X.astype(float))
    for form in forms:
        assert_array_equal(answers(FORMS[form](X)), expected, form)


@pytest.mark.parametrize("shape", [(40, 3), (600, 21), (30, 700)])
@pytest.mark.parametrize("name", MODELS)
def test_the_form_of_the_data_changes_no_bit(name, shape):
    assert_same_fit(MODELS[name], *problem(*shape), FORMS)


@pytest.mark.parametrize("name", ["rbf", "newton", "linear-kernel", "regression"])
def test_nor_does_it_with_an_offset(name):
    assert_same_fit(MODELS[name], *problem(600, 21, offset=1e3), FORMS)


@pytest.mark.parametrize("name", ["rbf", "poly", "one-class"])
def test_nor_where_the_rows_are_too_many_to_copy(name):
    assert_same_fit(MODELS[name], *problem(4100, 259), ["float32", "fortran32", "fortran64"])


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int16, np.int32])
def test_integers_keep_their_values(kind):
    X, y = problem(60, 10)
    X = (X > 0).astype(kind) * kind(2**24 + 1 if kind is np.int32 else 1)
    assert_array_equal(SVC().fit(X, y).dual_coef_, SVC().fit(X.astype(float), y).dual_coef_)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()])
def test_numpy_makes_no_copy_of_float32(model):
    X, y = problem(3000, 400)
    X[:, :9] *= 10  # so that there are few support vectors
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize("kind", [RBFSampler, Nystroem])
def test_feature_maps_keep_float32(kind):
    X = problem(200, 5)[0]
    mapping = kind(random_state=0).fit(X)
    features = mapping.transform(X)
    assert features.dtype == mapping.transform(pd.DataFrame(X)).dtype == np.float32
    assert_array_equal(features, mapping.transform(X.astype(float)).astype(np.float32))
