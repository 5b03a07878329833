"""A table is read as it comes, and its faults are named."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from automatic import fitted, forced, quick, table, target, values
from numpy.testing import assert_allclose, assert_array_equal

import fastsvm as fs
from fastsvm import AutoSVC, AutoSVR
from fastsvm.auto.reading import checked_table, learn_reading

WHOLE = [3, 1, None, 4, 1, 5]
DAYS = pd.Series(pd.to_datetime(WHOLE, unit="D"))
NUMBERS = np.array(WHOLE, float)
FLAGS = [True, False, None, True, False, True]
WORDS = ["a", "b", None, "a", "b", "c"]


def arrow(cells):
    pytest.importorskip("pyarrow")
    return pd.Series(cells).convert_dtypes(dtype_backend="pyarrow")


def polars(cells, dtype=None):
    library = pytest.importorskip("polars")
    series = library.Series("x", cells)
    return series.cast(getattr(library, dtype)) if dtype else series


DATES = [None if pd.isna(day) else day.date() for day in DAYS]
DECIMALS = [each and Decimal(each) for each in WHOLE]
# For each kind of column and what it must be read as, the ways to write it.
COLUMNS = [
    (
        "numbers",
        NUMBERS,
        {
            "nullable": lambda: pd.Series(WHOLE, dtype="Int64"),
            "float32": lambda: pd.Series(WHOLE, dtype="float32"),
            "objects": lambda: pd.Series(WHOLE, dtype=object),
            "sparse": lambda: pd.Series(pd.arrays.SparseArray(NUMBERS)),
            "arrow": lambda: arrow(NUMBERS),
            "Decimal": lambda: pd.Series(DECIMALS),
            "text": lambda: pd.Series(["3,0", "1,0", "n/a", "4,0", " 1,0", "5,0"]),
            "durations": lambda: pd.Series(pd.to_timedelta(WHOLE, "s")),
            "arrow durations": lambda: arrow(pd.to_timedelta(WHOLE, "s")),
            "timedelta objects": lambda: pd.Series(pd.to_timedelta(WHOLE, "s")).astype(object),
            "polars": lambda: polars(WHOLE),
            "polars Decimal": lambda: polars(DECIMALS),
        },
    ),
    (
        "numbers",
        np.array(FLAGS, float),
        {
            "booleans": lambda: pd.Series(FLAGS),
            "nullable booleans": lambda: pd.Series(FLAGS, dtype="boolean"),
            "arrow booleans": lambda: arrow(FLAGS),
            "polars booleans": lambda: polars(FLAGS),
        },
    ),
    (
        "dates",
        86_400 * NUMBERS,
        {
            "dates": lambda: DAYS,
            "zoned": lambda: DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
            "date objects": lambda: pd.Series(DATES),
            "ISO": lambda: DAYS.dt.strftime("%Y-%m-%dT01:00:00+01:00"),
            "months first": lambda: DAYS.dt.strftime("%m/%d/%Y"),
            "named months": lambda: DAYS.dt.strftime("%d %b %Y"),
            "categorical dates": lambda: DAYS.astype("category"),
            "periods": lambda: DAYS.dt.to_period("D"),
            "arrow times": lambda: arrow(DAYS),
            "arrow dates": lambda: arrow(DAYS).astype("date32[pyarrow]"),
            "polars dates": lambda: polars(DATES),
        },
    ),
    (
        "categories",
        np.array(WORDS),
        {
            "words": lambda: pd.Series(WORDS),
            "strings": lambda: pd.Series(WORDS, dtype="string"),
            "category": lambda: pd.Series(WORDS, dtype="category"),
            "arrow words": lambda: arrow(WORDS),
            "polars words": lambda: polars(WORDS),
            "polars categories": lambda: polars(WORDS, "Categorical"),
        },
    ),
]


@pytest.mark.parametrize(
    ("kind", "expected", "make"),
    [pytest.param(*want, make, id=name) for *want, ways in COLUMNS for name, make in ways.items()],
)
def test_each_type_of_column_is_read_as_what_it_holds(kind, expected, make):
    X = checked_table(make().rename("x").to_frame(), AutoSVR())
    reading = learn_reading(X)
    assert reading.kinds == [kind]
    found = reading.apply(X, "a test")["x"]
    assert_array_equal(found.isna(), pd.isna(expected))
    assert_array_equal(found.dropna(), expected[~pd.isna(expected)])


def test_the_index_the_names_and_the_library_of_a_frame_do_not_matter():
    X, signal = table(40)
    X = X.drop(columns="id")
    expected = quick(AutoSVR(), X, signal).predict(X)
    twins = [
        X.set_axis(["row"] * 40).set_axis([3, 2, 1, 0], axis=1),
        X.set_axis(pd.MultiIndex.from_product([range(8, 0, -1), list("abcde")])),
        X.astype({"shade": "category"}).convert_dtypes(),
    ]
    for twin in twins:
        y = pd.Series(signal, twin.index[::-1])
        assert_array_equal(quick(AutoSVR(), twin, y).predict(twin), expected)
    pytest.importorskip("pyarrow")
    library = pytest.importorskip("polars")
    twin = library.from_pandas(X)
    assert_array_equal(quick(AutoSVR(), twin, library.Series(signal)).predict(twin), expected)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", "Int16"])
def test_the_types_of_numeric_columns_do_not_matter(dtype):
    random = np.random.default_rng(0)
    least = 0 if dtype == "uint64" else -100
    X = pd.DataFrame({"serial": least + random.permutation(200), "size": random.choice(90, 200)})
    X["flag"], X["shade"] = random.random(200) < 0.5, random.choice(["red", "green"], 200)
    y = X["size"] + 20 * X["flag"] + random.normal(size=200)
    plain = X.astype({"serial": float, "size": float, "flag": float})
    typed = X.astype({"serial": dtype, "size": dtype})
    expected, found = (quick(AutoSVR(), each, y) for each in (plain, typed))
    assert_array_equal(found.predict(typed), expected.predict(plain))
    assert found.summary() == expected.summary()
    assert "If it is an id" in found.summary()


def test_columns_are_found_by_name_and_those_left_out_are_not_needed():
    model, X, _ = fitted("laplacian", 3)
    other = X[X.columns[:0:-1]].assign(extra=np.inf)
    assert_array_equal(model.predict_proba(other), model.predict_proba(X))
    # Products are summed in another order for one row.
    assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], rtol=1e-12)


def test_unseen_categories_and_new_gaps_have_answers():
    model, X, _ = fitted("laplacian", 0)
    with pytest.warns(UserWarning, match="Unseen categories in the column 'shade'"):
        assert np.isfinite(model.predict(X.assign(shade="violet"))).all()
    for gap in (None, np.nan, pd.NA):
        assert np.isfinite(model.predict_interval(X.assign(**dict.fromkeys(X, gap)))).all()
    median = np.median(X["price"].str[1:].astype(float))
    assert_allclose(model.predict(X.assign(price=None)), model.predict(X.assign(price=median)))


def test_errors_name_the_column():
    model, X, y = fitted("laplacian", 0)
    with pytest.raises(ValueError, match=r"lacks the columns \['size'\]"):
        model.predict(X.drop(columns="size"))
    for name, cell in ("size", -np.inf), ("price", "inf"), ("price", "dear"), ("day", "soon"):
        with pytest.raises(ValueError, match=f"column '{name}'"):
            model.predict(X.assign(**{name: cell}))
    with pytest.raises(ValueError, match="column 'size' of X contains infinity"):
        AutoSVR().fit(X.assign(size=np.append(y[1:], np.inf)), y)
    with pytest.raises(ValueError, match="column 1 of X contains infinity"):
        AutoSVR().fit([[0, 1], [1, np.inf]], [0, 1])
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match=r"column 'rent'.* position 99"):
            AutoSVR().fit(X, pd.Series(np.append(y[1:], bad), name="rent"))
    for dtype in (object, "string", "category"):
        with pytest.raises(ValueError, match=r"column 'kind'.* position 2"):
            AutoSVC().fit(X[:6], pd.Series(WORDS, dtype=dtype, name="kind"))


def test_constant_and_empty_columns_have_no_importance():
    X, signal = table(40)
    X = X[["size"]].assign(one=1.0, word="same", gaps=np.nan, none=None, marks="n/a")
    for kind in ("laplacian", "linear"):
        model = forced(kind, AutoSVR(), X, signal)
        assert_allclose(model.feature_importances_, np.eye(6)[0], atol=1e-12)
    assert "left out as empty: gaps, none, marks" in model.summary()
    with pytest.raises(ValueError, match="No column is left"):
        AutoSVR().fit(X[["gaps"]], signal)


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**-100, 2.0**400])
def test_the_scales_of_the_columns_and_the_target_do_not_matter(unit):
    X = np.random.default_rng(0).normal(size=(30, 2))
    y, scaled = X.sum(axis=1), X * [unit, 1]
    found = quick(AutoSVR(), scaled, unit * y).predict(scaled)
    assert_allclose(found / unit, quick(AutoSVR(), X, y).predict(X), atol=1e-6)


def test_numbers_whose_squares_overflow_are_refused_only_in_a_column():
    X = np.arange(10.0)[:, None]
    assert quick(AutoSVR(), X, 1e300 * X[:, 0]).predict([[5]]) == pytest.approx(5e300, rel=0.2)
    with pytest.raises(ValueError, match="too large to standardise"):
        AutoSVR().fit(1e300 * X, X[:, 0])


def test_lists_float32_and_narrow_sparse_rows_are_the_same_table():
    X = np.random.default_rng(0).integers(-3, 4, (30, 3)).clip(0).astype(float)
    X[0], X[1, 1] = 0, np.nan
    y = X[:, 0] > 0
    expected = quick(AutoSVC(), X, y).predict_proba(X)
    for twin in (X.tolist(), X.astype(np.float32), sp.csc_matrix(X), pd.DataFrame(X)):
        model = quick(AutoSVC(), twin, y.tolist())
        assert model.predict(twin).dtype == bool
        assert_array_equal(model.predict_proba(twin), expected)
        assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("model", [AutoSVC(), AutoSVR()], ids=repr)
def test_wide_sparse_rows_stay_sparse(model, tmp_path):
    y = np.arange(60) % 2
    X = sp.random(60, 3000, 0.003, "lil", random_state=0)
    X[:, 7], X[:4] = y[:, None], 0
    model.fit(X := X.tocsr(), y)
    assert sp.issparse(model.prepare(X))
    assert_array_equal(model.predict(X)[4:].round(), y[4:])
    assert_allclose(values(model, X.toarray()), values(model, X), atol=1e-9)
    assert model.feature_importances_.argmax() == 7
    assert all(report["converged"] for report in fs.certify(model, X, y))
    fs.io.save(model, tmp_path / "model")
    assert_array_equal(values(fs.io.load(tmp_path / "model"), X), values(model, X))


@pytest.mark.parametrize("kind", ["laplacian", "linear"])
@pytest.mark.parametrize("others", [[], ["size", "shade"]])
def test_free_text_is_read_as_words(others, kind):
    random, X, y = np.random.default_rng(0), table(80)[0], np.resize(["good", "bad"], 80)
    notes = [" ".join([word, *(f"w{k}" for k in random.integers(30, size=6))]) for word in y]
    X = X[others].assign(note=[None, *notes[1:]])
    model = forced(kind, AutoSVC(), X[:60], y[:60])
    assert "free text: note" in model.summary()
    assert (model.predict(X[60:]) == y[60:]).mean() >= 0.9
    found = fs.explain(model, X[:3])
    assert_allclose(found.values.sum(axis=1) + found.base_values, values(model, X[:3]), atol=1e-9)


def test_ten_thousand_categories_stay_sparse():
    codes = np.arange(50_000) % 10_000
    X = pd.DataFrame({"shop": pd.Categorical.from_codes(codes, [f"s{k}" for k in range(10_000)])})
    model = forced("linear", AutoSVR(), X.assign(size=np.arange(50_000) % 7), codes % 2)
    new = X[:100].assign(size=0)
    assert sp.issparse(model.prepare(new))
    assert_array_equal(model.predict(new).round(), codes[:100] % 2)


@pytest.mark.slow
def test_arrays_need_no_pandas(tmp_path):
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import fastsvm
model = fastsvm.AutoSVC().fit([[0.0], [1.0], [5.0], [6.0]], list("aabb"))
assert model.predict([[5.5]]).tolist() == ["b"] and model.summary()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_summary_points_out_a_numeric_id_and_a_copy_of_the_target(n_classes):
    X, signal = table(60)
    y, random = target(signal, n_classes), np.random.default_rng(0)
    X = X.assign(
        ticket=random.permutation(60) + 500,
        account=random.integers(10**8, 10**9, 60),
        salary=random.choice(10**5, 60, replace=False) + 20_000,
        leak=y if n_classes else np.log(y),
    )
    lines = quick(AutoSVC() if n_classes else AutoSVR(), X, y).summary().splitlines()
    first, second = (line for line in lines if line.startswith("check"))
    assert first.startswith("check: each of ticket, account has a different whole number")
    assert second.startswith("check: leak gives the target away")
    assert {"left out as ids: id", "categories: shade" + ", leak" * bool(n_classes)} < set(lines)
    assert "check" not in fitted("laplacian", n_classes)[0].summary()


def test_a_rare_class_at_one_end_of_a_column_is_no_copy_of_the_target():
    X = np.random.default_rng(0).normal(size=(60, 2))
    assert "check" not in quick(AutoSVC(), X, X[:, 0].argsort().argsort() < 2).summary()
