"""Reads LIBSVM's model file."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._model.fitted import Imported
from ..._parameters import NONE, check_parameters, integer
from ..._state.fields import ModelFileError, require
from ..._state.versions import public_class
from ..._types import Array, Matrix
from ..._validation import Features
from ...kernels.steps import PARAMETERS
from ..atomic import FilePath
from ..exchange import adopt, from_libsvm_signs, reordered
from ..svmlight import MOST_FEATURES, index_range, parse_lines, shifted

SVM_TYPES = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "OneClassSVM": "one_class",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
}
KERNEL_TYPES = {
    "linear": "linear",
    "poly": "polynomial",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
_KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
_DENSITY_MARKS = 10

_Lines = Iterator[tuple[int, str]]


def _finite(word: str) -> float:
    require(math.isfinite(value := float(word)), f"{word} is not finite")
    return value


def _int32(word: str) -> int:
    require(abs(value := int(word)) < 2**31, f"{word} is beyond a 32-bit integer")
    return value


def _require_whole(number: int, line: str) -> None:
    """Raise unless the line has its line break. Nothing else shows that a vector is complete."""
    require(line.endswith("\n"), f"it is truncated in line {number}, or lacks its last line break")


class _Header:
    """The lines before "SV". The sizes that they state are checked, and never used to allocate."""

    def __init__(self, lines: _Lines) -> None:
        self.words: dict[str, list[str]] = {}
        for number, line in lines:
            key, *words = line.split()
            if key == "SV":
                _require_whole(number, line)
                return
            require(key != "solver_type", "it is a model of LIBLINEAR, not of LIBSVM")
            require(key in _KEYS, f"line {number} starts with {key[:20]!r}, not a LIBSVM keyword")
            require(key not in self.words, f"line {number} gives {key} a second time")
            self.words[key] = words
        raise ModelFileError("it ends before the line SV, so it is truncated")

    def values(self, key: str, count: int, convert: Callable[[str], Any] = _finite) -> list[Any]:
        require(key in self.words, f"it has no line for {key}")
        found = len(self.words[key])
        require(found == count, f"{key} has {found:,} values, and should have {count:,}")
        try:
            return [convert(word) for word in self.words[key]]
        except ValueError as error:
            raise ModelFileError(f"{key} has a bad value: {error}") from None

    def choice(self, key: str, words: dict[str, str]) -> str:
        (word,) = self.values(key, 1, str)
        require(word in words.values(), f"{key} is {word!r}, not among {', '.join(words.values())}")
        return next(name for name in words if words[name] == word)

    def kernel(self) -> dict[str, Any]:
        name = self.choice("kernel_type", KERNEL_TYPES)
        kernel = {"kernel": name, "gamma": 0.0, "degree": 3, "coef0": 0.0}
        for key in PARAMETERS.get(name, ()):
            (kernel[key],) = self.values(key, 1, _int32 if key == "degree" else _finite)
        return kernel


def _read_vectors(lines: _Lines, total: int, n_lines: int) -> tuple[Array, Matrix]:
    coefficients, rows, numbers = [], [], []
    for number, line in lines:
        _require_whole(number, line)
        words = line.split(maxsplit=n_lines)
        require(len(words) >= n_lines, f"line {number} has fewer than {n_lines} coefficients")
        try:
            coefficients.append([_finite(word) for word in words[:n_lines]])
        except ValueError as error:
            raise ModelFileError(f"line {number} has a bad coefficient: {error}") from None
        rows.append("0 " + "".join(words[n_lines:]))
        numbers.append(number)
    require(len(rows) == total, f"total_sv claims {total:,} vectors, and there are {len(rows):,}")
    return np.reshape(coefficients, (total, n_lines)).T.copy(), parse_lines(rows, numbers)[0]


def _width(needed: int, n_features: int | None) -> int:
    require(
        n_features is None or n_features >= needed,
        f"it uses {needed:,} features, and n_features is {n_features}",
    )
    return n_features or needed


def _place_vectors(
    rows: Matrix, precomputed: bool, n_features: int | None, first_index: int
) -> tuple[int, Matrix, Any]:
    """Return the number of features, the vectors, and each one's training row if that is known."""
    if precomputed:
        serials = rows[:, [0]].toarray().ravel()
        is_serial = (serials >= 1) & (serials <= MOST_FEATURES) & (serials % 1 == 0)
        require(is_serial.all(), "a vector of a precomputed kernel does not start with 0:serial")
        width = _width(int(serials.max(initial=1)), n_features)
        return width, np.empty((0, 0)), serials.astype(int) - 1
    width = _width(index_range(rows)[1] + 1 - first_index, n_features)
    vectors = shifted(rows, first_index, width)
    is_dense = 2 * vectors.nnz > vectors.shape[0] * width
    return width, vectors.toarray() if is_dense else vectors, np.arange(rows.shape[0])


def read_model(text: Iterable[str], n_features: int | None, zero_based: bool) -> Any:
    """Return the fitted estimator that the lines of a model file describe."""
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    header = _Header(lines)
    name, kernel = header.choice("svm_type", SVM_TYPES), header.kernel()
    (k,), (total,) = header.values("nr_class", 1, _int32), header.values("total_sv", 1, _int32)
    classifies = name.endswith("SVC")
    require(k == 2 or (classifies and k > 0), f"nr_class is {k}, which a {name} cannot have")
    n_pairs = k * (k - 1) // 2
    intercepts = -np.array(header.values("rho", n_pairs))
    coefficients, rows = _read_vectors(lines, total, k - 1)
    precomputed = kernel["kernel"] == "precomputed"
    first_index = int(precomputed or not (zero_based or index_range(rows)[0] == 0))
    width, vectors, support = _place_vectors(rows, precomputed, n_features, first_index)
    parts = kernel, (width if precomputed else total, width), vectors, support

    kept = {}
    if classifies:
        counts = np.array(header.values("nr_sv", k, _int32))
        require(counts.min() >= 0 and counts.sum() == total, "nr_sv does not add up to total_sv")
        classes = np.array(header.values("label", k, _int32))
        sigmoids: list[Any] = [None, None]
        if header.words.keys() & {"probA", "probB"}:
            sigmoids = [header.values(key, n_pairs) for key in ("probA", "probB")]
        if k == 1:  # with no pairs, its one class has the score 0 and the probability 1
            require(total == 0, "it has support vectors, and only one label")
            model = from_libsvm_signs(*parts, counts, np.zeros((1, 0)), np.zeros(1), classes)
            model = replace(model, temperature=None if sigmoids[0] is None else 1.0)
        else:
            model = from_libsvm_signs(*parts, counts, coefficients, intercepts, classes, sigmoids)
            model = reordered(model, np.argsort(classes))
        if (np.diff(classes) < 0).any():
            model = replace(model, class_order=np.searchsorted(model.classes, classes))
    else:
        model = from_libsvm_signs(*parts, np.array([total]), coefficients, intercepts)
        for key, count in (("probA", 1), ("prob_density_marks", _DENSITY_MARKS)):
            if key in header.words:
                kept[key] = header.values(key, count)
    imported = Imported(source="LIBSVM", first_index=first_index, libsvm_lines=kept)
    return adopt(public_class(name)(**kernel), Features(width), model, imported)


def load_libsvm(path: FilePath, *, n_features: int | None = None, zero_based: bool = False) -> Any:
    """Read a model that LIBSVM wrote, of any of its five types.

    It predicts as LIBSVM does, tied votes included. The file records nothing of the
    training, so ``converged_`` is None, ``optimization_report`` and ``dual_problem`` raise,
    ``C``, ``nu`` and ``epsilon`` are the defaults, and ``support_`` counts the vectors.

    Parameters
    ----------
    path : str or path-like
    n_features : int, default=None
        The number of columns of X, which the file does not record. By default it is the
        last feature that a support vector uses.
    zero_based : bool, default=False
        Whether feature 0 is the first column. It is anyway if a support vector uses it.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM

    Examples
    --------
    >>> from fastsvm.io import load_libsvm
    >>> load_libsvm("heart_scale.model").classes_  # doctest: +SKIP
    array([-1,  1])
    """
    rules = {"n_features": integer(1, MOST_FEATURES + 1) | NONE}
    check_parameters("load_libsvm", rules, {"n_features": n_features})
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return read_model(stream, n_features, zero_based)
    except UnicodeDecodeError:
        reason = "it is not a text file. Is it a fastsvm model, which load reads?"
    except ValueError as error:
        reason = f"{str(error).rstrip('.')}."
    raise ModelFileError(f"{os.fspath(path)} cannot be loaded: {reason}")
