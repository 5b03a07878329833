"""The benchmark's independent checks, and the command that reports them."""

import importlib
import importlib.util
import itertools
import json
import os
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.svm import SVC, LinearSVC

import fastsvm

ROOT = Path(__file__).resolve().parents[1]
TWO_POINTS = np.array([[0.0], [1.0]])
GAMMA = 0.7
K12 = np.exp(-GAMMA)


@pytest.fixture(scope="module")
def load():
    # By location, since the root on sys.path would hide the installed fastsvm.
    spec = importlib.util.spec_from_file_location("benchmarks", ROOT / "benchmarks" / "__init__.py")
    sys.modules["benchmarks"] = importlib.util.module_from_spec(spec)
    yield lambda name: importlib.import_module(f"benchmarks.{name}")
    for name in [name for name in sys.modules if name.split(".")[0] == "benchmarks"]:
        del sys.modules[name]


@pytest.fixture
def quality(load):
    return load("quality")


def run(*args):
    command = [sys.executable, "-m", "benchmarks", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def two_point_model(coef, intercept=0.0, **attributes):
    return SimpleNamespace(
        kernel="rbf",
        gamma=GAMMA,
        support_=np.arange(2),
        dual_coef_=np.array([coef]),
        intercept_=np.array([intercept]),
        **attributes,
    )


def two_point_classifier(alpha, intercept=0.0, C=10.0):
    return two_point_model([-alpha, alpha], intercept, C=C, classes_=np.arange(2))


def assert_optimal(found, objective):
    assert found.pop("objective") == pytest.approx(objective)
    assert found == pytest.approx(dict.fromkeys(found, 0.0), abs=1e-12)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("C", [10.0, 0.5])
def test_classifier_optimum_matches_the_closed_form(quality, layout, C):
    alpha = min(C, 1 / (1 - K12))
    model = two_point_classifier(alpha, C=C)
    found = quality.kernel_quality(model, layout(TWO_POINTS), np.arange(2))
    assert_optimal(found, alpha**2 * (1 - K12) - 2 * alpha)


def test_regression_optimum_matches_the_closed_form(quality):
    alpha = 0.9 / (1 - K12)
    model = two_point_model([-alpha, alpha], 3.0, C=10.0, epsilon=0.1)
    found = quality.kernel_quality(model, TWO_POINTS, np.array([2.0, 4.0]))
    assert_optimal(found, -0.9 * alpha)


def test_one_class_optimum_matches_the_closed_form(quality):
    offset = (1 + K12) / 2
    model = two_point_model([0.5, 0.5], -offset, nu=0.5, offset_=offset)
    assert_optimal(quality.kernel_quality(model, TWO_POINTS, None), offset / 2)


def test_spoiled_coefficients_show_in_the_objective_and_the_violation(quality):
    alpha = 1 / (1 - K12)
    model = two_point_classifier(alpha / 2)
    found = quality.kernel_quality(model, TWO_POINTS, np.arange(2))
    assert found["objective"] == pytest.approx(-0.75 * alpha)
    assert found["kkt_violation"] == pytest.approx(1.0)


def test_spoiled_intercept_shows_in_the_gap(quality):
    model = two_point_classifier(1 / (1 - K12), intercept=0.25)
    found = quality.kernel_quality(model, TWO_POINTS, np.arange(2))
    assert found["duality_gap"] == pytest.approx(0.25 * model.C)


def test_infeasible_coefficients_are_reported(quality):
    model = two_point_model([-1.0, 1.5], C=1.0, classes_=np.arange(2))
    found = quality.kernel_quality(model, TWO_POINTS, np.arange(2))
    assert found["box_violation"] == pytest.approx(0.5)
    assert found["equality_residual"] == pytest.approx(0.5)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_vs_one_is_read_pair_by_pair_in_blocks(quality, monkeypatch, kernel):
    monkeypatch.setattr(quality, "BLOCK_ENTRIES", 300)
    X, y = make_classification(120, 6, n_informative=4, n_classes=4, random_state=0)
    model = SVC(kernel=kernel, tol=1e-6).fit(X, y)
    found = quality.kernel_quality(model, X, y)
    assert found["kkt_violation"] < 1e-4
    assert abs(found["duality_gap"]) < 1e-5 * abs(found["objective"])

    model.dual_coef_[-1] *= 0.9
    assert quality.kernel_quality(model, X, y)["kkt_violation"] > 0.01


@pytest.mark.parametrize(
    ("loss", "penalty"), [("hinge", 0.75 + 0.25), ("squared_hinge", 0.75**2 + 0.25**2)]
)
def test_linear_objective_counts_the_loss_and_the_intercept(quality, loss, penalty):
    model = SimpleNamespace(
        coef_=np.array([[0.5]]),
        intercept_=np.array([0.25]),
        intercept_scaling=2.0,
        classes_=np.arange(2),
        loss=loss,
        C=3.0,
    )
    found = quality.linear_quality(model, np.array([[-1.0], [1.0]]), np.arange(2))
    assert found["objective"] == pytest.approx((0.5**2 + 0.125**2) / 2 + 3 * penalty)


def test_a_race_draws_the_same_problem_from_a_seed_and_stops_at_the_cap(load):
    if not hasattr(os, "fork"):
        pytest.skip("the race forks")
    race = load("race")
    problem, again = race.draw(3), race.draw(3)
    assert problem.describe() == again.describe() != race.draw(4).describe()
    assert np.array_equal(problem.y, again.y)
    endless = SimpleNamespace(**{problem.estimator: lambda **_: time.sleep(60)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
        outcome = race.under_cap(endless, problem, 0.1)
    assert outcome.seconds == 0.1
    assert np.isnan(outcome.score)


def test_imagined_workers_change_no_result(load):
    X, y = make_classification(3000, random_state=0)
    alone, shared = fastsvm.SVC(n_jobs=1), fastsvm.SVC(n_jobs=16)
    assert load("ceiling").ceiling(alone, X, y)[1] == 1
    assert 1 <= load("ceiling").ceiling(shared, X, y)[1] <= 16
    assert np.array_equal(alone.dual_coef_, shared.dual_coef_)


def test_intelex_gets_no_time_where_it_falls_back(load):
    pytest.importorskip("sklearnex")
    intelex = load("libraries").PEERS["intelex"]

    def timed(kernel):
        model = intelex.build("SVC", {"kernel": kernel}, threads=1)
        calls = {intelex: lambda: model.fit(np.eye(4), [0, 0, 1, 1])}
        return intelex in load("timing").time_in_turns("fit", calls, 1, repeat=1)

    assert timed("rbf")
    assert not timed("precomputed")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_liblinear_trains_on_data_converted_beforehand(load, n_classes):
    pytest.importorskip("liblinear")
    liblinear = load("libraries").PEERS["liblinear"]
    X, y = make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=0)
    data, expected = liblinear.fit_arguments(sp.csr_matrix(X), y), LinearSVC(tol=1e-8).fit(X, y)
    for _ in range(2):
        model = liblinear.build("LinearSVC", {}, threads=1).fit(*data)
        assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-2)


@pytest.mark.slow
def test_small_suite_prints_tables_and_saves_every_field(tmp_path):
    output = tmp_path / "small.json"
    cases = ["rbf-binary", "linear-sparse"]
    options = ["--repeat", 2, "--peers", "scikit-learn", "--output", output]
    done = run("small", *options, "--case", *cases)
    assert done.returncode == 0, done.stderr
    assert all(f"| {name} " in done.stdout for name in cases)

    text = output.read_text()
    assert str(ROOT) not in text
    assert sys.prefix not in text
    report = json.loads(text)
    assert report["settings"]["repeat"] == 2
    assert report["hardware"]["cpu"]
    assert report["build_info"]["simd"]
    assert {"scikit-learn", "numpy", "python"} <= set(report["versions"])
    assert f"; fastsvm {fastsvm.__version__}, " in done.stdout
    assert [case["name"] for case in report["cases"]] == cases
    means = {(m["group"], m["phase"]): m["speedup"] for m in report["geometric_means"]}
    for case in report["cases"]:
        assert case["threads"] == 1
        ours, peer = case["libraries"]["fastsvm"], case["libraries"]["scikit-learn"]
        assert ours["converged"]
        assert ours["quality"]["excess"] < 1e-3
        assert peer["max_decision_difference"] < 0.1
        for phase in ("fit", "predict"):
            times = ours[phase]
            assert len(times["seconds"]) == 2
            quartiles = [times["q1"], times["median"], times["q3"]]
            expected = np.percentile(times["seconds"], [25, 50, 75])
            assert quartiles == pytest.approx(expected)
            assert isinstance(times["warnings"], list)
            speedup = peer[phase]["median"] / times["median"]
            assert means[case["group"], phase] == pytest.approx(speedup)


def test_the_large_suite_runs_on_few_rows(load, capsys):
    pytest.importorskip("resource")
    assert load("__main__").main(["large", "--case", "growth", "smooth", "--rows", "2000"]) == 0
    assert "LocalSVC on 2,000 smooth" in capsys.readouterr().out


def test_the_accuracy_suite_reads_a_table_of_text_and_gaps(load, capsys, tmp_path):
    pd = pytest.importorskip("pandas")
    size, colour = np.linspace(0, 1, 200), np.tile(["red", "blue", None, "red"], 50)
    table = pd.DataFrame({"size": size, "colour": colour, "price": size + (colour == "red")})
    (tmp_path / "tables").mkdir()
    table.to_csv(tmp_path / "tables" / "shop.csv.gz", index=False)
    command = ["accuracy", "--data", str(tmp_path), "--regress", "shop", "--case", "shop"]
    assert load("__main__").main(command) == 0
    error = float(re.search(r"\| shop +\| (\S+) in", capsys.readouterr().out)[1])
    assert error < table["price"].std() / 5


def test_the_help_lists_every_benchmark_and_suite(load):
    folder = ROOT / "benchmarks"
    runnable = {
        path.stem for path in folder.glob("*.py") if "\ndef run(" in path.read_text("utf-8")
    }
    suites = {path.stem for path in folder.glob("suites/[a-z]*.py")}
    listed = load("__main__").make_parser().format_help().replace(",", " ").split()
    assert (runnable | suites) - set(listed) == {"speed"}  # the module that runs the suites


def test_every_documented_command_is_accepted(load, monkeypatch):
    for package in ("resource", "distributed", "pandas", "matplotlib"):
        pytest.importorskip(package)
    entry, started = load("__main__"), []
    for name in ("speed", *entry.BENCHMARKS):
        monkeypatch.setattr(load(name), "run", started.append)
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    commands = re.findall(r"python -m benchmarks (?!--help)([^`\n]*)", page)
    for command in commands:
        entry.main(command.split())
    assert len(started) == len(commands)
    assert {command.split()[0] for command in commands} >= set(entry.BENCHMARKS)


def test_measurements_take_turns_after_a_warm_up(load):
    tick = itertools.count().__next__
    assert load("timing").in_turns([tick, tick], repeat=2) == [[2, 4], [3, 5]]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["core"], "pass its folder as --data"),
        (["small", "--case", "x"], "named x"),
        (["compression"], "pass its folder as --data"),
        (["workflows"], "pass its folder as --data"),
    ],
)
@pytest.mark.slow
def test_bad_arguments_are_refused_with_the_cause(args, message):
    done = run(*args)
    assert done.returncode == 2
    assert message in done.stderr
