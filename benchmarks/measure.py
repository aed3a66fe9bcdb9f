"""Checks every engine's outputs on a case, then times the engines in turns."""

import statistics
from contextlib import ExitStack
from dataclasses import dataclass, field

from benchmarks.case import Case
from benchmarks.engine import Engine, RefusalError, Timing

# An engine whose single call takes this long is timed in one round only.
SLOW_CALL_US = 1e6


@dataclass
class Result:
    status: str = "ok"  # or "refused", "wrong", or "-" for a kind of case that it does not take
    reason: str = ""
    rounds: list[Timing] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return self.status in ("refused", "wrong")

    def median(self, figure: str) -> float | None:
        """One of Timing's figures, over the rounds."""
        values = [value for r in self.rounds if (value := getattr(r, figure)) is not None]
        return statistics.median(values) if values else None


def measure(
    case: Case, engines: list[Engine], rounds: int, seconds: float, atol: float
) -> dict[str, Result]:
    results = {engine.name: Result("ok" if engine.takes(case) else "-") for engine in engines}
    with ExitStack() as stack:
        trials = {}
        for engine in (engine for engine in engines if engine.takes(case)):
            try:
                own = engine.case_for(case)
                trials[engine.name] = trial = stack.enter_context(engine.start(own))
                if difference := own.mismatch(trial.outputs, atol):
                    results[engine.name] = Result("wrong", difference)
            except RefusalError as error:
                results[engine.name] = Result("refused", str(error))

        # Short turns spread a machine's slow moments over all the engines.
        for _ in range(rounds):
            for name, trial in trials.items():
                result = results[name]
                if result.status != "ok" or (result.median("median_us") or 0) > SLOW_CALL_US:
                    continue
                try:
                    result.rounds.append(trial.time(seconds))
                except RefusalError as error:
                    results[name] = Result("refused", str(error))
    return results
