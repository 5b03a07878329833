"""Compiles an exported C file, runs it on probe rows, and compares its answers with the model's."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.heads import CLASSIFIERS, OneVsRest, Regression, Vote
from ..._model.resolve import Resolved
from ..._types import Array, Data, Matrix
from ..agreement import answers, require_agreement
from ..float32 import Float32Check, require_constants, require_jumps, typical_probes
from ..folding import folded
from ..jumps import Rounding, rounding_after
from ..parts import parts_of
from ..probes import Probes, probes_of

# A compiler takes seconds and hundreds of megabytes for a million constants. So the program that is
# checked reads the text of any table of more than this many characters when it starts.
_LONGEST_TABLE = 20_000
_TABLE = re.compile(r"^static const (\w+) (\$\w+)\[\] = \{([^}]*)\};", re.MULTILINE)
# The probes are limited to about this many characters of source times rows, or a second's work.
_MOST_WORK, _FEWEST_PROBES = 2**30, 8

# It reads each row as a count and that many pairs of a column and a value.
_MAIN = """
#include <stdio.h>
#include <stdlib.h>

static double next(void)
{{
    double value;
    if (scanf(" %lf ,", &value) != 1)
        exit(1);
    return value;
}}

int main(void)
{{
    static {real} out[1 + $_n_outputs + $_n_classes];
    {read_tables}
    for (long rows = (long)next(); rows > 0; rows--) {{
        {real} *x = calloc($_n_features, sizeof *x);
        for (long entries = (long)next(); entries > 0; entries--) {{
            const long column = (long)next();
            x[column] = ({real})next();
        }}
        out[0] = $_predict(x);
        $_decision(x, out + 1);
        {probabilities}
        for (size_t k = 0; k < sizeof out / sizeof *out; k++)
            printf("%.17g ", out[k]);
        free(x);
    }}
    return 0;
}}
"""
_READ_TABLE = "for (long k = 0; k < {count}; k++) {name}[k] = ({kind})next();"
_PROBABILITIES = "$_predict_proba(x, out + 1 + $_n_outputs);"
_EMPTY_PROGRAM = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"


def _compile_commands() -> list[list[str]]:
    """Return commands that may turn check.c into check.exe, beginning with that of CC."""
    chosen = shlex.split(os.environ.get("CC", ""), posix=os.name != "nt")
    compilers = [*([chosen] if chosen else []), ["cc"], ["gcc"], ["clang"]]
    commands = [[*each, "-std=c99", "check.c", "-o", "check.exe", "-lm"] for each in compilers]
    return [*commands, ["cl", "check.c"]] if os.name == "nt" else commands


def _compile_and_run(command: list[str], program: str, text: str) -> str:
    """Return what the program prints when it reads the text."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check.c").write_text(program, "ascii")
        options: Any = {"cwd": folder, "capture_output": True, "check": True, "errors": "replace"}
        subprocess.run(command, input="", **options)
        return str(subprocess.run([Path(folder, "check.exe")], input=text, **options).stdout)


def _works(command: list[str]) -> bool:
    """Return whether a compiler exists, has its headers, and builds programs that run here."""
    try:
        _compile_and_run(command, _EMPTY_PROGRAM, "")
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def _output(program: str, text: str) -> str | None:
    """Return what the program prints when it reads the text, or None if no compiler works."""
    for command in _compile_commands():
        try:
            return _compile_and_run(command, program, text)
        except OSError:
            continue
        except subprocess.CalledProcessError as error:
            if _works(command):
                raise ValueError(
                    f"to_c cannot express this model, as its C fails. {error} {error.stderr[:500]}"
                ) from error
    return None


def _program(source: str, rows: Matrix, has_probabilities: bool, dtype: Any) -> tuple[str, str]:
    """Return a program that prints the answers to these rows, and the text that it must read."""
    loops, text = [], []

    def read_later(table: re.Match[str]) -> str:
        kind, name, numbers = table.groups()
        if len(numbers) <= _LONGEST_TABLE:
            return table[0]
        count = numbers.count(",") + 1
        loops.append(_READ_TABLE.format(count=count, name=name, kind=kind))
        text.append(numbers.replace("f", ""))  # scanf takes no suffix
        return f"static {kind} {name}[{count}];"

    source = _TABLE.sub(read_later, source)
    # Make the row buffers static, in this copy only, so a wide model cannot overflow the stack.
    source = re.sub(r"(double|float) (z|row\d+|centred)\[", r"static \g<0>", source)
    rows = sp.csr_array(rows)
    text.append(str(rows.shape[0]))
    for start, end in zip(rows.indptr[:-1], rows.indptr[1:], strict=True):
        pairs = np.column_stack([rows.indices[start:end], rows.data[start:end]])
        text.append(" ".join(map(str, [end - start, *pairs.ravel().tolist()])))
    main = _MAIN.format(
        real="float" if dtype == np.float32 else "double",
        read_tables="\n".join(loops),
        probabilities=_PROBABILITIES if has_probabilities else "",
    )
    return (source + main).replace("$", "model"), "\n".join(text)


def _answers_of_c(printed: Array, model: Any, svm: Resolved, rows: Data) -> dict[str, Any]:
    """Return the program's output as the results of the model's methods.

    A printed row holds the prediction, the decision values, and a number for each class. Those
    last are the probabilities, if the model has them.
    """
    classes = svm.estimator.classes_ if isinstance(svm.head, CLASSIFIERS) else []
    end = printed.shape[1] - len(classes)
    first, decisions, probabilities = printed[:, 0], printed[:, 1:end], printed[:, end:]
    if isinstance(svm.head, Regression):
        return {"predict": np.column_stack([first, decisions[:, 1:]])}
    # Of several labels, C predicts only the first. The other columns are copied from the model, so
    # that the shapes agree. The decision values check those labels.
    predicted = answers(model, rows, ["predict"])["predict"]
    is_place = isinstance(svm.head, Vote | OneVsRest)
    predicted[:, 0] = np.take(classes, first.astype(int)) if is_place else first
    found = {"decision_function": decisions, "predict": predicted}
    return found | ({"predict_proba": probabilities} if parts_of(svm)[0].has_probabilities else {})


def _run(source: str, rows: Matrix, svm: Resolved, dtype: Any) -> Array | None:
    """Return what the file answers for each coded row, or None if no compiler works."""
    output = _output(*_program(source, rows, parts_of(svm)[0].has_probabilities, dtype))
    return None if output is None else np.array(output.split(), float).reshape(rows.shape[0], -1)


def _count_probes(source: str, probes: Probes) -> int:
    return max(_MOST_WORK // (len(source) + probes.width), _FEWEST_PROBES)


def check_float64(source: str, model: Any, svm: Resolved) -> None:
    """Raise unless the source gives the model's answers. Without a compiler, it is not run."""
    probes = probes_of(model)
    rounding = rounding_after(probes.inputs.chain, Rounding())  # raises if C cannot follow a jump
    found = probes.find(aims_at_edges=rounding.has_only_exact_jumps)
    coded_rows, raw_rows = (each[: _count_probes(source, probes)] for each in found)
    if (printed := _run(source, coded_rows, svm, np.float64)) is not None:
        rows = probes.as_input(raw_rows)
        require_agreement("to_c", model, rows, _answers_of_c(printed, model, svm, rows))


def check_float32(source: str, model: Any, svm: Resolved) -> None:
    """Raise unless float32 holds the model and, if there is a compiler, the source agrees."""
    probes = probes_of(model)
    chain = probes.inputs.chain
    require_jumps(chain, rounding_after(chain, Rounding()))
    found = typical_probes(probes)
    coded_rows, raw_rows = (each[: _count_probes(source, probes)] for each in found)
    check = Float32Check(probes, raw_rows)
    require_constants(*folded(chain, svm))
    check.require_resolution()
    if (printed := _run(source, coded_rows, svm, np.float32)) is not None:
        check.require_agreement(_answers_of_c(printed, model, svm, check.rows))
