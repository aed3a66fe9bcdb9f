"""PyTorch, the peer for gradients. It has an environment of its own, made on first use."""

import asyncio
import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import rattler

from benchmarks.case import Array, Case
from benchmarks.engine import Engine, RefusalError, Timing, Trial

# From conda-forge. PyPI's build brings gigabytes of CUDA, and Debian's is years older.
PACKAGES = ["pytorch 2.10.0.* cpu_mkl*", "mkl 2025.3.1.*", "numpy 2.5.4.*", "python 3.12.15.*"]
# Freed tensors stay in the process, which spares each call its page faults.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


async def install(prefix: Path) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)


def python_with_pytorch() -> Path:
    if chosen := os.environ.get("NNC_PYTORCH_PYTHON"):
        return Path(chosen)
    digest = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:16]
    prefix = Path.home() / ".cache/nnc/pytorch" / digest
    if not (prefix / "complete").exists():
        print(f"Installing PyTorch into {prefix}", file=sys.stderr)
        asyncio.run(install(prefix))
        (prefix / "complete").touch()
    return prefix / "bin/python"


@functools.cache
def worker() -> subprocess.Popen[str]:
    """It ends with this process, which holds its input open."""
    return subprocess.Popen(
        [python_with_pytorch(), "-I", Path(__file__).with_name("pytorch_worker.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | ALLOCATOR,
    )


def ask(*request: object) -> Any:  # noqa: ANN401
    process = worker()
    print(json.dumps(request), file=process.stdin, flush=True)
    if process.stdout and (answer := process.stdout.readline()):
        return json.loads(answer)
    worker.cache_clear()
    raise RefusalError("crashed")


def outputs_of(method: str, case: Case, *arguments: object) -> list[Array]:
    """Y and the gradients of X, W, R and B, for a model of one recurrent layer."""
    graph = onnx.load(case.model).graph
    tensors: dict[str, Any] = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    tensors |= zip(("X", "Y_grad"), case.input_values, strict=True)
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = f"{folder}/inputs.npz", f"{folder}/outputs.npz"
        np.savez(inputs, **tensors)
        ask(method, graph.node[0].op_type, inputs, outputs, *arguments)
        with np.load(outputs) as saved:
            return list(saved.values())


class PyTorch(Engine):
    name = "pytorch"
    kinds = ("gradients",)

    def version(self) -> str:
        return str(ask("version"))

    @contextmanager
    def start(self, case: Case) -> Iterator[Trial]:
        def time(seconds: float) -> Timing:
            median_us, p99_us = ask("time", seconds)
            return Timing(median_us, p99_us, None, None)

        yield Trial(outputs_of("load", case, self.threads), time)
