"""The name under which fastsvm.io imports `column_positions`."""

from .._model.translation import column_positions

__all__ = ["column_positions"]
