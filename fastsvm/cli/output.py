"""What the commands print, and the care they take over the files they write."""

import json
import math
import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def score_text(name: str, value: float) -> str:
    return f"{value:.4f}" if name == "r2" else f"{value:.2%}"


def rounded(value: float) -> str:
    """Return a number as text, to three digits or to whole units."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.3g}"


def _shown(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def print_lines(lines: Iterable[tuple[str, str]], file: Any = None) -> None:
    """Print aligned headings and texts, with any control characters escaped."""
    lines = list(lines)
    width = max(len(heading) for heading, _ in lines)
    for heading, text in lines:
        print(f"{_shown(heading):{width}}  {_shown(text)}".rstrip(), file=file)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def as_json(value: Any) -> str:
    """Return strict JSON, in which NaN is null, and any other value that JSON lacks is a string."""
    return json.dumps(_plain(value), default=str)


def progress(name: str, unit: str, **options: Any) -> Any:
    """Return a bar that shows only on a terminal, and only once the work has taken a second."""
    return tqdm(
        desc=name, unit=unit, file=sys.stderr, disable=None, delay=1, leave=False, **options
    )


def refuse_overwriting(output: str | None, *others: str | None) -> None:
    for other in others:
        if output and other and os.path.realpath(output) == os.path.realpath(other):
            raise ValueError(f"writing to {output} would overwrite {other}. Choose another name.")
