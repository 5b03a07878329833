"""What an estimator asks the kernel solvers for, whichever rows and kernel they are given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Indices
from .problems import Problems, target_units


class Formulation(NamedTuple):
    """An estimator's problems, and what it knows of every training row."""

    problems: Problems
    sample_weight: Array
    bounds: Array
    targets: Array | None = None
    labels: Indices | None = None
    class_weight: Array | None = None
    described: Mapping[str, Any] = {}  # the model's fields that follow from y

    def scaled(self, factor: float) -> "Formulation":
        """With C times this factor."""
        problems = replace(self.problems, bounds=factor * self.problems.bounds)
        return self._replace(problems=problems, bounds=factor * self.bounds)

    def restricted(self, rows: Indices, places: Indices) -> "Formulation":
        """As if X had only these rows, which lie at these places in the problems. Both rise."""
        problems = self.problems.restricted(places)
        names = "sample_weight", "bounds", "targets", "labels"
        parts = {n: v[rows] for n in names if (v := getattr(self, n)) is not None}
        if problems.regresses and len(places):
            problems = replace(
                problems, unit=target_units(problems.targets, self.sample_weight[problems.rows])
            )
        if self.labels is not None:
            counts = np.bincount(
                self.labels[problems.rows], minlength=len(self.described["classes"])
            )
            parts["described"] = {**self.described, "present": counts > 0}
        return self._replace(
            problems=replace(problems, rows=rows.searchsorted(problems.rows)), **parts
        )
