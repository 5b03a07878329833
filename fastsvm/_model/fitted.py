"""All that an SVM holds after a fit or an import."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from .._estimator import Fitted
from .._parameters import FINITE, NON_NEGATIVE, integer, one_of
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, list_of, require
from .._state.values import Value
from .._types import Array
from .kernel import KernelModel
from .linear import LinearModel
from .records import KernelRecord, LinearRecord, TrainingRecord
from .reports import Reports

COMPRESSED = "a larger model, by compression"  # as the source of a model


@dataclass(frozen=True, eq=False, kw_only=True)
class Imported(Value):
    """What is known of a model that another library fitted, or that was compressed."""

    source: Annotated[str, TEXT]
    n_iter: Annotated[Any, integer(0) | any_array("i", 1)] = None
    error_bound: Annotated[float | None, NON_NEGATIVE] = None
    # A LIBSVM file's first feature index and its unused lines, so that it is written back the same.
    first_index: Annotated[int | None, integer(0, 1)] = None
    libsvm_lines: Annotated[
        dict[str, list[float]] | None,
        dict_of(one_of("probA", "prob_density_marks"), list_of(FINITE)),
    ] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSVM(Fitted):
    """A model with the reports of its fit, or else with what is known of its import."""

    model: Any
    class_weight: Annotated[Array | None, floats("classes")] = None
    reports: Reports | None = None
    imported: Imported | None = None
    record: TrainingRecord | None = None
    # What was added to the intercepts after the fit, to move the thresholds between classes.
    intercept_shift: Annotated[Array | None, floats("binary models")] = None

    def without_record(self) -> "FittedSVM":
        return replace(self, record=None)

    def as_solved(self) -> "FittedSVM":
        """Return the model that the reports are about, before its thresholds were moved."""
        if self.intercept_shift is None:
            return self
        model = replace(self.model, intercept=self.model.intercept - self.intercept_shift)
        return replace(self, model=model, intercept_shift=None)

    def with_expansions(self, models: list[Any], imported: Imported) -> "FittedSVM":
        """Return the value around another model, the only one in the list, with no reports."""
        (model,) = models
        return replace(self, model=model, reports=None, record=None, imported=imported)

    @property
    def held_out_scores(self) -> tuple[Array, Array] | None:
        """A table of rising scores of held-out rows and their counts, if a subclass has one."""
        return None

    def with_held_out_scores(self, move: Callable[[Array], Array]) -> "FittedSVM":
        """Return the value with `move` applied to its held-out scores, if a subclass has any."""
        return self

    @property
    def histories(self) -> list[Array] | None:
        return self.reports.histories if self.reports else None

    @property
    def error_bound(self) -> float | None:
        return self.imported.error_bound if self.imported else None

    @property
    def fit_status(self) -> int | None:
        return int(not self.reports.converged) if self.reports else None

    @property
    def n_iter(self) -> Any:
        """The iterations of each pair of a kernel classifier, and otherwise the largest count."""
        if self.reports is None:
            return self.imported and self.imported.n_iter
        if isinstance(self.model, KernelModel) and self.model.classes is not None:
            return self.reports.n_iter.clip(max=2**31 - 1).astype("int32")
        return int(self.reports.n_iter.max())

    def check(self, sizes: Sizes) -> None:
        is_trained = self.reports is not None
        require(is_trained == (self.imported is None), "it must be either trained or imported")
        require(is_trained or self.record is None, "it claims both to be imported and trained")
        super().check(sizes)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedKernelSVM(FittedSVM):
    model: KernelModel
    record: KernelRecord | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLinearSVM(FittedSVM):
    model: LinearModel
    record: LinearRecord | None = None
