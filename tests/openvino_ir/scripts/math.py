"""Functions of each element, reductions and products."""

import numpy as np
from openvino import opset2, opset16

from tests.openvino_ir.script import script

F32, I32 = np.float32, np.int32


def unary(name, dtypes=(F32,), low=-3, high=3):
    script(name=name)(
        lambda o, g: getattr(o, name)(g.input(g.sizes(2), g.pick(*dtypes), low, high))
    )


def binary(name, dtypes=(F32, I32), positive=None):
    @script(name=name)
    def build(o, g):
        dtype, shape, mode = g.pick(*dtypes), g.sizes(3), g.pick("numpy", "numpy", "none")
        other = shape if mode == "none" else [g.pick(1, size) for size in shape[g.size(0, 3) :]]
        left, right = g.array(shape, dtype, -9, 9), g.array(other, dtype, 1, 4)
        if positive:
            left = abs(left)
        elif dtype is not bool:
            right = np.asarray(right * g.pick(1, -1), dtype)
        return getattr(o, name)(g.given(left), g.given(right) if g.flag() else right, mode)


def reduction(name, dtypes=(F32,)):
    @script(name=name)
    def build(o, g):
        axes = [axis - g.pick(0, 3) for axis in g.axes(3)]
        return getattr(o, name)(g.input(g.sizes(3), g.pick(*dtypes), open_axes=[0]), axes, g.flag())


SMOOTH = "asinh atan cos cosh erf exp hsigmoid hswish mish sigmoid sin sinh softplus softsign tanh"
for each in [*SMOOTH.split(), "relu", "ceil", "ceiling", "floor"]:
    unary(each)
for each in ("abs", "absolute", "negative", "sign"):
    unary(each, (F32, I32))
for each in ("acos", "asin", "atanh", "tan"):
    unary(each, low=-0.9, high=0.9)
for each in ("acosh", "log", "sqrt"):
    unary(each, low=1.1)
unary("logical_not", (bool,))
unary("bitwise_not", (bool, I32, np.int8))
for each in ("add", "subtract", "multiply", "divide", "mod", "floor_mod", "squared_difference"):
    binary(each)
for each in ("maximum", "minimum", "equal", "not_equal"):
    binary(each)
for each in ("less", "less_equal", "greater", "greater_equal"):
    binary(each)
binary("power", (F32,), positive=True)
for each in ("and", "or", "xor"):
    binary(f"logical_{each}", (bool,))
    binary(f"bitwise_{each}", (bool, I32))
    if each != "xor":
        reduction(f"reduce_logical_{each}", (bool,))
for each in ("l1", "l2", "mean"):
    reduction(f"reduce_{each}")
for each in ("max", "min", "prod", "sum"):
    reduction(f"reduce_{each}", (F32, I32))


@script
def operators(o, g):
    x, y = g.input([2, 3]), g.input([3], low=1)
    return (x + y) * x / y - g.array([3]) * x


@script
def activations(o, g):
    x, alpha, beta = g.input([2, 5], low=-4, high=4), F32(g.size()) / F32(4), F32(g.size()) / F32(5)
    return [
        o.elu(x, float(alpha)),
        o.selu(x, np.array([alpha]), np.array([beta])),
        o.hard_sigmoid(x, alpha, beta),
        o.swish(x, g.pick(None, beta)),
        o.gelu(x, g.pick("erf", "tanh")),
    ]


@script
def prelu(o, g):
    return o.prelu(
        g.input([2, 3, 4, 3]), g.array(g.pick([1], [3], [3, 1, 1], [4, 3], [1, 3, 1, 1]))
    )


@script
def rounding(o, g):
    x = g.given(g.array([12], I32, -9, 9).astype(F32) / 4)
    return o.round(x, g.pick("half_to_even", "half_away_from_zero"))


@script
def clamp(o, g):
    return o.clamp(g.input([9], g.pick(F32, I32), -5, 5), g.pick(-1.5, 0.0), g.pick(2.5, 1e9))


@script
def special_values(o, g):
    x = g.given(np.array([0, np.inf, -np.inf, np.nan, 3e38], F32))
    signs = {"detect_negative": g.flag(), "detect_positive": g.flag()}
    return [o.is_nan(x), o.is_finite(x), o.is_inf(x, signs)]


@script
def convert(o, g):
    x, to = g.input([7], g.pick(F32, I32, np.uint8), 0, 9), g.pick(F32, I32, np.int8, np.int64)
    return [o.convert(x, to), o.convert_like(x, g.array([1], to)), o.convert(x, "f32")]


@script
def select(o, g):
    return o.select(g.input(g.pick([3], [2, 3], []), bool), g.input([2, 3]), g.input([2, 1]))


@script
def fake_quantize(o, g):
    shape = g.pick([], [1, 3, 1, 1])
    ranges = [g.array(shape, low=low, high=low + 1) for low in (-2, 0.5, -5, 3)]
    return o.fake_quantize(g.input([2, 3, 4, 2]), *ranges, g.pick(2, 16, 255, 256))


@script
def cum_sum(o, g):
    return g.pick(o.cum_sum, o.cumsum)(g.input(g.sizes(3)), g.axis(3), g.flag(), g.flag())


@script
def softmax(o, g):
    x = g.input(g.sizes(3))
    return [o.softmax(x, g.axis(3)), o.log_softmax(x, g.axis(3))]


@script
def topk(o, g):
    how = g.pick("max", "min"), g.pick("value", "index"), g.pick("i32", "i64"), g.flag()
    return o.topk(g.input(g.sizes(3, 3, 5)), g.size(1, 3), g.axis(3), *how)


@script
def matmul(o, g):
    first, second = g.flag(), g.flag()
    a = g.pick([5], [5, 2] if first else [2, 5], [3, 5, 2] if first else [3, 2, 5])
    b = g.pick([5], [4, 5] if second else [5, 4], [2, 1, 4, 5] if second else [2, 1, 5, 4])
    return o.matmul(g.input(a), g.pick(g.input, g.array)(b), first, second)


@script
def einsum(o, g):
    equation = g.pick("abc,cb->a", "...bc,cd->...bd", "abc,cd")
    return o.einsum([g.input([2, 3, 4]), g.input([4, 3])], equation)


@script(other_opsets=True)
def old_and_new_math(o, g):
    x = g.input([2, 3, 4])
    return [opset2.gelu(x), opset2.softmax(x, g.size(0, 2)), opset16.identity(x)]
