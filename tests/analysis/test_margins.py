"""Margins, against the geometry and the dual variables."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVR, LocalSVC, OneClassSVM, margin_summary

COUNTS = ("misclassified", "inside", "on", "outside")


@pytest.mark.parametrize("estimator", [SVC, svm.SVC])
def test_margins_on_a_line(estimator):
    model = make_pipeline(StandardScaler(), estimator(kernel="linear", C=10))
    model.fit([[10.0], [14.0]], ["a", "b"])  # f(x) = (x − 12) / 2
    summary = margin_summary(model, [[13.0], [13.0], [14.0], [6.0], [20.0]], list("abbab"))
    np.testing.assert_allclose(summary["margins"], [-0.5, 0.5, 1, 3, 4])
    assert [summary[name] for name in COUNTS] == [1, 1, 1, 2]
    assert [summary["quantiles"][q] for q in (0, 0.5, 1)] == pytest.approx([-0.5, 1, 4])


def test_counts_follow_the_dual_variables():
    X, y = make_blobs(200, centers=2, cluster_std=2.5, random_state=0)
    model = SVC(C=2, tol=1e-8).fit(X, y)
    summary, alpha = margin_summary(model, X, y), model.dual_problem()["alpha"]
    assert summary["misclassified"] + summary["inside"] == np.sum(alpha == 2)
    assert summary["outside"] == np.sum(alpha == 0)
    assert summary["misclassified"] == np.sum(model.predict(X) != y)


def test_with_more_classes_a_row_has_its_least_margin():
    X, y = [[0.0], [2.0], [6.0]], [0, 1, 2]
    model = SVC(kernel="linear", C=10).fit(X, y)
    summary = margin_summary(model, [[-1.0], [1.5], [3.5], [3.0]], [0, 1, 1, 2])
    np.testing.assert_allclose(summary["margins"], [4 / 3, 0.5, 0.25, -0.5], atol=1e-9)
    assert model.decision_function_shape == "ovr"


def test_what_has_no_margins_is_refused():
    X, y = [[0.0], [1.0]], [0, 1]
    with pytest.raises(ValueError, match="belong to classifiers"):
        margin_summary(SVR().fit(X, y), X, y)
    with pytest.raises(ValueError, match="never saw, such as 7"):
        margin_summary(SVC().fit(X, y), X, [0, 7])


@pytest.mark.parametrize(("classes", "multi_class"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
def test_a_local_models_margins_are_those_that_its_cells_were_solved_for(classes, multi_class):
    X, y = make_blobs(300, centers=classes, cluster_std=2.0, random_state=0)
    model = LocalSVC(cell_size=80, C=2, tol=1e-8, multi_class=multi_class).fit(X, y)
    margins, cells = margin_summary(model, X, y)["margins"], model.apply(X)
    for number, cell in enumerate(model.estimators_):
        own = margins[cells == number]
        is_support = np.isin(np.arange(len(own)), cell.support_)
        assert (own[is_support] < 1 + 1e-6).all()
        assert (own[~is_support] > 1 - 1e-6).all()


def test_a_class_that_a_cell_lacks_is_on_the_wrong_side():
    X, y = make_blobs(120, centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
    summary = margin_summary(LocalSVC(cell_size=20).fit(X, y), X, (y + 1) % 3)
    assert summary["misclassified"] == len(X)
    assert (summary["margins"] < 0).all()


def test_with_labels_a_rows_margin_is_its_least():
    X = np.array([[-1.0, -2], [-1, 2], [1, -2], [1, 2]])
    model = SVC(kernel="linear", C=10).fit(X, X > 0)  # the labels' values are x₀ and x₁ / 2
    summary = margin_summary(model, [[3.0, 1], [3, -4]], [[1, 1], [1, 1]])
    np.testing.assert_allclose(summary["margins"], [0.5, -2], atol=1e-6)
    assert [summary[name] for name in COUNTS] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("model", "advice"), [(SVR(), r"its residuals, y"), (OneClassSVM(), "its decision_function")]
)
def test_other_models_are_pointed_to_what_they_have(model, advice):
    X, y = [[0.0], [1.0], [2.0]], [0.0, 1.0, 2.0]
    with pytest.raises(ValueError, match=f"is not one. Look at {advice}"):
        margin_summary(model.fit(X, y), X, y)
