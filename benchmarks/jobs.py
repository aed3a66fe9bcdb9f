"""Cases that are many calls of one session, each with other shapes than the last."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from benchmarks.case import Array, Case
from benchmarks.hub import LEEWAY

KIND = "job"
PAST, PRESENT = "past_key_values.", "present."

# Runs the model, which carries its own cache, and gives its first output.
Call = Callable[[dict[str, Array]], Array]


class Job(Case, ABC):
    """Its `expected` results are ONNX Runtime's, which whoever makes it fills in."""

    @property
    def kind(self) -> str:
        return KIND

    @functools.cached_property
    def empty_cache(self) -> dict[str, Array]:
        return {name: value for name, value in self.inputs.items() if name.startswith(PAST)}

    @functools.cached_property
    def expected(self) -> list[Array]:
        return []

    @abstractmethod
    def results(self, call: Call) -> Iterator[Array]: ...


class Decoding(Job):
    """Greedy tokens after the case's prompt."""

    TOKENS = 256

    def results(self, call: Call) -> Iterator[Array]:
        feeds = {name: x for name, x in self.inputs.items() if name not in self.empty_cache}
        prompt = feeds["input_ids"].size
        for step, position in enumerate(range(prompt, prompt + self.TOKENS)):
            token = call(feeds)[:, -1:].argmax(-1)
            yield token
            following = {
                # Every engine reads the same text, so that a wrong token is counted once.
                "input_ids": self.expected[step] if self.expected else token,
                "position_ids": np.array([[position]]),
                "attention_mask": np.ones((1, position + 1), np.int64),
            }
            feeds = {name: following.get(name, value) for name, value in feeds.items()}


class RoundedDecoding(Decoding):
    """Activations are rounded to bytes, so a float's last bit can decide between close tokens."""

    LEAST_AGREEMENT = 0.9

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        agreement = np.mean(np.equal(outputs, self.expected))
        return None if agreement >= self.LEAST_AGREEMENT else f"{agreement:.0%} of the tokens agree"


class Sentences(Job):
    """The case's tokens, repeated or cut to each length, in a random order."""

    lengths: ClassVar[range] = range(3, 203)
    leeway: ClassVar[float] = 0

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        return super().mismatch(outputs, atol + self.leeway)

    def results(self, call: Call) -> Iterator[Array]:
        for length in np.random.default_rng(0).permutation(self.lengths):
            yield call(
                {name: self.resized(name, value, length) for name, value in self.inputs.items()}
            )

    @staticmethod
    def resized(name: str, value: Array, length: int) -> Array:
        if name.endswith("_lengths"):
            return np.array([length])
        return np.resize(value, (1, length)) if value.ndim == 2 else value


class HalfSentences(Sentences):
    leeway = 2**-9  # Runtimes round to float16 at different places, and differ by about 2^-10.


class Utterances(Sentences):
    lengths = range(20, 140, 6)
    leeway = LEEWAY * 1e-4  # ONNX Runtime's own optimizations move its waveforms by 1e-4.


GROUPS: dict[str, dict[str, type[Job]]] = {
    "decoding": {
        **dict.fromkeys(("whisper_decoder", "distilgpt2", "smollm2", "smollm2_q4"), Decoding),
        "smollm2_q4_bytes": RoundedDecoding,
    },
    "lengths": {"minilm": Sentences, "minilm_f16": HalfSentences, "piper": Utterances},
}
