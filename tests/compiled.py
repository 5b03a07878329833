"""Compiles the files that `to_c` writes, and compares their answers with the models'."""

import os
import shutil
import subprocess

import numpy as np
from numpy.testing import assert_allclose

from fastsvm import io

COMPILERS = [name for name in ("gcc", "clang") if shutil.which(name) and os.name != "nt"]
FLAGS = [
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Wmissing-prototypes",
    "-Werror",
]
SHOW_ROWS = """
    REAL x[NAME_n_features], out[64];
    for (long row = 0; row < ROWS && fread(x, sizeof x, 1, rows) == 1; row++) {
        out[0] = NAME_predict(x);
        NAME_decision(x, out + 1);
        PROBABILITIES
        for (int k = 0; k < WIDTH; k++)
            printf("%.17g ", (double)out[k]);
    }
    puts("");
"""


def run(folder, compiler, sources, body, flags=()):
    main = f'int main(void) {{ FILE *rows = fopen("rows", "rb"); (void)rows; {body} return 0; }}\n'
    (folder / "main.c").write_text("\n".join(["#include <stdio.h>", *sources, main]), "ascii")
    command = [compiler, *FLAGS, *flags, "main.c", "-o", "main", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./main"], cwd=folder, check=True, capture_output=True).stdout


def expected(model, X):
    predicted = model.predict(X)
    if hasattr(model, "classes_") and predicted.ndim == 1:
        predicted = model.classes_.searchsorted(predicted)
    columns = [
        predicted.reshape(len(X), -1)[:, 0],
        getattr(model, "decision_function", model.predict)(X),
    ]
    return np.column_stack(
        columns + ([model.predict_proba(X)] if hasattr(model, "predict_proba") else [])
    )


def computed(folder, cases, compilers=COMPILERS, dtype="float64"):
    """Yield each compiler's answers for each case, with the model and its own answers.

    A case is a model, its rows, and those as C takes them. One program holds all the models.
    """
    wanted, body = [expected(model, X) for model, X, _ in cases], ""
    np.concatenate([np.ravel(rows) for *_, rows in cases]).astype(dtype).tofile(folder / "rows")
    for number, ((model, X, _), values) in enumerate(zip(cases, wanted, strict=True)):
        call = "NAME_predict_proba(x, out + 1 + NAME_n_outputs);" * hasattr(model, "predict_proba")
        code = SHOW_ROWS.replace("PROBABILITIES", call).replace("NAME", f"m{number}")
        code = code.replace("REAL", "float" if dtype == "float32" else "double")
        body += "{" + code.replace("ROWS", str(len(X))).replace("WIDTH", str(values.shape[1])) + "}"
    sources = [io.to_c(model, f"m{number}", dtype) for number, (model, *_) in enumerate(cases)]
    assert dtype == "float64" or not any("double" in source for source in sources)
    flags = ["-Wdouble-promotion"] if dtype == "float32" else []
    for compiler in compilers:
        lines = run(folder, compiler, sources, body, flags).splitlines()
        for line, values, (model, *_) in zip(lines, wanted, cases, strict=True):
            yield np.array(line.split(), float).reshape(values.shape), model, values


def check(folder, cases, compilers=COMPILERS, dtype="float64"):
    """Require the models' answers, to within the rounding of a few hundred operations."""
    tolerances = {"atol": 1e-8} if dtype == "float64" else {"atol": 1e-4, "rtol": 1e-5}
    for found, model, values in computed(folder, cases, compilers, dtype):
        assert_allclose(found, values, **tolerances, err_msg=repr(model))
