"""Upgrades format version 2, in which a local model held an estimator for each cell.

Every other kind of model is stored as it was. The cells have been upgraded already, as models of
their own. They keep all the classes and get no statistics, so their answers stay the same.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .version1 import State


def _partition(old: State) -> State:
    """Return a partition without the root's weights, which were unused and showed one row."""
    weights, intercepts = old["weights"], old["intercepts"]
    if sp.issparse(weights):
        weights = weights.copy()
        weights.eliminate_zeros()
    else:
        weights = weights + 0.0  # the root's zeros had the signs of that row
    scores = {"weights": weights, "intercepts": intercepts, "slopes": np.zeros(len(intercepts))}
    return {"metric": {}, "scores": scores, "n_children": old["n_children"]}


def _local_model(old: State) -> State:
    estimators: list[Any] = old["estimators"]
    first = estimators[0]._fitted.model
    positions = None if first.classes is None else np.arange(len(first.classes))
    cells, fits = [], []
    for estimator in estimators:
        fitted = estimator._fitted.to_tree()
        cells.append({"model": fitted["model"] | {"classes": positions}})
        fit = {name: fitted[name] for name in ("class_weight", "reports", "record")}
        fits.append(fit | {"C": float(estimator.C)})
    model = {
        "partition": _partition(old["partition"]),
        "cells": cells,
        "classes": first.classes,
        "priors": old.get("priors"),
        "has_pairs": first.has_pairs,
    }
    return {"features": old["features"], "model": model, "fits": fits, "gamma": old["gamma"]}


def upgraded(name: str, state: State) -> State:
    """Return the state of the named class in version 3."""
    if name not in ("LocalSVC", "LocalSVR") or state["fitted"] is None:
        return state
    return state | {"fitted": _local_model(state["fitted"])}
