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


def _rescaled(raw_rows: Any, random: np.random.Generator, is_typical: bool) -> Any:
    """Return variations of a sample, for the columns of which the model says nothing.

    Small whole numbers may be codes, and stay. A step may also need the signs of the others.
    """

    def is_measured(entry: Any) -> bool:
        is_number = isinstance(entry, int | float) and math.isfinite(entry)
        return is_number and (entry % 1 > 0 or abs(entry) > _LARGEST_CODE)

    result = raw_rows.astype(object)
    varies = np.frompyfunc(is_measured, 1, 1)(result).astype(bool)
    numbers = np.where(varies, result, 0.0).astype(float)
    scaled = numbers * np.exp(random.normal(size=raw_rows.shape) / 4)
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

    Rows come in two forms: coded rows hold only numbers, and raw rows hold the words.
    """

    def __init__(self, model: Any, width: int, names: Any = None) -> None:
        self.model, self.width, self.names = model, width, names
        self._svm = _representative(model)
        self.inputs: CodedInputs = coded(all_steps(self._svm), width)
        self.text_columns = set(self.inputs.vocabularies)

    def as_input(self, raw_rows: Any) -> Data:
        """Return raw rows as the model takes them: as a data frame, if its columns have `names`."""
        if sp.issparse(raw_rows) or (self.names is None and raw_rows.dtype != object):
            return raw_rows
        columns = [
            column
            if place in self.text_columns or any(isinstance(x, str) for x in column)
            else column.astype(float)
            for place, column in enumerate(raw_rows.T)
        ]
        if self.names is None:
            return np.column_stack(columns)
        if not find_spec("pandas"):  # then the model was fitted on a frame of polars
            lists = {name: x.tolist() for name, x in zip(self.names, columns, strict=True)}
            return import_module("polars").DataFrame(lists)
        pd = import_module("pandas")
        series = (pd.Series(column, dtype=column.dtype) for column in columns)
        return pd.DataFrame(dict(zip(self.names, series, strict=True)))

    def find(
        self, sample: Any = None, is_typical: bool = False, aims_at_edges: bool = False
    ) -> tuple[Matrix, Any]:
        """Return probes that the model accepts, as coded rows and as raw rows.

        They show every part of the model or, if `is_typical`, they are spread like real data.
        A `sample` of raw rows supplies the columns of which the model says nothing.
        `aims_at_edges` puts values on the edges of bins, which only exact arithmetic can follow.
        """
        for has_gaps, has_unknown_words in product([True, False], repeat=2):
            random = np.random.default_rng(0)
            inversion = Inversion(0, is_typical, has_gaps, has_unknown_words, random, aims_at_edges)
            coded_rows, raw_rows = self._attempt(inversion, sample)
            with warnings.catch_warnings(), suppress(ValueError):
                warnings.simplefilter("ignore")
                answer = self.model.predict if predicts(self.model) else self.model.transform
                answer(self.as_input(raw_rows))
                return coded_rows, raw_rows
        # The model accepted none of them. The sample stands in, or else the caller meets the error.
        if sample is not None:
            raw_rows = repeated(sample, raw_rows.shape[0])
        return coded_rows, raw_rows

    def _attempt(self, inversion: Inversion, sample: Any) -> tuple[Matrix, Any]:
        chain, random = self.inputs.chain, inversion.random
        wanted = svm_probes(self._svm, random)
        model = self._svm.model
        is_bare = not chain.steps and sample is None and self.names is None
        follows_mean = inversion.is_typical and isinstance(model, LinearModel)
        if wanted is not None and is_bare and (sp.issparse(wanted) or not follows_mean):
            return wanted, wanted
        n_prepared = chain.width(self.width)
        count = inversion.count = count_dense(max(self.width, n_prepared or 1))
        wanted = None if wanted is None or n_prepared is None else repeated(wanted, count)
        if inversion.is_typical and wanted is not None and isinstance(model, LinearModel):
            prepared = np.zeros_like(wanted) if sample is None else self._prepared(sample, count)
            wanted = typical_linear_rows(model, wanted, prepared)
        coded_rows = inversion.rows(chain, wanted, self.width)
        is_free = coded_rows == FREE
        coded_rows = np.where(is_free, random.random(coded_rows.shape), coded_rows)
        has_text = self.inputs.vocabularies or self.inputs.documents
        raw_rows = coded_rows.astype(object) if has_text else coded_rows
        for column, vocabulary in self.inputs.vocabularies.items():
            coded_rows[:, column] = np.trunc(coded_rows[:, column])
            raw_rows[:, column] = vocabulary.words_of(coded_rows[:, column])
        if sample is not None and is_free.any():
            varied = _rescaled(repeated(sample, count), random, inversion.is_typical)
            raw_rows = np.where(is_free, varied, raw_rows)
        for column, words in self.inputs.documents.items():
            raw_rows[:, column] = [" ".join(random.choice(words, 4)) for _ in range(count)]
        return coded_rows, raw_rows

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
