"""Exported files, built for a Cortex-M4, whose floating-point unit has no doubles."""

import re
import shutil
import subprocess

import pytest
import scipy.sparse as sp
from exchanged_models import FIVE, TABLE, TARGET, THREE, TWO, X, local_models, pipelines

import fastsvm as fs
from fastsvm import io
from fastsvm.io.c.export import footprint

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc"),
]

TARGET_FLAGS = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
SOFTWARE_DOUBLE = re.compile(r"__aeabi_(c?d\w+|\w+2d)")
# All that a float32 file may call. So no function of libm for doubles is among them.
ALLOWED = re.compile(
    r"mem(cpy|move|set)|(asinh|cos|exp|expm1|fabs|fmax|fmin|hypot|log|pow|sqrt|tanh)f"
)
SPARSE = sp.random(90, 300, 0.03, "csr", random_state=0)
MIXED_KERNEL = fs.Kernel("matern", 0.3, nu=2.5) + fs.Kernel("poly") * fs.Kernel("sigmoid", 0.1)
MODELS = {
    "one-vs-one": lambda: fs.SVC(probability=True, random_state=0).fit(X, FIVE),
    "many classes": lambda: fs.SVC(probability=True, random_state=0).fit(X, [*range(15)] * 6),
    "one-vs-rest": lambda: fs.SVC(multi_class="ovr", probability=True).fit(X, THREE),
    "compressed": lambda: fs.compress(fs.SVC(gamma=0.01).fit(X, TWO), 10),
    "linear": lambda: fs.LinearSVC().fit(X, THREE),
    "sparse": lambda: fs.SVC().fit(SPARSE, TWO),
    "one-class": lambda: fs.OneClassSVM().fit(X),
    "quantiles": lambda: fs.QuantileSVR([0.1, 0.9], kernel=MIXED_KERNEL).fit(X, TARGET),
    "table": lambda: io.TableModel(fs.SVR()).fit(TABLE, 1000 + TARGET),
    "automatic": lambda: fs.AutoSVC().fit(TABLE, TWO),
    "local": lambda: local_models()[1],
    "numeric steps": lambda: pipelines()[0][0],
    "categorical steps": lambda: pipelines()[1][0],
}


@pytest.fixture(scope="module", params=MODELS)
def exported(request):
    """A model, and its source in each dtype."""
    model = MODELS[request.param]()
    return model, {dtype: io.to_c(model, dtype=dtype) for dtype in ("float32", "float64")}


def tool(folder, name, *arguments):
    command = [f"arm-none-eabi-{name}", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def build(folder, source, level):
    """Compile the source, and return the functions that it calls from elsewhere."""
    (folder / "model.c").write_text(source, "ascii")
    reports = ["-fstack-usage", "-fcallgraph-info"]
    tool(folder, "gcc", *TARGET_FLAGS, *WARNINGS, level, *reports, "-c", "model.c")
    return set(tool(folder, "nm", "--undefined-only", "-j", "model.o").split())


def deepest_stack(folder):
    """Return the largest sum of frames along a chain of calls, by the compiler's reports."""
    frames = {}
    for name, size, kind in re.findall(r"(\S+)\t(\d+)\t(.+)", (folder / "model.su").read_text()):
        assert kind == "static"
        function = name.split(":")[-1].split(".")[0]  # a specialised copy has a suffix
        frames[function] = max(int(size), frames.get(function, 0))
    edge = r'sourcename: "(?:model.c:)?(\w+)\S*" targetname: "(?:model.c:)?(\w+)'
    calls = re.findall(edge, (folder / "model.ci").read_text())

    def depth(name):
        callees = {callee for caller, callee in calls if caller == name != callee}
        return frames.get(name, 0) + max(map(depth, callees), default=0)

    return max(map(depth, frames))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_float32_file_calls_no_software_doubles(exported, level, tmp_path):
    calls = build(tmp_path, exported[1]["float32"], level)
    assert not [name for name in calls if not ALLOWED.fullmatch(name)]


def test_a_float64_file_does(exported, tmp_path):
    assert any(map(SOFTWARE_DOUBLE.fullmatch, build(tmp_path, exported[1]["float64"], "-O2")))


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_footprint_is_a_tight_bound(exported, dtype, level, tmp_path):
    model, sources = exported
    build(tmp_path, sources[dtype], level)
    sections = re.findall(r"^\.(\w+)\S* +(\d+)", tool(tmp_path, "size", "-A", "model.o"), re.M)
    constants = sum(int(size) for name, size in sections if name == "rodata")
    assert not sum(int(size) for name, size in sections if name in ("data", "bss"))
    bound, stack = footprint(model, dtype), deepest_stack(tmp_path)
    assert constants <= bound.constants
    assert stack <= bound.stack
    if level == "-O0":  # an optimiser drops some short tables
        assert bound.constants <= 1.1 * constants + 200
        assert bound.stack <= 1.5 * stack + 800
