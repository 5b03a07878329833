"""What each plot shows, read back from its axes."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVR, NuSVR, OneClassSVM, plot

Figure = pytest.importorskip("matplotlib.figure").Figure
X, y = make_blobs(60, centers=3, random_state=0)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rings_of(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def test_a_pipelines_support_vectors_are_ringed_where_the_user_sees_them(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    assert plot.decision_boundary(model, X, y, ax=ax) is ax
    np.testing.assert_array_equal(rings_of(ax), X[model[-1].support_])
    assert legend_of(ax) == ["0", "1", "2", "boundary", "margin", "support vector"]


def test_other_rows_get_no_rings(ax):
    plot.decision_boundary(SVC().fit(X, y), sp.csr_array(X[::-1]), y[::-1], ax=ax)
    assert "support vector" not in legend_of(ax)


def test_curves_lie_on_the_boundary_and_the_margins(ax):
    points = [[-1.0, 0.0], [1.0, 0.0], [-3.0, 1.0], [3.0, -1.0]]
    labels = [0, 1, 0, 1]
    plot.decision_boundary(SVC(kernel="linear").fit(points, labels), points, labels, ax=ax)
    curves = [c for c in ax.collections if not len(c.get_facecolor()) and len(c.get_offsets()) < 2]
    across = np.concatenate([path.vertices[:, 0] for c in curves for path in c.get_paths()])
    assert set(across.round(6)) == {-1, 0, 1}


def test_one_class_marks_its_outliers(ax):
    model = OneClassSVM(nu=0.3).fit(X)
    plot.decision_boundary(model, X, ax=ax)
    outliers = ax.collections[-2].get_offsets()
    np.testing.assert_array_equal(outliers, X[model.predict(X) < 0])


@pytest.mark.parametrize("model", [SVR(epsilon=0.25), NuSVR()], ids=repr)
def test_one_feature_regression_has_its_tube(ax, model):
    plot.decision_boundary(model.fit(X[:, :1], X[:, 1]), X[:, :1], X[:, 1], ax=ax)
    edge = ax.collections[1].get_paths()[0].vertices
    width = getattr(model, "epsilon_", 0.25)
    np.testing.assert_allclose(np.abs(edge[:, 1] - model.predict(edge[:, :1])), width)


def test_two_feature_regression_has_a_colour_bar(ax):
    plot.decision_boundary(SVR().fit(X, y), X, y, ax=ax)
    assert "Prediction" in ax.figure.axes[1].get_ylabel()


@pytest.mark.filterwarnings("error")
def test_users_names_stay_text(ax):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=[r"$\oops$", "size"])
    labels = np.array(["_hidden", r"$\no$", "c"])[y]
    plot.decision_boundary(SVC().fit(frame, labels), frame, labels, ax=ax)
    ax.figure.draw_without_rendering()
    assert ax.get_ylabel() == "size"
    assert "_hidden" in legend_of(ax)


def test_convergence_draws_each_pairs_history(ax):
    model = make_pipeline(SVC(history=True)).fit(X, y)
    plot.convergence(model, ax=ax)
    for line, history in zip(ax.lines[:3], model[-1].optimization_history_, strict=True):
        np.testing.assert_array_equal(line.get_xydata(), history[:, [0, 2]])
    assert legend_of(ax) == ["0 vs 1", "0 vs 2", "1 vs 2", "tol = 0.001"]


def test_the_histogram_shows_a_rare_class_as_large_as_any(ax):
    rows = np.flatnonzero((y != y[0]) | (np.arange(len(y)) == 0))
    plot.margins(SVC().fit(X, y), X[rows], y[rows], ax=ax)
    totals = [sum(bar.get_height() for bar in bars) for bars in ax.containers]
    assert totals == pytest.approx([1, 1, 1])


def test_spectrum_sets_negative_eigenvalues_apart(ax):
    plot.spectrum(np.diag([1.0, -2.0, 4.0, 0.0]), ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 4], [3, 1]], [[2, 2]]]
    assert legend_of(ax) == ["positive", "negative"]


def test_what_cannot_be_drawn_says_why(ax, monkeypatch):
    with pytest.raises(ValueError, match="history=True"):
        plot.convergence(SVC().fit(X, y), ax=ax)
    with pytest.raises(ValueError, match="needs two features"):
        plot.decision_boundary(SVC().fit(X[:, :1], y), X[:, :1], y, ax=ax)
    with pytest.raises(ValueError, match="not fitted"):
        plot.decision_boundary(SVC(), X, y, ax=ax)
    with pytest.raises(ValueError, match="Pass y"):
        plot.decision_boundary(SVC().fit(X, y), X, ax=ax)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"pip install \"fastsvm\[plot\]\""):
        plot.spectrum(np.eye(2))
