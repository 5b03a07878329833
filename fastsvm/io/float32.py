"""Decides whether float32 can hold a model, for the exports that compute in it."""

from contextlib import suppress
from typing import Any

import numpy as np


def checked_dtype(dtype: Any) -> Any:
    """Return np.float32 or np.float64, whichever an export's argument stands for."""
    with suppress(TypeError, ValueError):
        if dtype is not None and np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype).type
    raise ValueError(f'dtype must be "float32" or "float64". Got {dtype!r} instead.')
