"""A bad model file gets a message that names the cause, and never anything worse."""

import copy
import pickle
import random
import struct
import tracemalloc
import warnings
import zipfile
from contextlib import suppress

import pytest
from stored.write_fixtures import TARGET, X, answers
from stored_models import CURRENT, NAMES, fresh, pack, unpack

from fastsvm import SVC, SVCCV, SVR, io

SVC_FILE = CURRENT / "svc.fsvm"
MODEL = ["fitted", "model"]
ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 2**31, 10**30, 0.5, -1e308, "", "SVC", "<f8", "<i4", "arrays/0"),
    *([], [0], {}, {"float": "nan"}, {"tuple": []}, {"dict": {}}, {"kernel": [["add", 0, 0, 0]]}),
]


def part(manifest, *path):
    """A dict in the state of a stored model."""
    node = manifest["model"]["state"]
    for key in path:
        node = node[key]["dict"]
    return node


def refusal(path, load=io.load):
    tracemalloc.start()
    try:
        with pytest.raises(io.ModelFileError) as caught:
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"a,b\n1,2\n", "not a fastsvm model file"),
        (pickle.dumps([]), "looks like a pickle"),
        (b"svm_type c_svc\n", "load_libsvm"),
        (SVC_FILE.read_bytes()[:-30], "truncated"),
        (SVC_FILE.read_bytes().replace(b'"rbf"', b'"rbg"'), "damaged"),
    ],
    ids=range(6),
)
def test_a_file_of_the_wrong_kind_is_named(content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    assert cause in refusal(tmp_path / "model")


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    manifest, arrays = unpack(SVC_FILE)
    manifest["version"] += 1
    assert "upgrade fastsvm" in refusal(pack(tmp_path / "model", manifest, arrays))


def test_an_edit_that_leaves_a_valid_model_is_noticed(tmp_path):
    manifest, arrays = unpack(SVC_FILE)
    part(manifest, "fitted", "model")["kernel"]["kernel"][0][1] = 9.0
    digest = zipfile.ZipFile(SVC_FILE).read("sha256")
    assert "was edited" in refusal(pack(tmp_path / "model", manifest, arrays, digest))


def test_an_archive_that_claims_gigabytes_is_not_believed(tmp_path):
    content = bytearray(SVC_FILE.read_bytes())
    struct.pack_into("<II", content, content.index(b"PK\x01\x02") + 20, 2**31, 2**31)
    (tmp_path / "model").write_bytes(content)
    assert "claims to hold 2,147," in refusal(tmp_path / "model")

    manifest, arrays = unpack(SVC_FILE)
    arrays["arrays/0"] = bytes(2**24)
    pack(tmp_path / "model", manifest, arrays, compression=zipfile.ZIP_DEFLATED)
    assert "compression" in refusal(tmp_path / "model")


@pytest.mark.parametrize(
    ("path", "edit", "cause"),
    [
        (MODEL, lambda s: s["dual_coef"]["array"][1].append(10**12), "claims the shape"),
        (MODEL, lambda s: s["dual_coef"]["array"][1].reverse(), "dual_coef has a size"),
        (MODEL, lambda s: s["classes"]["array"].__setitem__(0, "|O8"), "unknown type"),
        (MODEL, lambda s: s.update(prob_b=s["prob_a"]), "is missing"),
        (MODEL, lambda s: s.update(surprise=1), "holds surprise"),
        (["fitted", "record"], lambda s: s.pop("bounds"), "lacks bounds"),
        (["fitted"], lambda s: s.update(reports=None), "either trained or imported"),
        (["fitted", "features"], lambda s: s.update(count=2 * 10**9), "is not of shape"),
        (["parameters"], lambda s: s.update(predict=1), "no attribute predict"),
        (["parameters"], lambda s: s.update(C={"model": {"class": "Path"}}), "class 'Path'"),
        (["parameters"], lambda s: s.update(C={"object": 1}), "unknown kind 'object'"),
    ],
)
def test_state_is_checked_behind_a_good_digest(path, edit, cause, tmp_path):
    manifest, arrays = unpack(SVC_FILE)
    edit(part(manifest, *path))
    assert cause in refusal(pack(tmp_path / "model", manifest, arrays))


MANY = {"range": [0, 10**6, 1]}


@pytest.mark.parametrize(
    "node",
    [
        {"tuple": MANY},
        {"items": [MANY]},
        {"objects": [[10**6], MANY]},
        {"csr_array": MANY},
        {"csr_array": [[1, 1], MANY, *({"array": ["<i4", [0], "C", k]} for k in ("none", "nil"))]},
        {"splitter": ["PredefinedSplit", {"dict": {"test_fold": MANY}}]},
        {"splitter": ["PredefinedSplit", {"dict": {"test_fold": [{"tuple": [MANY]}]}}]},
        {"tuple": {"array": ["<f8", [10**6, 0], "C", "none"]}},
    ],
)
def test_a_few_bytes_never_stand_for_millions_of_items(node, tmp_path):
    manifest, arrays = unpack(SVC_FILE)
    part(manifest, "parameters")["class_weight"] = node
    refusal(pack(tmp_path / "model", manifest, arrays | {"none": b"", "nil": b""}))


def mutated_bytes(content, chance):
    at = chance.randrange(len(content))
    if chance.random() < 0.2:
        return content[:at]
    return content[:at] + chance.randbytes(chance.randrange(3)) + content[at + 1 :]


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


def mutate(manifest, arrays, chance):
    if chance.random() < 0.3:
        name = chance.choice([name for name in arrays if arrays[name]])
        arrays[name] = mutated_bytes(arrays[name], chance)
        return
    places = list(slots(manifest))
    (node, key), (other, other_key) = chance.choices(places, k=2)
    if (kind := chance.random()) < 0.15:
        del node[key]
    elif kind < 0.4:
        node[key], other[other_key] = copy.deepcopy((other[other_key], node[key]))
    else:
        node[key] = chance.choice(ODD_VALUES)


@pytest.mark.parametrize("name", NAMES)
def test_damaged_bytes_never_change_a_model(name, tmp_path):
    chance, original = random.Random(name), CURRENT / f"{name}.fsvm"
    expected, refused = answers(io.load(original), name), 0
    for _ in range(25):
        (tmp_path / "model").write_bytes(mutated_bytes(original.read_bytes(), chance))
        try:
            model = io.load(tmp_path / "model")
        except io.ModelFileError:
            refused += 1
        else:  # a date in the archive's directory, for instance
            assert answers(model, name) == expected
    assert refused > 12


@pytest.mark.parametrize(
    "path",
    sorted(CURRENT.parent.glob("v*/*.fsvm")),
    ids=lambda path: f"{path.stem}-{path.parent.name}",
)
@pytest.mark.slow
def test_mutated_state_gives_only_clean_errors(path, tmp_path):
    name, chance, refused = path.stem, random.Random(path.stem), 0
    for _ in range(100):
        manifest, arrays = unpack(path)
        mutate(manifest, arrays, chance)
        try:
            model = io.load(pack(tmp_path / "model", manifest, arrays))
        except io.ModelFileError:
            refused += 1
            continue
        with suppress(ValueError), warnings.catch_warnings():  # another valid model, or overflow
            warnings.simplefilter("ignore")
            answers(model, name)
    assert refused > 50


@pytest.fixture
def libsvm_text(tmp_path):
    io.save_libsvm(fresh("svc"), tmp_path / "model")
    return (tmp_path / "model").read_text()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:40], "truncated"),
        (lambda text: text[:-4], "truncated"),
        (lambda text: text[: text.rindex("\n", 0, -1) + 1], "total_sv claims"),
        (lambda text: text.replace("total_sv ", "total_sv 20000000"), "claims 2,000,000,0"),
        (lambda text: text.replace("nr_class 3", "nr_class 2000000000"), "rho has 3 values"),
        (lambda text: text.replace(" 3:", " 2000000000:", 1), "line 12: a feature index is above"),
        (lambda text: text.replace(" 3:", " 9000000000:", 1), "line 12: a feature index is above"),
        (lambda text: text.replace("rbf", "cosine"), "kernel_type is 'cosine'"),
        (lambda text: text.replace("label 0 1 2", "label 0 1 1"), "distinct"),
        (lambda text: text.replace("gamma ", "gamma -"), "'gamma' parameter"),
        (lambda text: "solver_type L2R_LR\n", "LIBLINEAR"),
    ],
)
def test_a_bad_libsvm_model_is_named(edit, cause, libsvm_text, tmp_path):
    (tmp_path / "model").write_text(edit(libsvm_text))
    assert cause in refusal(tmp_path / "model", io.load_libsvm)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("epsilon", [0.1, 9.0], ids=["vectors", "none"])
def test_a_libsvm_model_cut_anywhere_in_its_last_line_is_refused(epsilon, newline, tmp_path):
    path = tmp_path / "model"
    io.save_libsvm(SVR(epsilon=epsilon).fit(X, TARGET), path)
    text = path.read_text().replace("\n", newline).encode()
    for end in range(text.rindex(b"\n", 0, -1), len(text) - len(newline) + 1):
        path.write_bytes(text[:end])
        refusal(path, io.load_libsvm)
    path.write_bytes(text + b"\n ")
    io.load_libsvm(path)


def test_mutated_libsvm_models_give_only_clean_errors(libsvm_text, tmp_path):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        words = libsvm_text.split(" ")
        words[chance.randrange(40)] = chance.choice(["", "nan", "-1", "0", "1e999", "9" * 30, "\n"])
        content = " ".join(words).encode()
        content = mutated_bytes(content, chance) if chance.random() < 0.3 else content
        (tmp_path / "model").write_bytes(content)
        try:
            model = io.load_libsvm(tmp_path / "model")
        except io.ModelFileError:
            refused += 1
            continue
        with suppress(ValueError):
            answers(model, "svc")
    assert refused > 150


@pytest.mark.parametrize(
    "node",
    [
        {"range": [0, 10**15, 1]},
        {"range": [10**30, 0, -1]},
        [{"range": [0, 90_000, 1]}] * 2,
        {"dict": {"cv": {"tuple": [MANY]}}},
        {"objects": [[1], [MANY]]},
    ],
)
@pytest.mark.parametrize("path", [["parameters"], MODEL])
def test_huge_ranges_are_refused_before_they_are_read(path, node, tmp_path):
    manifest, arrays = unpack(SVC_FILE)
    part(manifest, *path)["gamma"] = node
    assert "100,000 items in all" in refusal(pack(tmp_path / "model", manifest, arrays))


def test_only_folds_may_be_saved_with_long_ranges(tmp_path):
    folds = [(range(10**7), range(10**7, 10**8))]
    io.save(SVCCV(cv=folds), tmp_path / "model")
    assert io.load(tmp_path / "model").cv == folds
    for model in (SVC(gamma=range(10**15)), SVCCV(cv=[(range(10**15), range(1))])):
        with pytest.raises(ValueError, match=r"cannot be saved: .*range"):
            io.save(model, tmp_path / "model")
