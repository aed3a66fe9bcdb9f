"""Times nnc's interpreter and generated code beside their peers, in turns.

Only right answers are timed. The first run builds the generated code, and later ones reuse it.
"""

import argparse
import dataclasses
import json
import os
import platform
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import (
    amplifiers,
    chart,
    emx,
    gradients,
    groups,
    int8,
    litert,
    nnc,
    pytorch,
    quantized,
    report,
    runtimes,
    sessions,
    streams,
    wasm,
)
from benchmarks.case import ATOL, Case
from benchmarks.engine import Engine
from benchmarks.measure import measure
from tools.workspace import ROOT

OURS: dict[str, Any] = {
    e.name: e for e in (nnc.Interpreter, nnc.GeneratedCode, gradients.ForwardPass)
}
OURS[quantized.FloatOriginal.name] = quantized.FloatOriginal
OURS |= {e.name: e for e in (wasm.Node, wasm.Baseline, sessions.Nnc)}
PEERS: dict[str, type[Engine]] = {
    e.name: e for e in (runtimes.OnnxRuntime, runtimes.OpenVino, runtimes.Tract, emx.Emx)
}
PEERS |= {e.name: e for e in (litert.Xnnpack, litert.LatestXnnpack, litert.Builtin)}
PEERS |= {e.name: e for e in int8.PEERS}
PEERS |= {e.name: e for e in (quantized.OwnRuntime, pytorch.PyTorch, sessions.OnnxRuntime)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description=__doc__,
        epilog="groups:\n" + "\n".join(f"  {k:10} {v}" for k, v in groups.DESCRIPTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "groups",
        nargs="*",
        default=["recurrent", "streaming"],
        help="groups, or folders in ONNX's test-data layout (default: recurrent streaming)",
    )
    add("--filter", type=re.compile, default="", metavar="REGEX", help="only matching cases")
    add("--engines", default=",".join(OURS | PEERS), help="default: %(default)s")
    add("--rounds", type=int, default=3, help="turns that each engine gets (default: 3)")
    add("--seconds", type=float, default=0.1, help="length of a turn (default: 0.1)")
    add("--atol", type=float, default=ATOL, help="absolute tolerance (default: %(default)s)")
    add("--threads", type=int, default=1, help="for nnc and the peers that can (default: 1)")
    add("--nnc", type=Path, default=ROOT / "bazel-bin/driver/nnc", help="the binary to time")
    add("--nnc-flags", default="", help="more flags for it, as in --nnc-flags='--isa avx2'")
    add("--json", type=Path, default=ROOT / time.strftime("out/bench/%Y%m%d-%H%M%S.json"))
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the speed ratios")
    args = parser.parse_args()

    args.engines = list(dict.fromkeys(args.engines.split(",")))
    if unknown := [name for name in args.engines if name not in OURS | PEERS]:
        parser.error(f"unknown engine {unknown[0]!r}: expected one of {', '.join(OURS | PEERS)}")
    if OURS.keys() & args.engines and not args.nnc.is_file():
        parser.error(f"{args.nnc} does not exist: `make nnc` builds it")
    if min(args.rounds, args.seconds, args.threads) <= 0:
        parser.error("--rounds, --seconds and --threads must be positive")
    return args


def make_engine(name: str, args: argparse.Namespace) -> Engine:
    if name in OURS:
        engine: Engine = OURS[name](args.threads, args.nnc, args.nnc_flags)
        return engine
    return PEERS[name](args.threads)


def processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def build_all(cases: list[Case], engines: list[Engine]) -> None:
    # Read here, so that no peer's load time includes reading them.
    for case in cases:
        _ = case.input_values, case.expected
    print(f"Preparing {len(cases)} cases", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job in [pool.submit(e.build, case) for case in cases for e in engines if e.takes(case)]:
            job.result()


def main() -> int:
    args = parse_arguments()
    if streams.GROUP in args.groups:
        turns = (args.nnc, args.nnc_flags, args.rounds, args.seconds)
        print(streams.section(groups.select("streaming", args.filter), args.engines, *turns))
        args.groups.remove(streams.GROUP)
        if not args.groups:
            return 0
    if amplifiers.GROUP in args.groups:
        seconds = args.rounds * args.seconds
        print(amplifiers.section(groups.GENERATED, args.nnc, args.nnc_flags, args.filter, seconds))
        args.groups.remove(amplifiers.GROUP)
        if not args.groups:
            return 0
    selected = {name: cases for name in args.groups if (cases := groups.select(name, args.filter))}
    if not selected:
        sys.exit("no case to run: none matches, or ../shared is absent")

    kinds = {case.kind for cases in selected.values() for case in cases}
    names = [name for name in args.engines if kinds & {*(OURS | PEERS)[name].kinds}]
    engines = [make_engine(name, args) for name in names]
    versions = {engine.name: engine.version() for engine in engines}
    print(f"{processor()}, {args.threads} thread(s), {args.rounds} rounds of {args.seconds} s.")
    print(", ".join(f"{name} {version}" for name, version in versions.items()) + ".")
    baselines = [name for name in names if name in report.BASELINES]
    print(f"In brackets: speed relative to the fastest of {', '.join(baselines)}.\n")

    results: dict[str, report.Results] = {}
    for group, cases in selected.items():
        able = [e for e in engines if any(map(e.takes, cases))]
        build_all(cases, able)
        results[group] = {}
        for case in cases:
            print(f"Timing {case.name}", file=sys.stderr)
            results[group][case.name] = measure(case, able, args.rounds, args.seconds, args.atol)
        print(report.section(group, results[group], [e.name for e in able]), flush=True)

    record = {
        "processor": processor(),
        "threads": args.threads,
        "seconds": args.seconds,
        "versions": versions,
        "groups": results,
    }
    args.json.parent.mkdir(parents=True, exist_ok=True)
    args.json.write_text(json.dumps(record, indent=1, default=dataclasses.asdict) + "\n")
    print(f"Saved {args.json}", file=sys.stderr)

    if args.chart:
        drawn = [name for name in names if name in OURS and name not in report.OTHER_WORK]
        args.chart.write_text(chart.draw(results, drawn))

    cells = [cell for group in results.values() for case in group.values() for cell in case.items()]
    return int(any(name in OURS and result.failed for name, result in cells))


if __name__ == "__main__":
    sys.exit(main())
