"""Steps with weights or windows: products, convolutions, pools and recurrent layers."""

import math
from typing import Any

import numpy as np

from tests.differential.arithmetic import to_float
from tests.differential.graph import Graph, Step, Value, require
from tests.differential.movement import with_rank


def matmul(g: Graph, x: Value) -> Value:
    if x.is_empty:  # ONNX Runtime does not broadcast the batch of an empty operand
        require(x.rank > 1)
        return g.op("MatMul", x, g.weights([x.length(-1), g.length()]))
    if x.rank > 1 and g.chance(0.2):
        swapped = g.op("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        return g.op("MatMul", g.op("Mul", x, g.constant(0.1)), swapped)
    batch = [n if x.is_fixed(i) and g.chance() else 1 for i, n in enumerate(x.shape[:-2])]
    batch = batch if g.chance(0.25) else []
    if g.chance(0.25):
        return g.op("MatMul", g.weights([*batch, g.length(), x.length(-2)], x.length(-2)), x)
    depth = x.length(-1)
    is_vector = g.chance(0.1)
    return g.op(
        "MatMul", x, g.weights([depth] if is_vector else [*batch, depth, g.length()], depth)
    )


def gemm(g: Graph, x: Value) -> Value:
    x = x if x.rank == 2 else g.op("Flatten", x, axis=g.axis(x))
    trans_a, trans_b = g.pick(0, 0, 1), g.pick(0, 1)
    depth, width = x.length(1 - trans_a), g.length()
    weights = g.weights([width, depth] if trans_b else [depth, width], depth)
    bias = g.maybe_weights(g.pick([width], [1, width], [1], []))
    alpha, beta = g.pick(1.0, 0.5), g.pick(1.0, 1.0, 0.0, -2.0)
    require(depth or beta == 1)  # ONNX Runtime ignores beta where there is nothing to sum
    return g.op("Gemm", x, weights, bias, transA=trans_a, transB=trans_b, alpha=alpha, beta=beta)


def einsum(g: Graph, x: Value) -> Value:
    require(0 < x.rank < 5)
    sizes = dict(zip("abcd", x.shape, strict=False))
    fixed = [label for axis, label in enumerate(sizes) if x.is_fixed(axis)]
    terms, operands = ["".join(sizes)], [x]
    sizes |= {"y": g.length(5), "z": g.length(9)}
    for _ in range(g.pick(0, 1, 1, 2)):
        terms.append("".join(g.choices([*fixed, "y", "z"], k=g.randint(1, 3))))
        operands.append(g.weights([sizes[label] for label in terms[-1]], 16))
    labels = sorted(set("".join(terms)))
    output = "->" + "".join(g.sample(labels, g.randint(0, min(len(labels), 4))))
    return g.op("Einsum", *operands, equation=",".join(terms) + g.pick(output, output, ""))


def window(g: Graph, x: Value, *, dilates: bool = True, automatic: bool = True) -> dict[str, Any]:
    """The attributes of a window that fits x."""
    require(3 <= x.rank <= 5 and all(x.shortest(axis) > 0 for axis in range(1, x.rank)))
    axes = range(2, x.rank)
    kernel = [g.pick(1, 2, 3, 3, 5) for _ in axes] if g.chance(0.6) else [g.pick(1, 3)] * len(axes)
    strides = [g.pick(1, 1, 1, 2, 3) for _ in axes]
    if automatic and g.chance(0.2):
        # With longer strides, ONNX Runtime pads by a negative amount.
        require(all(stride <= size for stride, size in zip(strides, kernel, strict=True)))
        return {
            "kernel_shape": kernel,
            "strides": strides,
            "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER"),
        }
    dilations = [g.pick(1, 1, 1, 2) if dilates else 1 for _ in axes]
    pads = [k // 2 for k in kernel * 2] if g.chance() else [g.randrange(k) for k in kernel * 2]
    for i, axis in enumerate(axes):
        require(x.shortest(axis) + sum(pads[i :: len(axes)]) > (kernel[i] - 1) * dilations[i])
    return {
        "kernel_shape": kernel,
        "strides": strides,
        "pads": pads,
        "dilations": dilations if dilates else None,
    }


def channel_groups(g: Graph, x: Value) -> tuple[int, int, int]:
    """How many groups there are, and the input and output channels of each."""
    channels = x.length(1)
    divisors = [d for d in range(1, channels + 1) if channels % d == 0]
    groups = g.pick(1, 1, channels, g.choice(divisors))
    return groups, channels // groups, g.length() if groups == 1 else g.pick(1, 1, 2, 5)


def conv(g: Graph, x: Value) -> Value:
    x = x if x.rank > 2 else with_rank(g, x, g.pick(3, 4))
    attributes = window(g, x)
    groups, inputs, outputs = channel_groups(g, x)
    kernel = attributes["kernel_shape"]
    weights = g.weights([groups * outputs, inputs, *kernel], inputs * math.prod(kernel))
    return g.op("Conv", x, weights, g.maybe_weights([groups * outputs]), group=groups, **attributes)


def residual_conv(g: Graph, x: Value) -> Value:
    require(3 <= x.rank <= 5)
    channels, size, axes = x.length(1), g.pick(1, 3), x.rank - 2
    weights = g.weights([channels, channels] + [size] * axes, channels * size**axes)
    y = g.op("Conv", x, weights, g.maybe_weights([channels]), pads=[size // 2] * 2 * axes)
    return g.op("Add", *g.sample([x, y], 2))


def conv_transpose(g: Graph, x: Value) -> Value:
    x = x if x.rank > 2 else with_rank(g, x, g.pick(3, 4))
    attributes = window(g, x)
    groups, inputs, outputs = channel_groups(g, x)
    weights = g.weights([groups * inputs, outputs, *attributes["kernel_shape"]], 2 * inputs)
    if "pads" in attributes:
        attributes["output_padding"] = [g.randrange(stride) for stride in attributes["strides"]]
    return g.op(
        "ConvTranspose", x, weights, g.maybe_weights([groups * outputs]), group=groups, **attributes
    )


def pool(g: Graph, x: Value) -> Value:
    kind = g.pick("MaxPool", "AveragePool", "LpPool")
    attributes = window(g, x, dilates=kind == "MaxPool" or g.opset >= 19)
    if g.chance(0.15):
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    attributes["ceil_mode"] = g.pick(0, 1) if "pads" in attributes else None
    if "auto_pad" in attributes and g.chance():
        attributes["pads"] = [g.randrange(size) for size in attributes["kernel_shape"] * 2]
    if kind == "AveragePool":
        attributes["count_include_pad"] = g.pick(0, 1)
    g.op("MaxPool", x, **{k: v for k, v in attributes.items() if k != "count_include_pad"})
    g.nodes.pop()  # it was unsuitable if some window holds only padding
    if kind == "MaxPool" and x.exact and g.chance(0.2):
        indices = g.ops(kind, 2, x, storage_order=g.pick(0, 1), **attributes)[1]
        return to_float(g, g.op("Mod", indices, g.ints(29)))
    return g.op(kind, x, **attributes)


def resize(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    mode = g.pick("nearest", "linear", "cubic")
    # Powers of two leave no doubt about which pixel is the nearest.
    choices = (0.5, 1, 2, 4) if mode == "nearest" else (0.5, 0.7, 1, 1.1, 1.5, 2)
    scales = g.choices(choices, k=2)
    transform = g.pick("half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners")
    require(mode != "nearest" or transform != "align_corners")
    return g.op(
        "Resize",
        x,
        None,
        g.constant([1, 1, *scales]),
        mode=mode,
        coordinate_transformation_mode=transform,
        nearest_mode=g.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        exclude_outside=g.pick(0, 1) if mode == "cubic" else None,
    )


def recurrent(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 3)
    kind, gates, functions = g.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = g.pick("forward", "reverse", "bidirectional")
    ways, hidden, features = 1 + (direction == "bidirectional"), g.length(48), x.length(2)
    inputs = [
        x,
        g.weights([ways, gates * hidden, features], features),
        g.weights([ways, gates * hidden, hidden], hidden),
        g.maybe_weights([ways, 2 * gates * hidden]),
        None,
    ]
    if x.is_fixed(1) and g.chance(0.3):
        inputs[-1] = g.constant(g.numbers.integers(0, x.shortest(0) + 1, x.shape[1]), np.int32)
    states = 2 if kind == "LSTM" else 1
    inputs += [
        g.maybe_weights([ways, x.shape[1], hidden]) if x.is_fixed(1) else None
        for _ in range(states)
    ]
    attributes: dict[str, object] = {"direction": direction, "hidden_size": hidden}
    if kind == "LSTM" and g.chance(0.3):
        inputs.append(g.weights([ways, 3 * hidden]))
    if kind == "GRU":
        attributes["linear_before_reset"] = g.pick(0, 1)
    if g.chance(0.2):
        attributes["activations"] = g.choices(["Sigmoid", "Tanh", "Softsign"], k=ways * functions)
    if g.chance(0.15):
        attributes["clip"] = 0.7
    y, *last = g.ops(kind, 1 + states, *inputs, **attributes)
    if g.chance(0.3):
        return g.choice(last)
    return g.op("Reshape", g.op("Transpose", y, perm=[0, 2, 1, 3]), g.ints([0, 0, -1]))


STEPS: tuple[Step, ...] = (
    matmul,
    matmul,
    gemm,
    einsum,
    conv,
    conv,
    conv,
    conv,
    residual_conv,
    conv_transpose,
    conv_transpose,
    pool,
    pool,
    resize,
    recurrent,
    recurrent,
    recurrent,
)
