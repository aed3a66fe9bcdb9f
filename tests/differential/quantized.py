"""Steps on 8-bit tensors. Scales are powers of two, so both runtimes round the same numbers."""

import numpy as np

from tests.differential.arithmetic import to_float
from tests.differential.graph import MICROSOFT_DOMAIN, Graph, Step, Value, require
from tests.differential.layers import window
from tests.differential.movement import with_rank

# A quantized tensor, its scale and its zero point. It is unsigned, because ONNX Runtime's sums of
# mixed signs saturate on some processors.
Quantized = tuple[Value, Value, Value]


def grid(g: Graph, scale: float) -> tuple[Value, Value]:
    return g.constant(scale), g.constant(g.pick(100, 128), np.uint8)


def quantize(g: Graph, x: Value, domain: str = "") -> Quantized:
    require(x.exact and not x.is_empty)
    scale, zero = grid(g, g.pick(1 / 16, 1 / 64))
    return g.op(f"{domain}.QuantizeLinear", x, scale, zero), scale, zero


def weights(g: Graph, shape: list[int]) -> Quantized:
    return g.constant(g.numbers.integers(0, 256, shape), np.uint8), *grid(g, 1 / 512)


def round_trip(g: Graph, x: Value) -> Value:
    domain = g.pick("", MICROSOFT_DOMAIN)
    return g.op(f"{domain}.DequantizeLinear", *quantize(g, x, domain))


def dynamic(g: Graph, x: Value) -> Value:
    require(x.exact and not x.is_empty)
    if g.chance():
        return g.op("DequantizeLinear", *g.ops("DynamicQuantizeLinear", 3, x))
    return g.op(
        f"{MICROSOFT_DOMAIN}.DynamicQuantizeMatMul", x, *weights(g, [x.length(-1), g.length()])
    )


def product(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 2)
    a, b, out = quantize(g, x), weights(g, [x.length(1), g.length()]), grid(g, 1 / 16)
    kind = g.randrange(4)
    if kind == 0:
        sums = g.op("MatMulInteger", a[0], b[0], a[2], b[2])
        return g.op("DequantizeLinear", sums, g.constant(2**-14))
    if kind == 1:
        interleaved = [value for pair in zip(a, b, strict=True) for value in pair]
        return g.op(f"{MICROSOFT_DOMAIN}.MatMulIntegerToFloat", *interleaved)
    if kind == 2:
        return g.op("DequantizeLinear", g.op("QLinearMatMul", *a, *b, *out), *out)
    return g.op("DequantizeLinear", g.op(f"{MICROSOFT_DOMAIN}.QGemm", *a, *b, None, *out), *out)


def convolution(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    attributes = window(g, x)
    a, b = quantize(g, x), weights(g, [g.length(), x.length(1), *attributes["kernel_shape"]])
    if g.chance():
        sums = g.op("ConvInteger", a[0], b[0], a[2], b[2], **attributes)
        return to_float(g, g.op("Mod", sums, g.constant(29, np.int32)))
    out = grid(g, 1 / 8)
    return g.op("DequantizeLinear", g.op("QLinearConv", *a, *b, *out, **attributes), *out)


def linear_operator(g: Graph, x: Value) -> Value:
    # An odd step keeps the result off the ties, which ONNX Runtime's kernels break variously.
    a, b, out = quantize(g, x), quantize(g, g.op("Neg", g.op("Abs", x))), grid(g, 0.0371)
    fitting = [2 if x.shortest(axis) > 1 else 1 for axis in range(2, x.rank)]
    choices: tuple[tuple[str, list[Value], dict[str, object]], ...] = (
        ("Add", [*a, *b, *out], {}),
        ("Mul", [*a, *b, *out], {}),
        ("Sigmoid", [*a, *out], {}),
        ("LeakyRelu", [*a, *out], {"alpha": 0.25}),
        ("Concat", [*out, *a, *b], {"axis": -1}),
        ("Where", [g.op("Less", x, g.constant(0.5)), *a, *b, *out], {}),
        ("AveragePool", [*a, *out], {"kernel_shape": fitting or [1]}),
        ("GlobalAveragePool", [*a, *out], {}),
    )
    name, inputs, attributes = g.choice(choices)
    y = g.op(f"{MICROSOFT_DOMAIN}.QLinear{name}", *inputs, **attributes)
    return g.op("DequantizeLinear", y, *out)


STEPS: tuple[Step, ...] = (
    round_trip,
    dynamic,
    product,
    convolution,
    linear_operator,
    linear_operator,
)
