"""The names under which the searches import the tables of held-out errors."""

from .._model.conformal import error_fields, half_widths

__all__ = ["error_fields", "half_widths"]
