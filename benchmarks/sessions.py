"""The engines for jobs. A turn is a whole job in a new process, so first calls always count."""

import shlex
import tempfile
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime

from benchmarks import jobs
from benchmarks.case import Array, Case
from benchmarks.engine import Engine, Timing, Trial, peak_mib, receive, restart_peak_mib, worker

T = TypeVar("T")
CACHE_BOUND = 448  # Whisper's, which is the least


class Clock:
    """Holds the time of each call into a library, and so none of the Python around it."""

    def __init__(self) -> None:
        self.times_us: list[float] = []

    def time(self, function: Callable[..., T], *arguments: object) -> T:
        start = time.perf_counter()
        result = function(*arguments)
        self.times_us.append((time.perf_counter() - start) * 1e6)
        return result


class JobEngine(Engine):
    kinds = (jobs.KIND,)

    @abstractmethod
    def load(self, model: Path, empty_cache: dict[str, Array], clock: Clock) -> jobs.Call: ...

    def results(self, job: jobs.Job) -> list[Array]:
        def results() -> list[Array]:
            return list(job.results(self.load(job.model, job.empty_cache, Clock())))

        with worker(lambda pipe: pipe.send(results())) as pipe:
            return list(receive(pipe))

    def _timing(self, job: jobs.Job) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            trivial = Case.trivial(Path(folder))
            self.load(trivial.model, {}, Clock())(trivial.inputs)
        mib_before, loading, calls = restart_peak_mib(), Clock(), Clock()
        for _ in job.results(loading.time(self.load, job.model, job.empty_cache, calls)):
            pass
        # The mean stands for the median, which would hide the slow calls.
        mean, p99 = np.mean(calls.times_us), np.percentile(calls.times_us, 99)
        return Timing(float(mean), float(p99), loading.times_us[0] / 1e3, peak_mib() - mib_before)

    @contextmanager
    def start(self, case: Case) -> Iterator[Trial]:
        assert isinstance(case, jobs.Job)

        def turn(_seconds: float) -> Timing:
            with worker(lambda pipe: pipe.send(self._timing(case))) as pipe:
                timing: Timing = receive(pipe)
                return timing

        yield Trial(self.results(case), turn)


class OnnxRuntime(JobEngine):
    """Its cache stays in its own tensors, and binding them is not timed."""

    name = "onnxruntime-session"

    def version(self) -> str:
        return metadata.version("onnxruntime")

    def load(self, model: Path, empty_cache: dict[str, Array], clock: Clock) -> jobs.Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        outputs = [port.name for port in session.get_outputs()]
        cache = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v) for k, v in empty_cache.items()}

        def call(feeds: dict[str, Array]) -> Array:
            binding = session.io_binding()
            for name, value in feeds.items():
                binding.bind_cpu_input(name, value)
            for name, value in cache.items():
                binding.bind_ortvalue_input(name, value)
            for name in outputs:
                binding.bind_output(name)
            clock.time(session.run_with_iobinding, binding)
            results = dict(zip(outputs, binding.get_outputs(), strict=True))
            cache.update({name: results[name.replace(jobs.PAST, jobs.PRESENT)] for name in cache})
            return np.array(results[outputs[0]].numpy())

        return call


class Nnc(JobEngine):
    """The installed wheel. Of --nnc-flags it takes those with a value, such as --isa avx2."""

    name = "nnc-session"

    def __init__(self, threads: int, _binary: Path, flags: str) -> None:
        super().__init__(threads)
        words = shlex.split(flags)
        names = [word.lstrip("-").replace("-", "_") for word in words[::2]]
        self.options: dict[str, Any] = dict(zip(names, words[1::2], strict=True))

    def version(self) -> str:
        import nnc

        return nnc.__version__

    def load(self, model: Path, empty_cache: dict[str, Array], clock: Clock) -> jobs.Call:
        import nnc

        session = nnc.InferenceSession(model, threads=self.threads, **self.options)
        run = session.run
        if empty_cache:
            states = {f"{jobs.PAST}*": f"{jobs.PRESENT}*"}
            run = session.stream(states=states, dims={"past_sequence_length": (0, CACHE_BOUND)}).run
        return lambda feeds: clock.time(run, None, feeds)[0]


def with_expected(job: jobs.Job) -> Case:
    _ = job.empty_cache  # This reads the whole model, which no engine's memory should be charged.
    job.expected = OnnxRuntime(threads=1).results(job)
    return job
