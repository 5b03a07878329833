"""C for the input steps: `$_prepare(x, z)` turns a row of codes into the SVM's features.

Each step becomes a unit whose function `apply(z, out)` reads one row and writes the next.
`$_prepare` calls those in turn.
"""

from typing import Any

import numpy as np

from ..._model import inputs
from ..numerics import normal_quantile_series
from .source import Linked, Unit, block, function
from .text import Piece
from .values import ROW_TO_ROW, add_linear_values, add_values

_IS_MISSING = "(isnan(@missing[j]) ? isnan(v) != 0 : v == @missing[j])"
# It counts, by bisection, the knots of column j that are below v, and those that are at most v.
_COUNT_KNOTS = """
    const double *knots = @knots + j * @n_knots;
    long n_below = 0, n_reached;
    for (long end = @n_knots; n_below < end;) {
        const long middle = (n_below + end) / 2;
        if (knots[middle] < v)
            n_below = middle + 1;
        else
            end = middle;
    }
    for (n_reached = n_below; n_reached < @n_knots && knots[n_reached] <= v;)
        n_reached++;
"""
_AT_ENDS = "const int is_first = n_below == 0, is_last = n_reached == @n_knots;"
_NEAR_ENDS = (
    "const int is_first = v - @reach < knots[0], is_last = v + @reach > knots[@n_knots - 1];"
)
_INTERPOLATE = """
    const double *heights = @heights + j * @n_knots;
    if (isnan(v) || is_first || is_last) {
        out[j] = isnan(v) ? v : heights[is_first ? 0 : @n_knots - 1];
    } else {
        const double share = n_reached > n_below
            ? 0.5 : (v - knots[n_below - 1]) / (knots[n_below] - knots[n_below - 1]);
        out[j] = (1 - share) * heights[n_reached - 1] + share * heights[n_below];
    }
"""
# The volatile keeps a compiler from fusing the product with the sum of the next step.
_SCALE = """
    const volatile double scaled = (v - @centres[j]) * @factors[j] / @divisors[j];
    out[j] = scaled;
"""
_NORMAL_SCORE = """
    const double tail = fmax(fmin(v, 1 - v), @margin);
    const double t = @shift + @stretch * sqrt(-2 * log(tail));
    double score = 0;
    for (long k = @n_terms; k > 0; k--)
        score = score * t + @terms[k - 1];
    out[j] = isnan(v) ? v : v < 0.5 ? -score : score;
"""
_LOOK_UP = """
    double entry = @unknown[j];
    for (long k = @starts[j]; k < @starts[j + 1]; k++)
        entry = v == @keys[k] || (isnan(v) && isnan(@keys[k])) ? @entries[k] : entry;
"""
_INDICATORS = """
    for (long k = 0; k < @widths[j]; k++)
        *out++ = k == (long)entry;
"""
_NORMS = {
    "l1": "norm + fabs(out[j])",
    "l2": "hypot(norm, out[j])",
    "max": "fmax(norm, fabs(out[j]))",
}
_NORMALISE = """
    double norm = 0;
    for (long j = 0; j < @n_inputs; j++)
        norm = {};
    for (long j = 0; j < @n_inputs; j++)
        out[j] /= norm > 0 ? norm : 1;
"""
_CENTRE_ROW = """
    double mean = 0;
    for (long j = 0; j < @n_inputs; j++)
        mean += out[j] / (double)@n_inputs;
    for (long j = 0; j < @n_inputs; j++)
        out[j] -= mean;
"""
_MONOMIALS = """
    for (long i = 0; i < @n_outputs; i++) {
        out[i] = 1;
        for (long k = i * @degree; k < (i + 1) * @degree; k++)
            out[i] *= @factors[k] < 0 ? 1 : z[@factors[k]];
    }
"""


def _each(*statements: str) -> str:
    """Return a loop that runs the statements for the value v of each column j."""
    return block("for (long j = 0; j < @n_inputs; j++) {", "const double v = z[j];", *statements)


def _count_knots(unit: Unit, knots: Any) -> str:
    unit.define(knots=knots.T.astype(float), n_knots=len(knots))
    return _COUNT_KNOTS


def _look_up(unit: Unit, tables: tuple[dict[Any, Any], ...], unknown: Any) -> str:
    unit.define(
        keys=np.array([key for table in tables for key in table], float),
        entries=np.array([entry for table in tables for entry in table.values()], float),
        starts=np.cumsum([0, *map(len, tables)]),
        unknown=np.array(unknown, float),
    )
    return _LOOK_UP


def _statements(unit: Unit, step: inputs.InputStep, width: int) -> list[str]:
    """Add the fields of a step that takes `width` columns, and return the body of its function."""

    def by_column(**fields: Any) -> None:
        unit.define(**{name: value * np.ones(width) for name, value in fields.items()})

    unit.define(n_inputs=width, n_outputs=step.width(width))
    match step:
        case inputs.Select():
            unit.define(columns=step.columns)
            return ["for (long i = 0; i < @n_outputs; i++)\n    out[i] = z[@columns[i]];"]
        case inputs.Affine():
            by_column(centres=step.centre, factors=step.factor, divisors=step.divisor)
            return [_each(_SCALE)]
        case inputs.Clip():
            unit.define(low=float(step.low), high=float(step.high))
            return [_each("out[j] = v < @low ? @low : v > @high ? @high : v;")]
        case inputs.Impute():
            by_column(missing=step.missing, fills=step.values)
            return [_each(f"out[j] = {_IS_MISSING} ? @fills[j] : v;")]
        case inputs.IsMissing():
            cast = "(double)" if unit.is_float32 else ""  # not every int fits a float
            by_column(missing=step.missing)
            return [_each(f"out[j] = {cast}{_IS_MISSING};")]
        case inputs.PiecewiseLinear():
            unit.define(heights=step.heights.T.astype(float), reach=step.reach)
            ends = _NEAR_ENDS if step.reach else _AT_ENDS
            return [_each(_count_knots(unit, step.knots), ends, _INTERPOLATE)]
        case inputs.NormalScores():
            shift, stretch, terms = normal_quantile_series(step.margin)
            unit.define(margin=step.margin, shift=shift, stretch=stretch)
            unit.define(terms=terms, n_terms=len(terms))
            return [_each(_NORMAL_SCORE)]
        case inputs.Bins():
            return [_each(_count_knots(unit, step.edges), "out[j] = (double)n_reached;")]
        case inputs.OneHot():
            unit.define(widths=np.array(step.widths))
            return [_each(_look_up(unit, step.places, step.unknown), _INDICATORS)]
        case inputs.Ordinal():
            return [_each(_look_up(unit, step.codes, step.unknown), "out[j] = entry;")]
        case inputs.TfIdf():
            by_column(idf=step.idf)
            counted = "(v > 0 ? 1 + log(v) : 0)" if step.sublinear else "v"
            norm = _NORMALISE.format(_NORMS[step.norm]) if step.norm else ""
            return [_each(f"out[j] = {counted} * @idf[j];"), norm]
        case inputs.Normalize():
            return [_each("out[j] = v;"), _NORMALISE.format(_NORMS[step.norm])]
        case inputs.CentreRows():
            by_column(centres=step.centre)
            return [_each("out[j] = v - @centres[j];"), _CENTRE_ROW]
        case inputs.Monomials():
            unit.define(factors=step.factors, degree=step.factors.shape[1])
            return [_MONOMIALS]
        case inputs.LinearMap():
            by_column(centres=step.centre)
            add_linear_values(unit, step.matrix.T, 0.0)
            centring = _each("centred[j] = v - @centres[j];")
            return ["double centred[@max_n_inputs];", centring, "@values(centred, out);"]
        case inputs.Waves():
            unit.define(amplitude=step.amplitude)
            add_linear_values(unit, step.frequencies.T, step.phases, "@amplitude * cos(sum)")
            return ["@values(z, out);"]
        case inputs.KernelMap():
            add_values(unit, step.model)
            return ["@values(z, out);"]
        case inputs.Opaque():
            raise ValueError(
                f"to_c cannot express {step.transformer!r}: it is Python code, with no formula "
                "that C could follow. Apply it before the model, and export the rest."
            )
        case inputs.CountWords() | inputs.AsText():
            raise ValueError(_NO_TEXT)
    raise ValueError(f"to_c cannot express the step {type(step).__name__}.")


_NO_TEXT = (
    "to_c cannot express free text, as its functions take a row of numbers. Count the words "
    "before the model, and export the rest."
)


def preparation_source(chain: inputs.Chain, n_features: int | None, dtype: Any) -> list[Piece]:
    """Return the source of `$_prepare` and of all that it calls. With no steps there is none."""
    if n_features is None:
        raise ValueError(_NO_TEXT)
    units: list[Unit] = []
    arguments: list[str] = []
    buffers: list[str] = []

    def add(step: inputs.InputStep, source: str, target: str, width: int) -> None:
        """Add the calls that read `width` columns at `source`, and write at `target`."""
        if isinstance(step, inputs.Branches):
            start = 0
            for branch in step.branches:
                add(branch, source, f"{target} + {start}", width)
                start += branch.width(width) or 0
        elif isinstance(step, inputs.Chain):
            *earlier, last = step.steps or [inputs.Affine()]
            for each in earlier:
                row, n_outputs = f"row{len(buffers)}", each.width(width) or 0
                buffers.append(f"double {row}[{n_outputs}];")
                add(each, source, row, width)
                source, width = row, n_outputs
            add(last, source, target, width)
        else:
            units.append(unit := Unit(dtype))
            unit.function("apply", *_statements(unit, step, width), takes=ROW_TO_ROW)
            arguments.append(f"{source}, {target}")

    if not chain.steps:
        return []
    add(chain, "x", "z", n_features)
    linked = Linked(units, ["apply"], "$_step")
    places = zip(linked.kind_of_unit, linked.places, arguments, strict=True)
    calls = [linked.call(kind, place, "apply", rows) for kind, place, rows in places]
    prepare = function("static void $_prepare(const double *x, double *z)", *buffers, *calls)
    return [*linked.pieces, prepare]
