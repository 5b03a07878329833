"""Pictures of models, fits and kernels. They need matplotlib: ``pip install "fastsvm[plot]"``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from .boundary import decision_boundary
from .calibration import reliability
from .eigenvalues import spectrum
from .explanation import contributions, importance
from .history import convergence
from .margin_histogram import margins
from .tuning import path, search

__all__ = [
    "contributions",
    "convergence",
    "decision_boundary",
    "importance",
    "margins",
    "path",
    "reliability",
    "search",
    "spectrum",
]
