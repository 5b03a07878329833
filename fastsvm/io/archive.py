"""The model file: an uncompressed ZIP archive of JSON, raw arrays and their digest."""

import hashlib
import inspect
import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from .. import __version__
from .._estimator import Estimator
from .._state.codec import Codec
from .._state.fields import TEXT, ModelFileError, Sizes, check_field, dict_of, require
from .._state.versions import FORMAT_VERSION, check_version, public_class, upgraded
from .._validation import MOST_ROWS_OR_COLUMNS
from ..kernels.algebra import Kernel
from .atomic import FilePath, replacing

MAGIC = b"PK\x03\x04"
_MANIFEST, _DIGEST = "model.json", "sha256"
# These tie a model to the program that is running, and are no part of what it has learnt.
_TRANSIENT = ("_skl_callbacks", "_parent_callback_ctx", "_metadata_request")
# What Python and its libraries raise when they are handed a tree of the wrong form.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
# A few bytes of a range stand for any number of items, and the checks of a model read each one.
_MOST_RANGE_ITEMS = 100_000


def _ranges(value: Any) -> Iterator[range]:
    """Yield the ranges in a decoded value, apart from those of any model inside it."""
    if isinstance(value, range):
        yield value
    elif isinstance(value, dict):
        yield from _ranges([*value.items()])
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from _ranges(value.ravel().tolist())
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _ranges(item)


def _check_parameters(kind: type, parameters: dict[str, Any]) -> None:
    """Refuse unknown or missing parameters. One that has a default may be absent."""
    declared, output = inspect.signature(kind).parameters, "_sklearn_output_config"
    unknown = ", ".join(sorted(parameters.keys() - declared.keys() - {output}))
    require(not unknown, f"{kind.__name__} has no attribute {unknown} in its format")
    for name, parameter in declared.items():
        require(name in parameters or parameter.default is not parameter.empty, f"it lacks {name}")
    check_field(output, parameters.get(output, {}), dict_of(TEXT, TEXT), {})


def check_model(model: Any) -> None:
    """Raise ModelFileError unless the estimator is whole and sound, fitted or not."""
    try:
        model._check_parameters()
    except ValueError as error:
        raise ModelFileError(str(error)) from None
    if (fitted := model._fitted) is None:
        return
    sizes: Sizes = {}
    fitted.check(sizes)
    inner = fitted.inner_estimator()
    if inner is None:
        require(("classes" in sizes) == is_classifier(model), "its classes do not fit its kind")
    else:
        kinds = {get_tags(each).estimator_type for each in (model, inner)}
        require(len(kinds) == 1, "it holds the wrong kind of estimator")


def _estimator_class(name: str) -> Any:
    kind = public_class(name)
    return kind if isinstance(kind, type) and issubclass(kind, Estimator) else None


class _FileCodec(Codec):
    """Stores bytes as members of the archive, and refuses any object of an unknown kind."""

    holds_objects = False

    def __init__(
        self,
        members: dict[str, bytes],
        version: int = FORMAT_VERSION,
        training_record: bool = False,
    ) -> None:
        self.members, self.version, self.training_record = members, version, training_record
        self._range_items = 0

    def _limit_ranges(self, state: dict[str, Any]) -> None:
        """Refuse a model's state before anything can walk through a huge range in it."""
        parameters = state.get("parameters", state)  # version 1 has no parts
        require(type(parameters) is dict, "its parameters have no names")
        require(
            not any(rows[MOST_ROWS_OR_COLUMNS:] for rows in _ranges(parameters.get("cv"))),
            "cv has a range of more rows than any data can have",
        )
        others = [{**parameters, "cv": None}]  # no check reads the rows of folds
        if parameters is not state:
            others.append({**state, "parameters": None})
        for items in _ranges(others):
            self._range_items += len(items[: _MOST_RANGE_ITEMS + 1])
            require(
                self._range_items <= _MOST_RANGE_ITEMS,
                f"it holds {items}, and a file's ranges may have {_MOST_RANGE_ITEMS:,} items in "
                "all. Use an array in its place",
            )

    def store(self, data: bytes) -> str:
        name = f"arrays/{len(self.members)}"
        self.members[name] = data
        return name

    def fetch(self, token: Any) -> bytes:
        if token not in self.members:
            raise ModelFileError(f"the array {token!r} is missing")
        return self.members.pop(token)  # once each, so that a model is no larger than its file

    def encode_other(self, value: Any) -> Any:
        kind, name = type(value), type(value).__name__
        if kind is Kernel:
            return {"kernel": [list(step) for step in value.program]}
        if _estimator_class(name) is kind:
            state = value._stored_state(self.training_record)
            state["parameters"] = {
                k: v for k, v in state["parameters"].items() if k not in _TRANSIENT
            }
            self._limit_ranges(state)
            nodes = {key: self.encode(item) for key, item in state.items()}
            _check_parameters(kind, state["parameters"])
            check_model(value)
            return {"model": {"class": name, "state": nodes}}
        if callable(value):
            raise ValueError(
                f"it holds the callable {getattr(value, '__name__', name)}, which is code, and "
                "a model file holds only data. For a callable kernel, use a fastsvm.Kernel "
                'expression or kernel="precomputed". Otherwise, pickle the model'
            )
        raise ValueError(
            f"a model file holds fastsvm's own estimators and plain data, and not a "
            f"{kind.__module__}.{name}. Save the fastsvm estimator by itself, or use pickle"
        )

    def decode_other(self, tag: str, content: Any) -> Any:
        if tag == "kernel":
            return Kernel.from_program(content)
        if tag != "model":
            raise ModelFileError(f"it holds a value of the unknown kind {tag!r}")
        name = content["class"]
        require(kind := _estimator_class(name), f"it holds a model of the unknown class {name!r}")
        state = {key: self.decode(node) for key, node in content["state"].items()}
        self._limit_ranges(state)
        state = upgraded(name, state, self.version)
        _check_parameters(kind, state["parameters"])
        model = kind.__new__(kind)
        model._restore(state)
        check_model(model)
        return model


def _digest(members: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for data in members:
        digest.update(data)
    return digest.hexdigest().encode()


def write_model(model: Any, stream: BinaryIO, training_record: bool = False) -> None:
    codec = _FileCodec({}, training_record=training_record)
    try:
        node = codec.encode_other(model)
        if "model" not in node:
            raise ValueError("it is not an estimator")
    except ValueError as error:
        reason = str(error).rstrip(".")
        raise ValueError(f"This {type(model).__name__} cannot be saved: {reason}.") from None
    manifest = {"format": "fastsvm", "version": FORMAT_VERSION, "written_by": __version__, **node}
    members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **codec.members}
    members[_DIGEST] = _digest(members.values())
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # no date, so a model has one file


def save(model: Any, path: FilePath, training_record: bool = False) -> None:
    """Write an estimator or transformer to a file of arrays and JSON.

    The file appears whole or not at all. A kernel model holds its support vectors, which
    are rows of the training data, so share it as you would share those.

    Parameters
    ----------
    model : estimator
        Any of fastsvm's, unless its kernel is a callable.
    path : str or path-like
    training_record : bool, default=False
        Whether to store the label, weight and dual variable of every training row too, which
        ``dual_problem()`` needs. A model with ``warm_start=True`` always stores them.

    Examples
    --------
    >>> import tempfile
    >>> from fastsvm import SVC
    >>> from fastsvm.io import load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(SVC().fit([[0.0], [1.0]], ["no", "yes"]), f"{folder}/model.fsvm")
    ...     load(f"{folder}/model.fsvm").predict([[0.9]]).tolist()
    ['yes']
    """
    with replacing(path) as stream:
        write_model(model, stream, training_record)


def _read_members(stream: BinaryIO) -> dict[str, bytes]:
    if (start := stream.read(8))[:4] != MAGIC:
        if start == b"svm_type":
            raise ModelFileError("it is a LIBSVM model, which load_libsvm reads")
        pickled = " (it looks like a pickle)" * start.startswith(b"\x80")
        raise ModelFileError(f"it is not a fastsvm model file{pickled}" if start else "it is empty")
    size = stream.seek(0, os.SEEK_END)
    try:
        with zipfile.ZipFile(stream) as archive:
            entries = archive.infolist()
            if _MANIFEST not in archive.namelist():
                raise ModelFileError(f"it is not a fastsvm model file, as it has no {_MANIFEST}")
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
                raise ModelFileError("it was repacked with compression, which save never uses")
            claimed = sum(max(entry.file_size, entry.compress_size) for entry in entries)
            if claimed > size:
                raise ModelFileError(f"it claims to hold {claimed:,} bytes, and has {size:,}")
            return {entry.filename: archive.read(entry) for entry in entries}
    except ModelFileError:
        raise
    except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, *_MALFORMED) as error:
        raise ModelFileError(f"it is truncated or damaged ({error})") from None


def _read_model(members: dict[str, bytes]) -> Any:
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] != "fastsvm":
        raise ModelFileError("it is not a fastsvm model file")
    check_version(manifest["version"])
    if members.pop(_DIGEST, None) != _digest(members.values()):
        raise ModelFileError("it was edited after it was saved, as its SHA-256 digest shows")
    return _FileCodec(members, manifest["version"]).decode_other("model", manifest["model"])


def load(path: FilePath) -> Any:
    """Read a model that :func:`save` wrote, in this release or an earlier one.

    No code in the file is run, and the model's state is checked before it is used.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator

    Raises
    ------
    ModelFileError
        If the file is truncated, was edited, or comes from a newer release.

    Examples
    --------
    >>> from fastsvm.io import load
    >>> load("model.fsvm")  # doctest: +SKIP
    SVC()
    """
    try:
        with open(path, "rb") as stream:
            return _read_model(_read_members(stream))
    except ModelFileError as error:
        reason = str(error)
    except _MALFORMED as error:
        reason = f"its contents are malformed ({type(error).__name__}: {error})"
    raise ModelFileError(f"{os.fspath(path)} cannot be loaded: {reason.rstrip('.')}.")
