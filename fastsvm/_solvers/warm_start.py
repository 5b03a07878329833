"""Turns a fitted kernel model into the start of a new fit."""

import math

import numpy as np

from .._model.kernel import KernelModel
from .._model.pairs import public_sign
from .._model.records import KernelRecord
from .._types import Array, Indices
from .._validation import as_dense
from .backend import digest
from .kernel import Start
from .problems import Problems


def fingerprint(kernel_and_data: str, problems: Problems, coef: Array) -> str:
    """Return a hash of all that the products Kβ depend on. Adding 0 turns −0 into 0."""
    return digest(kernel_and_data, problems.rows, problems.class_starts, coef + 0.0)


def warm_start(
    model: KernelModel,
    record: KernelRecord,
    problems: Problems,
    bounds: Array,
    labels: Indices | None,
    kernel_and_data: str,
) -> Start | None:
    """Return the model's coefficients as a start for the problems, or None if they do not suit.

    The new rows are taken to begin with the old ones. A row that has changed its class starts from
    0.
    """
    if len(record.bounds) > len(bounds) or not len(model.support):
        return None
    places = np.full(len(bounds), -1)
    places[problems.rows] = np.arange(len(problems.rows))
    places = places[model.support]
    k = len(model.n_support)
    kept = places >= 0
    if k != len(problems.class_starts) - 1 or model.n_outputs != len(problems):
        return None
    if k > 1 and labels is not None:
        kept &= labels[model.support] == np.repeat(np.arange(k), np.diff(model.class_starts))
    coef = np.zeros(problems.coef_shape)
    flat = coef.reshape(-1, len(problems.rows))
    flat[:, places[kept]] = public_sign(k) * as_dense(model.dual_coef)[:, kept]

    old, new = (float(each[model.support].max()) for each in (record.bounds, bounds))
    growth = new / old if min(old, new) > 0 and max(old, new) < math.inf else 1.0
    if record.drift is None or record.fingerprint != fingerprint(kernel_and_data, problems, coef):
        return Start(coef, None, record.scales, np.zeros(model.n_outputs), growth)
    return Start(coef, record.products, record.scales, record.drift, growth)
