"""Writes a model of each script for the fuzzer.

Usage: python -m tests.openvino_ir.write_seeds FOLDER
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.openvino_ir import scripts
from tests.openvino_ir.script import save, with_openvino

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in scripts.SCRIPTS:
            for seed in range(2):
                path = save(with_openvino(name, seed)[1], Path(scratch))
                parts = (
                    re.sub(rb"\n\t*", b"", path.read_bytes()),
                    path.with_suffix(".bin").read_bytes(),
                )
                # The last 8 bytes pick the options.
                (folder / f"{name}-{seed}").write_bytes(b"\0weights\0".join(parts) + bytes(8))
