"""Writes a case folder for each seed, and runs `nnc check` over them in several ways."""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.differential.generator import write_case
from tests.differential.graph import SYMBOLS, Unsuitable

BOUNDS = [flag for name, most in SYMBOLS.items() for flag in ("--dim", f"{name}=1..{most}")]
# The flags of each way, and one in how many cases it takes.
WAYS = {
    "optimized": ([], 1),
    "unoptimized": (["-O0"], 1),
    "symbolic": (BOUNDS, 1),
    "baseline": (["--isa", "baseline", "--threads", "2", "--recurrent", "loop"], 2),
    "cpp": (["--backend", "cpp", *BOUNDS], 50),
}


def try_to_write(seed: int, folder: Path) -> None:
    try:
        write_case(seed, folder)
    except Unsuitable:
        return


def generate(seeds: range, root: Path) -> list[Path]:
    """Each in a process of its own, since some odd shapes crash ONNX Runtime."""
    cases = []
    for seed in seeds:
        folder = root / f"seed_{seed}"
        if not (folder / "model.onnx").exists():
            shutil.rmtree(folder, ignore_errors=True)
            writer = multiprocessing.get_context("fork").Process(
                target=try_to_write, args=(seed, folder)
            )
            writer.start()
            writer.join()
            if writer.exitcode == 1:
                sys.exit(f"The generator failed on seed {seed}")
        if (folder / "model.onnx").exists():
            cases.append(folder)
    return cases


def failures(command: list[str], cases: list[Path]) -> list[str]:
    """A line for each case that fails. After a crash it goes on with the next case."""
    found = []
    while cases:
        run = subprocess.run([*command, *cases], capture_output=True, text=True, check=False)
        lines = [
            line for line in run.stdout.splitlines() if line.startswith(("ok", "WRONG", "REFUSED"))
        ]
        found += [line for line in lines if not line.startswith("ok")]
        if len(lines) < len(cases):
            found.append(
                f"CRASHED  {cases[len(lines)]}: status {run.returncode} {run.stderr.strip()}"
            )
        cases = cases[len(lines) + 1 :]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-differential ARGS=...", description=__doc__)
    parser.add_argument("--nnc", default="bazel-bin/driver/nnc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many seeds")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the cases, for later runs too"
    )
    args = parser.parse_args()

    failed = 0
    with tempfile.TemporaryDirectory() as temporary:
        cases = generate(range(args.first, args.first + args.count), args.keep or Path(temporary))
        for way in args.ways:
            flags, stride = WAYS[way]
            found = failures([args.nnc, "check", *flags], cases[::stride])
            summary = f"{len(cases[::stride]) - len(found)} passed, {len(found)} failed"
            print(*found, f"{' '.join(['nnc check', *flags])}: {summary}", sep="\n", flush=True)
            failed += len(found)
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
