"""One workload: its data, its model, and how a solution to it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import quality
from .datasets import Generated, Matrix, Stored, Vector
from .libraries import Library


@dataclass(frozen=True)
class Case:
    """An estimator that has the same name and parameters in every library.

    A workload that each library spells differently overrides the methods.
    """

    name: str
    group: str
    source: Stored | Generated
    estimator: str
    params: Mapping[str, Any] = field(default_factory=dict)
    predict_rows: int | None = None
    threads: int | None = None
    peers: tuple[str, ...] = ("scikit-learn", "intelex")

    def runs_on(self, library: Library) -> bool:
        return library.provides(self.estimator)

    def build(self, library: Library, threads: int) -> Any:
        return library.build(self.estimator, self.params, threads)

    def assess(self, model: Any, X: Matrix, y: Vector) -> dict[str, float]:
        """Return figures of the model's quality. An ``objective`` is better where it is lower."""
        if self.estimator.startswith("Linear"):
            return quality.linear_quality(model, X, y)
        return quality.kernel_quality(model, X, y)

    def decision_values(self, model: Any, X: Matrix) -> Any:
        if hasattr(model, "decision_function_shape"):
            # The default shape adds votes, which jump by 1 on the least difference.
            model.decision_function_shape = "ovo"
        return getattr(model, "decision_function", model.predict)(X)
