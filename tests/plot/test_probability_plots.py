"""The plots that speak of classes and their probabilities."""

import pickle

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs

from fastsvm import SVC, SVR, AutoSVC, explain, plot

Figure = pytest.importorskip("matplotlib.figure").Figure
X, y = make_blobs(150, centers=3, cluster_std=1.5, random_state=0)
NAMES = np.array(["_a", r"$\b$", "c"])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def automatic():
    frame = pytest.importorskip("pandas").DataFrame({"mass": 1e4 * X[:, 0], "side": X[:, 1] > 2})
    frame["side"] = frame["side"].map({True: "up", False: "down"})
    frame.loc[0, "mass"] = np.nan
    return AutoSVC(n_jobs=1).fit(frame, NAMES[y]), frame


@pytest.mark.parametrize(("labels", "label"), [(y == 1, None), (y == 1, False), (y, 2)])
def test_reliability_draws_scikit_learns_curve_with_wilsons_intervals(ax, labels, label):
    model = SVC(probability=True).fit(X, labels)
    assert plot.reliability(model, X, labels, ax, label=label, n_bins=4) is ax
    place = 1 if label is None else int(label)
    shares, means = calibration_curve(labels == place, model.predict_proba(X)[:, place], n_bins=4)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), np.column_stack([means, shares]))
    counts = [int(text.get_text()) for text in ax.texts]
    assert sum(counts) == len(X)
    for bar, share, count in zip(ax.collections[0].get_segments(), shares, counts, strict=True):
        expected = binomtest(round(share * count), count).proportion_ci(method="wilson")
        np.testing.assert_allclose(bar[:, 1], expected, atol=1e-6)


def test_reliability_of_many_classes_follows_the_likeliest(ax, automatic):
    model, frame = automatic
    plot.reliability(model, frame, NAMES[y], ax, n_bins=1)
    expected = model.predict_proba(frame).max(axis=1).mean(), model.score(frame, NAMES[y])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [expected])


@pytest.mark.parametrize("labels", [y == 1, y], ids=["two", "three"])
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_contributions_name_the_predicted_class_and_its_probability(labels, multi_class):
    model = SVC(probability=True, multi_class=multi_class).fit(X, labels)
    found = pickle.loads(pickle.dumps(explain(model, X[:4])))
    for row, label in enumerate(model.predict(X[:4])):
        ax = plot.contributions(found, row, Figure().subplots())
        chance = model.predict_proba(X[[row]])[0, int(label)]
        assert ax.get_title().startswith(
            f"Predicted class {label}, with probability {chance:.1%}\nDecision value"
        )
        assert f"for class {label}" in ax.get_xlabel()


def test_contributions_point_towards_the_class_that_they_favour(ax):
    rows = [[0.0], [1.0], [2.0]]
    plot.contributions(explain(SVC(C=10).fit(rows, list("abc")), rows), 2, ax, output=1)
    assert ax.get_title().startswith("Predicted class c\n")
    assert ax.get_xlabel().endswith("← for class c      for class a →")
    assert ax.patches[0].get_width() < 0


@pytest.mark.filterwarnings("error")
def test_an_automatic_models_classes_stay_text_and_its_gaps_are_named(automatic):
    model, frame = automatic
    left, right = Figure().subplots(1, 2)
    plot.reliability(model, frame, NAMES[y], left, label=NAMES[1])
    plot.contributions(explain(model, frame[:1]), 0, right, output=1)
    left.figure.draw_without_rendering()
    assert r"class \$\b\$" in left.get_xlabel()
    assert r"class \$\b\$, with probability" in right.get_title()
    assert "mass is missing" in [text.get_text() for text in right.get_yticklabels()]


def test_what_cannot_be_drawn_says_why(ax, automatic):
    model, frame = automatic
    for other in (SVC(), SVR()):
        with pytest.raises(ValueError, match="has probabilities"):
            plot.reliability(other.fit(X, y), X, y, ax)
    with pytest.raises(ValueError, match="label must be one of"):
        plot.reliability(model, frame, NAMES[y], ax, label="d")
    with pytest.raises(ValueError, match="never saw"):
        plot.reliability(model, frame, y, ax)
    with pytest.raises(ValueError, match="n_bins"):
        plot.reliability(model, frame, NAMES[y], ax, n_bins=0)
    with pytest.raises(ValueError, match="a number in every cell"):
        plot.decision_boundary(model, frame, NAMES[y], ax)
    with pytest.raises(ValueError, match="AutoSVC keeps no history"):
        plot.convergence(model, ax)
