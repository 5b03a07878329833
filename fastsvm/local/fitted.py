"""All that a local model holds after its fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._estimator import Fitted
from .._model.partition import Partition
from .._model.reports import Reports
from .._parameters import NON_NEGATIVE, instance_of
from .._state.fields import Sizes, any_array, floats, list_of, require
from .._types import Array
from ..estimators.kernel_base import KernelSVM


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLocal(Fitted):
    partition: Partition
    estimators: Annotated[list[Any], list_of(instance_of(KernelSVM))]
    gamma: Annotated[Any, NON_NEGATIVE | any_array("f", 1)]
    # Each class's share of all the weight.
    priors: Annotated[Array | None, floats("classes")] = None

    imported = None

    @cached_property
    def reports(self) -> Reports:
        return Reports.joined([estimator._fitted.reports for estimator in self.estimators])

    @property
    def record(self) -> Any:
        return self.estimators[0]._fitted.record

    @property
    def classes(self) -> Any:
        return self.estimators[0]._fitted.model.classes

    @property
    def histories(self) -> list[Array] | None:
        return self.reports.histories

    @property
    def n_iter(self) -> int:
        return int(self.reports.n_iter.sum())

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        count = len(self.estimators)
        require(count == self.partition.n_cells, "a cell has no model")
        for estimator in self.estimators:
            require(estimator._fitted and estimator._fitted.reports, "a cell's model is not fitted")
            require(
                estimator.n_features_in_ == sizes["features"]
                and np.array_equal(estimator._fitted.model.classes, self.classes),
                "the cells' models differ in their features or classes",
            )
        n_classes = None if self.classes is None else len(self.classes)
        require(sizes.get("classes") == n_classes, "the priors do not fit the classes")
