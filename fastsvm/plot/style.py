"""What all plots share: matplotlib, the colours, and text that stays text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Axes: TypeAlias = Any

# Okabe and Ito's palette, whose colours differ under every common colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW = COLOURS
INK, GREY = "#222222", "#888888"
COLOUR_MAP = "cividis"  # for a quantity
# Their count shares no factor with that of the colours, so 56 classes all look different.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")


def axes_for(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new figure. Call it before importing from matplotlib."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'fastsvm.plot needs matplotlib. Install it with: pip install "fastsvm[plot]"'
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def literal(value: object) -> str:
    """Return a user's name or label, escaped so that matplotlib does not read it as mathematics."""
    return str(value).replace("$", r"\$")


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """Draw a legend of (artist, text) pairs."""
    # The texts go in afterwards, as matplotlib drops those that begin with an underscore.
    artists = [artist for artist, _ in entries]
    box = ax.legend(artists, [" "] * len(artists), fontsize="small", framealpha=0.9, **options)
    for shown, (_, text) in zip(box.get_texts(), entries, strict=True):
        shown.set_text(literal(text))
