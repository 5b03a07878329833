"""Draws the speed-ups of a saved run."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
PEERS = {
    "scikit-learn": ("scikit-learn", "#0072B2"),
    "intelex": ("scikit-learn-intelex", "#E69F00"),
}
BAR = 0.4


def draw(run: dict[str, Any], groups: list[str]) -> Figure:
    cases = [case for case in run["cases"] if case["group"] in groups]
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(cases)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, phase in zip(panels, ("fit", "predict"), strict=True):
        for offset, (peer, (label, colour)) in zip((-BAR / 2, BAR / 2), PEERS.items(), strict=True):
            speedups = [
                case["libraries"].get(peer, {}).get("speedup", {}).get(phase) for case in cases
            ]
            places = [place + offset for place, speedup in enumerate(speedups) if speedup]
            known = np.array([speedup for speedup in speedups if speedup])
            bars = panel.barh(places, known - 1, BAR, left=1, color=colour, label=f"over {label}")
            panel.bar_label(
                bars, [f"{s:.0f}×" if s >= 10 else f"{s:.1f}×" for s in known], padding=2, size=7
            )
        panel.set(xscale="log", xlim=(1, 700), title=phase, xlabel="speed-up of fastsvm")
        panel.set_xticks([1, 3, 10, 30, 100], ["1×", "3×", "10×", "30×", "100×"])
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(cases)), [case["name"] for case in cases])
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="the JSON file that a suite saved with --output")
    parser.add_argument("chart", type=Path, help="the picture to write")
    parser.add_argument("--groups", nargs="+", default=["core", "wide"])


def run(args: Namespace) -> None:
    draw(json.loads(args.run.read_text(encoding="utf-8")), args.groups).savefig(args.chart, dpi=110)
