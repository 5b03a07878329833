"""Exact training, and lazy prediction, on Dask: ``pip install "fastsvm[dask]"``.

Dask does all scheduling and transport, and the core all solving. This package coordinates.
"""

from .fitting import fit
from .prediction import decision_function, predict

__all__ = ["decision_function", "fit", "predict"]
