"""Results as Markdown."""

from collections.abc import Sequence
from typing import Any

from .compare import PHASES

MIB = 1 << 20
MISSING = "-"
QUALITY_COLUMNS = {
    "kkt_violation": ("KKT violation", "{:.1e}"),
    "excess": ("Excess objective", "{:.4%}"),
    "score": ("Training score", "{:.3f}"),
}
LEGEND = """\
Times are median seconds, with fastsvm's speed-up in brackets. Quality is recomputed
independently, and listed in the order of the libraries. The excess is over the best
objective that any of them reached: the dual for kernel estimators, the primal for
linear ones. `*` marks a warning, and `-` a library with no code of its own for the job.
"""


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, rule, *rows)
    )


def time_cell(side: dict[str, Any], phase: str) -> str:
    if phase not in side:
        return MISSING
    median = side[phase]["median"]
    cell = f"{median:.0f}" if median >= 100 else f"{median:#.3g}"
    if side[phase]["warnings"] or (phase == "fit" and not side.get("converged", True)):
        cell += "*"
    if "speedup" in side:
        cell += f" ({side['speedup'][phase]:.2f}x)"
    return cell


def quality_cell(sides: Sequence[dict[str, Any]], key: str) -> str:
    template = QUALITY_COLUMNS[key][1]
    values = [side.get("quality", {}).get(key) for side in sides]
    return " / ".join(MISSING if v is None else template.format(v) for v in values)


def mean_cell(mean: dict[str, Any] | None, cases: int) -> str:
    if mean is None:
        return ""
    coverage = f" ({mean['cases']} of {cases})" if mean["cases"] < cases else ""
    return f"**{mean['speedup']:.2f}x**{coverage}"


def group_table(report: dict[str, Any], group: str) -> str:
    results = [result for result in report["cases"] if result["group"] == group]
    names = list(dict.fromkeys(name for r in results for name in r["libraries"]))
    timed = [
        (phase, name)
        for phase in PHASES
        for name in names
        if any(phase in result["libraries"].get(name, {}) for result in results)
    ]
    ours = results[0]["libraries"][names[0]]
    keys = [key for key in QUALITY_COLUMNS if key in ours["quality"]]

    header = ["Case", *(f"{phase.title()}: {name}" for phase, name in timed)]
    header += [QUALITY_COLUMNS[key][0] for key in keys]
    rows = []
    for result in results:
        sides = {name: result["libraries"].get(name, {}) for name in names}
        times = [time_cell(sides[name], phase) for phase, name in timed]
        quality = [quality_cell(list(sides.values()), key) for key in keys]
        rows.append([result["name"], *times, *quality])
    means = {
        (mean["phase"], mean["peer"]): mean
        for mean in report["geometric_means"]
        if mean["group"] == group
    }
    if means and len(results) > 1:
        cells = [mean_cell(means.get(column), len(results)) for column in timed]
        rows.append(["**Geometric mean**", *cells, *[""] * len(keys)])
    threads = results[0]["threads"]
    title = f"### {group}, {threads} thread{'s' if threads > 1 else ''}"
    return f"{title}\n\n{markdown(header, rows)}"


def speed_tables(report: dict[str, Any]) -> str:
    groups = dict.fromkeys(result["group"] for result in report["cases"])
    versions = ", ".join(f"{name} {v}" for name, v in report["versions"].items())
    footer = f"{LEGEND}\n{report['hardware']['cpu']}; {versions}."
    return "\n\n".join([*(group_table(report, group) for group in groups), footer])


def memory_table(results: Sequence[dict[str, Any]]) -> str:
    header = ["Case", "Input, MiB", "Peak beyond input, MiB", "Bound, MiB", "Within"]
    sizes = "input_bytes", "peak_bytes", "bound_bytes"
    rows = [
        [
            result["name"],
            *(f"{result[size] / MIB:.1f}" for size in sizes),
            "yes" if result["within_bound"] else "**no**",
        ]
        for result in results
    ]
    return markdown(header, rows)
