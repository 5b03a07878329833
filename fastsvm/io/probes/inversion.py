"""Carries probes back through the input steps, with a handler for each kind of step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..._estimator import Estimator
from ..._model import inputs
from ..._model.translation import TRANSLATORS
from ..._state.versions import public_class, public_name
from ..._types import Array
from ..._validation import as_dense
from ..codes import UNKNOWN
from .expansions import expansion_probes, repeated, weighed_alike

# Added to scaled probes, so that rounding in a scaler does not turn a zero negative.
_ABOVE_ZERO = 1e-8
# Marks an entry for which no later step has asked for a value.
FREE = np.inf


@dataclass
class Inversion:
    """Finds rows that the input steps turn into about the wanted ones."""

    count: int
    is_typical: bool  # whether the rows should be spread like real data
    has_gaps: bool
    has_unknown_words: bool
    random: np.random.Generator
    aims_at_edges: bool = False  # whether some values should lie on the edges of bins

    def rows(self, step: inputs.InputStep, wanted: Array | None, width: int) -> Array:
        """Return `width` columns of input. With nothing wanted, each step suggests its own."""
        free, random = np.full((self.count, width), FREE), self.random
        if wanted is None:
            wanted = np.full((self.count, step.width(width) or 0), FREE)
        chosen = np.where(wanted == FREE, random.random(wanted.shape), wanted)
        match step:
            case inputs.Chain():
                return self._through_chain(step.steps, wanted, width)
            case inputs.Branches():
                return self._through_branches(step, wanted, free)
            case inputs.Select():
                free[:, step.columns] = wanted
            case inputs.Affine():
                factor = np.where(step.factor == 0, 1.0, step.factor)
                scaled = chosen if self.aims_at_edges else chosen + _ABOVE_ZERO
                return np.asarray(step.centre + scaled * step.divisor / factor)
            case inputs.Clip():  # some values go beyond the range
                return np.asarray(chosen + (step.high - step.low) * self._some(free.shape))
            case inputs.Impute() | inputs.IsMissing():
                known = wanted if isinstance(step, inputs.Impute) else free
                return np.where(self.has_gaps & self._some(free.shape), step.missing, known)
            case inputs.PiecewiseLinear():
                # Values lie on the knots or well between them, since a repeated knot is a jump.
                columns = zip(chosen.T, step.heights.T, step.knots.T, strict=True)
                return np.column_stack([_near_knots(*column) for column in columns])
            case inputs.NormalScores():
                return np.asarray(ndtr(chosen))
            case inputs.Bins():
                edges = np.ma.masked_invalid(step.edges)
                low, high = edges.min(axis=0).filled(0.0), edges.max(axis=0).filled(0.0)
                margin = np.where(high > low, high - low, 1.0) / 2
                anywhere = random.uniform(low - margin, high + margin, free.shape)
                places = random.integers(len(step.edges), size=free.shape)
                on_edges = np.take_along_axis(step.edges, places, axis=0)
                is_on_edge = np.isfinite(on_edges) & (random.random(free.shape) < 0.5)
                return np.where(self.aims_at_edges & is_on_edge, on_edges, anywhere)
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
            case inputs.LinearMap() if np.any(step.centre) or (wanted != FREE).any():
                gram = as_dense(step.matrix.T @ step.matrix)
                sizes = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)
                inverse = np.linalg.pinv(gram / np.outer(sizes, sizes), hermitian=True)
                return np.asarray(step.centre + (chosen / sizes @ inverse / sizes) @ step.matrix.T)
            case inputs.KernelMap():
                return np.asarray(repeated(expansion_probes(step.model, random), self.count))
            case inputs.Waves() if not self.is_typical:
                highest = np.abs(step.frequencies).max(axis=1)[None]
                return np.asarray(repeated(weighed_alike(highest, random), self.count))
            case inputs.Opaque(transformer=Estimator() as own):  # a subclass of a feature map
                return self.rows(TRANSLATORS[public_class(public_name(own))](own), None, width)
        return free

    def _some(self, shape: tuple[int, ...]) -> Any:
        """Return a mask that holds an entry of about every fifth row."""
        return self.random.random(shape) < 0.2 / shape[1]

    def _through_chain(self, steps: Any, wanted: Array, width: int) -> Array:
        if not steps:
            return wanted
        first, later = steps[0], None
        if (middle := first.width(width)) is not None:
            later = self._through_chain(steps[1:], wanted, middle)
        return self.rows(first, later, width)

    def _through_branches(self, step: inputs.Branches, wanted: Array, rows: Array) -> Array:
        """Return rows in which each entry is chosen by the first branch that reads it."""
        for branch in step.branches:
            own = None
            if wanted.size:
                own, wanted = np.split(wanted, [branch.width(rows.shape[1]) or 0], axis=1)
            rows = np.where(rows == FREE, self.rows(branch, own, rows.shape[1]), rows)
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


def _near_knots(wanted: Array, heights: Array, knots: Array) -> Array:
    """Return inputs with about the wanted heights, in quarters of the way from knot to knot."""
    places = np.arange(len(knots))
    return np.interp(np.round(4 * np.interp(wanted, heights, places)) / 4, places, knots)
