"""emx-onnx-cgen, the rival generator. Its C is built as a shared library and called by ctypes."""

import ctypes
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.case import Array, Case
from benchmarks.engine import Loaded, Peer, RefusalError, run_command

CACHE = Path.home() / ".cache/nnc/emx"
COMPILER = ("cc", "-O3", "-march=native", "-shared", "-fPIC", "-fno-semantic-interposition", "-w")


class Emx(Peer):
    name = "emx"
    package = "emx-onnx-cgen"
    loads_at_run_time = False

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.built: dict[Path, Path | RefusalError] = {}

    def build(self, case: Case) -> None:
        try:
            self.built[case.folder] = self._compile(case.with_fixed_shapes())
        except RefusalError as error:
            self.built[case.folder] = error

    def _compile(self, model: bytes) -> Path:
        """A folder with model.so. With fixed shapes, its function takes only pointers."""
        key = hashlib.sha256(model + repr((self.version(), COMPILER)).encode()).hexdigest()
        if (CACHE / key).exists():
            return CACHE / key

        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
            folder = Path(temporary) / "build"
            folder.mkdir()
            (folder / "model.onnx").write_bytes(model)
            generator = Path(sys.executable).parent / self.package
            run_command(generator, "compile", "--color=never", "model.onnx", cwd=folder)
            run_command(*COMPILER, "model.c", "-o", "model.so", "-lm", cwd=folder)
            (folder / "model.onnx").unlink()
            with suppress(OSError):  # Another run has just built the same.
                folder.rename(CACHE / key)
        return CACHE / key

    def load(self, case: Case) -> Loaded:
        folder = self.built[case.folder]
        if isinstance(folder, RefusalError):
            raise folder
        library = ctypes.CDLL(str(folder / "model.so"))
        library.model_load.restype = ctypes.c_bool
        if not library.model_load(os.fsencode(folder / "model.bin")):
            raise RefusalError("cannot load its weights")

        results = [np.zeros_like(expected) for expected in case.expected]
        pointers = [a.ctypes.data_as(ctypes.c_void_p) for a in [*case.inputs.values(), *results]]
        run = functools.partial(library.model, *pointers)

        def outputs() -> list[Array]:
            run()
            return results

        return Loaded(run, outputs)

    def idle_call(self, case: Case) -> Callable[[], object]:
        """A C function that ignores as many pointers."""
        pointers = [ctypes.c_void_p() for _ in [*case.inputs, *case.expected]]
        return functools.partial(ctypes.CDLL(None).getpagesize, *pointers)
