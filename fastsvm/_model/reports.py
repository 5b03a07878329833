"""How far from optimal each binary model's fit ended, and the warning if one stopped early."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from .._state.fields import Sizes, any_array, floats, integers, list_of, require, within
from .._state.values import Value
from .._types import Array, Indices, Report

HISTORY_COLUMNS = ("n_iter", "dual_objective", "violation", "active_rows", "seconds")
# These are in the order of fsvm_stop and fsvm_solver. Stored models hold their positions, so
# only ever append.
STOP_REASONS = (
    *("running", "converged", "max_iter", "max_time"),
    *("callback", "rounding", "stalled", "no_margin"),
)
SOLVERS = (
    *("block_smo", "platt", "gradient"),
    *("dual_cd", "newton", "interior_point", "proximal_newton"),
)
CONVERGED = STOP_REASONS.index("converged")
FIGURES = (
    *("primal_objective", "dual_objective", "duality_gap"),
    *("kkt_violation", "equality_residual", "box_violation"),
)

_SCALE = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
_ADVICE = {
    "max_time": "Solver ran out of time (max_time={max_time}). Allow it more.",
    "no_margin": "nu={nu} leaves no margin between some pairs of classes, which overlap by more "
    "than it allows. Those pairs always vote for their heavier class. Raise nu.",
    "no_boundary": "The origin lies amid the data in this kernel's feature space, so no boundary "
    'parts the two, and the scores are only rounding error. Use kernel="rbf", or raise nu.',
    "callback": "A callback stopped the solver.",
    "rounding": "Solver reached the rounding error of float64, too large to confirm tol={tol}. "
    f"Raise tol, or lower C. {_SCALE}",
    "stalled": f"Solver stopped making progress before tol={{tol}}. Lower C{{or_cache}}. {_SCALE}",
    "max_iter": f"Solver terminated early (max_iter={{max_iter}}).  {_SCALE}",
}

_Figures = Annotated[Array, floats("binary models", finite=False)]
_Counts = Annotated[Indices, integers("binary models")]


def relative_gap(primal: Any, dual: Any, gap: Any) -> Any:
    """Return the gap as a share of the larger objective, since either one can pass through 0."""
    size = np.maximum(np.abs(primal), np.abs(dual))
    return gap / np.where((size > 0) & (size < math.inf), size, 1.0)


def make_report(figures: Mapping[str, float], n_iter: int, stop_reason: str, solver: str) -> Report:
    """Return one binary model's report as the dict that users get."""
    objectives = {name: float(figures[name]) for name in FIGURES[:3]}
    return {
        **objectives,
        "relative_duality_gap": float(relative_gap(*objectives.values())),
        **{name: float(figures[name]) for name in FIGURES[3:]},
        "converged": stop_reason == "converged",
        "n_iter": n_iter,
        "stop_reason": stop_reason,
        "solver": solver,
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class Reports(Value):
    """The reports of a fit, as one array for each field with an entry for each binary model."""

    primal_objective: _Figures
    dual_objective: _Figures
    duality_gap: _Figures
    kkt_violation: _Figures
    equality_residual: _Figures
    box_violation: _Figures
    n_iter: _Counts
    stop_reason: _Counts
    solver: _Counts
    histories: Annotated[list[Array] | None, list_of(any_array("f", 2))] = None

    @staticmethod
    def of(reports: Sequence[Report], histories: list[Array] | None = None) -> "Reports":
        return Reports(
            **{name: np.array([report[name] for report in reports]) for name in FIGURES},
            n_iter=np.array([report["n_iter"] for report in reports], np.int64),
            stop_reason=np.array([STOP_REASONS.index(r["stop_reason"]) for r in reports], np.uint8),
            solver=np.array([SOLVERS.index(report["solver"]) for report in reports], np.uint8),
            histories=histories,
        )

    @staticmethod
    def joined(parts: Sequence["Reports"]) -> "Reports":
        if len(parts) == 1:
            return parts[0]
        names = (*FIGURES, "n_iter", "stop_reason", "solver")
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        histories = [history for part in parts for history in part.histories or ()]
        return Reports(**columns, histories=histories or None)

    def __len__(self) -> int:
        return len(self.n_iter)

    def __getitem__(self, model: int) -> Report:
        figures = {name: getattr(self, name)[model] for name in FIGURES}
        stop_reason, solver = STOP_REASONS[self.stop_reason[model]], SOLVERS[self.solver[model]]
        return make_report(figures, int(self.n_iter[model]), stop_reason, solver)

    @property
    def converged(self) -> bool:
        return not np.count_nonzero(self.stop_reason != CONVERGED)

    def stopped_by(self, reason: str) -> Any:
        return self.stop_reason == STOP_REASONS.index(reason)

    def after_rounding(self, sizes: Array, tolerance: float) -> "Reports":
        """Return the reports of models to which offsets of these sizes were added after the fit.

        The offsets cancel only up to rounding, so a model may then no longer meet its tolerance.
        """
        violation = self.kkt_violation + 4 * np.finfo(float).eps * sizes
        is_lost = (self.stop_reason == CONVERGED) & (violation > tolerance * (1 + 1e-3))
        stop_reason = np.where(is_lost, STOP_REASONS.index("rounding"), self.stop_reason)
        violation = np.where(is_lost, violation, self.kkt_violation)
        return replace(self, stop_reason=stop_reason.astype(np.uint8), kkt_violation=violation)

    def explain_early_stop(self, parameters: Mapping[str, Any], has_classes: bool) -> str:
        """Return a message on why the worst unconverged model stopped, and what to do about it."""
        failed = np.flatnonzero(self.stop_reason != CONVERGED)
        gaps = relative_gap(self.primal_objective, self.dual_objective, self.duality_gap)
        worst = self[int(failed[np.argmax(gaps[failed])])]
        reason, violation = worst["stop_reason"], worst["kkt_violation"]
        reason = "no_boundary" if reason == "no_margin" and not has_classes else reason
        or_cache = ", or raise cache_size" if worst["solver"] == "block_smo" else ""
        advice = _ADVICE[reason].format(**parameters, or_cache=or_cache)
        count = f" {len(failed)} of {len(self)} models fell short." if len(self) > 1 else ""
        figures = (
            f" The KKT violation is {violation:.3g}, and the relative duality gap "
            f"{worst['relative_duality_gap']:.3g}."
        )
        return advice + count + (figures if violation < math.inf else "")

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self) > 0 and (self.n_iter >= 0).all(), "the reports are incomplete")
        require(
            within(self.stop_reason, len(STOP_REASONS)) and within(self.solver, len(SOLVERS)),
            "a report names a solver or a reason that this release does not know",
        )
