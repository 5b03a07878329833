"""Ways to build X and y. A fit finds y = 3a − 2b only if its rows are in step."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastsvm import SVC, LinearSVR, OneClassSVM
from fastsvm.distributed import alignment, decision_function, fit
from fastsvm.distributed.inputs import feature_chunks

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 2))
Y = X @ [3, -2]
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "key": RANDOM.integers(0, 40, 600)})
AB = ["a", "b"]


@pytest.fixture(autouse=True)
def _local_scheduler_in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def frame():
    return dd.from_pandas(TABLE, npartitions=3)


def weights_of(*data):
    return fit(LinearSVR(loss="squared_epsilon_insensitive", C=100), *data).coef_


def lookup():
    return dd.from_pandas(pd.DataFrame({"key": range(40), "other": 1.0}), npartitions=2)


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "shuffle by tasks": lambda frame: frame.shuffle("key", shuffle_method="tasks"),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "merge": lambda frame: frame.merge(lookup(), on="key", broadcast=False),
    "broadcast merge": lambda frame: frame.merge(lookup(), on="key", broadcast=True),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_copies_of_a_reordering_are_refused_until_the_table_is_persisted(frame, reorder):
    table = reorder(frame)
    for data in [
        (table[AB].values, table.y.values),
        (2 * table[AB].to_dask_array(lengths=True), table.y),
        (table[AB], table.y, abs(table.y.values)),
        (table[AB], Y),
        (frame[AB], table.y),
    ]:
        with pytest.raises(ValueError, match=r"same shuffle.*table\.persist"):
            weights_of(*data)
    table = table.persist()
    assert_allclose(weights_of(table[AB].values, table.y.values), [3, -2], atol=1e-3)


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_arrays_that_were_persisted_apart_are_refused(frame, reorder):
    table = reorder(frame)
    rows, y = table[AB].to_dask_array(lengths=True), table.y.values
    for data in [(rows, y), (rows, Y), (2 * table[AB].values, 2 * y)]:
        with pytest.raises(ValueError, match=r"persisted apart|partition both alike"):
            weights_of(*dask.persist(*data))


def test_frames_that_were_persisted_apart_need_a_unique_index(frame):
    assert_allclose(weights_of((frame[AB] * 1).persist(), (frame.y * 1).persist()), [3, -2], 1e-3)
    table = REORDERINGS["merge"](frame)
    with pytest.raises(ValueError, match="persisted apart"):
        weights_of(table[AB].persist(), table.y.persist())


def test_a_merge_of_partitions_that_differ_is_refused(frame):
    small = one_partition()
    first, second = (small.merge(f, on="key") for f in (frame, frame.repartition(npartitions=2)))
    for y in (second.y.values, second.y.compute()):
        with pytest.raises(ValueError, match="same shuffle, sort or merge"):
            weights_of(first[AB].values, y)


def one_partition():
    return lookup().repartition(npartitions=1)


# Each pattern of the check, and a way to build a graph in which it must find a task.
NAMED_TASKS = {
    "disk shuffle": (alignment._SHUFFLE, lambda f: f.shuffle("key", shuffle_method="disk")),
    "task shuffle": (alignment._SHUFFLE, lambda f: f.shuffle("key", shuffle_method="tasks")),
    "p2p shuffle": (alignment._SHUFFLE, lambda f: f.shuffle("key", shuffle_method="p2p")),
    "p2p join": (
        alignment._SHUFFLE,
        lambda f: f.merge(lookup(), on="key", broadcast=False, shuffle_method="p2p"),
    ),
    "broadcast join": (
        alignment._SHUFFLE,
        lambda f: f.merge(lookup(), on="key", broadcast=True, shuffle_method="tasks"),
    ),
    "merge": (alignment._MERGE, lambda f: one_partition().merge(f, on="key")),
    "chain": (alignment._CHAIN, lambda f: abs((f + 1) * 2 - 3).round().values),
    "to array": (alignment._TO_ARRAY, lambda f: f.values),
    "to array in a chain": (alignment._TO_ARRAY, lambda f: (f + 1).values),
    "given frame": (alignment._GIVEN, lambda f: f),
    "given array": (alignment._GIVEN, lambda f: da.from_array(X, 200)),
}


def task_names(data):
    graph = feature_chunks(data)[0].__dask_graph__()
    return {str(key[0] if isinstance(key, tuple) else key) for key in dict(graph)}


@pytest.mark.parametrize(("pattern", "build"), NAMED_TASKS.values(), ids=NAMED_TASKS)
def test_dask_still_names_its_tasks_as_the_check_expects(frame, pattern, build):
    """If this fails, misaligned rows may pass in silence: mend the pattern in alignment.py."""
    names = task_names(build(frame))
    assert any(map(pattern.search, names)), names


def test_indexes_in_different_orders_are_refused():
    table = TABLE.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="same labels in different orders"):
        weights_of(dd.from_pandas(table[AB], npartitions=3), table.y)  # Dask sorts X


def permuted(rows):
    return rows[np.random.default_rng().permutation(len(rows))]


@pytest.mark.parametrize("y", [Y, np.where(Y > 0, "yes", "no")], ids=["numbers", "text"])
def test_a_y_that_is_random_on_its_own_is_refused(y):
    with pytest.raises(ValueError, match="X and y may be misaligned: their rows came out"):
        fit(SVC(), da.from_array(X, 200), da.from_array(y, 200).map_blocks(permuted, meta=y[:0]))


def changing(change):
    """X in one chunk, which `change` is given with the number of the computation."""
    calls = itertools.count()
    return da.from_array(X).map_blocks(lambda rows: change(rows, next(calls)), meta=X[:0])


def test_two_rows_that_change_places_in_a_later_pass_are_noticed():
    swapped = X[[0, 2, 1, *range(3, 600)]]
    with pytest.raises(ValueError, match="A chunk of X came out differently"):
        weights_of(changing(lambda rows, call: swapped if call > 2 else rows), Y)


def test_rounding_is_no_change():
    rows = changing(lambda rows, call: rows * (1 + 2e-16 * (call % 3)))
    assert_allclose(weights_of(rows, Y), [3, -2], atol=1e-3)


def test_what_keeps_its_order_is_accepted(frame):
    rows, y, order = da.from_array(X, 200), da.from_array(Y, 250), RANDOM.permutation(600)
    chosen = frame[frame.a > -1].sample(frac=0.9)
    joined = frame.merge(one_partition(), on="key", how="left")
    shuffled = frame.shuffle("key", shuffle_method="tasks")
    for data in [
        (chosen[AB].values, chosen.y.to_dask_array(lengths=True)),
        (joined[AB].values, joined.y.values),
        (shuffled[AB], shuffled.y, 2.0),
        (shuffled.values[:, :2], shuffled.values[:, 2]),
        (frame[AB], TABLE.y.set_axis(range(1, 601))),
        (rows[order], y[order]),
        dask.persist(rows + 0, y + 0),
    ]:
        assert_allclose(weights_of(*data), [3, -2], atol=1e-3)


@pytest.mark.parametrize("kind", ["COO", "GCXS"])
def test_chunks_of_the_sparse_package(kind):
    form = getattr(pytest.importorskip("sparse"), kind).from_numpy
    dense = X * (np.abs(X) > 0.5)
    rows = da.from_array(dense, ((250, 0, 350), 2)).map_blocks(form)
    model, local = fit(SVC(tol=1e-7), rows, Y > 0), SVC(tol=1e-7).fit(dense, Y > 0)
    assert sp.issparse(model.support_vectors_)
    found = decision_function(model, rows).compute()
    assert_allclose(found, local.decision_function(dense), atol=1e-4)


def test_a_sparse_chunk_that_is_not_filled_with_zeros_is_refused():
    sparse = pytest.importorskip("sparse")
    with pytest.raises(ValueError, match=r"chunk 0 of X.*fill"):
        fit(OneClassSVM(), da.from_array(X).map_blocks(sparse.COO.from_numpy) + 1)
