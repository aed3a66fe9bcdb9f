"""Checks the project's C++ and Python, or with --format rewrites them in the project's format."""

import argparse
import subprocess
import sys
from pathlib import Path

from tools import tidy
from tools.workspace import ROOT


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [Path(name) for name in sorted(set(names)) if (ROOT / name).is_file()]


def passes(command: str, files: list[Path]) -> bool:
    if not files:
        return True
    print(f"{command}: {len(files)} files", flush=True)
    return subprocess.call([*command.split(), *files], cwd=ROOT) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="from the checkout; all by default")
    parser.add_argument("--format", action="store_true")
    args = parser.parse_args()
    for file in args.files:
        if not (ROOT / file).is_file():
            parser.error(f"no such file: {file}")

    files = args.files or project_files()
    cpp = [file for file in files if file.suffix in (".c", ".cc", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    if args.format:
        results = [
            passes("clang-format -i", cpp),
            passes("ruff check --quiet --select=I --fix", python),
            passes("ruff format --quiet", python),
        ]
    else:
        results = [
            passes("clang-format --dry-run --Werror", cpp),
            passes("ruff format --quiet --diff", python),
            passes("ruff check --quiet", python),
            passes("mypy --no-error-summary", [f for f in python if f.parts[0] != "tests"]),
            tidy.passes(cpp),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
