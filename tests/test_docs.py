"""Every example in the docstrings, the README and docs/ runs as it stands."""

import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

import fastsvm

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    "fastsvm",
    *(
        module.name
        for module in pkgutil.walk_packages(fastsvm.__path__, "fastsvm.")
        if not module.name.endswith("__main__")
    ),
]
OPTIONAL = {"onnxruntime", "skops", "mlflow", "m2cgen", "eli5", "shap", "shapiq", "nilearn"}
OPTIONAL |= {"mne", "nibabel", "pyod"}
BLOCK = re.compile(r"^(<!-- needs data -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def runnable_blocks(text):
    """Each is padded with blank lines, so that a traceback gives the page's line number."""
    return [
        "\n" * text.count("\n", 0, block.start(2)) + block[2]
        for block in BLOCK.finditer(text)
        if not block[1]
    ]


@pytest.fixture(autouse=True)
def _scratch_folder_and_no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def test_only_unmarked_python_blocks_are_run():
    page = "```python\na\n```\n<!-- needs data -->\n```python\nb\n```\n```sh\nc\n```\n"
    assert runnable_blocks(page) == ["\na\n"]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    if "onnx" in name:
        pytest.importorskip("onnxruntime")
    assert doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS).failed == 0


PUBLIC = [getattr(fastsvm, name) for name in fastsvm.__all__]


@pytest.mark.parametrize("kind", [*filter(inspect.isclass, PUBLIC)], ids=lambda kind: kind.__name__)
def test_examples_of_classes(kind):
    """They report a public module, so the test of their own passes them over."""
    tests = doctest.DocTestFinder().find(kind, module=False, globs={})
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert sum(runner.run(test).attempted for test in tests)
    assert not runner.failures
    assert kind.__module__ in ("fastsvm", "fastsvm.io")


def undescribed(names, item):
    entries = re.findall(r"(?m)^([\w, *]+?)(?: : .*)?$", inspect.getdoc(item))
    return set(names) - {name.strip("*") for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("kind", [k for k in PUBLIC if isinstance(k, type)])
def test_help_on_a_class_is_complete(kind):
    text, members = inspect.getdoc(kind), dict(inspect.getmembers(kind))
    assert "Examples\n" in text
    assert "References\n" in text
    assert not re.search(r"(?m)^[\w, ]+\n    As (for|in) ", text)
    assert not undescribed(inspect.signature(kind).parameters, kind)
    if issubclass(kind, BaseEstimator):
        assert not undescribed(
            (name for name in members if re.fullmatch(r"[a-zK]\w*_", name)), kind
        )
    for name, method in members.items():
        is_ours = str(getattr(method, "__module__", "")).startswith(
            "fastsvm"
        ) and inspect.isroutine(method)
        if is_ours and callable(method) and not name.startswith("_"):
            assert not undescribed(inspect.signature(method).parameters.keys() - {"self"}, method)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page):
    namespace = {"__name__": "__main__"}
    for block in runnable_blocks(page.read_text(encoding="utf-8")):
        for package in {
            *re.findall(r"(?m)^(?:import|from) (\w+)", block),
            *["onnxruntime"] * ("onnx" in block),
        } & OPTIONAL:
            pytest.importorskip(package)
        exec(compile(block, str(page), "exec"), namespace)
