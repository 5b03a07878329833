"""Rows on which a model's answers depend on all its parts, so that a wrong export shows.

Arbitrary rows would not do. Far from its vectors, a kernel model returns only its intercept. So
probes are chosen as the SVM sees them, and then carried back through the input steps.
"""

from .expansions import ASSUMED_SPREAD, N_PROBES, dense_rows, expansion_probes, placed
from .models import Probes, probe_rows, probes_of

__all__ = [
    "ASSUMED_SPREAD",
    "N_PROBES",
    "Probes",
    "dense_rows",
    "expansion_probes",
    "placed",
    "probe_rows",
    "probes_of",
]
