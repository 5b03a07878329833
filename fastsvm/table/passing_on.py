"""Turns what a TableModel's estimator has into the table's own units and columns.

The estimator knows only prepared rows and a standardised target. Each function here takes the
fitted table, and a fitted attribute of the estimator or the result of one of its methods.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.heads import Sphere
from .._model.resolve import resolve
from .._types import Array, Matrix
from .._validation import as_dense, sparse_output
from .fitted import FittedTable
from .scoring import scorings_with_units
from .search_units import point_in_target_units, results_in_target_units


def _unchanged(table: FittedTable, item: Any, *arguments: Any, **options: Any) -> Any:
    return item


def targets(table: FittedTable, values: Any) -> Any:
    """Return predictions in the target's units. Classes stay as they are."""
    return table.target_centre + table.target_scale * values if table.regresses else values


def _interval_ends(table: FittedTable, ends: Array, *arguments: Any, **options: Any) -> Array:
    return np.stack([targets(table, ends[..., 0]), targets(table, ends[..., 1])], axis=-1)


def _search(table: FittedTable) -> Any:
    """Return the search inside. One with `refit=False` has no best estimator to resolve."""
    return resolve(table.estimator).search or table.estimator


def _point(table: FittedTable, point: dict[str, Any]) -> dict[str, Any]:
    return point_in_target_units(_search(table), point, table.target_scale)


def _scores(table: FittedTable, scores: Any) -> Any:
    is_standardised = np.any(table.target_centre) or np.any(table.target_scale != 1)
    if is_standardised and scorings_with_units(table.estimator) and not table.scores_target:
        raise AttributeError("an earlier release scored this search on the standardised target")
    return scores


def _cv_results(table: FittedTable, results: dict[str, Any]) -> dict[str, Any]:
    return results_in_target_units(_search(table), _scores(table, results), table.target_scale)


def _importances(table: FittedTable, importances: Array) -> Array:
    """Return the sum over the prepared columns that come from each of the table's."""
    count = table.features.count or 0
    sources = table.preparation.step(table.features, fills=False).sources(np.arange(count))
    return np.asarray(np.bincount(sources, importances, count), float)


def _chain_rule(table: FittedTable) -> Matrix:
    """Return the derivative of each prepared column by each of the table's numeric columns."""
    numeric = table.preparation
    entries = 1 / numeric.scale, (np.arange(len(numeric.columns)), numeric.columns)
    return sp.csr_array(entries, (table.estimator.n_features_in_, table.features.count))


def _refuse_sphere(table: FittedTable) -> None:
    if isinstance(resolve(table.estimator).head, Sphere):
        raise AttributeError("a sphere of prepared rows is no sphere in the table's units")


def _coef(table: FittedTable, coef: Matrix) -> Matrix:
    _refuse_sphere(table)
    if texts := list(table.preparation.widths):
        raise AttributeError(f"the text column {texts[0]!r} has a weight for each of its values")
    rows = coef if sp.issparse(coef) else np.atleast_2d(coef)
    scales = sp.csr_array(sp.diags(np.broadcast_to(table.target_scale, rows.shape[0])))
    weights = scales @ sp.csr_array(rows) @ _chain_rule(table)
    if sp.issparse(coef) or weights.shape != rows.shape:  # very wide rows lost their empty columns
        return sparse_output(weights)
    return as_dense(weights).reshape(coef.shape)


def _intercept(table: FittedTable, intercept: Any) -> Any:
    """Return the intercept. That of a linear model takes up the centring of the columns."""
    _refuse_sphere(table)
    if hasattr(table.estimator, "coef_"):  # scikit-learn's sign of a linear function
        numeric, coef = table.preparation, table.estimator.coef_
        shifts = np.zeros(coef.shape[-1])
        shifts[: len(numeric.columns)] = numeric.centre / numeric.scale
        intercept = intercept - (coef @ shifts if sp.issparse(coef) else (coef * shifts).sum(-1))
    return targets(table, intercept)


def _derivatives(table: FittedTable, found: Array, model: int = 0) -> Array:
    """Return one output's gradients or Hessians by the table's columns, with NaN for text."""
    jacobian = _chain_rule(table)
    is_text = np.isin(table.features.names, list(table.preparation.widths))
    for axis in range(1, found.ndim):
        rows = found.swapaxes(axis, -1)
        by_column = (rows.reshape(-1, rows.shape[-1]) @ jacobian).reshape(*rows.shape[:-1], -1)
        found = np.where(is_text, np.nan, by_column).swapaxes(axis, -1)
    scales = np.atleast_1d(table.target_scale)
    return np.asarray(found * scales[model if len(scales) > 1 else 0])


Conversion = Callable[..., Any]

# Methods whose first argument is rows, with the conversion of their results. That also takes the
# method's other arguments.
METHODS_OF_ROWS: dict[str, Conversion] = {
    **dict.fromkeys(["decision_function", "predict_proba", "predict_log_proba"], _unchanged),
    **dict.fromkeys(["score_samples", "p_values", "apply", "rkhs_distance"], _unchanged),
    **dict.fromkeys(["decision_gradient", "decision_hessian"], _derivatives),
    "predict_interval": _interval_ends,
}
# The account of the fit is about the problem that was solved, as that of `certify` is.
_OF_THE_FIT = (
    *("converged_", "fit_status_", "n_iter_", "t_", "optimization_history_"),
    *("optimization_report", "dual_problem"),
)
_WITHOUT_UNITS = (
    *("classes_", "class_pairs_", "class_weight_", "support_", "n_support_", "gamma_"),
    *("probA_", "probB_", "temperature_", "class_offsets_", "offset_", "radius_"),
)
OF_THE_SEARCH: dict[str, Conversion] = {
    **dict.fromkeys(["best_index_", "n_splits_"], _unchanged),
    "best_params_": _point,
    "best_score_": _scores,
    "cv_results_": _cv_results,
    "cv_predictions_": targets,
}
ATTRIBUTES: dict[str, Conversion] = {
    **dict.fromkeys([*_OF_THE_FIT, *_WITHOUT_UNITS], _unchanged),
    **OF_THE_SEARCH,
    "epsilon_": lambda table, width: table.target_scale * width,
    "error_bound_": lambda table, bound: bound and float(np.max(table.target_scale) * bound),
    "shape_fit_": lambda table, shape: (shape[0], table.features.count),
    "feature_importances_": _importances,
    "coef_": _coef,
    "intercept_": _intercept,
}
