"""The few lines in which an automatic model describes itself."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._model.resolve import resolve
from .._wording import listed
from .fitted import FittedAuto

_TITLES = {
    "numbers": "numbers",
    "dates": "dates, with their times of day, week and year",
    "categories": "categories",
    "sentences": "free text",
    "ids": "left out as ids",
    "empty": "left out as empty",
    "unread dates": "left out as dates of several forms",
}


def _column_lines(fitted: FittedAuto, names: list[str]) -> Iterator[str]:
    reading, by_kind = fitted.reading, defaultdict(list)
    for name, kind in zip(names, reading.kinds or ["numbers"] * len(names), strict=True):
        by_kind[kind].append(name)
    yield from (f"{title}: {listed(by_kind[k])}" for k, title in _TITLES.items() if k in by_kind)
    if len(incomplete := reading.used[fitted.encoding.incomplete]):
        yield f"with gaps, which count as a value: {listed([names[j] for j in incomplete])}"
    for remark in dict.fromkeys(fitted.remarks.values()):
        suspects = [names[place] for place, own in fitted.remarks.items() if own == remark]
        subject = suspects[0] if len(suspects) == 1 else f"each of {listed(suspects)}"
        yield f"check: {subject} {remark}"
    leading = (-fitted.importances).argsort(kind="stable")[:3]
    shares = (f"{names[place]} {fitted.importances[place]:.0%}" for place in leading)
    yield f"most important: {', '.join(shares)}"


def _model_line(fitted: FittedAuto) -> str:
    svm, chosen = resolve(fitted.estimator), dict(fitted.best_params or {})
    metric = "plain" if chosen.pop("metric_share") is None else "learnt"
    parts = [type(svm.estimator).__name__, f"{metric} metric"]
    parts += [f"{k}={v}" if isinstance(v, str) else f"{k}={v:.3g}" for k, v in chosen.items()]
    if svm.n_vectors is not None:
        parts.append(f"{svm.n_vectors:,} support vectors")
    if svm.reports is None:
        parts.append("compressed since it was scored")
    elif fitted.is_candidate:
        parts.append("NOT fitted on all rows, as time ran out")
    else:
        parts.append("converged" if svm.reports.converged else "NOT converged")
    return f"model: {', '.join(parts)}"


def summary(fitted: FittedAuto, score_name: Any) -> str:
    names = fitted.features.names
    names = [f"x{j}" for j in range(fitted.features.count or 0)] if names is None else list(names)
    score = f"{score_name} on {fitted.n_held_out:,} held-out rows: {fitted.best_score:.4g}"
    if not np.isnan(fitted.trivial_score or 0.0):
        score += f", against {fitted.trivial_score:.4g} for a model that ignores the columns"
    return "\n".join([*_column_lines(fitted, names), _model_line(fitted), score])
