"""Guitar amplifiers' models, sample by sample, beside the same models as loops of fixed sizes."""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks.engine import run_command
from benchmarks.report import markdown, ratio_text

GROUP = "amplifiers"
SOURCES = Path(__file__).parent / "amplifier"
SIZES = (16, 20, 24, 32, 40, 48, 64)
COMPILER = (os.environ.get("CXX", "g++"), "-std=c++17", "-march=native")
# Without -fno-trapping-math, GCC would not vectorize the loop's activations.
LOOPS = {
    "plain": ("-O3", "-fno-trapping-math"),
    "tuned": ("-O3", "-ffast-math", "-mprefer-vector-width=512"),
}
FLAGS = ("--dim", "T=1..512", "--state", "h=next_h", "--embed-params", "--name", "amp", "-o", ".")

# As PyTorch exports a layer with its batch first, a linear head and a skip.
MODEL = """<ir_version: 8, opset_import: ["" : 17]>
amp (float[1, T, 1] x, {inputs}) => (float[1, T, 1] y, {outputs}) <int64[1] axes = {{1}}> {{
    steps = Transpose<perm = [1, 0, 2]>(x)
    all, {results} = {layer}(steps, W, R, B, , {states})
    squeezed = Squeeze(all, axes)
    rows = Transpose<perm = [1, 0, 2]>(squeezed)
    product = MatMul(rows, head)
    sum = Add(head_bias, product)
    y = Add(sum, x)
}}"""

CALLS = """#include "amp.h"
namespace generated {
amp::Params params;
amp::Model for_blocks(params), for_samples(params);
void in_blocks(const float* x, float* y, int count) { for_blocks.run({x, {count}}, {y}); }
void one_by_one(const float* x, float* y, int count) {
  for (int i = 0; i < count; ++i) for_samples.run({x + i, {1}}, {y + i});
}
std::size_t model_bytes() { return sizeof(amp::Model); }
}"""


@dataclass(frozen=True)
class Amplifier:
    op: str
    hidden: int

    @property
    def name(self) -> str:
        return f"{self.op.lower()}_h{self.hidden}"

    @property
    def gates(self) -> int:
        return 4 if self.op == "LSTM" else 3

    def write(self, folder: Path) -> None:
        """The model, and the same weights in the order in which the loop takes them."""
        states = ["h", "c"] if self.op == "LSTM" else ["h"]
        attributes = "" if self.op == "LSTM" else ", linear_before_reset = 1"
        model = onnx.parser.parse_model(
            MODEL.format(
                inputs=", ".join(f"float[1, 1, {self.hidden}] {s}" for s in states),
                outputs=", ".join(f"float[1, 1, {self.hidden}] next_{s}" for s in states),
                results=", ".join(f"next_{s}" for s in states),
                layer=f"{self.op}<hidden_size = {self.hidden}{attributes}>",
                states=", ".join(states),
            )
        )
        rows, bound = self.gates * self.hidden, self.hidden**-0.5
        shapes = {"R": (1, rows, self.hidden), "W": (1, rows, 1), "B": (1, 2 * rows)}
        random = np.random.default_rng(0)
        with (folder / "weights.bin").open("wb") as file:
            for name, shape in [*shapes.items(), ("head", (self.hidden, 1)), ("head_bias", (1,))]:
                values = random.uniform(-bound, bound, shape).astype(np.float32)
                model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
                file.write(values.T.tobytes())
        onnx.save(model, folder / "model.onnx")

    def build(self, folder: Path, nnc: Path, flags: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.write(folder)
        more = shlex.split(flags) + (["--state", "c=next_c"] if self.op == "LSTM" else [])
        run_command(nnc, "compile", "model.onnx", *FLAGS, *more, cwd=folder)
        sizes = (f"-DGATES={self.gates}", f"-DHIDDEN={self.hidden}")
        for name, options in LOOPS.items():
            output = (f"-DLOOP={name}", "-c", "-o", f"{name}.o")
            run_command(*COMPILER, *options, *sizes, *output, SOURCES / "loop.cc", cwd=folder)
        loops = [f"{name}.o" for name in LOOPS]
        (folder / "calls.cc").write_text(CALLS)
        run_command(*COMPILER, "-O2", SOURCES / "main.cc", "calls.cc", "amp.cc", *loops, cwd=folder)


def section(parent: Path, nnc: Path, flags: str, pattern: re.Pattern[str], seconds: float) -> str:
    every = [Amplifier(op, hidden) for op in ("LSTM", "GRU") for hidden in SIZES]
    folders = {amp: parent / f"amplifier_{amp.name}" for amp in every if pattern.search(amp.name)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job in [pool.submit(a.build, f, nnc.resolve(), flags) for a, f in folders.items()]:
            job.result()

    rows = [["case", "loop", "tuned loop", "blocks of 512", "blocks of 1", "bytes"]]
    for amp, folder in folders.items():
        report = run_command(folder / "a.out", str(seconds), cwd=folder)
        plain, tuned, blocks, samples, size = map(float, report.split())
        in_blocks = f"{blocks:.0f} ({ratio_text(min(plain, tuned) / blocks)})"
        one_by_one = f"{samples:.0f} ({ratio_text(samples / blocks)})"
        rows.append(
            [amp.name, f"{plain:.0f}", f"{tuned:.0f}", in_blocks, one_by_one, f"{size:.0f}"]
        )
    return (
        f"## {GROUP}\n\nNanoseconds a sample, and the size of a Model. In brackets: the speed of "
        "long blocks relative to the faster loop, and the cost of a block of one relative to them."
        f"\n\n{markdown(rows)}\n"
    )
