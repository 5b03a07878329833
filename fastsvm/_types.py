"""Names for the types that cross modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.integer[Any]]
# A 2-D float64 array or a canonical CSR matrix, as `_validation.as_matrix` gives.
Matrix: TypeAlias = Any
# Whatever a user may pass as data: arrays, lists, sparse matrices, data frames.
Data: TypeAlias = Any
Report: TypeAlias = dict[str, Any]
