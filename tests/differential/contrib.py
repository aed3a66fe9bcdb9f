"""Steps with the operators that ONNX Runtime's optimizer and quantizer write, but for attention."""

import math

import numpy as np
import numpy.typing as npt
from onnx import TensorProto, helper

from tests.differential.graph import Graph, Step, Value, require

# An activation, and how many parameters it has.
ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "LeakyRelu": 1, "HardSigmoid": 2}


def as_sequences(g: Graph, x: Value, width: int) -> Value:
    """As [batch, steps, width]."""
    require(1 < x.rank < 4 and not x.is_empty)
    if x.rank == 2:
        x = g.op("Unsqueeze", x, g.ints([0]))
    return g.op("MatMul", x, g.weights([x.length(-1), width], x.length(-1)))


def drawn_integers(g: Graph, like: Value, count: int, dtype: int = TensorProto.INT32) -> Value:
    """A run-time tensor [batch, steps] of numbers below `count`."""
    batch_and_steps = g.op("Shape", like, end=2)
    table = g.ints(g.numbers.integers(0, count, np.max([x.shape[:2] for x in like.samples], 0)))
    return g.op("Cast", g.op("Slice", table, g.ints([0, 0]), batch_and_steps), to=dtype)


def random_bytes(g: Graph, shape: list[int], dtype: npt.DTypeLike = np.uint8) -> Value:
    return g.constant(g.numbers.integers(0, 256, shape).astype(dtype), dtype)


def joined(g: Graph, results: list[Value]) -> Value:
    """So that every result is compared."""
    rows = [g.op("Reshape", g.op("Cast", y, to=TensorProto.FLOAT), g.ints([-1])) for y in results]
    return g.op("Concat", *rows, axis=0) if len(results) > 1 else results[0]


def gelu(g: Graph, x: Value) -> Value:
    require(not x.is_empty)
    name = g.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    has_bias = name == "BiasGelu" or (name == "FastGelu" and g.chance())
    alpha = g.pick(None, 1.0, 0.4) if name == "QuickGelu" else None
    bias = g.weights([x.length(-1)]) if has_bias else None
    return g.op(f"com.microsoft.{name}", x, bias, alpha=alpha)


def fused_matmul(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and not x.is_empty)
    turned, other_turned = g.pick(0, 1), g.pick(0, 1)
    flags = {"transA": turned, "transB": other_turned, "alpha": g.pick(None, 0.5, -1.25)}
    if x.rank < 3 or g.chance():
        depth = x.length(-1 - turned)
        shape = [depth, g.length()][:: 1 - 2 * other_turned]
        name = g.pick("FusedMatMul", "TransposeMatMul")
        return g.op(f"com.microsoft.{name}", x, g.weights(shape, depth), **flags)
    rows_first, other_rows_first = g.pick(0, 1), g.pick(0, 1)
    dims = [x.length(axis) for axis in range(x.rank)]
    if rows_first:
        dims.insert(-1, dims.pop(0))
    depth = dims[-1 - turned]
    shape = dims[:-2] + [depth, g.length(9)][:: 1 - 2 * other_turned]
    if other_rows_first:
        shape.insert(0, shape.pop(-2))
    flags |= {"transBatchA": rows_first, "transBatchB": other_rows_first}
    return g.op("com.microsoft.FusedMatMul", x, g.weights(shape, depth), **flags)


def fused_gemm(g: Graph, x: Value) -> Value:
    require(x.rank == 2 and not x.is_empty)
    turned, other_turned = g.pick(0, 1), g.pick(0, 1)
    depth, columns = x.length(1 - turned), g.length()
    known = ACTIVATIONS | {"Elu": 1, "Selu": 2, "Softplus": 0, "Softsign": 0, "ScaledTanh": 2}
    activation, count = g.choice(list(known.items()))
    names = ["activation_alpha", "activation_gamma" if activation == "Selu" else "activation_beta"]
    return g.op(
        "com.microsoft.FusedGemm",
        x,
        g.weights([depth, columns][:: 1 - 2 * other_turned], depth),
        g.maybe_weights([columns]),
        transA=turned,
        transB=other_turned,
        alpha=g.pick(None, 0.5),
        beta=g.pick(None, 2.0),
        activation=activation,
        **{name: g.uniform(0.1, 1.5) for name in names[:count]},
    )


def fused_conv(g: Graph, x: Value) -> Value:
    require(x.rank in (3, 4) and not x.is_empty)
    channels, axes = x.length(1), x.rank - 2
    activation, count = g.choice(list((ACTIVATIONS | {"Clip": 2}).items()))
    return g.op(
        "com.microsoft.FusedConv",
        x,
        g.weights([channels, channels] + [3] * axes, channels * 3**axes),
        g.maybe_weights([channels]),
        g.pick(None, x),
        pads=[1] * 2 * axes,
        activation=activation,
        activation_params=sorted(g.uniform(0, 1) for _ in range(count)) or None,
    )


def simplified_norm(g: Graph, x: Value) -> Value:
    require(not x.is_empty)
    axis = g.axis(x)
    scale = g.weights([x.length(i) for i in range(axis % x.rank, x.rank)])
    results = g.ops("SimplifiedLayerNormalization", g.pick(1, 2), x, scale, axis=axis, epsilon=0.01)
    return joined(g, results)


def skip_norm(g: Graph, x: Value) -> Value:
    width = g.pick(8, 17, 48)
    x = as_sequences(g, x, width)
    skip = g.op("Sin", x) if g.chance() else g.weights([1, x.length(1), width][g.pick(0, 1) :])
    name, count = g.pick(("SkipLayerNormalization", 2), ("SkipSimplifiedLayerNormalization", 1))
    parameters = [g.weights([width])] + [g.maybe_weights([width]) for _ in range(count)]
    results = g.ops(
        f"com.microsoft.{name}", [True, False, False, True], x, skip, *parameters, epsilon=0.001
    )
    return joined(g, results[: g.pick(1, 2)])


def embed_norm(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and not x.is_empty)
    width, words, places = g.pick(8, 17), 11, 65
    segment_ids = g.pick(None, drawn_integers(g, x, 2))
    ids, mask = drawn_integers(g, x, words), g.pick(None, drawn_integers(g, x, 2))
    shapes = [[words, width], [places, width], segment_ids and [2, width], [width], [width]]
    if g.chance(0.7):
        parameters = [g.weights(shape) if shape else None for shape in shapes]
        positions = g.pick(None, drawn_integers(g, x, places))
        name, count, rest = "EmbedLayerNormalization", g.pick(2, 3), [positions]
    else:
        parameters = [random_bytes(g, shape) if shape else None for shape in shapes]
        scales = [g.constant(g.uniform(0.002, 0.01)) if shape else None for shape in shapes]
        zeros = [random_bytes(g, []) if shape else None for shape in shapes]
        name, count, rest = "QEmbedLayerNormalization", 2, scales + zeros
    operands = [ids, segment_ids, *parameters, mask, *rest]
    return joined(g, g.ops(f"com.microsoft.{name}", count, *operands, epsilon=0.001))


def matmul_nbits(g: Graph, x: Value) -> Value:
    require(not x.is_empty)
    depth, columns = x.length(-1), g.length()
    bits, block = g.pick(2, 4, 4, 4, 8), g.pick(16, 16, 32, 128)
    blocks = math.ceil(depth / block)
    zeros = g.pick(
        None,
        random_bytes(g, [columns, math.ceil(blocks * bits / 8)]),
        g.constant(g.numbers.uniform(0, 2**bits, [columns, blocks])) if bits == 4 else None,
    )
    groups = g.numbers.permutation(depth) // block
    return g.op(
        "com.microsoft.MatMulNBits",
        x,
        random_bytes(g, [columns, blocks, block * bits // 8]),
        g.weights(g.pick([columns, blocks], [columns * blocks]), depth * 4**bits),
        zeros,
        g.constant(groups, np.int32) if bits == 4 and depth % block == 0 and g.chance() else None,
        g.maybe_weights([columns]),
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
        accuracy_level=g.pick(None, 1),
    )


def matmul_bnb4(g: Graph, x: Value) -> Value:
    require(not x.is_empty)
    depth, columns, block = x.length(-1), g.length(), g.pick(16, 64)
    return g.op(
        "com.microsoft.MatMulBnb4",
        x,
        random_bytes(g, [math.ceil(depth * columns / 2)]),
        g.weights([math.ceil(depth * columns / block)], depth),
        K=depth,
        N=columns,
        block_size=block,
        quant_type=g.pick(0, 1),
    )


def gather_blocks(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and not x.is_empty)
    shape = [g.length(33) for _ in range(g.pick(1, 1, 2))] + [g.pick(16, 32, 40, 96)]
    block, bits, axis, along = g.pick(16, 32), g.pick(4, 4, 8), 0, len(shape) - 1
    is_packed = g.chance(0.6)
    if not is_packed:
        bits, axis, along = 4, g.randrange(len(shape)), g.randrange(len(shape))
    blocks = [math.ceil(size / block) if i == along else size for i, size in enumerate(shape)]
    narrow = helper.tensor_dtype_to_np_dtype(g.pick(TensorProto.INT4, TensorProto.UINT4))

    # ONNX Runtime 1.26 misreads packed zero points where a row ends within a byte.
    has_zeros = g.chance() and not (is_packed and bits == 4 and blocks[-1] % 2)

    def codes(dims: list[int]) -> Value:
        if is_packed:
            return random_bytes(g, [*dims[:-1], math.ceil(dims[-1] * bits / 8)])
        return random_bytes(g, dims, narrow)

    return g.op(
        "com.microsoft.GatherBlockQuantized",
        codes(shape),
        drawn_integers(g, x, shape[axis], g.pick(TensorProto.INT32, TensorProto.INT64)),
        g.weights(blocks, 4**bits),
        codes(blocks) if has_zeros else None,
        bits=bits,
        block_size=block,
        gather_axis=axis,
        quantize_axis=along,
    )


STEPS: tuple[Step, ...] = (
    gelu,
    fused_matmul,
    fused_gemm,
    fused_conv,
    simplified_norm,
    skip_norm,
    embed_norm,
    matmul_nbits,
    matmul_bnb4,
    gather_blocks,
)
