"""Gathers the licences of what nnc's binaries hold or link, for a package that carries them.

Usage: python3 -m tools.licenses FOLDER BINARY...
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.workspace import ROOT

# Compiled in from Bazel's repositories, and from Debian's packages.
REPOSITORIES = {
    "onnx": "onnx-*.dist-info/licenses/*",
    "nanobind": "nanobind-*.dist-info/licenses/LICENSE",
    "numpy": "numpy-*.dist-info/licenses/LICENSE.txt",
}
ROBIN_MAP = "nanobind/nanobind/ext/robin_map/include/tsl/robin_map.h"
COMPILED_IN = [
    "libcli11-dev",
    "libflatbuffers-dev",
    "libfmt-dev",
    "libopenblas-dev",
    "libprotobuf-dev",
    "libpugixml-dev",
    "libxxhash-dev",
    "nlohmann-json3-dev",
]
# Every system has its own, so no package carries these.
SYSTEM = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so")
COMMON_LICENSE = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def linked_packages(binaries: list[Path]) -> set[str]:
    if shutil.which("dpkg-query") is None:
        return set()
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    libraries = {Path(path).resolve() for path in re.findall(r"=> (/\S+)", listing)}
    patterns = [f"*/{library.name}" for library in libraries if not SYSTEM.match(library.name)]
    search = ["dpkg-query", "--search", *patterns]
    owners = subprocess.run(search, capture_output=True, text=True, check=False).stdout
    return {line.partition(":")[0] for line in owners.splitlines()}


def copy_for(binaries: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    external = (ROOT / "bazel-out").resolve().parents[2] / "external"
    for name, pattern in REPOSITORIES.items():
        for file in (external / name).glob(pattern):
            shutil.copyfile(file, folder / f"{name}.{file.name}")
    if (header := external / ROBIN_MAP).exists():
        (folder / "robin_map.LICENSE").write_text(header.read_text().partition("*/")[0] + "*/\n")

    for package in linked_packages(binaries).union(COMPILED_IN):
        notice = Path("/usr/share/doc", package, "copyright")
        if not notice.exists():
            print(f"warning: found no licence for {package}", file=sys.stderr)
            continue
        shutil.copyfile(notice, folder / f"{package}.copyright")
        for text in map(Path, COMMON_LICENSE.findall(notice.read_text(errors="replace"))):
            if text.exists():
                shutil.copyfile(text, folder / text.name)


if __name__ == "__main__":
    copy_for([Path(argument) for argument in sys.argv[2:]], Path(sys.argv[1]))
