"""Frozen dataclasses of read-only arrays, which are stored as nested dicts of their fields."""

from dataclasses import MISSING, Field, dataclass, fields, replace
from functools import cache
from typing import Any, TypeVar, get_args

import numpy as np
import scipy.sparse as sp

from .fields import Sizes, check_field, require

Self = TypeVar("Self", bound="Value")
_SPARSE = (sp.csr_array, sp.csr_matrix)


def freeze(*items: Any) -> None:
    """Make the arrays and sparse matrices among these items read-only."""
    for item in items:
        if isinstance(item, np.ndarray):
            item.setflags(write=False)
        elif type(item) in _SPARSE:
            freeze(item.data, item.indices, item.indptr)


def _value_kind(field: Field[Any]) -> Any:
    """Return the class of the value that a field holds, or None if it holds something else."""
    kinds = (field.type, *get_args(field.type))
    return next((k for k in kinds if type(k) is type and issubclass(k, Value)), None)


@dataclass(frozen=True, eq=False)
class Value:
    """An immutable value, so that whatever is derived from it can be cached.

    It makes the arrays that it is given read-only. Each field is another Value, or is annotated as
    fields.py describes.
    """

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    @classmethod
    @cache
    def _fields(cls) -> list[tuple[Field[Any], Any]]:
        """Return each field with its `_value_kind`."""
        return [(field, _value_kind(field)) for field in fields(cls)]

    def __reduce__(self) -> Any:
        """Pickle and copy only the fields, and nothing that was cached."""
        return self.from_tree, (self.to_tree(),)

    def edited(self: Self, name: str, item: Any) -> Self:
        """Return a copy with one field replaced, and without what was derived from that field."""
        return replace(self, **{name: item})

    def to_tree(self) -> dict[str, Any]:
        """Return the fields as a dict, in which each nested value is a dict too."""
        items = {field.name: getattr(self, field.name) for field, _ in self._fields()}
        return {k: item.to_tree() if isinstance(item, Value) else item for k, item in items.items()}

    @classmethod
    def from_tree(cls: type[Self], tree: dict[str, Any]) -> Self:
        """Return the value with these fields. One that has a default may be absent."""
        items = dict(tree)
        for field, kind in cls._fields():
            if field.name not in items:
                is_needed = field.default is field.default_factory is MISSING
                require(not is_needed, f"it lacks {field.name}")
            if kind and items.get(field.name, field.default) is not None:
                items[field.name] = kind.from_tree(items[field.name])
        unknown = ", ".join(sorted(items.keys() - cls.__dataclass_fields__.keys()))
        require(not unknown, f"it holds {unknown}, which this release does not know")
        return cls(**items)

    def check(self, sizes: Sizes) -> None:
        """Raise ModelFileError if a field is invalid. Subclasses add checks across fields."""
        for field, kind in self._fields():
            item = getattr(self, field.name)
            if item is None and field.default is None:
                continue
            if kind:
                require(isinstance(item, kind), f"it lacks {field.name}")
                item.check(sizes)
            else:
                check_field(field.name, item, get_args(field.type)[1], sizes)
