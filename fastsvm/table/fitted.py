"""All that a TableModel holds after its fit."""

from dataclasses import dataclass
from typing import Annotated, Any

from sklearn.base import is_regressor

from .._estimator import FITTED_SVM, Fitted
from .._parameters import BOOLEAN, FINITE, NONE, POSITIVE, integer, one_of
from .._state.fields import TEXT, Sizes, any_array, dict_of, floats, list_of, record, require
from .columns import Preparation

_ORIGIN = {
    "columns": list_of(TEXT),
    "header": BOOLEAN,
    "target": TEXT | NONE,
    "literal": list_of(TEXT),
    "like_row_names": list_of(TEXT),
    "spellings": dict_of(integer(-(2**63), 2**63), TEXT),
    "first_index": integer(0, 1) | NONE,
    "missing": one_of("error", "drop", "median"),
}
# Earlier releases kept no units.
ORIGIN = record(**_ORIGIN, units=dict_of(TEXT, TEXT)) | record(**_ORIGIN)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTable(Fitted):
    """The preparation of a table, and the estimator of its prepared rows. Neither is changed."""

    preparation: Preparation
    target_centre: Annotated[Any, FINITE | any_array("f", 1)]
    target_scale: Annotated[Any, POSITIVE | any_array("f", 1)]
    estimator: Annotated[Any, FITTED_SVM]
    # Whether a search scored the target itself. Earlier releases scored the standardised one.
    scores_target: Annotated[bool, BOOLEAN] = False
    # What the command line knows of the training file, so that it can read another like it.
    origin: Annotated[dict[str, Any] | None, ORIGIN] = None
    # It also adds the names of several targets or labels, and a regression's held-out errors.
    outputs: Annotated[list[str] | None, list_of(TEXT)] = None
    errors: Annotated[Any, floats("held-out rows", "outputs")] = None
    error_weights: Annotated[Any, floats("held-out rows", "outputs")] = None

    @property
    def regresses(self) -> bool:
        return bool(is_regressor(self.estimator))

    def inner_estimator(self) -> Any:
        return self.estimator

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        self.preparation.check_names(self.features)
        names = () if self.features.names is None else self.features.names
        if self.origin and self.origin["columns"]:
            require(set(names) <= set(self.origin["columns"]), "the training file lacks a feature")
        count = len(self.preparation.columns) + sum(self.preparation.widths.values())
        require(self.estimator.n_features_in_ == count, "the columns do not fit the estimator")
