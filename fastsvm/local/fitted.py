"""All that a local estimator holds after its fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NoReturn

from .._estimator import Fitted
from .._model.fitted import FittedKernelSVM, Imported
from .._model.kernel import KernelModel
from .._model.local import LocalModel
from .._model.partition import grouped
from .._model.records import KernelRecord
from .._model.reports import Reports
from .._parameters import NON_NEGATIVE, POSITIVE, POSITIVE_OR_INFINITE, instance_of, sequence_of
from .._runtime import Job
from .._state.fields import Sizes, any_array, floats, list_of, require
from .._state.values import Value
from .._types import Array, Matrix
from .._validation import Features, as_matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class CellFit(Value):
    """What is known of one cell's fit, besides the model that it gave."""

    C: Annotated[Any, POSITIVE_OR_INFINITE | sequence_of(POSITIVE, "one for each output")]
    class_weight: Annotated[Array | None, floats("classes")] = None
    reports: Reports | None = None  # None once the model is compressed
    record: KernelRecord | None = None
    intercept_shift: Annotated[Array | None, floats("binary models")] = None  # as in FittedSVM


class _ReadOnlyFit(FittedKernelSVM):
    """The fitted value of an estimator that only shows a cell. A copy of it can be edited."""

    def edited(self, name: str, item: Any) -> NoReturn:
        raise AttributeError(
            "This estimator shows a cell of a local model, whose predictions would not follow a "
            "new value. To edit the cell by itself, take a copy.deepcopy of it."
        )

    def __reduce__(self) -> Any:
        return FittedKernelSVM.from_tree, (self.to_tree(),)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLocal(Fitted):
    model: LocalModel
    fits: Annotated[list[CellFit], list_of(instance_of(CellFit))]  # one for each cell
    gamma: Annotated[Any, NON_NEGATIVE | any_array("f", 1)]  # before any cell tuned its own
    imported: Imported | None = None

    @cached_property
    def reports(self) -> Reports | None:
        """The reports of all cells' binary models, or None if the model was compressed."""
        parts = [fit.reports for fit in self.fits if fit.reports]
        return Reports.joined(parts) if parts else None

    @property
    def record(self) -> KernelRecord | None:
        """The first cell's training record. Either all cells have one, or none has."""
        return self.fits[0].record

    @property
    def histories(self) -> list[Array] | None:
        return self.reports.histories if self.reports else None

    @property
    def n_iter(self) -> int | None:
        return int(self.reports.n_iter.sum()) if self.reports else None

    @property
    def error_bound(self) -> float | None:
        return self.imported.error_bound if self.imported else None

    def with_expansions(self, models: list[KernelModel], imported: Imported) -> "FittedLocal":
        """Return the value with another model in each cell, and with no reports."""
        cells = [replace(c, model=model) for c, model in zip(self.model.cells, models, strict=True)]
        fits = [replace(fit, reports=None, record=None) for fit in self.fits]
        return replace(self, model=replace(self.model, cells=cells), fits=fits, imported=imported)

    def with_statistics_of(self, X: Matrix, job: Job) -> "FittedLocal":
        """Return the value with the spread of each cell's margins taken from these rows."""
        cells = self.model.cells.copy()
        for number, rows in enumerate(grouped(self.model.partition.cells_of(X, job), len(cells))):
            if (statistics := cells[number].statistics) is not None and len(rows):
                found = cells[number].statistics_of(as_matrix(X[rows]), statistics.shares, job)
                cells[number] = replace(cells[number], statistics=found)
        return replace(self, model=replace(self.model, cells=cells))

    def as_solved(self) -> "FittedLocal":
        """Return the model that the reports are about, before its thresholds were moved."""
        if all(fit.intercept_shift is None for fit in self.fits):
            return self
        cells = [
            replace(cell, model=self.of_cell(number).as_solved().model)
            for number, cell in enumerate(self.model.cells)
        ]
        fits = [replace(fit, intercept_shift=None) for fit in self.fits]
        return replace(self, model=replace(self.model, cells=cells), fits=fits)

    def of_cell(self, number: int) -> FittedKernelSVM:
        """Return a cell as the fitted value of an SVC or SVR, whose classes are positions."""
        fit = self.fits[number]
        return _ReadOnlyFit(
            features=Features(self.features.count),
            model=self.model.cells[number].model,
            class_weight=fit.class_weight,
            reports=fit.reports,
            imported=self.imported,
            record=fit.record,
            intercept_shift=fit.intercept_shift,
        )

    @cached_property
    def labelled_cells(self) -> list[FittedKernelSVM]:
        """Every cell as the fitted value of an SVC or SVR, whose classes are those of y."""
        cells = [self.of_cell(number) for number in range(len(self.fits))]
        if (classes := self.model.classes) is None:
            return cells
        return [
            replace(cell, model=replace(cell.model, classes=classes[cell.model.classes]))
            for cell in cells
        ]

    def without_record(self) -> "FittedLocal":
        return replace(self, fits=[replace(fit, record=None) for fit in self.fits])

    def to_tree(self) -> dict[str, Any]:
        return super().to_tree() | {"fits": [fit.to_tree() for fit in self.fits]}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "FittedLocal":
        return super().from_tree(tree | {"fits": list(map(CellFit.from_tree, tree["fits"]))})

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(len(self.fits) == len(self.model.cells), "a cell lacks its report")
        require(len({fit.record is None for fit in self.fits}) == 1, "a cell lacks its record")
        for cell, fit in zip(self.model.cells, self.fits, strict=True):
            is_trained = fit.reports is not None
            require(is_trained == (self.imported is None), "a cell must be trained or compressed")
            require(is_trained or fit.record is None, "a compressed cell has a training record")
            cell_sizes = {"features": sizes["features"]}
            cell.check(cell_sizes)
            fit.check(cell_sizes)
