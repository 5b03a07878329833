"""Keeps the history of one model's rounds, reports their progress, and decides when to stop."""

import math
import time
from typing import Any

import numpy as np

from .._runtime import Job
from .._types import Array, Report

_HISTORY_LENGTH = 512
# Rounds that improve neither the violation nor an objective, before giving up.
_PATIENCE = 8
# An objective that changes by less than this share has not improved.
_ROUNDING = 1e-13


class Rounds:
    def __init__(self, job: Job, max_iter: int) -> None:
        self._job = job
        self._max_iter = max_iter
        self._start = time.monotonic()
        self._checkpoints: list[tuple[float, ...]] = []
        self._best = np.full(3, math.inf)
        self._idle = 0
        self.n_iter = 0
        self.stop_reason: str | None = None

    def close(self, report: Report, violation: float, active_rows: int, converged: bool) -> None:
        """Record a round by its report over all rows, and decide whether it was the last."""
        dual = report["dual_objective"]
        seconds = time.monotonic() - self._start
        self._checkpoints.append((self.n_iter, dual, violation, active_rows, seconds))
        marks = np.array([violation, report["primal_objective"], -dual])
        improved = (marks < self._best - _ROUNDING * np.abs(marks.clip(max=1e300))).any()
        self._idle = 0 if improved else self._idle + 1
        self._best = np.minimum(self._best, marks)
        reasons = {
            "converged": converged,
            "callback": self._job.report(0, self.n_iter, violation),
            "max_iter": 0 <= self._max_iter <= self.n_iter,
            "max_time": time.monotonic() >= self._job.deadline,
            "stalled": self._idle >= _PATIENCE,
        }
        self.stop_reason = next((reason for reason, holds in reasons.items() if holds), None)

    def ending(self) -> dict[str, Any]:
        """Return the entries of a report that say how many rounds ran, and why they ended."""
        converged = self.stop_reason == "converged"
        return {"converged": converged, "n_iter": self.n_iter, "stop_reason": self.stop_reason}

    def history(self) -> Array:
        return np.array(self._checkpoints[-_HISTORY_LENGTH:])
