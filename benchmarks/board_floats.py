"""Counts the instructions that speech models spend on a multiply-add, in float32 on Cortex-M."""

import json
import statistics
from pathlib import Path

from benchmarks.case import Case
from benchmarks.engine import run_command
from benchmarks.groups import SHARED
from benchmarks.report import markdown

MODELS = ("gtcrn", "dtln_1", "silero_vad_static")
# The most that the geometric mean may be.
GOALS = {"cortex-m4": 3.0, "cortex-m55": 1.2}


def instructions_per_multiply_add(nnc: Path, model: str, core: str) -> float:
    """It is a refusal if the board's outputs are not the case's."""
    folder = SHARED / "models" / model
    case = Case(folder)
    run_command(nnc, "check", folder, "--target", core)
    arguments = (case.model, "--input-dir", case.data_dir, "--target", core, "--json")
    instructions: int = json.loads(run_command(nnc, "bench", *arguments))["instructions"]
    multiply_adds: int = json.loads(run_command(nnc, "info", *arguments))["multiply_adds"]
    return instructions / multiply_adds


def float_table(nnc: Path) -> tuple[str, list[str]]:
    """The table, and the names of its rows that fall short."""
    rows, short = [["Instructions a multiply-add", *MODELS, "geometric mean", "goal"]], []
    for core, goal in GOALS.items():
        counts = [instructions_per_multiply_add(nnc, model, core) for model in MODELS]
        mean = statistics.geometric_mean(counts)
        rows.append([f"{core} float32", *(f"{count:.2f}" for count in (*counts, mean, goal))])
        if mean > goal:
            short.append(rows[-1][0])
    return markdown(rows), short
