"""Draws each case's speed, relative to the faster baseline, as a dot on a logarithmic axis."""

import math
from html import escape
from pathlib import Path

from benchmarks.report import BASELINES, Results

TICKS = (0.5, 1, 2, 4, 8, 16)
COLORS = ("#1f6fb2", "#d9730d")
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 190, 30, 40, 22
STYLE = 'font-family="sans-serif" font-size="13" fill="#222"'


def position(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + min(max(share, 0), 1) * (WIDTH - LEFT - RIGHT), 1)


def ratios(results: Results, engine: str) -> list[float]:
    found = []
    for case in results.values():
        peers = [case[name].median("median_us") for name in BASELINES if name in case]
        best, ours = min(filter(None, peers), default=None), case[engine].median("median_us")
        if best and ours:
            found.append(best / ours)
    return found


def draw(groups: dict[str, Results], engines: list[str]) -> str:
    bottom = TOP + ROW * len(groups) * (len(engines) + 1)
    timed = {name for results in groups.values() for case in results.values() for name in case}
    peers = [name for name in BASELINES if name in timed]
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20">Speed over the fastest of {", ".join(peers)}</text>',
    ]
    for tick in TICKS:
        x, color = position(tick), "#222" if tick == 1 else "#ddd"
        shapes.append(f'<path d="M{x} {TOP}V{bottom}" stroke="{color}"/>')
        shapes.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{tick}x</text>')

    y = TOP
    for group, results in groups.items():
        y += ROW
        for engine, color in zip(engines, COLORS, strict=False):
            label = escape(f"{Path(group).name}, {engine}")
            shapes.append(f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{label}</text>')
            shapes += [
                f'<circle cx="{position(ratio)}" cy="{y}" r="5" fill="{color}" opacity="0.55"/>'
                for ratio in ratios(results, engine)
            ]
            y += ROW
    size = f'width="{WIDTH}" height="{bottom + 30}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {STYLE}>', *shapes, "</svg>\n"]
    )
