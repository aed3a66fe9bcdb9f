"""Steps that compute on elements: activations, reductions and normalizations."""

import numpy as np
from onnx import TensorProto

from tests.differential.graph import Graph, Step, Value, require

# Large enough that a group with no variance does not magnify rounding errors.
EPSILONS = (0.01, 0.1)


def to_float(g: Graph, x: Value) -> Value:
    return g.op("Cast", x, to=TensorProto.FLOAT)


def positive(g: Graph, x: Value) -> Value:
    return g.op("Add", g.op("Abs", x), g.constant(0.5))


def partner(g: Graph, x: Value) -> Value:
    """Weights that broadcast with x."""
    if x.rank > 1 and x.is_fixed(1) and g.chance(0.4):
        return g.weights([x.shape[1]] + [1] * (x.rank - 2))
    shape = [n if x.is_fixed(axis) and g.chance() else 1 for axis, n in enumerate(x.shape)]
    return g.weights([2, *shape] if g.chance(0.05) else shape[g.randint(0, x.rank) :])


def activation(g: Graph, x: Value) -> Value:
    kind = g.randrange(6)
    if kind == 0:
        return g.op("Relu", x)
    if kind == 1:
        low, high = (
            g.constant(g.pick(*c)) if g.chance(0.8) else None for c in ((0, -0.5), (6, 0.3))
        )
        return g.op("Clip", x, low, high)
    if kind == 2:
        return g.op(
            g.pick("LeakyRelu", "Elu", "Celu", "HardSigmoid", "Selu"),
            x,
            alpha=g.pick(None, 0.3, 1.5),
        )
    if kind == 3:
        return g.op("Gelu", x, approximate=g.pick("none", "tanh"))
    names = """Sigmoid Tanh Softplus Softsign HardSwish Swish Mish Erf Abs Neg Sin Cos Atan Asinh
        Exp Identity Dropout"""
    return g.op(g.choice(names.split()), x)


def spelled_out(g: Graph, x: Value) -> Value:
    """Formulas that the passes recognize, and near misses of them."""
    kind = g.randrange(4)
    if kind == 0:
        return g.op(
            "Mul", x, g.op("Sigmoid", x if g.chance() else g.op("Mul", x, g.constant(1.702)))
        )
    if kind == 1:
        erf = g.op("Erf", g.op("Div", x, g.constant(g.pick(2**0.5, 2**0.5, 1.3))))
        return g.op(
            "Mul", g.op("Mul", x, g.op("Add", erf, g.constant(1))), g.constant(g.pick(0.5, 0.6))
        )
    if kind == 2:
        return g.op("Mul", x, g.op("HardSigmoid", x, alpha=g.pick(1 / 6, 0.2)))
    axes = g.ints([g.pick(-1, -1, g.axis(x)) % x.rank])
    centered = g.op("Sub", x, g.op("ReduceMean", x, axes)) if g.chance(0.7) else x
    variance = g.op("ReduceMean", g.op("Pow", centered, g.constant(2)), axes)
    y = g.op("Div", centered, g.op("Sqrt", g.op("Add", variance, g.constant(g.choice(EPSILONS)))))
    return g.op("Add", g.op("Mul", y, partner(g, y)), partner(g, y))


def of_positive(g: Graph, x: Value) -> Value:
    kind = g.pick("Sqrt", "Log", "Reciprocal", "Pow", "Div")
    if kind == "Pow":
        return g.op("Pow", positive(g, x), g.constant(g.pick(2, 3, 0.5, -1, 1, 0, 1.7)))
    if kind == "Div":
        return g.op("Div", x, positive(g, partner(g, x)))
    return g.op(kind, positive(g, x))


def of_small(g: Graph, x: Value) -> Value:
    """Functions that are steep or undefined away from zero."""
    small = g.op("Mul", g.op("Sin", x), g.constant(0.8))
    if g.chance(0.15):
        return g.op("Acosh", g.op("Add", small, g.constant(2)))
    return g.op(g.pick("Acos", "Asin", "Atanh", "Cosh", "Sinh", "Tan"), small)


def with_weights(g: Graph, x: Value) -> Value:
    kind = g.pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "PRelu", "Sum", "Mean")
    operands = [x, partner(g, x)]
    if kind == "PRelu":
        require(operands[1].rank <= x.rank)
        return g.op(kind, *operands)
    if kind in ("Sum", "Mean", "Max") and g.chance():
        operands.append(partner(g, x))
    g.shuffle(operands)
    return g.op(kind, *operands)


def with_jumps(g: Graph, x: Value) -> Value:
    require(x.exact)
    kind = g.randrange(5)
    if kind == 0:
        return g.op(g.pick("Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "Shrink"), x)
    if kind == 1:
        test = g.op(g.pick("Less", "Greater", "LessOrEqual", "Equal"), x, partner(g, x))
        return g.op("Where", g.op("Not", test) if g.chance() else test, x, partner(g, x))
    if kind == 2:
        best = g.op(
            g.pick("ArgMax", "ArgMin"),
            x,
            axis=g.axis(x),
            keepdims=g.pick(0, 1),
            select_last_index=g.pick(0, 1),
        )
        return to_float(g, best)
    if kind == 3:
        return g.op("Hardmax", x, axis=g.axis(x))
    axis = g.axis(x)
    k = g.ints([g.randint(0, x.shortest(axis))])
    values, indices = g.ops("TopK", 2, x, k, axis=axis, largest=g.pick(0, 1))
    return values if g.chance() else to_float(g, indices)


def through_integers(g: Graph, x: Value) -> Value:
    require(x.exact)
    code, dtype = g.pick((TensorProto.INT32, np.int32), (TensorProto.INT64, np.int64))
    whole = g.op("Cast", g.op("Mul", x, g.constant(4)), to=code)
    kind = g.pick("Add", "Mul", "Div", "Mod", "Max", "BitwiseAnd", "BitwiseXor")
    return to_float(g, g.op(kind, whole, g.constant(g.pick(-3, 2, 5), dtype)))


def through_another_type(g: Graph, x: Value) -> Value:
    if x.exact and g.chance():
        return to_float(
            g,
            g.op("Cast", x, to=g.pick(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.BOOL)),
        )
    wide = g.op("Cast", x, to=TensorProto.DOUBLE)
    if g.chance():
        return to_float(g, g.op(g.pick("Tanh", "Sigmoid", "Softmax"), wide))
    return to_float(
        g, g.op("MatMul", wide, g.constant(g.reals([x.length(-1), g.length()], 0.3), np.float64))
    )


def reduction(g: Graph, x: Value) -> Value:
    kind = g.pick(
        "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"
    )
    x = positive(g, x) if kind == "LogSum" else x
    require(kind != "Mean" or not x.is_empty)  # the mean of nothing is undefined
    axes = g.axes(x) if g.chance(0.9) else None
    if axes and x.is_empty:  # ONNX Runtime misreads an empty tensor's negative axes
        axes = [axis % x.rank for axis in axes]
    if kind == "Prod":  # whether a partial product overflows depends on the order
        logs = (np.log(np.maximum(abs(sample), 1)) for sample in x.samples)
        require(all(np.all(log.sum(tuple(axes) if axes else None) < 80) for log in logs))
    return g.op("Reduce" + kind, x, g.ints(axes) if axes else None, keepdims=g.pick(0, 1))


def softmax(g: Graph, x: Value) -> Value:
    return g.op(g.pick("Softmax", "LogSoftmax"), x, axis=g.axis(x))


def running_sum(g: Graph, x: Value) -> Value:
    return g.op("CumSum", x, g.ints(g.axis(x)), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


def batch_norm(g: Graph, x: Value) -> Value:
    channels = [x.length(1)]
    scale, bias, mean = (g.weights(channels) for _ in range(3))
    return g.op("BatchNormalization", x, scale, bias, mean, g.constant(g.reals(channels, 0.5) + 1))


def normalization(g: Graph, x: Value) -> Value:
    epsilon = g.choice(EPSILONS)
    kind = g.randrange(8)
    if kind == 0:
        channels = [x.length(1)]
        return g.op(
            "InstanceNormalization", x, g.weights(channels), g.weights(channels), epsilon=epsilon
        )
    if kind == 1:
        return g.op("LRN", x, size=g.pick(1, 3, 5), alpha=0.3, beta=g.pick(0.75, 0.4))
    if kind == 2:
        require(g.opset >= 21)  # before, it was deprecated
        groups = g.pick(1, x.length(1), 2)
        require(groups and x.shape[1] % groups == 0)
        scale, bias = (g.weights([x.shape[1]]) for _ in range(2))
        return g.op("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=epsilon)
    if kind == 3:
        return g.op("LpNormalization", positive(g, x), axis=g.axis(x), p=g.pick(1, 2))
    if kind == 4:  # it has no epsilon, so it needs a variance
        axes = sorted(axis % x.rank for axis in g.axes(x))
        require(not x.is_empty and all(s.std(tuple(axes)).min() > 0.3 for s in x.samples))
        return g.op("MeanVarianceNormalization", x, axes=axes)
    axis = g.pick(-1, g.axis(x))
    shape = [x.length(i) for i in range(axis % x.rank, x.rank)]
    if kind == 5:
        return g.op("RMSNormalization", x, g.weights(shape), axis=axis, epsilon=epsilon)
    return g.op(
        "LayerNormalization",
        x,
        g.weights(shape),
        g.maybe_weights(shape),
        axis=axis,
        epsilon=epsilon,
    )


# What a pass may fuse into the layer before it.
EPILOGUES: tuple[Step, ...] = (activation, activation, with_weights, batch_norm, spelled_out)
STEPS: tuple[Step, ...] = (
    *EPILOGUES,
    of_positive,
    of_small,
    *[with_jumps] * 4,
    through_integers,
    through_another_type,
    reduction,
    reduction,
    softmax,
    running_sum,
    normalization,
    normalization,
)
