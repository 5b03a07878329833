"""The command as a shell sees it. Starting a process is slow, so these are few."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from command_line import HEADER, PLAIN, ROWS, as_text, run, train, write

import fastsvm

pytestmark = pytest.mark.slow

MODULE = [sys.executable, "-m", "fastsvm"]
if "FASTSVM_BUILD_DIR" in os.environ:
    COMMAND = MODULE
else:
    COMMAND = [shutil.which("fastsvm", path=sysconfig.get_path("scripts"))]


def start(*arguments, **options):
    return subprocess.run(arguments, capture_output=True, timeout=120, **options)


def test_a_model_is_trained_from_a_pipe():
    trained = start(*COMMAND, "train", "-", *PLAIN, input=as_text([HEADER, *ROWS]).encode())
    assert (trained.returncode, trained.stderr) == (0, b"")
    assert b"cross-validation" in trained.stdout
    assert len(run("predict", "model.fsvm", write(ROWS)).out.splitlines()) == len(ROWS)


def test_redirected_predictions_are_utf_8_in_any_locale():
    train(ROWS)
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "très bon".encode() in start(*COMMAND, "predict", "model", "data.csv", env=narrow).stdout


def test_a_mistake_gets_one_line_and_status_1():
    result = start(*COMMAND, "inspect", "absent.fsvm", text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "fastsvm: error: absent.fsvm: No such file or directory\n"


@pytest.mark.skipif(os.name != "posix", reason="pipes")
def test_a_reader_that_leaves_early_causes_no_complaint():
    train(ROWS)
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [*COMMAND, "predict", "model", "data.csv"]
    result = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE, timeout=120)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_help_imports_nothing_slow():
    result = start(*MODULE, "--help", text=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "fastsvm train flowers.xlsx" in result.stdout
    assert "fastsvm.cli" in result.stderr
    assert not any(name in result.stderr for name in ("sklearn", "pandas", "scipy"))


@pytest.mark.parametrize("command", ["train", "predict", "inspect"])
def test_each_command_has_examples(command):
    assert f"examples:\n  fastsvm {command} " in run(command, "--help").out


def test_the_version_is_the_packages():
    assert run("--version") == (0, f"fastsvm {fastsvm.__version__}\n", "")


@pytest.mark.parametrize(
    "arguments",
    [[], ["train"], ["train", "x", "--C", "-1"], ["train", "x", "--encoding", "hex"]],
)
def test_bad_usage_is_status_2(arguments):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("usage: fastsvm")


def test_ctrl_c_is_status_130_and_leaves_no_file(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(fastsvm.SVC, "fit", interrupt)
    assert run("train", write(ROWS), *PLAIN) == (130, "", "fastsvm: interrupted\n")
    assert os.listdir() == ["data.csv"]
