"""Runs the benchmark as on a processor without AVX-512. ONNX Runtime has no setting for that."""

import ctypes
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path


def hide_avx512() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("hide_avx512.cc"), f"{folder}/hide.so"
        subprocess.run(["c++", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
        hide = ctypes.CDLL(library).hide_avx512
    hide.restype = ctypes.c_bool
    if not hide():
        sys.exit("this system cannot hide features: /proc/cpuinfo lacks cpuid_fault")


if __name__ == "__main__":
    hide_avx512()  # Before any peer is imported, and asks.
    sys.argv.insert(1, "--nnc-flags=--isa avx2")  # A new program sees the real processor.
    runpy.run_module("benchmarks", run_name="__main__")
