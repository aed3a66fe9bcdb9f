"""nnc's two backends, driven through its command line."""

import functools
import json
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.case import Array, Case, read_tensors
from benchmarks.engine import Engine, RefusalError, Timing, Trial, run_command


class Interpreter(Engine):
    name = "nnc"
    backend = "interpreter"
    kinds: tuple[str, ...] = (".onnx", ".tflite", "gradients", "quantized", "int8")

    def __init__(self, threads: int, binary: Path, flags: str) -> None:
        super().__init__(threads)
        self.binary = binary.resolve(strict=True)
        self.flags = shlex.split(flags)

    def version(self) -> str:
        return " ".join([run_command(self.binary, "--version").split()[-1], *self.flags])

    def _call(self, command: str, case: Case, *flags: str) -> str:
        common = ["--backend", self.backend, "--threads", str(self.threads), *self.flags]
        inputs = [str(case.model), "--input-dir", str(case.data_dir), *case.flags]
        return run_command(self.binary, command, *inputs, *common, *flags)

    def _outputs(self, case: Case) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            self._call("run", case, "-o", folder, "--format", "pb")
            return read_tensors(Path(folder), "output")

    def _bench(self, case: Case, seconds: float) -> dict[str, float]:
        report: dict[str, float] = json.loads(
            self._call("bench", case, "--seconds", str(seconds), "--json")
        )
        return report

    @functools.cached_property
    def _start_up_mib(self) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return self._bench(Case.trivial(Path(folder)), 0.01)["memory_mib"]

    def _time(self, case: Case, seconds: float) -> Timing:
        report = self._bench(case, seconds)
        if isinstance(self, GeneratedCode):
            return Timing(report["median_us"], report["p99_us"], None, None)
        memory_mib = max(report["memory_mib"] - self._start_up_mib, 0)
        return Timing(report["median_us"], report["p99_us"], report["load_ms"], memory_mib)

    @contextmanager
    def start(self, case: Case) -> Iterator[Trial]:
        yield Trial(self._outputs(case), lambda seconds: self._time(case, seconds))


class GeneratedCode(Interpreter):
    name = "nnc-cpp"
    backend = "cpp"

    def build(self, case: Case) -> None:
        with suppress(RefusalError):  # start() meets it again, and reports it.
            self._outputs(case)
