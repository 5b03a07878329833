"""Input in every form, and input that must be refused."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, every_estimator, scores, task
from sklearn.exceptions import NotFittedError

from fastsvm import SVC, SVR


def with_long_indices(X):
    S = sp.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def unsorted_with_duplicates(X, dtype):
    S = sp.csr_matrix(X[:, ::-1] / 2, dtype=dtype)
    parts = S.data.repeat(2), (X.shape[1] - 1 - S.indices).repeat(2), 2 * S.indptr
    return sp.csr_matrix(parts, shape=X.shape)


FORMS = {
    "list": lambda X: X.tolist(),
    "float32": np.float32,
    "int8": np.int8,
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "csc": sp.csc_array,
    "coo": sp.coo_matrix,
    "lil": sp.lil_matrix,
    "bsr": sp.bsr_matrix,
    "int64-indices": with_long_indices,
    "messy": lambda X: unsorted_with_duplicates(X, np.float64),
    "messy-float32": lambda X: unsorted_with_duplicates(X, np.float32),
    "messy-int": lambda X: unsorted_with_duplicates(X, np.int32),
}


@every_estimator
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_the_same_values_gives_the_same_model_and_is_left_alone(estimator, form):
    X, y = task(estimator, 40, features=6)
    X = 2 * np.round(X)
    X[[0, 39]] = X[:, -1] = 0
    data = form(X.copy())
    names = ("data", "indices", "indptr") if sp.issparse(data) else ()
    parts = [data] if isinstance(data, np.ndarray) else [getattr(data, n, X[:0]) for n in names]
    for part in (*parts, y):
        part.flags.writeable = data.__class__ is sp.lil_matrix  # SciPy cannot read those locked
    model, plain = estimator().fit(data, y), estimator().fit(X, y)
    for fitted, new in ((model, data), (model, X), (plain, data)):
        assert_allclose(scores(fitted, new), scores(plain, X), atol=1e-9)


@every_estimator
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused(estimator, form, value, message):
    X, y = task(estimator, 20)
    model = estimator().fit(X, y)
    X[3, 1] = value
    with pytest.raises(ValueError, match=message):
        model.predict(form(X))
    with pytest.raises(ValueError, match=message):
        model.fit(form(X), y)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (SVC(), np.empty((0, 2)), [], "0 sample"),
        (SVC(), np.empty((2, 0)), [0, 1], "0 feature"),
        (SVC(), [0.0, 1.0], [0, 1], "2D array"),
        (SVC(), np.eye(3), [0, 1], "inconsistent"),
        (SVC(), np.eye(2), [7, 7], "1 class, 7"),
        (SVC(), np.eye(2), [0.5, 1.5], "continuous"),
        (SVR(), np.eye(2), [0, np.nan], "NaN"),
        (SVC(class_weight={0: np.nan}), np.eye(2), [0, 1], "finite"),
        (SVC(kernel="precomputed"), np.ones((2, 3)), [0, 1], "square"),
        (SVC(kernel=lambda a, b: np.eye(3)), np.eye(2), [0, 1], "shape"),
        (SVC(kernel=lambda a, b: np.full((2, 2), np.nan)), np.eye(2), [0, 1], "NaN"),
        (SVC(), 1e200 * np.eye(2), [0, 1], "overflow"),
        (SVC(), 1e-200 * np.eye(2), [0, 1], "underflow"),
        (SVC(kernel="poly", gamma=1), 1e100 * np.eye(2), [0, 1], "overflow"),
        (SVC(kernel="poly", degree=2**31 - 1), np.eye(2), [0, 1], "overflow"),
        (SVR(C=1e300), np.eye(2), [-1e300, 1e300], "overflow"),
        (SVC(), sp.csr_array((2, 2**31)), [0, 1], "limit"),
    ],
)
def test_bad_data_is_refused_by_its_cause(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(np.eye(2))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array, sp.coo_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("index", [-1, 10**9])
def test_sparse_indices_out_of_range_are_refused(form, dtype, index):
    X = form(np.eye(4, dtype=dtype))
    (X.col if form is sp.coo_array else X.indices)[2] = index
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        SVC().fit(X, [0, 1, 0, 1])


@every_estimator
def test_every_parameter_is_checked(estimator):
    X, y = task(estimator, 10)
    for name in estimator().get_params():
        for value in ("nonsense", np.nan, *[-2.5] * (name != "coef0")):
            with pytest.raises(ValueError, match=f"'{name}' parameter of") as caught:
                estimator(**{name: value}).fit(X, y)
            assert isinstance(caught.value, TypeError)
            assert repr(value) in str(caught.value)


def test_a_prediction_that_overflows_is_refused():
    X, y = blobs(20)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly").fit(X, y).predict(1e200 * X)
    model = SVC().fit(X, y)
    assert_array_equal(model.decision_function(1e200 * X), model.intercept_[0])


def test_an_asymmetric_kernel_is_solved_as_its_symmetric_part():
    X, y = blobs(30)
    K, skew = oracle.gram("rbf", X), np.triu(np.full((30, 30), 0.1), 1)
    with pytest.warns(UserWarning, match="not symmetric"):
        model = SVC(kernel="precomputed").fit(K + skew - skew.T, y)
    oracle.assert_optimal(model, K, y)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_mixed_numbers_is_read_as_its_values(library):
    frame = pytest.importorskip(library).DataFrame
    X, y = blobs(60, 3)
    columns = {"a": X[:, 0].astype(np.float32), "b": X[:, 1] > 0, "c": X[:, 2].astype(int)}
    values = np.column_stack(list(columns.values())).astype(float)
    model = SVC().fit(frame(columns), y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    expected = SVC().fit(values, y).decision_function(values)
    assert_array_equal(model.decision_function(frame(columns)), expected)
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(frame(dict(reversed(columns.items()))))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(frame(columns | {"a": np.full(60, np.nan)}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(values.tolist())
    with pytest.warns(UserWarning, match="fitted without feature names"):
        SVC().fit(values, y).predict(frame(columns))
