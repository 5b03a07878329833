import numpy as np
import pytest
from held_out import classes, targets
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from fastsvm import SVC, SVCCV, SVRCV, LinearSVC, plot, regularization_path
from fastsvm.io import TableModel

Figure = pytest.importorskip("matplotlib.figure").Figure
pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")


def drawn(function, subject):
    ax = Figure().subplots()
    assert function(subject, ax=ax) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_a_grid_is_a_heat_map_at_the_best_epsilon_with_rising_axes():
    model = SVRCV([4, 1], [2, 0.1], [0.01, 0.1, "scale"], "grid").fit(*targets())
    scores = model.cv_results_["score"].reshape(2, 2, 3)[::-1, 1]
    ax = drawn(plot.search, model)
    assert_array_equal(ax.images[0].get_array(), scores)
    assert_array_equal(ax.lines[0].get_xydata()[0, ::-1], np.argwhere(scores == scores.max())[0])


def test_the_fast_search_has_a_curve_for_each_stage():
    model = make_pipeline(SVRCV([1, 4], [0, 0.1, 1], [0.01, 0.1], "fast")).fit(*targets())
    panels = drawn(plot.search, model).figure.axes
    assert [panel.get_xlabel() for panel in panels] == ["ε", "C", "γ"]
    curves = [panel.lines[0] for panel in panels]
    assert [list(curve.get_xdata()) for curve in curves] == [[0, 0.1, 1], [1, 4], [0.01, 0.1]]
    scores = np.concatenate([curve.get_ydata() for curve in curves])
    assert_array_equal(scores, model[-1].cv_results_["score"])


def test_earlier_rounds_are_faint():
    X = np.linspace(-3, 3, 100)[np.random.default_rng(0).permutation(100), None]
    model = SVRCV([1, 100], [0.01, 0.7], [0.5, 8], "fast").fit(X, np.sin(6 * X[:, 0]))
    for panel in drawn(plot.search, model).figure.axes:
        *earlier, last = (curve.get_alpha() for curve in panel.lines[:-1])
        assert len(earlier) + 1 == len(model.cv_results_["score"]) / 6 > 1
        assert max(earlier) < last


def test_a_grid_of_one_parameter_is_a_curve():
    model = SVCCV([10, 0.01], kernel="linear").fit(*classes())
    curve = drawn(plot.search, model).lines[0]
    assert_array_equal(curve.get_ydata(), model.cv_results_["score"][::-1])


def test_a_path_shows_scores_and_support_vectors():
    points = regularization_path(SVC(), *classes(), [10, 0.1])[::-1]
    scores, sizes = (ax.lines[0].get_ydata() for ax in drawn(plot.path, points[::-1]).figure.axes)
    assert list(scores) == [point["training_score"] for point in points]
    assert list(sizes) == [point["estimator"].n_support_.sum() for point in points]


def test_a_linear_path_shows_the_weights_in_use():
    points = regularization_path(LinearSVC("l1"), *classes(k=2), [1e-4, 100])
    assert list(drawn(plot.path, points).figure.axes[1].lines[0].get_ydata()) == [0, 4]


@pytest.mark.parametrize(
    ("function", "subject"), [(plot.search, SVC().fit(*classes())), (plot.path, [])]
)
def test_there_must_be_something_to_show(function, subject):
    with pytest.raises(ValueError, match="needs a"):
        function(subject)


def test_an_unfitted_search_is_refused_as_by_any_other_operation():
    with pytest.raises(NotFittedError):
        plot.search(SVCCV())


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("strategy", ["grid", "fast"])
def test_a_tables_search_is_shown_in_the_units_of_the_target(strategy, n_targets):
    X, y = targets()
    y = np.tile(500 * y / y.std(), (n_targets, 1)).T.squeeze()
    ax = drawn(plot.search, TableModel(SVRCV([1, 4], [0.1], [0.1], strategy)).fit(X, y))
    assert "ε = 50," in ax.get_title()
    (panel,) = (each for each in ax.figure.axes if each.get_xlabel() == "C")
    assert panel.lines[0].get_xdata() == pytest.approx([500, 2000])


def test_a_search_is_not_told_to_set_a_history_that_it_lacks():
    with pytest.raises(ValueError, match=r"SVCCV keeps no history.*best_estimator_"):
        plot.convergence(SVCCV([1], [0.1]).fit(*classes()))
