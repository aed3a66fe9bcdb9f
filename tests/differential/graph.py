"""A random graph under construction. ONNX Runtime computes each node as it is added."""

import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

Array = npt.NDArray[Any]
T = TypeVar("T")

DATA_SETS = 2
# The named dimensions and their bounds. Each has its own length in each data set.
SYMBOLS = {"N": 3, "T": 20}
# These are given lengths that broadcast with some value's, and may be 0.
MEETING_SYMBOLS = {"U": 20, "V": 20}
# Around the widths of vectors and register tiles.
LENGTHS = (1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 33, 48, 65)
MOST_ELEMENTS = 40_000
# Larger values would hide rounding errors that are above the absolute tolerance.
LARGEST_VALUE = 30
# These round nothing, so both runtimes agree on their results bit for bit.
EXACT_OPERATORS = frozenset(
    """Abs Ceil Clip Compress Concat DepthToSpace Expand Flatten Floor Gather GatherElements
    GatherND Identity Max MaxPool Min Neg Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Round
    Sign Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where""".split()  # noqa: SIM905
)
# ONNX Runtime runs these only on weights that it sees when it loads the model.
NEED_WEIGHTS = (
    "EmbedLayerNormalization",
    "GatherBlockQuantized",
    "MatMulNBits",
    "QEmbedLayerNormalization",
)
IR_VERSION = 10
ML_DOMAIN = "ai.onnx.ml"
MICROSOFT_DOMAIN = "com.microsoft"
FATAL_ONLY = 4
# What is noted of a node, for the coverage floor.
EMPTY = "an empty operand"
ONE_BROADCASTS = "a size that is 1 at run time broadcasts"
ONE_MEETS_NONE = "sizes of 1 and 0 meet at run time"
ONE_SQUEEZES = "a size that is 1 at run time is squeezed"

onnxruntime.set_default_logger_severity(FATAL_ONLY)


class Unsuitable(Exception):
    """A step does not apply to this value, or its result would be a poor test."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


@dataclass(eq=False)
class Value:
    name: str
    samples: list[Array]  # one for each data set
    exact: bool = True  # whether a function with jumps may take it

    @property
    def shape(self) -> list[int]:
        return list(self.samples[0].shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_empty(self) -> bool:
        """In any data set."""
        return any(sample.size == 0 for sample in self.samples)

    def is_fixed(self, axis: int) -> bool:
        return all(sample.shape[axis] == self.shape[axis] for sample in self.samples)

    def length(self, axis: int) -> int:
        """The length of an axis that has the same in every data set."""
        require(-self.rank <= axis < self.rank and self.is_fixed(axis))
        return self.shape[axis]

    def shortest(self, axis: int) -> int:
        return int(min(sample.shape[axis] for sample in self.samples))


def declare(name: str, like: Array, shape: Sequence[int | str] | None = None) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(like.dtype), shape)


def names_read(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    """By these nodes and their subgraphs."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *(names_read(attribute.g.node) for attribute in node.attribute))
    return names


class Graph(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.pick(18, 19, 20, 21, 22, 23, 24, 24, 24)
        self.sizes = [
            {name: self.randint(1, bound) for name, bound in SYMBOLS.items()}
            for _ in range(DATA_SETS)
        ]
        self.inputs: dict[Value, list[int | str]] = {}
        self.constants: list[Value] = []
        self.nodes: list[onnx.NodeProto] = []
        self.count = 0

    # ---- Choices

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def pick(self, *choices: T) -> T:
        return self.choice(choices)

    def length(self, most: int = max(LENGTHS)) -> int:
        return self.choice([length for length in LENGTHS if length <= most])

    def axis(self, x: Value) -> int:
        require(x.rank > 0)
        return self.randrange(-x.rank, x.rank)

    def axes(self, x: Value) -> list[int]:
        require(x.rank > 0)
        chosen = self.sample(range(x.rank), self.randint(1, x.rank))
        return [axis - self.pick(0, x.rank) for axis in chosen]

    def reals(self, shape: Sequence[int], scale: float = 1) -> Array:
        require(np.prod(shape) <= 4 * MOST_ELEMENTS)
        return np.asarray(self.numbers.uniform(-scale, scale, shape), np.float32)

    # ---- Values

    def fresh_name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def input(self, dims: Sequence[int | str]) -> Value:
        shapes = [[sizes[d] if isinstance(d, str) else d for d in dims] for sizes in self.sizes]
        value = Value(self.fresh_name(), [self.reals(shape, 2) for shape in shapes])
        self.inputs[value] = list(dims)
        return value

    def constant(self, values: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> Value:
        self.constants.append(Value(self.fresh_name(), [np.asarray(values, dtype)] * DATA_SETS))
        return self.constants[-1]

    def ints(self, values: npt.ArrayLike) -> Value:
        return self.constant(values, np.int64)

    def weights(self, shape: Sequence[int], fan_in: int = 1) -> Value:
        """Mostly a constant, and now and then an input."""
        array = self.reals(shape, max(fan_in, 1) ** -0.5)
        if self.chance(0.85):
            return self.constant(array)
        value = Value(self.fresh_name(), [array, -array])
        self.inputs[value] = list(shape)
        return value

    def maybe_weights(self, shape: Sequence[int]) -> Value | None:
        return self.weights(shape) if self.chance(0.7) else None

    # ---- Nodes

    def op(self, op_type: str, *inputs: Value | None, **attributes: object) -> Value:
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(
        self,
        op_type: str,
        outputs: int | list[bool],
        /,
        *inputs: Value | None,
        **attributes: object,
    ) -> list[Value]:
        """`outputs` is how many the node has, or which of them it names."""
        domain, _, op_type = op_type.rpartition(".")
        named = [True] * outputs if isinstance(outputs, int) else outputs
        names = [self.fresh_name() if is_named else "" for is_named in named]
        node = helper.make_node(
            op_type, [x.name if x else "" for x in inputs], names, None, None, domain
        )
        while node.input and not node.input[-1]:
            node.input.pop()
        node.attribute.extend(
            helper.make_attribute(key, value)
            for key, value in attributes.items()
            if value is not None
        )
        given = list(dict.fromkeys(x for x in inputs if x))
        exact = op_type in EXACT_OPERATORS and all(x.exact for x in given)
        return self.add([node], given, exact)

    def text(self, source: str, **inputs: Value) -> Value:
        """Nodes in ONNX's text format. `$name` is one of `inputs`, or else a new value."""
        prefix = self.fresh_name()
        names = {key: value.name for key, value in inputs.items()}
        source = re.sub(r"\$(\w+)", lambda m: names.get(m[1], f"{prefix}_{m[1]}"), source)
        nodes = onnx.parser.parse_graph(f"step () => () {{ {source} }}").node
        return self.add(list(nodes), list(dict.fromkeys(inputs.values())), exact=False)[-1]

    def note(self, y: Value, feature: str) -> Value:
        """Of the last node, which gave y."""
        self.nodes[-1].doc_string += feature + "\n"
        return y

    def add(self, nodes: list[onnx.NodeProto], inputs: list[Value], exact: bool) -> list[Value]:
        """Gives the outputs of the last node."""
        results = []
        names = filter(None, nodes[-1].output)
        for name, samples in zip(names, self.evaluate(nodes, inputs), strict=True):
            is_real = samples[0].dtype.kind == "f"
            require(all(sample.size <= MOST_ELEMENTS for sample in samples))
            require(not is_real or all(np.all(abs(sample) <= LARGEST_VALUE) for sample in samples))
            require(len({sample.ndim for sample in samples}) == 1)
            results.append(Value(name, samples, exact or not is_real))
        self.nodes += nodes
        if any(x.is_empty for x in inputs):
            self.note(results[0], EMPTY)
        return results

    def evaluate(self, nodes: list[onnx.NodeProto], inputs: list[Value]) -> list[list[Array]]:
        """Each output's samples. What ONNX Runtime refuses is unsuitable."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        stored = [x for x in inputs if nodes[-1].op_type in NEED_WEIGHTS and x in self.constants]
        inputs = [x for x in inputs if x not in stored]
        declared = [
            declare(x.name, x.samples[0], ["?" + x.name + str(i) for i in range(x.rank)])
            for x in inputs
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name]
        constants = [numpy_helper.from_array(x.samples[0], x.name) for x in stored]
        model = self.model(helper.make_graph(nodes, "step", declared, outputs, constants))
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            runs = [
                session.run(None, {x.name: x.samples[i] for x in inputs}) for i in range(DATA_SETS)
            ]
        except Exception as error:  # its errors have no base class of their own
            raise Unsuitable from error
        return [list(samples) for samples in zip(*runs, strict=True)]

    def attempt(self, step: "Step", x: Value) -> Value | None:
        """Takes the step, or leaves the graph as it was."""
        count = len(self.nodes)
        try:
            return step(self, x)
        except Unsuitable:
            del self.nodes[count:]
            return None

    # ---- Files

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        versions = {"": self.opset, ML_DOMAIN: 3 if self.opset < 21 else 5, MICROSOFT_DOMAIN: 1}
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def write_case(self, folder: Path, outputs: list[Value]) -> None:
        used = names_read(self.nodes) | {y.name for y in outputs}
        inputs = [x for x in self.inputs if x.name in used]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [declare(x.name, x.samples[0], self.inputs[x]) for x in inputs],
            [declare(y.name, y.samples[0]) for y in outputs],
            [
                numpy_helper.from_array(c.samples[0], c.name)
                for c in self.constants
                if c.name in used
            ],
        )
        for index in range(DATA_SETS):
            data = folder / f"test_data_set_{index}"
            data.mkdir(parents=True)
            for kind, values in (("input", inputs), ("output", outputs)):
                for number, value in enumerate(values):
                    tensor = numpy_helper.from_array(value.samples[index], value.name)
                    onnx.save_tensor(tensor, data / f"{kind}_{number}.pb")
        onnx.save(self.model(graph), folder / "model.onnx")


# Adds a few nodes that take a float32 value, and gives another.
Step = Callable[[Graph, Value], Value]
