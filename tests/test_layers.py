"""Dependencies run one way, as docs/architecture.md lays them out."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# A folder may use itself and those on earlier lines.
C_LAYERS = [{"base"}, {"simd"}, {"data"}, {"kernel"}, {"smo", "linear"}, {"batch"}, {"python"}]
PYTHON_LAYERS = [
    {"_core", "_parameters", "_sklearn_svm", "_types", "_wording", "__version__"},
    {"_runtime", "_state"},
    {"_validation", "_help"},
    {"_estimator"},
    {"kernels"},
    {"_model"},
    {"_solvers"},
    {"estimators"},
    {"analysis", "patching", "table"},
    {"tuning", "io"},
    {"local"},
    {"auto"},
    {"compression", "plot", "distributed"},
    {"cli"},
    {"__init__", "__main__"},
]


def assert_one_way(layers, uses):
    rank = {name: level for level, names in enumerate(layers) for name in names}
    assert len(uses) > len(layers)
    assert not [(user, used) for user, used in uses if user != used and rank[used] >= rank[user]]


def python_imports():
    """Pairs of a file's place in the package and a name that it imports, both as tuples."""
    for path in (ROOT / "fastsvm").rglob("*.py"):
        place = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                start = place[: -node.level] if getattr(node, "level", 0) else ()
                dotted = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".")
                yield place, (*start, *dotted.split("."))


def folder_of(path):
    return path.relative_to(ROOT / "csrc").parts[0]


def c_sources():
    return {path: path.read_text(encoding="utf-8") for path in (ROOT / "csrc").rglob("*.[ch]")}


def test_python_imports_run_one_way():
    uses = {
        (place[1], name[1]) for place, name in python_imports() if name[0] == "fastsvm" and name[1:]
    }
    assert_one_way(PYTHON_LAYERS, uses)


def test_only_public_parts_of_scikit_learn_are_imported():
    names = [name for _, name in python_imports() if name[0] == "sklearn"]
    assert names
    assert not [name for name in names if any(re.match("_[a-z]", part) for part in name)]


def test_c_includes_run_one_way():
    uses = {
        (folder_of(path), folder)
        for path, text in c_sources().items()
        for folder in re.findall(r'#include "(\w+)/', text)
    }
    assert_one_way(C_LAYERS, uses)


def test_python_threads_and_vectors_each_stay_in_their_own_c_folder():
    for pattern, home in (
        ("<Python.h>", "python"),
        ("<omp.h>|pragma omp|FSVM_OMP", "base"),
        ("immintrin|vector_size", "simd"),
    ):
        users = {folder_of(path) for path, text in c_sources().items() if re.search(pattern, text)}
        assert users == {home}
