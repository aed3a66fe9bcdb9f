"""Writes a case folder for each seed, and runs `nnc check` over them in several ways."""

import argparse
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.differential import coverage
from tests.differential.generator import write_case
from tests.differential.graph import MEETING_SYMBOLS, SYMBOLS, Unsuitable

BOUNDS = [f"--dim={name}=1..{most}" for name, most in SYMBOLS.items()]
BOUNDS += [f"--dim={name}=0..{most}" for name, most in MEETING_SYMBOLS.items()]
# The flags of each way, and one in how many cases it takes.
WAYS = {
    "optimized": ([], 1),
    "unoptimized": (["-O0"], 1),
    "symbolic": (BOUNDS, 1),
    "baseline": (["--isa", "baseline", "--threads", "2", "--recurrent", "loop"], 2),
    "cpp": (["--backend", "cpp", *BOUNDS], 50),
}
# How many further seeds may be drawn in search of what the others did not reach.
MOST_EXTRA_SEEDS = 10_000


def try_to_write(seed: int, folder: Path) -> None:
    try:
        write_case(seed, folder)
    except Unsuitable:
        return


def generate(seeds: range, root: Path) -> Iterator[Path]:
    """Each in a process of its own, since some odd shapes crash ONNX Runtime."""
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
            yield folder


def verdicts(command: list[str], cases: list[Path]) -> list[str]:
    """A line for each case. After a crash it goes on with the next case."""
    lines: list[str] = []
    while rest := cases[len(lines) :]:
        run = subprocess.run([*command, *rest], capture_output=True, text=True, check=False)
        printed = re.findall(r"^(?:ok|WRONG|REFUSED) .*", run.stdout, re.MULTILINE)
        lines += printed
        if len(printed) < len(rest):
            lines.append(
                f"CRASHED  {rest[len(printed)]}: status {run.returncode} {run.stderr.strip()}"
            )
    return lines


def covers(nnc: str, case: Path, missing: set[str]) -> bool:
    """Whether it reaches something missing, which is struck off if nnc gives results for it."""
    new = missing & coverage.reached(case)
    if new and verdicts([nnc, "check"], [case])[0].startswith(("ok", "WRONG")):
        missing -= new
    return bool(new)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-differential ARGS=...", description=__doc__)
    parser.add_argument("--nnc", default="bazel-bin/driver/nnc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many seeds")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the cases, for later runs too"
    )
    parser.add_argument("--no-floor", action="store_true", help="draw these seeds and no others")
    args = parser.parse_args()

    failed = 0
    missing = set() if args.no_floor else coverage.floor()
    with tempfile.TemporaryDirectory() as temporary:
        root, end = args.keep or Path(temporary), args.first + args.count
        cases = list(generate(range(args.first, end), root))
        for case in cases:
            covers(args.nnc, case, missing)
        extra = generate(range(end, end + MOST_EXTRA_SEEDS), root)
        while missing and (candidate := next(extra, None)):
            if covers(args.nnc, candidate, missing):
                cases.append(candidate)
        for way in args.ways:
            flags, stride = WAYS[way]
            refused = coverage.operators("not in generated code") if way == "cpp" else set()
            chosen = [case for case in cases[::stride] if not refused & coverage.reached(case)]
            lines = verdicts([args.nnc, "check", *flags], chosen)
            found = [line for line in lines if not line.startswith("ok")]
            summary = f"{len(lines) - len(found)} passed, {len(found)} failed"
            print(*found, f"{' '.join(['nnc check', *flags])}: {summary}", sep="\n", flush=True)
            failed += len(found)
    if missing:
        print("Not reached in any graph that was compared:", ", ".join(sorted(missing)))
    return 1 if failed or missing or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
