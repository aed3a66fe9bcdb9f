"""Many streams in one call, beside as many calls of one."""

import json
import shlex
import statistics
from pathlib import Path

from benchmarks.case import Case
from benchmarks.engine import run_command
from benchmarks.report import markdown

GROUP = "streams"
COUNTS = (4, 16, 64)
BACKENDS = {"nnc": "interpreter", "nnc-cpp": "cpp"}


def microseconds(case: Case, nnc: Path, flags: list[str], streams: int) -> float:
    """Of one call."""
    model = [str(case.model), "--input-dir", str(case.data_dir)]
    report = run_command(nnc, "bench", *model, "--streams", str(streams), "--json", *flags)
    return float(json.loads(report)["median_us"])


def row(case: Case, nnc: Path, flags: list[str], rounds: int) -> list[str]:
    turns = [[microseconds(case, nnc, flags, n) for n in (1, *COUNTS)] for _ in range(rounds)]
    alone, *together = map(statistics.median, zip(*turns, strict=True))
    each = [time / count for time, count in zip(together, COUNTS, strict=True)]
    return [f"{alone:.1f}", *(f"{time:.1f} ({time / alone:.2f})" for time in each)]


def section(
    cases: list[Case], engines: list[str], nnc: Path, flags: str, rounds: int, seconds: float
) -> str:
    rows = [["case", "engine", "alone", *(f"among {count}" for count in COUNTS)]]
    for case in cases:
        for engine in (engine for engine in engines if engine in BACKENDS):
            own = ["--backend", BACKENDS[engine], "--seconds", str(seconds), *shlex.split(flags)]
            rows.append([case.name, engine, *row(case, nnc, own, rounds)])
    return (
        f"## {GROUP}\n\nMicroseconds for each stream, all on the same frame. In brackets: the cost "
        f"of one call for them all, as a share of a call for each.\n\n{markdown(rows)}\n"
    )
