"""The report that every solver gives, and the words for one that stopped early."""

import math

from .._types import Report

HISTORY_COLUMNS = ("n_iter", "dual_objective", "violation", "active_rows", "seconds")
HISTORY_LENGTH = 512

_SCALE = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
_ADVICE = {
    "max_time": "Solver ran out of time (max_time={max_time}). Allow it more.",
    "no_margin": "nu={nu} leaves no margin between some pairs of classes, which overlap by more "
    "than it allows. Those pairs always vote for their heavier class. Raise nu.",
    "callback": "A callback stopped the solver.",
    "rounding": "Solver reached the rounding error of float64 before tol={tol}. Raise "
    f"tol, or lower C. {_SCALE}",
    "stalled": f"Solver stopped making progress before tol={{tol}}. Lower C{{or_cache}}. {_SCALE}",
    "max_iter": f"Solver terminated early (max_iter={{max_iter}}).  {_SCALE}",
}


def make_report(
    *,
    dual: float,
    gap: float,
    kkt_violation: float,
    equality_residual: float,
    box_violation: float,
    n_iter: int,
    stop_reason: str,
    solver: str,
) -> Report:
    primal = dual + gap
    # The two can differ in sign, and the primal objective can pass through 0.
    size = max(abs(primal), abs(dual))
    return {
        "primal_objective": primal,
        "dual_objective": dual,
        "duality_gap": gap,
        "relative_duality_gap": gap / size if 0 < size < math.inf else gap,
        "kkt_violation": kkt_violation,
        "equality_residual": equality_residual,
        "box_violation": box_violation,
        "converged": stop_reason == "converged",
        "n_iter": n_iter,
        "stop_reason": stop_reason,
        "solver": solver,
    }


def explain_early_stop(reports: list[Report], settings: dict[str, object]) -> str:
    """What happened to the worst of the models that did not converge, and what to do."""
    failed = [report for report in reports if not report["converged"]]
    worst = max(failed, key=lambda report: report["relative_duality_gap"])
    count = f" {len(failed)} of {len(reports)} models fell short." * (len(reports) > 1)
    or_cache = ", or raise cache_size" * (worst["solver"] == "block_smo")
    advice = _ADVICE[worst["stop_reason"]].format(**settings, or_cache=or_cache)
    return (
        f"{advice}{count} The KKT violation is "
        f"{worst['kkt_violation']:.3g}, and the relative duality gap "
        f"{worst['relative_duality_gap']:.3g}."
    )
