"""Probes for a whole model, in the form in which it takes its input."""

import math
import warnings
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model import inputs
from ..._model.linear import LinearModel
from ..._model.resolve import Resolved, resolve
from ..._types import Array, Data, Matrix
from ..._validation import as_matrix
from ..codes import CodedInputs, all_steps, coded, predicts
from ..nesting import nested_estimators
from .expansions import (
    ASSUMED_SPREAD,
    count_dense,
    moved,
    repeated,
    svm_probes,
    typical_linear_rows,
)
from .inversion import FREE, Inversion

# From here on, float32 cannot hold every whole number.
_LARGEST_CODE = 2**24


def _rescaled(cells: Any, random: np.random.Generator, is_typical: bool) -> Any:
    """Return variations of a sample, for the columns of which the model says nothing.

    Small whole numbers may be codes, and stay. A step may also need the signs of the others.
    """

    def is_measured(cell: Any) -> bool:
        is_number = isinstance(cell, int | float) and math.isfinite(cell)
        return is_number and (cell % 1 > 0 or abs(cell) > _LARGEST_CODE)

    result = cells.astype(object)
    varies = np.frompyfunc(is_measured, 1, 1)(result).astype(bool)
    numbers = np.where(varies, result, 0.0).astype(float)
    scaled = numbers * np.exp(random.normal(size=cells.shape) / 4)
    result[varies] = (moved(numbers, scaled - numbers) if is_typical else scaled)[varies]
    return result


def _has_scaler(step: inputs.InputStep) -> bool:
    if isinstance(step, inputs.Chain | inputs.Branches):
        return any(
            map(_has_scaler, step.steps if isinstance(step, inputs.Chain) else step.branches)
        )
    return isinstance(step, inputs.Affine | inputs.LinearMap)


def _representative(model: Any) -> Resolved:
    """Return the resolved model, in which the first member of an ensemble stands for all."""
    svm = resolve(model)
    if svm.model is None and svm.local is None and svm.head is not None:
        width = getattr(svm.estimator, "n_features_in_", None)
        for member in nested_estimators(svm.estimator)[1:]:
            if predicts(member) and getattr(member, "n_features_in_", 0) == width:
                return _representative(member).inside(list(svm.transformers), svm.rewrap)
    return svm


class Probes:
    """Makes probes for one fitted model, which takes `width` columns.

    Rows come in two forms: as `codes`, which are numbers, and as `cells`, which hold the words.
    """

    def __init__(self, model: Any, width: int, names: Any = None) -> None:
        self.model, self.width, self.names = model, width, names
        self._svm = _representative(model)
        self.inputs: CodedInputs = coded(all_steps(self._svm), width)

    def as_input(self, cells: Any) -> Data:
        """Return cells as the model takes them: as a data frame, if its columns have `names`."""
        if sp.issparse(cells) or (self.names is None and cells.dtype != object):
            return cells
        columns = [
            column
            if place in self.inputs.vocabularies or any(isinstance(x, str) for x in column)
            else column.astype(float)
            for place, column in enumerate(cells.T)
        ]
        if self.names is None:
            return np.column_stack(columns)
        if not find_spec("pandas"):  # then the model was fitted on a frame of polars
            lists = {name: x.tolist() for name, x in zip(self.names, columns, strict=True)}
            return import_module("polars").DataFrame(lists)
        pd = import_module("pandas")
        series = (pd.Series(column, dtype=column.dtype) for column in columns)
        return pd.DataFrame(dict(zip(self.names, series, strict=True)))

    def find(self, sample: Any = None, is_typical: bool = False) -> tuple[Matrix, Any]:
        """Return the codes and the cells of probes that the model accepts.

        They show every part of the model or, if `is_typical`, they are spread like real data.
        A `sample` of cells supplies the columns of which the model says nothing.
        """
        for has_gaps, has_unknown_words in product([True, False], repeat=2):
            random = np.random.default_rng(0)
            inversion = Inversion(0, is_typical, has_gaps, has_unknown_words, random)
            codes, cells = self._attempt(inversion, sample)
            with warnings.catch_warnings(), suppress(ValueError):
                warnings.simplefilter("ignore")
                answer = self.model.predict if predicts(self.model) else self.model.transform
                answer(self.as_input(cells))
                return codes, cells
        return codes, cells if sample is None else repeated(sample, cells.shape[0])

    def _attempt(self, inversion: Inversion, sample: Any) -> tuple[Matrix, Any]:
        chain, random = self.inputs.chain, inversion.random
        wanted = svm_probes(self._svm, random)
        if wanted is not None and not chain.steps and sample is None and self.names is None:
            return wanted, wanted  # they may be sparse
        n_prepared = chain.width(self.width)
        count = inversion.count = count_dense(max(self.width, n_prepared or 1))
        wanted = None if wanted is None or n_prepared is None else repeated(wanted, count)
        model = self._svm.model
        if inversion.is_typical and wanted is not None and isinstance(model, LinearModel):
            wanted = typical_linear_rows(model, wanted, self._prepared(sample, count))
        codes = inversion.rows(chain, wanted, self.width)
        is_free = codes == FREE
        codes = np.where(is_free, random.random(codes.shape), codes)
        has_text = self.inputs.vocabularies or self.inputs.documents
        cells = codes.astype(object) if has_text else codes
        for column, vocabulary in self.inputs.vocabularies.items():
            codes[:, column] = np.trunc(codes[:, column])
            cells[:, column] = vocabulary.words_of(codes[:, column])
        if sample is not None and is_free.any():
            varied = _rescaled(repeated(sample, count), random, inversion.is_typical)
            cells = np.where(is_free, varied, cells)
        for column, words in self.inputs.documents.items():
            cells[:, column] = [" ".join(random.choice(words, 4)) for _ in range(count)]
        return codes, cells

    def _prepared(self, sample: Any, count: int) -> Array:
        """Return the sample as the SVM sees it."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = repeated(as_matrix(self._svm.prepare(self.as_input(sample))), count)
        # A scaler takes a made-up sample, such as zeros, far from any real data.
        is_wild = _has_scaler(self.inputs.chain) & (np.abs(rows) > ASSUMED_SPREAD)
        return np.where(is_wild, 0.0, rows).astype(float)


def probes_of(model: Any) -> Probes:
    """Return the maker of probes for a model that knows its own columns."""
    svm = resolve(model)
    # Only an input step can insist on the names.
    return Probes(model, svm.n_features or 0, svm.feature_names if svm.transformers else None)


def probe_rows(model: Any) -> Data:
    """Return probes for a fitted model, made from nothing but the model."""
    probes = probes_of(model)
    return probes.as_input(probes.find()[1])
