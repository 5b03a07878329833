"""Rows on which a model's answers depend on all its parts, so that a wrong export shows.

Arbitrary rows would not do. Far from its vectors, a kernel model returns only its intercept. So
probes are chosen as the SVM sees them, and then carried back through the input steps.
"""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr

from .._estimator import Estimator
from .._model import inputs
from .._model.heads import Regression
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.resolve import Resolved, resolve
from .._model.translation import TRANSLATORS, translate
from .._runtime import Job
from .._state.versions import public_class, public_name
from .._types import Array, Data, Matrix
from .._validation import as_dense, as_matrix
from .codes import UNKNOWN, CodedInputs, coded
from .nesting import nested_estimators

N_PROBES = 128
# Wider rows are sparse, with this many entries. Made dense, fewer of them are kept.
_MOST_ENTRIES, _MOST_CELLS = 4096, 2**24
# Where neither the model nor the sample tells how far a number varies, it is taken to vary by no
# more than this. float32 is then too coarse for numbers above about half a million.
ASSUMED_SPREAD = 200.0
# Added to scaled probes, so that rounding in a scaler does not turn a zero negative.
_ABOVE_ZERO = 1e-8
# From here on, float32 cannot hold every whole number.
_LARGEST_CODE = 2**24
# Marks a cell for which no later step has asked for a value.
_FREE = np.inf


def count_dense(width: int) -> int:
    """Return the number of dense probes of this width that memory allows."""
    return min(max(_MOST_CELLS // width, 2), N_PROBES)


def dense_rows(rows: Matrix) -> Any:
    """Return as many of the rows as memory allows, as an array."""
    return as_dense(rows[: count_dense(rows.shape[1])])


def _repeated(rows: Matrix, count: int) -> Any:
    """Return `count` rows as an array, taking the given ones in turn."""
    chosen = rows[np.arange(count) % rows.shape[0]]
    return chosen.toarray() if sp.issparse(chosen) else chosen


def _stacked(blocks: list[Matrix]) -> Matrix:
    if any(map(sp.issparse, blocks)):
        return as_matrix(sp.vstack([*map(sp.csr_array, blocks)]))
    return np.vstack(blocks)


def _between(vectors: Matrix, random: np.random.Generator) -> Matrix:
    """Return points on lines between the vectors. Half lie close to one, for narrow kernels."""
    if vectors.shape[0] < 2:
        others = abs(_weighed_alike(sp.csr_array((1, vectors.shape[1])), random))
        vectors = _stacked([vectors, others[[0]]])
    starts, ends = random.integers(vectors.shape[0], size=(2, N_PROBES))
    shares = random.random(N_PROBES) ** np.resize([1, 8], N_PROBES)
    entries = np.append(1 - shares, shares), (np.tile(range(N_PROBES), 2), np.append(starts, ends))
    return as_matrix(sp.csr_array(entries, shape=(N_PROBES, vectors.shape[0])) @ vectors)


def _weighed_alike(weights: Matrix, random: np.random.Generator, intercept: Any = 0.0) -> Matrix:
    """Return rows whose features add equally to a linear function, and outweigh its intercept."""
    weights = sp.coo_array(weights)
    width = weights.shape[1]
    columns = np.arange(width) if width <= _MOST_ENTRIES else np.union1d(weights.col, [0])
    sizes = np.zeros(len(columns))
    np.maximum.at(sizes, np.searchsorted(columns, weights.col), np.abs(weights.data))
    sizes[sizes <= 1e-20 * sizes.max()] = 1.0
    chosen = np.sort(random.permutation(len(columns))[:_MOST_ENTRIES])
    values = random.normal(size=(N_PROBES, len(chosen))) / sizes[chosen]
    values *= (1 + np.abs(intercept).max()) / np.sqrt(len(chosen))
    return values if width <= _MOST_ENTRIES else placed(values, columns[chosen], width)


def placed(values: Matrix, columns: Any, width: int) -> Matrix:
    """Return a sparse matrix of this width, which has the values in these columns."""
    values = sp.csr_array(values)
    entries = values.data, columns[values.indices], values.indptr
    return as_matrix(sp.csr_array(entries, shape=(values.shape[0], width)))


def expansion_probes(model: KernelModel | LinearModel, random: np.random.Generator) -> Matrix:
    """Return rows that show every part of one expansion."""
    if isinstance(model, LinearModel):
        return _weighed_alike(model.weights, random, model.intercept)
    if model.has_formula:
        return _between(as_matrix(model.support_vectors), random)
    weights = placed(model.dual_coef, model.support, model.shape_fit[1])
    return dense_rows(_weighed_alike(weights, random, model.intercept))


def _svm_probes(svm: Resolved, random: np.random.Generator) -> Matrix | None:
    """Return probes as the SVM sees them, or None if the estimator is of another kind."""
    if svm.local is None:
        return None if svm.model is None else expansion_probes(svm.model, random)
    # A cell of one class has no vectors. Only the points between other cells can reach it.
    models = [cell.model for cell in svm.local.cells if len(cell.model.support) > 1]
    if not models:
        return expansion_probes(svm.local.cells[0].model, random)
    chosen = random.permutation(len(models))[:N_PROBES]
    share = math.ceil(N_PROBES / len(chosen))
    within = _stacked([expansion_probes(models[place], random)[:share] for place in chosen])
    rows = _stacked([within, _between(within, random)[: N_PROBES // 2]])
    return rows[random.permutation(rows.shape[0])[:N_PROBES]]


def _moved(rows: Array, steps: Array) -> Array:
    """Return the rows with steps added in those columns whose spread the rows do not show."""
    is_constant = (rows == rows[0]).all(axis=0)
    return np.asarray(rows + is_constant * np.clip(steps, -ASSUMED_SPREAD / 2, ASSUMED_SPREAD / 2))


def _typical_linear_rows(model: LinearModel, probes: Array, sample: Array) -> Array:
    """Return rows that are spread like a linear model's training data.

    They lie around its mean or, if it has none, around the sample. Where the sample does not vary,
    a column varies by at most its own size, and by what the weights suggest.
    """
    rows = sample
    if model.mean is not None:
        rows = sample - sample.mean(axis=0) + model.mean.as_array(sample.shape[1])
    steps = probes / (1 + np.abs(model.intercept).max())
    if isinstance(model.head, Regression):  # its steps are in the targets' units, not a margin's
        predicted = np.abs(model.predict(as_matrix(rows), Job(1))).max(axis=0).min()
        steps *= predicted if model.mean is None else max(predicted, model.target_size)
    sizes = np.maximum(np.abs(rows), 1.0)
    return _moved(rows, steps.clip(-sizes, sizes))


@dataclass
class _Inversion:
    """Finds rows that the input steps turn into about the wanted ones."""

    count: int
    is_typical: bool  # whether the rows should be spread like real data
    has_gaps: bool
    has_unknown_words: bool
    random: np.random.Generator

    def rows(self, step: inputs.InputStep, wanted: Array | None, width: int) -> Array:
        """Return `width` columns of input. With nothing wanted, each step suggests its own."""
        free, random = np.full((self.count, width), _FREE), self.random
        if wanted is None:
            wanted = np.full((self.count, step.width(width) or 0), _FREE)
        chosen = np.where(wanted == _FREE, random.random(wanted.shape), wanted)
        match step:
            case inputs.Chain():
                return self._through_chain(step.steps, wanted, width)
            case inputs.Branches():
                return self._through_branches(step, wanted, free)
            case inputs.Select():
                free[:, step.columns] = wanted
            case inputs.Affine():
                factor = np.where(step.factor == 0, 1.0, step.factor)
                return np.asarray(step.centre + (chosen + _ABOVE_ZERO) / factor)
            case inputs.Clip():  # some values go beyond the range
                return np.asarray(chosen + (step.high - step.low) * self._some(free.shape))
            case inputs.Impute() | inputs.IsMissing():
                known = wanted if isinstance(step, inputs.Impute) else free
                return np.where(self.has_gaps & self._some(free.shape), step.missing, known)
            case inputs.PiecewiseLinear():
                # Values lie on the knots or well between them, since a repeated knot is a jump.
                places = np.arange(len(step.heights))
                at = np.round(4 * np.interp(chosen, step.heights, places)) / 4
                columns = zip(at.T, step.knots.T, strict=True)
                return np.column_stack([np.interp(x, places, knots) for x, knots in columns])
            case inputs.NormalScores():
                return np.asarray(ndtr(chosen))
            case inputs.Bins():
                edges = np.ma.masked_invalid(step.edges)
                low, high = edges.min(axis=0).filled(0.0), edges.max(axis=0).filled(0.0)
                margin = np.where(high > low, high - low, 1.0) / 2
                return np.asarray(random.uniform(low - margin, high + margin, free.shape))
            case inputs.OneHot():
                blocks = np.split(chosen, np.cumsum(step.widths)[:-1], axis=1)
                # The added last column belongs to the place −1, which sets no indicator.
                padded = (np.column_stack([each, 1 - each.sum(axis=1)]) for each in blocks)
                pairs = zip(padded, step.places, strict=True)
                return self._categories(step.places, [x[:, [*own.values()]] for x, own in pairs])
            case inputs.Ordinal():
                tables = zip(chosen.T, step.codes, strict=True)
                nearness = [-abs(x[:, None] - [*own.values()]) for x, own in tables]
                return self._categories(step.codes, nearness)
            case inputs.Normalize() | inputs.TfIdf():
                return np.abs(wanted) if isinstance(step, inputs.TfIdf) else wanted
            case inputs.CentreRows():
                return np.asarray(chosen + step.centre)
            case inputs.LinearMap() if np.any(step.centre) or (wanted != _FREE).any():
                gram = as_dense(step.matrix.T @ step.matrix)
                sizes = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)
                inverse = np.linalg.pinv(gram / np.outer(sizes, sizes), hermitian=True)
                return np.asarray(step.centre + (chosen / sizes @ inverse / sizes) @ step.matrix.T)
            case inputs.KernelMap():
                return np.asarray(_repeated(expansion_probes(step.model, random), self.count))
            case inputs.Waves() if not self.is_typical:
                highest = np.abs(step.frequencies).max(axis=1)[None]
                return np.asarray(_repeated(_weighed_alike(highest, random), self.count))
            case inputs.Opaque(transformer=Estimator() as own):  # a subclass of a feature map
                return self.rows(TRANSLATORS[public_class(public_name(own))](own), None, width)
        return free

    def _some(self, shape: tuple[int, ...]) -> Any:
        """Return a mask that holds a cell of about every fifth row."""
        return self.random.random(shape) < 0.2 / shape[1]

    def _through_chain(self, steps: Any, wanted: Array, width: int) -> Array:
        if not steps:
            return wanted
        first, later = steps[0], None
        if (middle := first.width(width)) is not None:
            later = self._through_chain(steps[1:], wanted, middle)
        return self.rows(first, later, width)

    def _through_branches(self, step: inputs.Branches, wanted: Array, rows: Array) -> Array:
        """Return rows in which each cell is chosen by the first branch that reads it."""
        for branch in step.branches:
            own = None
            if wanted.size:
                own, wanted = np.split(wanted, [branch.width(rows.shape[1]) or 0], axis=1)
            rows = np.where(rows == _FREE, self.rows(branch, own, rows.shape[1]), rows)
        return rows

    def _categories(self, tables: Any, scores: list[Array]) -> Array:
        """Return for each column the category of the highest score, and now and then any other."""
        columns = []
        is_any, is_unknown = (self._some((self.count, len(tables))).T for _ in range(2))
        for place, (table, own) in enumerate(zip(tables, scores, strict=True)):
            noise = self.random.random(own.shape)
            own = np.where(is_any[place, :, None], noise, np.nan_to_num(own) + 1e-9 * noise)
            column = np.array([*table])[own.argmax(axis=1)]
            columns.append(np.where(self.has_unknown_words & is_unknown[place], UNKNOWN, column))
        return np.column_stack(columns)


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
    result[varies] = (_moved(numbers, scaled - numbers) if is_typical else scaled)[varies]
    return result


def _has_scaler(step: inputs.InputStep) -> bool:
    if isinstance(step, inputs.Chain | inputs.Branches):
        return any(
            map(_has_scaler, step.steps if isinstance(step, inputs.Chain) else step.branches)
        )
    return isinstance(step, inputs.Affine | inputs.LinearMap)


def all_steps(svm: Resolved) -> inputs.Chain:
    """Return the input steps, with the last estimator too if that only transforms."""
    if predicts(svm.estimator):
        return svm.inputs
    return inputs.Chain((*svm.inputs.steps, translate(svm.estimator)))


def predicts(model: Any) -> bool:
    """Return whether a model predicts, as some transformers also do."""
    return hasattr(model, "predict")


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
            inversion = _Inversion(0, is_typical, has_gaps, has_unknown_words, random)
            codes, cells = self._attempt(inversion, sample)
            with warnings.catch_warnings(), suppress(ValueError):
                warnings.simplefilter("ignore")
                answer = self.model.predict if predicts(self.model) else self.model.transform
                answer(self.as_input(cells))
                return codes, cells
        return codes, cells if sample is None else _repeated(sample, cells.shape[0])

    def _attempt(self, inversion: _Inversion, sample: Any) -> tuple[Matrix, Any]:
        chain, random = self.inputs.chain, inversion.random
        wanted = _svm_probes(self._svm, random)
        if wanted is not None and not chain.steps and sample is None and self.names is None:
            return wanted, wanted  # they may be sparse
        n_prepared = chain.width(self.width)
        count = inversion.count = count_dense(max(self.width, n_prepared or 1))
        wanted = None if wanted is None or n_prepared is None else _repeated(wanted, count)
        model = self._svm.model
        if inversion.is_typical and wanted is not None and isinstance(model, LinearModel):
            wanted = _typical_linear_rows(model, wanted, self._prepared(sample, count))
        codes = inversion.rows(chain, wanted, self.width)
        is_free = codes == _FREE
        codes = np.where(is_free, random.random(codes.shape), codes)
        has_text = self.inputs.vocabularies or self.inputs.documents
        cells = codes.astype(object) if has_text else codes
        for column, vocabulary in self.inputs.vocabularies.items():
            codes[:, column] = np.trunc(codes[:, column])
            cells[:, column] = vocabulary.words_of(codes[:, column])
        if sample is not None and is_free.any():
            varied = _rescaled(_repeated(sample, count), random, inversion.is_typical)
            cells = np.where(is_free, varied, cells)
        for column, words in self.inputs.documents.items():
            cells[:, column] = [" ".join(random.choice(words, 4)) for _ in range(count)]
        return codes, cells

    def _prepared(self, sample: Any, count: int) -> Array:
        """Return the sample as the SVM sees it."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = _repeated(as_matrix(self._svm.prepare(self.as_input(sample))), count)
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
