"""The float32 exports beside their models, on held-out rows of the accuracy suite's tables.

For a classifier, a cell counts the labels that differ. For a regressor, it is the largest error as
a share of the predictions' standard deviation. It needs a C compiler, onnx and onnxruntime.
"""

import ctypes
import subprocess
import tempfile
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import io

from . import options
from .accuracy import CLASSIFICATIONS, REGRESSIONS, load, split, text_columns
from .datasets import Vector
from .tables import markdown

MOST_TEST_ROWS, KEPT_VECTORS = 3000, 300


def fitted_models(frame: Any, y: Vector, n: int, regresses: bool) -> Iterator[tuple[str, Any, Any]]:
    """Yield the name of each model, the model of the first n rows, and the other rows for it."""
    numbers = frame.drop(columns=text_columns(frame)).astype(float)
    numbers = numbers.fillna(numbers.median()).to_numpy()
    plain = fs.SVR if regresses else fs.SVC
    by_class = {} if regresses else {"multi_class": "ovr"}
    yield "Raw", plain().fit(numbers[:n], y[:n]), numbers[n:]
    scaled = make_pipeline(StandardScaler(), plain(C=100, **by_class))
    yield "Scaled, C=100", scaled.fit(numbers[:n], y[:n]), numbers[n:]
    yield "Table", io.TableModel(plain(), missing="median").fit(frame[:n], y[:n]), frame[n:]
    automatic = (fs.AutoSVR() if regresses else fs.AutoSVC()).fit(frame[:n], y[:n])
    yield "Automatic", automatic, frame[n:]
    yield "Compressed", fs.compress(automatic, KEPT_VECTORS, frame[:n], y[:n]), frame[n:]


def _coded(library: Any, frame: Any) -> Any:
    """Return the frame with each text as its place in the file's list of categories."""
    coded = frame.copy()
    for place, name in enumerate(frame):
        if name in text_columns(frame) and hasattr(library, symbol := f"m_categories_{place}"):
            words = ctypes.cast(getattr(library, symbol), ctypes.POINTER(ctypes.c_char_p))
            codes: dict[str, int] = {}
            while word := words[len(codes)]:
                codes[word.decode()] = len(codes)
            coded[name] = frame[name].map(codes).fillna(-1).where(frame[name].notna())
        elif name in text_columns(frame):  # the model leaves it out
            coded[name] = np.nan
    return coded


def in_c(model: Any, X: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.c").write_text(io.to_c(model, "m", "float32"), "ascii")
        command = ["cc", "-O2", "-shared", "-fPIC", "m.c", "-o", "m.so", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        library = ctypes.CDLL(str(Path(folder, "m.so")))
    library.m_predict.restype = ctypes.c_float
    rows = np.ascontiguousarray(_coded(library, X) if hasattr(X, "columns") else X, np.float32)
    found = np.array([library.m_predict(ctypes.c_void_p(row.ctypes.data)) for row in rows])
    return model.classes_[found.astype(int)] if hasattr(model, "classes_") else found


def in_onnx(model: Any, X: Any) -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(io.to_onnx(model, X, "float32").SerializeToString())
    inputs = session.get_inputs()
    columns = [X] if len(inputs) == 1 else [X[[name]] for name in X]
    feed = {}
    for declared, column in zip(inputs, columns, strict=True):
        is_text = declared.type == "tensor(string)"
        feed[declared.name] = (
            column.fillna("").to_numpy(object) if is_text else np.asarray(column, np.float32)
        )
    return session.run(None, feed)[0].ravel()


def difference(found: Any, wanted: Any, regresses: bool) -> str:
    if regresses:
        return f"{np.abs(found - wanted).max() / wanted.std():.0e}"
    return str((found != wanted).sum())


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, CLASSIFICATIONS + REGRESSIONS)
    options.add_rows(parser, 3000)


def run(args: Namespace) -> None:
    warnings.simplefilter("ignore")  # held-out rows have unseen categories
    rows = []
    for name in options.chosen(CLASSIFICATIONS + REGRESSIONS, args.case):
        (frame, y), regresses = load(name, args.data), name in REGRESSIONS
        train, test = split(len(y), args.rows, seed=0)
        n, order = len(train), np.append(train, test[:MOST_TEST_ROWS])
        cells = {"Set": name, "Rows": str(len(order) - n)}
        for kind, model, X in fitted_models(frame.iloc[order], y[order], n, regresses):
            wanted = model.predict(X)
            pair = (difference(export(model, X), wanted, regresses) for export in (in_c, in_onnx))
            cells[kind] = " / ".join(pair)
        rows.append(cells)
    print(markdown([*rows[0]], [[*cells.values()] for cells in rows]))
