"""Numerical details that the exports to C and to ONNX must share."""

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.special import ndtri

from .._types import Array

_DEGREE = 26  # it leaves an error of about 1e-12


def normal_quantile_series(margin: float) -> tuple[float, float, Array]:
    """Return a polynomial for the normal quantile, which neither libm nor ONNX has.

    For a tail probability p from `margin` to ½, the size of the quantile is Σ termsₖ·tᵏ, where
    t = shift + stretch·√(−2 log p). The result is the shift, the stretch and the terms.
    """
    ends = np.sqrt(-2 * np.log([0.5, margin]))
    series = Chebyshev.interpolate(lambda root: -ndtri(np.exp(-(root**2) / 2)), _DEGREE, ends)
    shift, stretch = series.mapparms()
    return float(shift), float(stretch), np.asarray(chebyshev.cheb2poly(series.coef))
