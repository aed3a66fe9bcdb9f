"""emx-onnx-cgen, the rival generator. Its C is built as a shared library and called by ctypes."""

import ctypes
import functools
import hashlib
import os
import sys
import tempfile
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

    def build(self, case: Case) -> None:
        self._built(case)

    def _built(self, case: Case) -> Path:
        """A folder that holds model.so, or refusal.txt."""
        model = case.with_fixed_shapes()  # so that the generated function takes only pointers
        key = hashlib.sha256(model + repr((self.version(), COMPILER)).encode()).hexdigest()
        if (CACHE / key).exists():
            return CACHE / key

        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
            folder = Path(temporary) / "build"
            folder.mkdir()
            (folder / "model.onnx").write_bytes(model)
            try:
                generator = Path(sys.executable).parent / self.package
                run_command(generator, "compile", "--color=never", "model.onnx", cwd=folder)
                run_command(*COMPILER, "model.c", "-o", "model.so", "-lm", cwd=folder)
            except RefusalError as error:
                (folder / "refusal.txt").write_text(str(error))
            (folder / "model.onnx").unlink()
            with suppress(OSError):  # Another run has just built the same.
                folder.rename(CACHE / key)
        return CACHE / key

    def load(self, case: Case) -> Loaded:
        folder = self._built(case)
        if (folder / "refusal.txt").exists():
            raise RefusalError((folder / "refusal.txt").read_text())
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
