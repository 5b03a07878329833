"""The steps before an SVM, folded into one rule for each feature that it sees, and its C."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .._types import Array, Indices
from ..table.model import TableModel
from .c_source import function, strings, table
from .preparation import in_target_units, refuse_free_text

_COLUMNS = "source", "fill", "level", "centre", "scale"


@dataclass(frozen=True)
class Inputs:
    """Each feature is (v − centre) / scale, where v is x[source], or `fill` for a NaN.

    For an indicator, v is then whether that equals its level. Other features have the level −1.
    """

    source: Indices
    fill: Array
    level: Indices
    centre: Array
    scale: Array
    categories: dict[int, list[str]] = field(default_factory=dict)  # by the column of x

    @classmethod
    def identity(cls, count: int) -> "Inputs":
        return cls(
            np.arange(count),
            np.full(count, np.nan),
            np.full(count, -1),
            np.zeros(count),
            np.ones(count),
        )

    def taken(self, places: Indices) -> "Inputs":
        return replace(self, **{name: getattr(self, name)[places] for name in _COLUMNS})

    def scaled(self, centre: Any, scale: Any) -> "Inputs":
        """Either may be None."""
        centre, scale = 0 if centre is None else centre, 1 if scale is None else scale
        return replace(self, centre=self.centre + centre * self.scale, scale=self.scale * scale)

    def filled(self, values: Array) -> "Inputs":
        return replace(
            self, fill=np.where(np.isnan(self.fill), self.centre + values * self.scale, self.fill)
        )

    def is_identity(self, count: int) -> bool:
        plain = Inputs.identity(count)
        return all(
            np.array_equal(getattr(self, n), getattr(plain, n), equal_nan=True) for n in _COLUMNS
        )

    def source_code(self) -> list[str]:
        loop = """
            for (long j = 0; j < $_n_prepared; j++) {
                const double given = x[$_source[j]], v = isnan(given) ? $_fill[j] : given;
                z[j] = (($_level[j] < 0 ? v : v == (double)$_level[j]) - $_centre[j]) / $_scale[j];
            }
        """
        return [
            *(
                strings(f"$_categories_{column}", words)
                for column, words in self.categories.items()
            ),
            *(table(f"$_{name}", getattr(self, name)) for name in _COLUMNS),
            function("static void $_prepare(const double *x, double *z)", loop),
        ]


def _after_table(inputs: Inputs, model: TableModel) -> Inputs:
    sources = model._sources(None)
    words = list(model.categories_.values())
    n_numeric = len(model.columns_)
    level = np.concatenate([np.full(n_numeric, -1), *(np.arange(len(each)) for each in words)])
    inputs = replace(inputs.taken(sources), level=level)
    if model.missing == "median":
        commonest = [
            each.index(model._commonest[name])
            for name, each in model.categories_.items()
            for _ in each
        ]
        inputs = inputs.filled(np.append(model.median_, commonest))
    padding = 0, len(level) - n_numeric
    columns = dict(zip(sources[level == 0].tolist(), filter(None, words), strict=True))
    scaled = inputs.scaled(
        np.pad(model.centre_, padding), np.pad(model.scale_, padding, constant_values=1)
    )
    return replace(scaled, categories=columns)


def _after(inputs: Inputs, step: Any) -> Inputs:
    kind = type(step)
    if not hasattr(step, "transform"):  # "passthrough", or a resampler
        return inputs
    if kind is preprocessing.StandardScaler:
        return inputs.scaled(step.mean_ if step.with_mean else None, step.scale_)
    if kind is preprocessing.RobustScaler:
        return inputs.scaled(step.center_, step.scale_)
    if kind is preprocessing.MaxAbsScaler and not getattr(step, "clip", False):
        return inputs.scaled(None, step.scale_)
    if kind is preprocessing.MinMaxScaler and not step.clip:
        return inputs.scaled(-step.min_ / step.scale_, 1 / step.scale_)
    if isinstance(step, SelectorMixin):
        return inputs.taken(step.get_support(indices=True))
    if kind is SimpleImputer and not step.add_indicator and step.missing_values is np.nan:
        values = step.statistics_.astype(float)
        return inputs.filled(values).taken(np.flatnonzero(~np.isnan(values)))
    raise ValueError(
        f"to_c cannot express {step!r}. It folds in scalers that do not clip, feature selectors, "
        "SimpleImputer and TableModel. Export the rest, or use to_onnx."
    )


def unwrap(model: Any, inputs: Inputs) -> tuple[Any, Inputs]:
    """The SVM inside, and what it sees."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, inputs)
    if isinstance(model, TableModel):
        refuse_free_text(model, "to_c")
        return in_target_units(model), _after_table(inputs, model)
    if not isinstance(model, Pipeline):
        return model, inputs
    for _, step in model.steps[:-1]:
        inputs = _after(inputs, step)
    return unwrap(model[-1], inputs)
