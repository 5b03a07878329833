"""Upgrades format version 1, in which a model's state was its estimator's attributes.

Each function takes what it upgrades out of that state. Kernel products, which only made a warm
start faster, are left out.
"""

import math
import zlib
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

State: TypeAlias = dict[str, Any]

_FIGURES = (
    *("primal_objective", "dual_objective", "duality_gap"),
    *("kkt_violation", "equality_residual", "box_violation"),
)
_STOPS = ("", "converged", "max_iter", "max_time", "callback", "rounding", "stalled", "no_margin")
_SOLVERS = (
    *("block_smo", "platt", "gradient"),
    *("dual_cd", "newton", "interior_point", "proximal_newton"),
)


def _take(state: State, names: str) -> State:
    """Remove the named attributes, and return them as fields whose names have no underscores."""
    return {name.strip("_"): state.pop(name) for name in names.split()}


def _take_optional(state: State, names: str) -> State:
    """Return the named attributes as `_take` does, with None for each that is absent."""
    return {name.strip("_"): state.pop(name, None) for name in names.split()}


def _svm(state: State) -> State:
    """Return the fields that kernel and linear SVMs share: reports or origin, and class weights."""
    reports, imported = state.pop("_reports"), state.pop("_imported", None)
    rest = _take_optional(
        state, "converged_ fit_status_ n_iter_ optimization_history_ class_weight_"
    )
    if imported:
        imported = {key: imported[key] for key in ("source", "first_index", "libsvm_lines")}
        imported["n_iter"] = rest["n_iter"]
        return {"imported": imported, "class_weight": rest["class_weight"]}
    columns = {name: np.array([float(report[name]) for report in reports]) for name in _FIGURES} | {
        "n_iter": np.array([report["n_iter"] for report in reports], np.int64),
        "stop_reason": np.array([_STOPS.index(r["stop_reason"]) for r in reports], np.uint8),
        "solver": np.array([_SOLVERS.index(report["solver"]) for report in reports], np.uint8),
        "histories": rest["optimization_history"],
    }
    return {"reports": columns, "class_weight": rest["class_weight"]}


def _solved_weights(primal: State | None, model: State) -> State:
    """Return a linear kernel's solved weights, unless their checksum shows an edit to the model."""
    checksum = 0
    for part in (model["dual_coef"], model["support_vectors"]) if primal else ():
        values = part.data if sp.issparse(part) else part
        checksum = zlib.crc32(np.ascontiguousarray(values, dtype="<f8").data, checksum)
    if not primal or primal["checksum"] != checksum:
        return {}
    return {"solved_pairs": primal["models"], "solved_weights": primal["weights"]}


def _squared_norms(model: State, record: State, dual: Any) -> Any:
    """Return each ‖w‖² from its dual objective, targetᵀβ − ε‖β‖₁ − ½‖w‖². A ν-SVR has no ε."""
    coef, k = model["dual_coef"], len(model["n_support"])
    if k > 1:
        sums = [
            part.sum(axis=1) for part in np.split(abs(coef), model["n_support"].cumsum()[:-1], 1)
        ]
        first, second = np.triu_indices(k, 1)
        gain = np.array(sums)[first, second - 1] + np.array(sums)[second, first]
    elif record["targets"] is None:
        gain = np.zeros(1)
    else:
        epsilon = 0.0 if record["nu"] else model["epsilon"]
        gain = coef @ record["targets"][model["support"]] - epsilon * abs(coef).sum()
    norms = 2 * (gain - dual)
    return np.where(abs(norms) > 16 * np.finfo(float).eps * abs(gain), norms, 0.0)


def _kernel_svm(state: State) -> State:
    model = _take(state, "_kernel gamma_ shape_fit_ support_ support_vectors_ n_support_")
    model |= _take(state, "dual_coef_ intercept_") | _take_optional(state, "classes_ _epsilon")
    model |= _solved_weights(state.pop("_primal", None), model)
    rows = state.pop("_X_train", None)
    if rows is not None:
        model |= {"callable_rows": rows, "callable_columns": model["support"]}
    rest = _take_optional(
        state, "probA_ probB_ class_pairs_ _products _fingerprint _nu _total _budget"
    )
    if np.size(rest["probA"]) and model["classes"] is not None:
        model |= {"prob_a": rest["probA"], "prob_b": rest["probB"]}
    order = state.get("_imported", {}).get("class_order")
    if order:
        model["class_order"] = np.array(order)
    fitted = _svm(state) | {"model": model}
    if "imported" in fitted:
        return fitted
    record = _take(state, "_bounds _scales") | _take_optional(state, "_labels _targets")
    record["scales"] = np.where(record["scales"] == math.inf, 1.0, record["scales"])
    total = rest["total"] or rest["budget"] or math.inf
    bounds = float(record["bounds"].sum())
    record["nu"] = rest["nu"] or (total / bounds if total < math.inf else state.get("nu", 0.0))
    if model["classes"] is not None:
        model["present"] = np.bincount(record["labels"], record["bounds"] > 0) > 0
    # By its public name, since the module of Kernel imports this layer.
    if not isinstance(model["kernel"], import_module("fastsvm").Kernel):
        model["squared_norms"] = _squared_norms(model, record, fitted["reports"]["dual_objective"])
    return fitted | {"record": record}


def _linear_svm(state: State) -> State:
    model = _take(state, "coef_ intercept_") | _take_optional(state, "classes_")
    fitted = _svm(state) | {"model": model}
    if "imported" in fitted:
        return fitted
    record = (
        state.pop("_form") | _take(state, "_bounds") | _take_optional(state, "_labels _targets")
    )
    record["crammer_singer"] = record.pop("joint")
    record["epsilon"] = state.pop("_epsilon", 0.0)
    duals, n = state.pop("_duals"), len(record["bounds"])
    record["positions"] = np.concatenate([d["positions"] + m * n for m, d in enumerate(duals)])
    record["duals"] = np.concatenate([dual["values"] for dual in duals])
    model["total_cost"] = float(record["bounds"].sum())
    if model["classes"] is None:
        model["target_size"] = 2.0 ** (math.frexp(abs(record["targets"]).max())[1] - 1)
    else:
        model["present"] = np.logical_not(state.pop("_weightless"))
    return fitted | {"record": record}


def _pegasos(state: State) -> State:
    stream = _take(state, "n_iter_ t_ _sums _lags _seed _alpha _delay")
    stream |= _take(state, "_class_totals _total_weight _total_rows")
    present = stream["class_totals"] > 0 if stream["class_totals"].any() else None
    model = _take(state, "coef_ intercept_ classes_") | {"present": present}
    return {"model": model, "stream": stream}


def _table(state: State) -> State:
    columns = _take(state, "columns_ centre_ scale_ median_ categories_ _commonest")
    target = _take(state, "target_centre_ target_scale_")
    svm = {"estimator": state.pop("estimator_"), "origin": state.pop("_origin", None)}
    return {"preparation": columns} | target | svm


def _fitted(name: str, state: State) -> State:
    """Return the fields of the fitted value of the class that has this name."""
    match name:
        case "LinearSVC" | "LinearSVR":
            return _linear_svm(state)
        case "PegasosSVC":
            return _pegasos(state)
        case "SVCCV" | "SVRCV":
            return _take(
                state, "best_estimator_ best_params_ best_score_ best_index_ cv_results_ n_splits_"
            )
        case "RBFSampler":
            del state["n_features_out_"]
            return _take(state, "random_weights_ random_offset_ gamma_")
        case "Nystroem":
            del state["n_features_out_"]
            return _take(state, "kernel_ components_ component_indices_ eigenvalues_ projection_")
        case "KernelCenterer":
            return {"means": state.pop("K_fit_rows_"), "mean": state.pop("K_fit_all_")}
        case "TableModel":
            return _table(state)
    return _kernel_svm(state)


def upgraded(name: str, state: State) -> State:
    """Return the state in version 2. Whatever is no fitted attribute counts as a parameter."""
    state = dict(state)
    fitted = None
    if "n_features_in_" in state or "_reports" in state:
        count, names = _take_optional(state, "n_features_in_ feature_names_in_").values()
        fitted = _fitted(name, state) | {"features": {"count": count, "names": names}}
    return {"parameters": state, "fitted": fitted}
