"""Counts the instructions, RAM and flash of the MLPerf Tiny models on emulated Cortex-M cores.

The peer is TensorFlow Lite Micro with CMSIS-NN. It is not run here: its figures are recorded ones,
which hold on any machine, since they are counts. Only outputs that are the interpreter's, bit for
bit, are counted. The exit status is 1 if a goal is missed or a figure is above the peer's.
A second table has speech models in float32.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.board_floats import float_table
from benchmarks.case import Case
from benchmarks.engine import RefusalError, run_command
from benchmarks.groups import SHARED
from benchmarks.report import markdown, ratio_text
from tools.workspace import ROOT

MODELS = ("kws", "vww", "ic", "ad")
CORES = {"M4": "cortex-m4", "M55": "cortex-m55"}
FIGURES = {"instructions": "instructions", "RAM": "ram_bytes", "flash": "flash_bytes"}

PEER_METHOD = """\
In brackets: the share of TensorFlow Lite Micro 90b983c2 with CMSIS-NN 4ab83cc3, as recorded with
GCC 12.2 and QEMU 7.2 under -icount shift=0, reading SysTick round one inference. RAM is static
data, the input and output tensors, and the stack used. Flash is the whole image with its weights.
QEMU counts instructions, not cycles."""

# For a core and a figure: the peer's for each model, and the most that our geometric mean may be.
PEER = {
    ("M4", "instructions"): ((7_226_400, 22_608_960, 28_504_560, 573_240), 0.65),
    ("M55", "instructions"): ((1_785_281, 6_433_406, 4_810_406, 149_906), 0.85),
    ("M4", "RAM"): ((25_188, 103_076, 57_364, 3_400), 0.6),
    ("M55", "RAM"): ((29_844, 103_268, 57_480, 10_236), 0.6),
    ("M4", "flash"): ((108_200, 387_552, 150_564, 304_928), 0.75),
    ("M55", "flash"): ((99_584, 378_936, 140_880, 296_976), 0.75),
}

Costs = dict[str, int]


def outputs_of(nnc: Path, *arguments: str | Path) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        run_command(nnc, "run", *arguments, "-o", folder)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def costs_of(nnc: Path, model: str, core: str) -> Costs:
    case = Case(SHARED / f"tflite/mlperf_{model}")
    on_host = (case.model, "--input-dir", case.data_dir)
    on_board = (*on_host, "--target", CORES[core])
    if outputs_of(nnc, *on_board) != outputs_of(nnc, *on_host):
        raise RefusalError(f"{model} on the {core} does not give the interpreter's outputs")
    costs: Costs = json.loads(run_command(nnc, "bench", *on_board, "--json"))
    return costs


def compare(costs: dict[tuple[str, str], Costs]) -> tuple[str, list[str]]:
    """The table, and the names of its rows that fall short."""
    rows, short = [["", *MODELS, "geometric mean", "goal"]], []
    for (core, figure), (theirs, goal) in PEER.items():
        ours = [costs[model, core][FIGURES[figure]] for model in MODELS]
        shares = [own / other for own, other in zip(ours, theirs, strict=True)]
        mean = statistics.geometric_mean(shares)
        cells = [f"{own:,} ({ratio_text(s)})" for own, s in zip(ours, shares, strict=True)]
        rows.append([f"{core} {figure}", *cells, ratio_text(mean), ratio_text(goal)])
        if mean > goal or max(shares) > 1:
            short.append(rows[-1][0])
    return markdown(rows), short


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-targets ARGS=", description=__doc__)
    parser.add_argument("--nnc", type=Path, default=ROOT / "bazel-bin/driver/nnc")
    nnc = parser.parse_args().nnc
    if not (SHARED / "tflite").is_dir():
        sys.exit(f"the models are in {SHARED / 'tflite'}, which is absent")

    runs = [(model, core) for core in CORES for model in MODELS]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        try:
            costs = dict(zip(runs, pool.map(lambda run: costs_of(nnc, *run), runs), strict=True))
            floats, floats_short = float_table(nnc)
        except RefusalError as error:
            sys.exit(str(error))
    table, short = compare(costs)
    short += floats_short
    print(f"{table}\n\n{PEER_METHOD}\n\n{floats}")
    if short:
        print(f"\nShort of the goal, or above the peer: {', '.join(short)}.")
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
