"""Every example in the docstrings, the README and docs/ runs as it stands."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page):
    namespace = {"__name__": "__main__"}
    for block in runnable_blocks(page.read_text(encoding="utf-8")):
        if "onnx" in block:
            pytest.importorskip("onnxruntime")
        exec(compile(block, str(page), "exec"), namespace)
