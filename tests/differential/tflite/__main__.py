"""Draws cases of each TFLite operator and type, and runs `nnc check` against LiteRT's outputs."""

import argparse
import collections
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.differential.__main__ import verdicts
from tests.differential.tflite import layers, math, movement, schema_check, stateful  # noqa: F401
from tests.differential.tflite.model import CASES, Model

# The flags of each way, and one in how many cases it takes.
WAYS = {
    "optimized": ([], 1),
    "unoptimized": (["-O0"], 2),
    "avx2": (["--isa", "avx2", "--recurrent", "primitive"], 2),
    "baseline": (["--isa", "baseline", "--threads", "2", "--recurrent", "loop"], 2),
}
# These have the most options, so they get more cases.
RICH = re.compile("CONV|CONNECTED|LSTM|STRIDED|POOL|RESIZE|WHILE")


def default_ways():
    return [way for way in WAYS if way != "avx2" or " avx2 " in Path("/proc/cpuinfo").read_text()]


def write_case(m, folder):
    content = m.to_bytes()
    oracle = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType[m.resolver]
    )
    oracle.allocate_tensors()
    frames = []
    for _ in range(m.frames):
        inputs = [make() for make in m.makers]
        for index, value in zip(m.main.source.inputs, inputs, strict=True):
            oracle.set_tensor(index, value)
        oracle.invoke()
        frames.append((inputs, [oracle.get_tensor(index) for index in m.main.source.outputs]))

    sets = {"test_data_set_0": frames[0]}
    if m.frames > 1:
        sets["stream"] = [
            map(np.stack, zip(*side, strict=True)) for side in zip(*frames, strict=True)
        ]
    for name, sides in sets.items():
        (folder / name).mkdir(parents=True)
        for side, tensors in zip(("input", "output"), sides, strict=True):
            for i, value in enumerate(tensors):
                onnx.save_tensor(
                    onnx.numpy_helper.from_array(value), folder / name / f"{side}_{i}.pb"
                )
    (folder / "model.tflite").write_bytes(content)


def write_cases(models):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # LiteRT warns of every unaligned buffer
    for folder, m in models.items():
        try:
            write_case(m, folder)
        except Exception as error:
            print(f"No case {folder.name}: {error!r}", flush=True)


def generate(keys, seeds, root):
    """Gives the cases by their tolerance. Each operator has a process, since LiteRT may abort."""
    models = collections.defaultdict(dict)
    for name, kind in keys:
        for seed in range(seeds.start, seeds.start + len(seeds) * (3 if RICH.search(name) else 1)):
            label = f"{name}-{kind}-{seed}"
            CASES[name, kind](m := Model(kind, label), name)
            models[name][root / label] = m
    cases = collections.defaultdict(list)
    for drawn in models.values():
        missing = {folder: m for folder, m in drawn.items() if not folder.exists()}
        if missing:
            writer = multiprocessing.get_context("fork").Process(
                target=write_cases, args=(missing,)
            )
            writer.start()
            writer.join()
        for folder, m in drawn.items():
            if (folder / "model.tflite").exists():
                cases[m.tolerance].append(folder)
    return cases


def write_seeds(folder):
    """For the fuzzer: small models with every field present, so that it can change each."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, kind in CASES:
        models = [Model(kind, seed) for seed in range(4)]
        for m in models:
            CASES[name, kind](m, name)
        smallest = min((m.to_bytes(with_defaults=True) for m in models), key=len)
        (folder / f"{name}-{kind}").write_bytes(smallest + bytes(8))


def documented_operators():
    section = Path("docs/operators.md").read_text().partition("## TFLite")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| ([A-Z0-9_]+) \|", section, re.MULTILINE))


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.differential.tflite", description=__doc__
    )
    parser.add_argument("--nnc", default="bazel-bin/driver/nnc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=3, help="seeds for each operator and type")
    parser.add_argument("--only", default="", metavar="REGEX", help="of names like ADD-int8")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=default_ways())
    parser.add_argument("--keep", type=Path, help="a folder that keeps the cases")
    parser.add_argument(
        "--write-seeds", type=Path, metavar="FOLDER", help="only that, for the fuzzer"
    )
    args = parser.parse_args()
    if args.write_seeds:
        write_seeds(args.write_seeds)
        return 0

    failures = schema_check.faults()
    keys = [key for key in CASES if re.search(args.only, "-".join(key))]
    with tempfile.TemporaryDirectory() as temporary:
        cases = generate(
            keys, range(args.first, args.first + args.count), args.keep or Path(temporary)
        )
        for way in args.ways:
            flags, stride = WAYS[way]
            lines = []
            for tolerance, folders in cases.items():
                lines += verdicts(
                    [args.nnc, "check", *flags, "--atol", str(tolerance or 1e-7), "--rtol", "1e-4"],
                    folders[::stride],
                )
            failed = [f"{line} ({way})" for line in lines if not line.startswith("ok")]
            print(
                f"TFLite, {way}: {len(lines) - len(failed)} passed, {len(failed)} failed",
                flush=True,
            )
            failures += failed

    # The floor: every row of nnc's table, and every type that a case is drawn for.
    reached = {
        tuple(folder.name.split("-")[:2]) for folders in cases.values() for folder in folders
    }
    missing = ["-".join(key) for key in keys if key not in reached]
    if not args.only:
        missing += documented_operators() ^ {name for name, _ in reached}
    failures += [f"Not both in docs/operators.md and compared: {name}" for name in sorted(missing)]
    print("\n".join(failures))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
