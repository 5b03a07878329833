"""Draws the pictures of docs/guide.md from the page's own code: python docs/figures/draw.py"""

import io
import re
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parents[1]
# A block of code, and the picture that directly follows it, if any.
BLOCK = re.compile(r"^```python\n(.*?)^```\s*(?:!\[[^\]]*\]\((.*?)\))?", re.MULTILINE | re.DOTALL)


def save_with_a_palette(path: Path) -> None:
    """Save the current figure with a palette of 128 colours, in a third of the space."""
    buffer = io.BytesIO()
    pyplot.savefig(buffer, dpi=80)
    Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    namespace: dict[str, object] = {}
    for code, picture in BLOCK.findall((DOCS / "guide.md").read_text(encoding="utf-8")):
        exec(code, namespace)
        if picture:
            save_with_a_palette(DOCS / picture)
        pyplot.close("all")
