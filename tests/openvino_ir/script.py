"""Runs a script with either set of builders. The same seed gives the same graph and data."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openvino

# Each gets the builders and a Draw, and gives the model's outputs.
SCRIPTS: dict[str, Callable[..., Any]] = {}
OTHER_OPSETS: set[str] = set()  # scripts that only OpenVINO's builders can run


def script(function=None, *, name=None, other_opsets=False):
    if function is None:
        return lambda function: script(function, name=name, other_opsets=other_opsets)
    SCRIPTS[name or function.__name__] = function
    if other_opsets:
        OTHER_OPSETS.add(name or function.__name__)
    return function


class Draw:
    def __init__(self, name: str, seed: int, builders: Any, model_class: Any) -> None:
        self.ops = builders
        self.Model = model_class
        self._random = random.Random(f"{name} {seed}")
        self._numbers = np.random.default_rng(self._random.getrandbits(32))
        self.parameters: list[Any] = []
        self.sinks: list[Any] = []
        self.feed: dict[str, np.ndarray] = {}
        self.outputs: list[Any] = []
        made = SCRIPTS[name](builders, self)
        for each in made if isinstance(made, list) else [made]:
            self.outputs += each.outputs() if hasattr(each, "outputs") else [each]

    def pick(self, *choices):
        return self._random.choice(choices)

    def flag(self):
        return self.pick(False, True)

    def size(self, least=1, most=4):
        return self._random.randint(least, most)

    def sizes(self, count, least=1, most=4):
        return [self.size(least, most) for _ in range(count)]

    def axis(self, rank):
        return self.size(-rank, rank - 1)

    def axes(self, rank, count=None):
        return self._random.sample(range(rank), count or self.size(1, rank))

    def array(self, shape, dtype=np.float32, low=-2, high=2):
        if np.issubdtype(dtype, np.floating):
            return np.asarray(self._numbers.uniform(low, high, shape), dtype)
        return np.asarray(self._numbers.integers(0 if dtype is bool else low, high, shape), dtype)

    def given(self, values, open_axes=()):
        name = f"x{len(self.feed)}"
        shape = [-1 if axis in open_axes else size for axis, size in enumerate(values.shape)]
        self.parameters.append(self.ops.parameter(shape, values.dtype, name=name))
        self.feed[name] = values
        return self.parameters[-1]

    def input(self, shape, dtype=np.float32, low=-2, high=2, open_axes=()):
        return self.given(self.array(shape, dtype, low, high), open_axes)


def with_openvino(name: str, seed: int) -> tuple[Draw, Any]:
    draw = Draw(name, seed, openvino.opset13, openvino.Model)
    results = [openvino.opset13.result(output) for output in draw.outputs]
    return draw, openvino.Model(results, draw.sinks, draw.parameters)


def save(model: Any, folder: Path) -> Path:
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"
