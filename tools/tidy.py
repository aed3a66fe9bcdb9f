"""Runs clang-tidy on every core, with Bazel's flags, and remembers what has passed.

A header is checked through the sources that include it, or alone if none does. A source that
includes generated headers needs a Bazel target that depends on them, and they are built first.
Sources that Bazel compiles as one file are checked as one too.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.workspace import BAZEL, ROOT

PASSED = Path.home() / ".cache/nnc/tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
JOINED = ".joined.cc"
JOINED_PART = re.compile(r'^#line 1 "([^"]+)"', re.MULTILINE)
WARNING_COUNT = re.compile(r"^\d+ (warning|error).* generated\.\n", re.MULTILINE)


@dataclass(frozen=True)
class Compilation:
    """The part of a compile command that decides what a source means."""

    target: str | None = None
    flags: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = (".",)


def parse_command(target: str, arguments: list[str]) -> Compilation:
    flags = [a for a in arguments if a.startswith(("-std=", "-D", "-m"))]
    dirs = [a[2:] for a in arguments if a.startswith("-I")]
    dirs += [arguments[i + 1] for i, a in enumerate(arguments) if a in ("-iquote", "-isystem")]
    return Compilation(target, tuple(flags), tuple(dirs))


def bazel_compilations() -> dict[Path, Compilation]:
    """One command for each source. Of a source built once per instruction set, the last."""
    query = ["aquery", "--output=jsonproto", "--noinclude_artifacts", "mnemonic(CppCompile, //...)"]
    graph = json.loads(subprocess.check_output([*BAZEL, *query], cwd=ROOT))
    labels = {target["id"]: target["label"] for target in graph.get("targets", [])}
    compilations = {}
    for action in sorted(graph.get("actions", []), key=lambda action: labels[action["targetId"]]):
        arguments = action["arguments"]
        source = Path(arguments[arguments.index("-c") + 1])
        if source.name.endswith(JOINED) or source.parts[0] not in ("bazel-out", "external"):
            compilations[source] = parse_command(labels[action["targetId"]], arguments)
    return compilations


def build_prerequisites(compilations: Iterable[Compilation]) -> None:
    targets = sorted({compilation.target for compilation in compilations if compilation.target})
    generated_only = "--output_groups=compilation_prerequisites_INTERNAL_"
    subprocess.check_call([*BAZEL, "build", generated_only, "--show_result=0", *targets], cwd=ROOT)


def as_includes(joined: Path) -> Path:
    """A file that includes the parts of a joined source, so that findings name their own lines."""
    parts = JOINED_PART.findall((ROOT / joined).read_text())
    includer = Path("out/tidy", *joined.parts[3:])
    (ROOT / includer).parent.mkdir(parents=True, exist_ok=True)
    line = '#include "{}"  // NOLINT(bugprone-suspicious-include)\n'
    (ROOT / includer).write_text("".join(line.format(p) for p in parts if "bazel-out" not in p))
    return includer


def locate(directory: str) -> Path:
    """Finds a folder in a Bazel command. bazel-out is OUTPUT_BASE/execroot/nnc/bazel-out."""
    if directory.startswith("external/"):
        return (ROOT / "bazel-out").resolve().parents[2] / directory
    return ROOT / directory


@functools.cache
def direct_includes(file: Path, include_dirs: tuple[str, ...]) -> list[Path]:
    dirs = [file.parent, *map(locate, include_dirs)]
    names = INCLUDE.findall(file.read_text(errors="replace"))
    return [
        directory / name for name in names for directory in dirs if (directory / name).is_file()
    ]


def files_read(file: Path, compilation: Compilation) -> list[Path]:
    """The file, and every header that it reaches through quoted includes."""
    found = [ROOT / file]
    for reached in found:
        for header in direct_includes(reached, compilation.include_dirs):
            if (resolved := Path(os.path.normpath(header))) not in found:
                found.append(resolved)
    return found


@functools.cache
def settings() -> bytes:
    version = subprocess.check_output(["clang-tidy", "--version"])
    return version + (ROOT / ".clang-tidy").read_bytes() + Path(__file__).read_bytes()


def fingerprint(file: Path, compilation: Compilation) -> str:
    digest = hashlib.sha256(settings() + repr((file, compilation.flags)).encode())
    for path in files_read(file, compilation):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def check(file: Path, compilation: Compilation) -> bool:
    record = PASSED / fingerprint(file, compilation)
    if record.exists():
        return True
    if file.suffix == ".c":
        flags = [flag for flag in compilation.flags if "++" not in flag]
    else:
        flags = ["-xc++", "-std=c++20", *compilation.flags]
    for directory in compilation.include_dirs:
        is_ours = not directory.startswith(("/", "external/", "bazel-out/"))
        flags += ["-I" if is_ours else "-isystem", str(locate(directory))]

    command = ["clang-tidy", "--quiet", str(file), "--", "-w", *flags]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + WARNING_COUNT.sub("", result.stderr), end="", flush=True)
        return False
    record.touch()
    return True


def passes(files: list[Path]) -> bool:
    if not files:
        return True
    try:
        known = bazel_compilations()
        build_prerequisites(known.values())
    except subprocess.CalledProcessError:
        print("clang-tidy: Bazel could not supply the flags and generated headers")
        return False

    for joined in [source for source in known if source.name.endswith(JOINED)]:
        known[as_includes(joined)] = known.pop(joined)
    wanted = {ROOT / file for file in files if file.suffix != ".h"}
    work = {file: c for file, c in known.items() if wanted.intersection(files_read(file, c))}
    covered = {path for file, compilation in work.items() for path in files_read(file, compilation)}
    for header in (file for file in files if ROOT / file not in covered):
        includers = (c for source, c in known.items() if ROOT / header in files_read(source, c))
        work[header] = next(includers, Compilation())

    print(f"clang-tidy: {len(work)} files", flush=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, work.keys(), work.values())).count(False)
    if failures:
        print(f"clang-tidy: {failures} of {len(work)} files failed")
    return failures == 0
