"""What the benchmark asks of an engine, and the worker process that hosts a peer's library."""

import ctypes
import multiprocessing
import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import metadata
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Array, Case

PATIENCE_SECONDS = 300
WARM_UP_SHARE = 0.1  # of each turn, as in `nnc bench`
MOST_CREDITED_SHARE = 0.9  # of a call, since a slow moment can make an idle one seem the longer


class RefusalError(Exception):
    """The engine cannot load or run the model."""


@dataclass(frozen=True)
class Timing:
    median_us: float
    p99_us: float
    load_ms: float | None  # None where the model is compiled ahead of time
    memory_mib: float | None  # what loading and one call add to the peak resident size


@dataclass(frozen=True)
class Trial:
    """One engine, ready to run one case."""

    outputs: list[Array]
    time: Callable[[float], Timing]  # runs for about that many seconds


class Engine(ABC):
    name: str
    kinds: tuple[str, ...] = (".onnx",)  # of the cases that it takes

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @abstractmethod
    def version(self) -> str: ...

    def takes(self, case: Case) -> bool:
        return case.kind in self.kinds

    def case_for(self, case: Case) -> Case:
        """What it runs in the row of this case."""
        return case

    def build(self, case: Case) -> None:  # noqa: B027
        """Prepares files ahead of time. It is not timed, so several builds may run at once."""

    @abstractmethod
    def start(self, case: Case) -> AbstractContextManager[Trial]: ...


def run_command(*command: str | Path, cwd: Path | None = None) -> str:
    """Returns the command's output. If it fails, that is the engine's refusal."""
    try:
        result = subprocess.run(
            command, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise RefusalError(f"no answer in {PATIENCE_SECONDS} s") from error
    if result.returncode != 0:
        last_line = result.stdout.strip().rpartition("\n")[2]
        raise RefusalError(result.stderr.strip() or last_line or f"exit status {result.returncode}")
    return result.stdout


@dataclass(frozen=True)
class Loaded:
    """A model in a peer's library, with its inputs bound so that a call costs Python little."""

    run: Callable[[], object]
    outputs: Callable[[], list[Array]]  # copies the results of a run


class Peer(Engine):
    """An engine called from Python, in a process of its own so that a crash costs one result."""

    package: str
    loads_at_run_time = True

    def version(self) -> str:
        return metadata.version(self.package)

    def start_up(self) -> None:
        """Does what the library does once in a process, so that no model is charged for it."""

    @abstractmethod
    def load(self, case: Case) -> Loaded: ...

    @abstractmethod
    def idle_call(self, case: Case) -> Callable[[], object]:
        """A call like the case's that computes nothing. Its time is Python's, and is taken off."""

    @contextmanager
    def start(self, case: Case) -> Iterator[Trial]:
        with worker(lambda pipe: self._serve(case, pipe)) as pipe:

            def time_in_worker(seconds: float) -> Timing:
                pipe.send(seconds)
                timing: Timing = receive(pipe, seconds + PATIENCE_SECONDS)
                return timing

            yield Trial(receive(pipe), time_in_worker)

    def _serve(self, case: Case, pipe: Connection) -> None:
        self.start_up()
        mib_before = restart_peak_mib()
        start = time.perf_counter()
        loaded = self.load(case)
        load_ms = (time.perf_counter() - start) * 1e3 if self.loads_at_run_time else None
        loaded.run()
        memory_mib = peak_mib() - mib_before if self.loads_at_run_time else None
        idle_call = self.idle_call(case)
        idle_call()  # The first call is a slow one.
        pipe.send(loaded.outputs())
        while True:
            seconds = pipe.recv()
            _call_times_us(loaded.run, seconds * WARM_UP_SHARE)
            times = _call_times_us(loaded.run, seconds)
            idle = np.median(_call_times_us(idle_call, seconds * WARM_UP_SHARE))
            times -= min(idle, MOST_CREDITED_SHARE * np.median(times))
            median, p99 = np.percentile(times, [50, 99])
            pipe.send(Timing(float(median), float(p99), load_ms, memory_mib))


@contextmanager
def worker(serve: Callable[[Connection], None]) -> Iterator[Connection]:
    """Runs `serve` in a fork, and gives the other end of its pipe. An error there is a refusal."""
    ours, theirs = multiprocessing.Pipe()

    def main() -> None:
        os.dup2(2, 1)  # A library's chatter stays out of the tables.
        try:
            serve(theirs)
        except Exception as error:
            theirs.send(RefusalError(str(error)))

    process = multiprocessing.get_context("fork").Process(target=main, daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def receive(pipe: Connection, seconds: float = PATIENCE_SECONDS) -> Any:  # noqa: ANN401
    if not pipe.poll(seconds):
        raise RefusalError(f"no answer in {seconds:.0f} s")
    try:
        answer = pipe.recv()
    except EOFError as error:
        raise RefusalError("crashed") from error
    if isinstance(answer, RefusalError):
        raise answer
    return answer


def peak_mib() -> float:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index("VmHWM:") + 1]) / 1024


def restart_peak_mib() -> float:
    """Returns free memory to the system, as a new process has none, and counts from there."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_mib()


def _call_times_us(run: Callable[[], object], seconds: float) -> Array:
    marks = [time.perf_counter()]
    deadline = marks[0] + seconds
    while marks[-1] <= deadline:
        run()
        marks.append(time.perf_counter())
    return np.diff(marks) * 1e6
