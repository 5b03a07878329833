"""States the points that a search tried on a standardised target in the target's own units.

Multiplying the target by s gives the same model, times s, if ε is multiplied by s. So must C be,
unless the loss is squared and so already grows as the penalty ½‖w‖² does.
"""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.compose import TransformedTargetRegressor

from .._estimator import Estimator
from .._sklearn_svm import SKLEARN_SVMS

_KNOWN_SVMS = (Estimator, *(SKLEARN_SVMS[name] for name in ("SVR", "NuSVR", "LinearSVR")))


def _has_target_units(search: Any, point: dict[str, Any], name: str) -> bool:
    """Return whether a parameter of a point is known to be in proportion to the target."""
    *path, parameter = name.split("__")
    if parameter not in ("C", "epsilon"):
        return False
    owner, prefix = getattr(search, "estimator", search), ""
    for part in path:
        if isinstance(owner, TransformedTargetRegressor) or getattr(owner, "scale", False):
            return False  # the estimator inside, as that of a TableModel, sees another target
        owner = point.get(prefix + part, owner.get_params()[part])
        prefix += f"{part}__"
    if not (isinstance(owner, _KNOWN_SVMS) and is_regressor(owner)):
        return False
    loss = point.get(f"{prefix}loss", getattr(owner, "loss", None))
    return parameter == "epsilon" or loss != "squared_epsilon_insensitive"


def point_in_target_units(search: Any, point: dict[str, Any], scale: Any) -> dict[str, Any]:
    """Return a point for the target times `scale`. With several targets, C and ε become tuples."""
    converted = dict(point)
    for name, value in point.items():
        if _has_target_units(search, point, name):
            scaled = np.multiply(value, scale).squeeze().tolist()
            converted[name] = tuple(scaled) if isinstance(scaled, list) else scaled
    return converted


def results_in_target_units(search: Any, results: dict[str, Any], scale: Any) -> dict[str, Any]:
    """Return a search's `cv_results_` with every point stated for the target times `scale`."""
    tried = results["params"]
    points = [point_in_target_units(search, point, scale) for point in tried]
    converted = results | {"params": points}
    for name in {name for each in tried for name in each if _has_target_units(search, each, name)}:
        values = [point.get(name, np.nan) for point in points]
        has_tuples = any(isinstance(value, tuple) for value in values)
        converted[f"param_{name}"] = values if has_tuples else np.array(values)
    return converted
