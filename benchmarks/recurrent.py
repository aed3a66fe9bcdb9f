"""One-node LSTM, GRU and RNN models with constant weights, over a grid of sizes."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks.case import Array, Case

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}

# (hidden size, batch). The input is as wide as the hidden state.
SIZES = [
    *[(hidden, 1) for hidden in (16, 32, 64, 128, 256, 512)],
    *[(16, 32), (64, 8), (256, 4), (512, 32)],
]
WIDE_SIZES = [(24, 3), (50, 1), (100, 7), (128, 64), (257, 2), (333, 17), (1024, 1), (1024, 64)]

# Large layers take fewer steps, which keeps the slowest engines' calls to seconds.
LONG_SEQUENCE = 100
SHORT_SEQUENCE = 25
LARGE_STATE = 4096


@dataclass(frozen=True)
class Layer:
    op: str
    hidden: int
    batch: int

    @property
    def steps(self) -> int:
        return SHORT_SEQUENCE if self.hidden * self.batch >= LARGE_STATE else LONG_SEQUENCE

    @property
    def name(self) -> str:
        return f"{self.op.lower()}_h{self.hidden}_b{self.batch}_t{self.steps}"

    def write(self, parent: Path) -> Case:
        random = np.random.default_rng(0)
        rows = GATES[self.op] * self.hidden

        def weight(name: str, *shape: int) -> onnx.TensorProto:
            bound = self.hidden**-0.5
            values = random.uniform(-bound, bound, shape).astype(np.float32)
            return onnx.numpy_helper.from_array(values, name)

        def declare(name: str, *shape: int) -> onnx.ValueInfoProto:
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        # PyTorch exports its GRU with this attribute, so most GRUs in the wild have it.
        attributes = {"linear_before_reset": 1} if self.op == "GRU" else {}
        node = onnx.helper.make_node(
            self.op, ["X", "W", "R", "B"], ["Y"], hidden_size=self.hidden, **attributes
        )
        x: Array = random.standard_normal((self.steps, self.batch, self.hidden), np.float32)
        graph = onnx.helper.make_graph(
            [node],
            self.name,
            [declare("X", *x.shape)],
            [declare("Y", self.steps, 1, self.batch, self.hidden)],
            [
                weight("W", 1, rows, self.hidden),
                weight("R", 1, rows, self.hidden),
                weight("B", 1, 2 * rows),
            ],
        )
        opsets = [onnx.helper.make_opsetid("", 14)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return Case.write(parent / self.name, model.SerializeToString(), {"X": x})


def layers(sizes: list[tuple[int, int]]) -> list[Layer]:
    return [Layer(op, *size) for op, size in itertools.product(GATES, sorted(sizes))]
