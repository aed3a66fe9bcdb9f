"""Builds small TFLite models with LiteRT's own schema module."""

import random
from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
# What a case's activations are. With the last two they are float32, and the weights are narrow.
QUANTIZED = ("int8", "uint8", "int16")
NARROW_WEIGHTS = ("float16", "dynamic")


@dataclass
class Tensor:
    index: int
    shape: list[int]
    dtype: str
    scale: float = 0.0
    zero: int = 0


@dataclass
class Graph:
    """One subgraph. Real values are about -1 to 1, whatever their type."""

    model: "Model"
    source: schema.SubGraphT = field(default_factory=schema.SubGraphT)

    def __post_init__(self):
        self.number = len(self.model.source.subgraphs)
        self.model.source.subgraphs.append(self.source)
        self.source.tensors, self.source.operators = [], []
        self.source.inputs, self.source.outputs = [], []

    def tensor(self, shape, dtype, scales=(), zero=0, axis=0, data=None, variable=False):
        made = schema.TensorT()
        made.name = f"t{len(self.source.tensors)}"
        made.shape, made.isVariable = list(shape), variable
        made.type = getattr(schema.TensorType, dtype.upper())
        if len(scales):
            made.quantization = coding = schema.QuantizationParametersT()
            coding.scale, coding.zeroPoint = list(scales), [zero] * len(scales)
            coding.quantizedDimension = axis
        if data is not None:
            made.buffer = self.model.buffer(data)
        self.source.tensors.append(made)
        scale = float(np.float32(scales[0])) if len(scales) else 0.0
        return Tensor(len(self.source.tensors) - 1, list(shape), dtype, scale, zero)

    def like(self, x, shape=None, **more):
        shape = x.shape if shape is None else shape
        return self.tensor(shape, x.dtype, [x.scale] if x.scale else [], x.zero, **more)

    def activation(self, shape=(), low=-1.0, high=1.0, **more):
        """Of the case's type, in a coding of its own that spans about this range."""
        dtype, draw = self.model.dtype, self.model.random.uniform
        if dtype not in QUANTIZED:
            return self.tensor(shape, dtype, **more)
        low, high = min(low, 0) * draw(0.6, 1.4), high * draw(0.6, 1.4)
        if dtype == "int16":
            return self.tensor(shape, dtype, [max(-low, high) / 32767], **more)
        scale = (high - low) / 255
        return self.tensor(shape, dtype, [scale], round(np.iinfo(dtype).min - low / scale), **more)

    def constant(self, values, dtype="int32"):
        values = np.asarray(values, dtype)
        return self.tensor(values.shape, dtype, data=values)

    def add(self, name, inputs, outputs, options=None, intermediates=(), **fields):
        """`options` names a table without its suffix, and `fields` are spelled as in the schema."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        op = schema.OperatorT()
        op.opcodeIndex = len(self.model.source.operatorCodes)
        self.model.source.operatorCodes.append(code)
        op.inputs = [x.index if x else -1 for x in inputs]
        op.outputs = [y.index for y in outputs]
        op.intermediates = [t.index for t in intermediates]
        if options:
            table = getattr(schema, f"{options}OptionsT")()
            for key, value in fields.items():
                attribute = key[0] + key.title().replace("_", "")[1:]
                assert hasattr(table, attribute), key
                setattr(table, attribute, value)
            if number := getattr(schema.BuiltinOptions, f"{options}Options", None):
                op.builtinOptionsType, op.builtinOptions = number, table
            else:
                op.builtinOptions2Type = getattr(schema.BuiltinOptions2, f"{options}Options")
                op.builtinOptions2 = table
        self.source.operators.append(op)
        return outputs[0] if outputs else None

    def takes(self, *tensors):
        self.source.inputs += [x.index for x in tensors]
        return tensors

    def gives(self, *tensors):
        self.source.outputs += [y.index for y in tensors]


class Model:
    """A case: a model of one kind, its inputs, and how closely its outputs must match."""

    def __init__(self, kind, seed):
        self.kind = kind
        self.dtype = "float32" if kind in NARROW_WEIGHTS else kind
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(32))
        self.source = schema.ModelT()
        self.source.version = 3
        self.source.subgraphs, self.source.operatorCodes = [], []
        self.source.buffers = [schema.BufferT()]
        self.main = Graph(self)
        self.makers = []  # of each input's values
        self.resolver = "BUILTIN_REF"
        self.frames = 1  # with more, state is carried
        self.tolerance = 0 if kind in QUANTIZED else 2e-5
        if kind == "dynamic":  # an activation near a half may be quantized either way
            self.tolerance = 5e-3

    def pick(self, *choices):
        return self.random.choice(choices)

    def flip(self):
        return self.pick(False, True)

    def size(self, least=1, most=5):
        return self.random.randint(least, most)

    def shape(self, least_rank=1, most_rank=4):
        return [self.size() for _ in range(self.size(least_rank, most_rank))]

    def allow_a_step(self):
        """For integers that nnc rounds from exact values, and LiteRT approximates."""
        self.tolerance = max(self.tolerance, int(self.kind in QUANTIZED))

    def buffer(self, data):
        made = schema.BufferT()
        made.data = np.frombuffer(np.ascontiguousarray(data).tobytes(), np.uint8)
        self.source.buffers.append(made)
        return len(self.source.buffers) - 1

    def values(self, x, low=-1.0, high=1.0):
        real = self.numbers.uniform(low, high, x.shape)
        if x.scale:
            limits = np.iinfo(x.dtype)
            return np.clip(np.round(real / x.scale) + x.zero, limits.min, limits.max).astype(
                x.dtype
            )
        if x.dtype == "bool":
            return np.asarray(real > 0)
        return np.asarray(real if x.dtype.startswith("float") else real * 9).astype(x.dtype)

    def input(self, shape, low=-1.0, high=1.0, like=None, dtype=None):
        g = self.main
        x = (
            g.tensor(shape, dtype)
            if dtype
            else g.like(like, shape)
            if like
            else g.activation(shape, low, high)
        )
        return self.feed(x, lambda: self.values(x, low, high))

    def feed(self, x, make):
        self.makers.append(lambda: np.asarray(make(), x.dtype).reshape(x.shape))
        return self.main.takes(x)[0]

    def indices(self, shape, end, dtype=None):
        x = self.main.tensor(shape, dtype or self.pick("int32", "int64"))
        return self.feed(x, lambda: self.numbers.integers(0, end, shape))

    def weights(self, shape, depth, axis=None):
        """They keep the size of what they multiply. With an `axis`, each channel has a scale."""
        g, reach = self.main, 2 / np.sqrt(depth)
        if self.kind in ("float32", "float16"):
            stored = g.constant(self.numbers.uniform(-reach, reach, shape), self.kind)
            if self.kind == "float32":
                return stored
            return g.add("DEQUANTIZE", [stored], [g.tensor(shape, "float32")])
        is_unsigned = self.kind == "uint8"
        scales = (
            reach
            / 127
            * self.numbers.uniform(0.5, 1.5, 1 if axis is None or is_unsigned else shape[axis])
        )
        data = self.numbers.integers(-127, 128, shape) + 128 * is_unsigned
        dtype, zero = ("uint8", self.size(100, 156)) if is_unsigned else ("int8", 0)
        return g.tensor(shape, dtype, scales, zero, axis or 0, data.astype(dtype))

    def bias(self, count, unit, dtype=None):
        real = self.numbers.uniform(-0.5, 0.5, count)
        if self.kind not in QUANTIZED:
            return self.main.constant(real, "float32")
        dtype = dtype or ("int64" if self.kind == "int16" else "int32")
        return self.main.tensor([count], dtype, [unit], data=(real / unit).astype(dtype))

    def run(self, name, inputs, outputs, *options, **fields):
        """Adds the operator whose outputs are the model's."""
        outputs = outputs if isinstance(outputs, list) else [outputs]
        self.main.add(name, inputs, outputs, *options, **fields)
        self.main.gives(*outputs)

    def to_bytes(self, with_defaults=False):
        builder = flatbuffers.Builder()
        builder.ForceDefaults(with_defaults)
        builder.Finish(self.source.Pack(builder), b"TFL3")
        return bytes(builder.Output())


# For each operator and kind, the function that draws a case.
CASES = {}


def case(operators, kinds):
    def register(draw):
        for name in operators.split():
            CASES.update({(name, kind): draw for kind in kinds.split()})
        return draw

    return register
