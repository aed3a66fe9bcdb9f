"""Cases of the functions of each element, the conversions and the reductions."""

import numpy as np

from tests.differential.tflite.model import NONE, QUANTIZED, RELU, RELU6, RELU_N1_TO_1, case


def fused(m):
    return m.pick(NONE, NONE, RELU, RELU_N1_TO_1, RELU6)


def long_shape(m):
    return [*m.shape(0, 2), m.pick(3, 16, 37, 130)]


def operands(m, low=-1.0, high=1.0, same_coding=False):
    """Two that broadcast, of which the second lies in the range."""
    shape = long_shape(m)
    other = [m.pick(size, size, 1) for size in shape[m.size(0, len(shape) - 1) :]]
    a = m.input(shape)
    return a, m.input(other, low, high, like=a if same_coding else None)


@case("CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE", "float32")
@case("NEG SIGN", "int32")
@case("ELU", "float32 int8")
@case("ABS EXP", "float32 int8 int16")
@case("RELU RELU6", "float32 int8 uint8 int16")
@case("HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1", "float32 int8 uint8")
def of_any_number(m, name):
    if name in ("ABS", "ELU"):
        m.allow_a_step()
    reach = 2 if name == "EXP" else 7
    m.run(name, [m.input(long_shape(m), -reach, reach)], m.main.activation(low=-2, high=7))


@case("LOG RSQRT SQRT", "float32 int8 int16")
def of_positive_numbers(m, name):
    if name != "LOG":
        m.allow_a_step()
    m.run(name, [m.input(long_shape(m), 0.2, 3)], m.main.activation(low=-2, high=2))


@case("GELU", "float32 int8 uint8 int16")
def gelu(m, name):
    x = m.input(long_shape(m), -3, 3)
    m.run(name, [x], m.main.activation(high=3), "Gelu", approximate=m.flip())


@case("LEAKY_RELU", "float32 int8 uint8 int16")
def leaky_relu(m, name):
    alpha = m.pick(0.01, 0.2, 0.5, 1.5)
    m.run(name, [m.input(long_shape(m))], m.main.activation(), "LeakyRelu", alpha=alpha)


def fixed_result(m, steps, lowest_zero):
    """A result whose coding the operator prescribes."""
    if m.kind not in QUANTIZED:
        return m.main.activation()
    if m.kind == "int16":
        return m.main.tensor([], "int16", [2**-15])
    return m.main.tensor([], m.kind, [1 / steps], int(np.iinfo(m.kind).min) + lowest_zero)


@case("LOGISTIC TANH", "float32 int8 uint8 int16")
def squash(m, name):
    x = m.input(long_shape(m), -12, 12)
    if m.kind == "int16":
        m.allow_a_step()
        if m.flip():
            x.scale = m.main.source.tensors[x.index].quantization.scale[0] = m.pick(2**-12, 2**-11)
    m.run(name, [x], fixed_result(m, 128, 128) if name == "TANH" else fixed_result(m, 256, 0))


@case("SOFTMAX", "float32 int8 uint8 int16")
def softmax(m, name):
    reach = m.pick(1, 6, 30)
    x = m.input(long_shape(m), -reach, reach)
    m.run(name, [x], fixed_result(m, 256, 0), "Softmax", beta=m.pick(1.0, 1.0, 0.4))


@case("LOG_SOFTMAX", "float32 int8 uint8")
def log_softmax(m, name):
    m.allow_a_step()
    m.run(name, [m.input(long_shape(m), -4, 4)], fixed_result(m, 16, 255))


@case("L2_NORMALIZATION", "float32 int8 uint8")
def l2_normalization(m, name):
    m.allow_a_step()
    m.run(name, [m.input(long_shape(m))], fixed_result(m, 128, 128), "L2Norm")


@case("CAST", "float32 int32 int64 bool")
def cast(m, name):
    to = m.pick("float32", "int32", "int64", "int16", "bool")
    m.run(name, [m.input(long_shape(m), -9, 9)], m.main.tensor([], to))


@case("BITCAST", "int32")
def bitcast(m, name):
    m.run(name, [m.input(m.shape())], m.main.tensor([], "uint32"))


@case("QUANTIZE", "float32 int8 uint8 int16")
def quantize(m, name):
    x = m.input(long_shape(m))
    to = m.pick(
        *{"uint8": ("int8", "uint8"), "int16": ("int8", "int16", "int32")}.get(m.kind, QUANTIZED)
    )
    scale = 2**-7 if to in ("int8", "uint8") else 2**-14
    if m.kind == "float32":  # halves
        m.makers[0] = lambda: (m.numbers.integers(-300, 300, x.shape) * scale / 2).astype("float32")
    else:
        scale *= m.random.uniform(0.7, 1.4)
    zero = {"int8": m.size(-20, 20), "uint8": m.size(100, 150)}.get(to, 0)
    m.run(name, [x], m.main.tensor([], to, [scale], zero))


@case("DEQUANTIZE", "int8 uint8 int16 float16 dynamic")
def dequantize(m, name):
    if m.kind in QUANTIZED:
        x = m.input(long_shape(m))
    elif m.kind == "float16":
        x = m.input(long_shape(m), dtype="float16")
    else:
        m.input([1])
        x = m.weights([3, 4, 2], 1, axis=m.size(0, 2))
    m.tolerance = 1e-6
    m.run(name, [x], m.main.tensor([], "float32"))


@case("ADD SUB MUL", "float32 int32 int64 int8 uint8 int16")
def arithmetic(m, name):
    result = m.main.activation(low=-1.5, high=1.5)
    m.run(name, operands(m), result, name.title(), fused_activation_function=fused(m))


@case("DIV", "float32 int32 int8 uint8 int16")
def divide(m, name):
    m.allow_a_step()
    result = m.main.activation(low=-3, high=3)
    m.run(name, operands(m, 0.3, 1), result, "Div", fused_activation_function=fused(m))


@case("FLOOR_DIV FLOOR_MOD", "float32 int32")
def floor_divide(m, name):
    m.run(name, operands(m, *m.pick((0.2, 0.6), (-0.6, -0.2))), m.main.activation())


@case("SQUARED_DIFFERENCE", "float32 int32 int8")
@case("PRELU", "float32 int8 uint8")
def of_two(m, name):
    m.run(name, operands(m), m.main.activation(high=2))


@case("PRELU", "int16")
def prelu(m, name):
    m.allow_a_step()
    x = m.input(long_shape(m))
    m.run(name, [x, m.weights(x.shape[-1:], 4)], m.main.activation())


@case("MAXIMUM MINIMUM", "float32 int32 int8 uint8 int16")
@case("LOGICAL_AND LOGICAL_OR", "bool")
@case("BITWISE_XOR", "int32")
def in_one_coding(m, name):
    a, b = operands(m, same_coding=True)
    m.run(name, [a, b], m.main.like(a, []))


@case("RIGHT_SHIFT", "int32")
def right_shift(m, name):
    m.run(name, operands(m, 0, 0.5), m.main.activation())


@case("ATAN2 POW ADD_N", "float32")
def of_one_shape(m, name):
    shape = long_shape(m)
    first = m.input(shape, 0.1 if name == "POW" else -1, 2)
    others = [m.input(shape) for _ in range(m.size() if name == "ADD_N" else 1)]
    m.run(name, [first, *others], m.main.activation())


@case("LOGICAL_NOT", "bool")
def logical_not(m, name):
    m.run(name, [m.input(long_shape(m))], m.main.activation())


@case("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "float32 int32 int8 uint8")
def compare(m, name):
    m.run(name, operands(m, same_coding=m.flip()), m.main.tensor([], "bool"))


@case("MEAN SUM REDUCE_MAX REDUCE_MIN", "float32 int32 int8 uint8 int16")
@case("REDUCE_PROD", "float32 int32")
@case("REDUCE_ALL REDUCE_ANY", "bool")
def reduce(m, name):
    x = m.input(
        m.pick(m.shape(), [m.size(1, 2), m.size(), m.size(), 19]) if "PROD" not in name else [2, 3]
    )
    rank = len(x.shape)
    axes = (
        [1, 2] if rank == 4 and m.flip() else [m.size(-rank, rank - 1) for _ in range(m.size(1, 3))]
    )
    result = m.main.activation() if name in ("MEAN", "SUM") else m.main.like(x, [])
    m.run(name, [x, m.main.constant(axes)], result, "Reducer", keep_dims=m.flip())


@case("ARG_MAX ARG_MIN", "float32 int32 int8 uint8")
def position(m, name):
    x, to = m.input(m.shape()), m.pick("int32", "int64")
    axis = m.main.constant(m.size(-len(x.shape), len(x.shape) - 1))
    output_type = {"int32": 2, "int64": 4}[to]
    m.run(
        name,
        [x, axis],
        m.main.tensor([], to),
        name.title().replace("_", ""),
        output_type=output_type,
    )


@case("CUMSUM", "float32 int32")
def cumsum(m, name):
    x = m.input(m.shape())
    axis = m.main.constant(m.size(-len(x.shape), len(x.shape) - 1))
    m.run(name, [x, axis], m.main.activation(), "Cumsum", exclusive=m.flip(), reverse=m.flip())


@case("TOPK_V2", "float32 int32 int8")
def top_k(m, name):
    x = m.input(long_shape(m))
    m.run(
        name, [x, m.main.constant(m.size(1, 3))], [m.main.like(x, []), m.main.tensor([], "int32")]
    )


@case("RFFT2D COMPLEX_ABS REAL IMAG", "float32")
def spectrum(m, name):
    g, lengths = m.main, [m.pick(1, 4), m.pick(8, 16)]
    x = m.input([m.size(), m.size(1, 4), m.size(6, 18)])
    bins = g.add("RFFT2D", [x, g.constant(lengths)], [g.tensor([], "complex64")])
    rows = g.add("RESHAPE", [bins, g.constant([x.shape[0], -1])], [g.tensor([], "complex64")])
    m.run("IMAG" if name == "RFFT2D" else name, [rows], g.activation())
