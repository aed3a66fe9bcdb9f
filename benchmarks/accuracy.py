"""What eight bits cost the speech models, in accuracy, size and time.

Each is calibrated on the first half of a recording, and measured on the second with state carried.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engine import run_command
from benchmarks.speech import MODELS, RECORDING, SpeechModel
from tools.workspace import ROOT

LEAST_DECIBELS = {"--weights int8": 27, "--ranges": 24}
LARGEST_SIZE = 0.30
# Below this, a parameter file is mostly what is too small to narrow.
SMALLEST_JUDGED_BYTES = 1 << 20


@dataclass
class Row:
    model: str
    option: str
    backend: str
    decibels: float  # of the worst output, state included
    float_bytes: int
    size: float
    speed: float

    @property
    def holds(self) -> bool:
        is_small = self.size <= LARGEST_SIZE or self.float_bytes < SMALLEST_JUDGED_BYTES
        return is_small and self.decibels >= LEAST_DECIBELS[self.option]

    def __str__(self) -> str:
        cells = [self.model, f"`{self.option}`", self.backend, f"{self.decibels:.1f} dB"]
        cells += [f"{self.size:.3f}", f"{self.speed:.2f}x"]
        return f"| {' | '.join(cells)} |{'' if self.holds else ' falls short'}"


def measure(model: SpeechModel, nnc: Path, backends: list[str], folder: Path) -> Iterator[Row]:
    frames = model.write_frames(folder)
    ranges = str(folder / "ranges.json")

    def call(command: str, *flags: str) -> str:
        return run_command(nnc, command, str(model.case.model), *model.state_flags, *flags)

    def parameter_bytes(*flags: str) -> int:
        call("compile", "--name", "net", "-o", str(folder), *flags)
        return (folder / "net.params").stat().st_size

    call("calibrate", "-i", f"{model.input}={frames['first']}", "-o", ranges)
    float_bytes = parameter_bytes()
    options = {"--weights int8": ["--weights", "int8"], "--ranges": ["--ranges", ranges]}
    for option, flags in options.items():
        size = parameter_bytes(*flags) / float_bytes
        for backend in backends:
            data = f"{model.input}={frames['second']}"
            report = json.loads(call("compare", "-i", data, "--backend", backend, "--json", *flags))
            worst = min(o["snr_db"] for o in report["outputs"] if o["snr_db"] is not None)
            speed = report["float32"]["median_us"] / report["narrow"]["median_us"]
            yield Row(model.name, option, backend, worst, float_bytes, size, speed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-accuracy ARGS=", description=__doc__)
    parser.add_argument("--nnc", type=Path, default=ROOT / "bazel-bin/driver/nnc")
    parser.add_argument("--backends", default="interpreter,cpp", help="default: %(default)s")
    args = parser.parse_args()
    if not RECORDING.exists():
        sys.exit(f"{RECORDING} is absent")

    print("| Model | Option | Backend | Worst output | Parameter file | Speed |")
    print("|---|---|---|---:|---:|---:|")
    rows = []
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            for row in measure(model, args.nnc, args.backends.split(","), Path(folder)):
                print(row, flush=True)
                rows.append(row)
    return int(not all(row.holds for row in rows))


if __name__ == "__main__":
    sys.exit(main())
