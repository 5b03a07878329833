import os
import signal
import sys
from pathlib import Path

# The checkout must not hide the package under test, which is the installed one or meson's.
ROOT = Path(__file__).resolve().parents[1]
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Each worker has a core to itself, and BLAS threads that wait for work would take the others'.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

if build := os.environ.get("FASTSVM_BUILD_DIR"):
    # An editable install would win over PYTHONPATH.
    sys.meta_path[:] = [f for f in sys.meta_path if type(f).__name__ != "MesonpyMetaFinder"]
    import fastsvm

    assert Path(fastsvm.__file__).is_relative_to(build), fastsvm.__file__


def pytest_addoption(parser):
    parser.addoption("--draws", type=int, default=150, help="random problems in test_claims.py")
