"""The version of the stored format, and the public names under which objects are stored."""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any, SupportsIndex

from . import version1, version2
from .fields import ModelFileError

# docs/model-files.md says when to raise it, and what else to do then.
FORMAT_VERSION = 3
# For each older version, the step that turns a named class's state into that of the next.
UPGRADES: dict[int, Callable[[str, dict[str, Any]], dict[str, Any]]] = {
    1: version1.upgraded,
    2: version2.upgraded,
}

_PUBLIC_MODULES = ("fastsvm", "fastsvm.io")


def check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ModelFileError(f"its format version is {version!r}, which no release has written")
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"the model is stored in format version {version}, and this release of fastsvm "
            f"reads up to {FORMAT_VERSION}: run `pip install --upgrade fastsvm`"
        )


def upgraded(name: str, state: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the state of a named class, brought from `version` up to the current format."""
    for older in range(version, FORMAT_VERSION):
        state = UPGRADES[older](name, state)
    return state


@lru_cache
def public_class(name: str) -> Any:
    """Return the class that is exported under this name, or None."""
    for module in map(import_module, _PUBLIC_MODULES):
        if name in module.__all__:
            return getattr(module, name)
    return None


def public_name(model: Any) -> str:
    """Return the name of the model's class, or of the exported class that it derives from."""
    kinds: tuple[type, ...] = type(model).__mro__
    return str(next((k for k in kinds if public_class(k.__name__) is k), kinds[0]).__name__)


def unpickle(name: str, version: int) -> Any:
    """Return the empty object that a pickle goes on to fill. Only pickles need to call this.

    Parameters
    ----------
    name : str
        The name of a public class.
    version : int
        The version of the format that the pickle was written in.

    Examples
    --------
    >>> from fastsvm.io import unpickle
    >>> type(unpickle("SVC", 1)).__name__
    'SVC'
    """
    check_version(version)
    kind = public_class(name)
    if kind is None:
        raise ModelFileError(f"this release has no {name}: run `pip install --upgrade fastsvm`")
    return kind.__new__(kind)


unpickle.__module__ = "fastsvm.io"


def reduce_by_name(item: Any, protocol: SupportsIndex) -> Any:
    """Return a `__reduce_ex__` result with the exported name, so that modules are free to move."""
    name = type(item).__name__
    if public_class(name) is not type(item):  # a user's subclass
        return object.__reduce_ex__(item, protocol)
    return unpickle, (name, FORMAT_VERSION), item.__getstate__()
