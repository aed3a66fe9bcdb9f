"""Prints results as Markdown."""

import statistics
import textwrap

from benchmarks import int8
from benchmarks.measure import Result

# Speeds are relative to whichever of these is fastest on each case.
BASELINES = (
    "onnxruntime",
    "onnxruntime-as-is",
    "onnxruntime-session",
    "openvino",
    "litert",
    "litert-latest",
    "litert-builtin",
    "pytorch",
    "nnc-baseline",
    *(peer.name for peer in int8.PEERS),
)
FORWARD, FLOAT = "nnc-forward", "nnc-float"
# Engines that run another model than the rest, and what nnc's time over theirs is.
OTHER_WORK = {FORWARD: "the cost in forward passes", FLOAT: "the share of the float model's time"}
REASON_WIDTH = 160

Results = dict[str, dict[str, Result]]  # by case, then by engine
FIGURES = {
    "median_us": "Microseconds a call",
    "p99_us": "Microseconds for the slowest call in a hundred",
    "load_ms": "Milliseconds to load",
    "memory_mib": "MiB of peak memory for loading and one call",
}


def markdown(rows: list[list[str]]) -> str:
    widths = [max(4, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *["-" * (width - 1) + ":" for width in widths[1:]]]
    lines = []
    for label, *cells in [rows[0], rule, *rows[1:]]:
        padded = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.3f}x"


def comparison(results: Results, engines: list[str], figure: str) -> str:
    """A table of one figure, each with the best baseline's figure divided by it."""
    ratios: dict[str, list[float]] = {engine: [] for engine in engines}
    rows = [["case", *engines]]
    for case, by_engine in results.items():
        figures = {engine: by_engine[engine].median(figure) for engine in engines}
        best = min(filter(None, map(figures.get, BASELINES)), default=None)
        row = [case]
        for engine, value in figures.items():
            if value is None:
                row.append(by_engine[engine].status)
            elif best is None or value == 0:
                row.append(f"{value:.1f}")
            else:
                ratios[engine].append(best / value)
                row.append(f"{value:.1f} ({ratio_text(best / value)})")
        rows.append(row)

    for label, summarize in (("geometric mean", statistics.geometric_mean), ("worst case", min)):
        rows.append([label, *[ratio_text(summarize(r)) if r else "-" for r in ratios.values()]])
    rows.append(["cases compared", *[f"{len(r)} of {len(results)}" for r in ratios.values()]])
    return markdown(rows)


def cost_beside(other: str, results: Results) -> str:
    rows, costs = [["case", other, "nnc"]], []
    for case, by_engine in results.items():
        unit, ours = (by_engine[engine].median("median_us") for engine in rows[0][1:])
        if unit and ours:
            costs.append(ours / unit)
            rows.append([case, f"{unit:.1f}", f"{ours:.1f} ({ratio_text(costs[-1])})"])
    for label, summarize in (("geometric mean", statistics.geometric_mean), ("worst case", max)):
        rows.append([label, "", ratio_text(summarize(costs)) if costs else "-"])
    return markdown(rows)


def section(title: str, results: Results, all_engines: list[str]) -> str:
    engines = [engine for engine in all_engines if engine not in OTHER_WORK]
    parts = [f"## {title}"]
    for figure, heading in FIGURES.items():
        if known := [
            e for e in engines if any(case[e].median(figure) for case in results.values())
        ]:
            shown = engines if figure == "median_us" else known
            parts += [f"{heading}:", comparison(results, shown, figure)]
    for other, meaning in OTHER_WORK.items():
        if {other, "nnc"} <= {*all_engines}:
            parts += [f"Microseconds a call, and {meaning}:", cost_beside(other, results)]
    failures = [
        f"- {case}, {engine}: {result.status}: {textwrap.shorten(result.reason, REASON_WIDTH)}"
        for case, by_engine in results.items()
        for engine, result in by_engine.items()
        if result.failed
    ]
    if failures:
        parts.append("\n".join(failures))
    return "\n\n".join(parts) + "\n"
