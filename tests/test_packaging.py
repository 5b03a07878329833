"""What pyproject.toml promises is what CI tests."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
# pytest brings tomli where Python lacks tomllib.
toml = pytest.importorskip("tomllib" if find_spec("tomllib") else "tomli")
PROJECT = toml.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]


def versions(lines, operator):
    return {
        requirement.name: Version(clause.version)
        for requirement in map(Requirement, lines)
        for clause in requirement.specifier
        if clause.operator == operator
    }


def test_the_oldest_versions_that_are_tested_are_the_lower_bounds():
    extras = [line for name in ("cli", "onnx", "dask", "plot", "test") for line in EXTRAS[name]]
    pins = re.findall(r"^\w.*", (ROOT / ".ci" / "oldest.txt").read_text("utf-8"), re.MULTILINE)
    assert versions(pins, "==") == versions(PROJECT["dependencies"] + extras, ">=")


@pytest.mark.parametrize(
    ("platform", "machine", "python", "has_onnxruntime"),
    [
        ("darwin", "x86_64", "3.13", True),
        ("darwin", "x86_64", "3.14", False),
        ("darwin", "arm64", "3.14", True),
        ("linux", "x86_64", "3.14", True),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_all_includes_onnx_only_where_it_has_builds(platform, machine, python, has_onnxruntime):
    (onnx,) = (each for each in map(Requirement, EXTRAS["all"]) if "onnx" in each.extras)
    system = {"sys_platform": platform, "platform_machine": machine, "python_version": python}
    assert onnx.marker.evaluate(system) == has_onnxruntime
