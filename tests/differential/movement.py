"""Steps that move elements, and so change the layout that the next layer finds."""

import numpy as np

from tests.differential.arithmetic import to_float
from tests.differential.graph import Graph, Step, Value, require

FAR = 2**62
LARGEST = (2**31 - 1, 2**63 - 1)


def with_rank(g: Graph, x: Value, rank: int) -> Value:
    """x, which may not be empty, with its last axes merged or with axes of length 1 added."""
    require(not x.is_empty)
    if x.rank > rank:
        return g.op("Reshape", x, g.ints([0] * (rank - 1) + [-1]))
    if x.rank < rank:
        return g.op("Unsqueeze", x, g.ints(g.sample(range(rank), rank - x.rank)))
    return x


def transpose(g: Graph, x: Value) -> Value:
    require(x.rank > 1)
    return g.op("Transpose", x, perm=g.sample(range(x.rank), x.rank))


def reshape(g: Graph, x: Value) -> Value:
    """Merges two axes or splits one, with the others read from the shape at run time."""
    axis = g.axis(x) % x.rank
    if axis + 1 < x.rank and g.chance():
        middle, after = [-1], axis + 2
    else:
        require(x.length(axis) > 0 and x.rank < 5)
        divisors = [d for d in range(1, x.shape[axis] + 1) if x.shape[axis] % d == 0]
        outer = g.choice(divisors)
        middle, after = [outer, x.shape[axis] // outer], axis + 1
    require(-1 not in middle or not x.is_empty)
    parts = [g.op("Shape", x, end=axis), g.ints(middle), g.op("Shape", x, start=after)]
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0), allowzero=int(-1 not in middle))


def reshape_by_input(g: Graph, x: Value) -> Value:
    """A 0 in the shape copies a dimension."""
    require(x.rank > 1)
    shapes = [np.array([0, np.prod(sample.shape[1:])], np.int64) for sample in x.samples]
    shape = Value(g.fresh_name(), shapes)
    g.inputs[shape] = [2]
    return g.op("Reshape", x, shape)


def change_rank(g: Graph, x: Value) -> Value:
    ones = [axis for axis in range(x.rank) if x.is_fixed(axis) and x.shape[axis] == 1]
    if ones and g.chance():
        return g.op("Squeeze", x, g.ints([g.choice(ones)]))
    if x.rank < 5 and g.chance(0.7):
        return g.op("Unsqueeze", x, g.ints([g.randint(-x.rank - 1, x.rank)]))
    return g.op("Flatten", x, axis=g.axis(x))


def slice_(g: Graph, x: Value) -> Value:
    axes = g.axes(x)[:2]
    steps = [g.pick(1, 1, 1, 2, 3, -1, -2) for _ in axes]
    starts = [g.pick(0, 1, 2, -3) if step > 0 else g.pick(-1, -2, FAR) for step in steps]
    ends = [
        g.pick(FAR, FAR, -1, 5) if step > 0 else g.pick(-FAR, 0, g.choice(LARGEST))
        for step in steps
    ]
    y = g.op("Slice", x, *map(g.ints, (starts, ends, axes, steps)))
    require(not y.is_empty or g.chance(0.2))
    return y


def split(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    cut = g.randint(0, x.length(axis))
    if g.chance():
        parts = g.ops("Split", 2, x, g.ints([cut, x.shape[axis] - cut]), axis=axis)
    else:
        parts = g.ops("Split", 2, x, axis=axis, num_outputs=2)
    if g.chance():
        return g.choice(parts)
    return g.op("Concat", g.op("Tanh", parts[1]), parts[0], axis=axis)


def concat(g: Graph, x: Value) -> Value:
    parts = [g.pick(x, g.op(g.pick("Relu", "Neg"), x)) for _ in range(g.randint(1, 3))]
    return g.op("Concat", *parts, axis=g.axis(x))


def pad(g: Graph, x: Value) -> Value:
    mode = g.pick("constant", "constant", "reflect", "edge", "wrap")
    axes = list(range(2, x.rank)) if x.rank > 2 and g.chance() else g.axes(x)
    require(mode != "wrap" or g.opset >= 19)
    require(mode == "constant" or not x.is_empty)
    least = g.pick(0, -1, -3) if mode == "constant" else 0
    most = [3 if mode in ("constant", "edge") else min(3, x.shortest(axis) - 1) for axis in axes]
    pads = [g.randint(least, limit) for limit in most * 2]
    return g.op(
        "Pad",
        x,
        g.ints(pads),
        g.pick(None, g.constant(0), g.constant(0.5)),
        g.ints(axes),
        mode=mode,
    )


def repeat(g: Graph, x: Value) -> Value:
    require(0 < x.rank < 5)
    if g.chance():
        return g.op("Tile", x, g.ints([g.pick(1, 1, 2, 3) for _ in x.shape]))
    shape = [g.pick(1, 3) if x.is_fixed(axis) and n == 1 else 1 for axis, n in enumerate(x.shape)]
    return g.op("Expand", x, g.ints([2] * g.pick(0, 1) + shape))


def gather(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    length = x.shortest(axis)
    require(length > 0 and x.rank < 5)
    if g.chance(0.3):
        return g.op("Gather", x, g.ints(np.arange(length)[:: g.pick(1, 2, -1)]), axis=axis)
    indices = g.numbers.integers(-length, length, g.pick((), (1,), (2,), (5,), (2, 3)))
    return g.op("Gather", x, g.constant(indices, g.pick(np.int32, np.int64)), axis=axis)


def by_elements(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    shape = [x.shortest(i) for i in range(x.rank)]
    require(all(shape))
    indices = np.argsort(g.reals(shape), axis)[tuple(slice(g.randint(1, n)) for n in shape)]
    if g.chance():
        return g.op("GatherElements", x, g.ints(indices), axis=axis)
    reduction = g.pick("none", "add", "mul", "max", "min")
    return g.op(
        "ScatterElements",
        x,
        g.ints(indices),
        g.weights(indices.shape),
        axis=axis,
        reduction=reduction,
    )


def by_coordinates(g: Graph, x: Value) -> Value:
    require(x.rank > 0 and not x.is_empty)
    depth = g.randint(1, x.rank)
    places = {
        tuple(g.randrange(x.shortest(i)) for i in range(depth)) for _ in range(g.randint(1, 4))
    }
    indices = g.ints(sorted(places))
    if g.chance():
        return g.op("GatherND", x, indices)
    updates = g.weights([len(places)] + [x.length(i) for i in range(depth, x.rank)])
    return g.op("ScatterND", x, indices, updates, reduction=g.pick("none", "none", "add", "max"))


def rearrange(g: Graph, x: Value) -> Value:
    kind = g.randrange(3)
    if kind == 0:
        return g.op("Trilu", x, g.ints(g.randint(-2, 2)), upper=g.pick(0, 1))
    if kind == 1:
        return g.op("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))
    return g.op("SpaceToDepth", x, blocksize=2)


def selection(g: Graph, x: Value) -> Value:
    """Results whose size depends on the data."""
    require(x.exact and x.rank > 0)
    kind = g.randrange(3)
    if kind == 0:
        return to_float(g, g.op("NonZero", g.op("Relu", x)))
    axis = g.pick(None, g.axis(x))
    if kind == 1:
        flat = g.op("Reshape", x, g.ints([-1]))
        return g.op("Compress", x, g.op("Less", flat, g.constant(0.5)), axis=axis)
    signs = g.op("Sign", x)
    results = g.ops("Unique", 4, signs, axis=axis, sorted=g.pick(0, 1))
    return to_float(g, g.choice(results))


STEPS: tuple[Step, ...] = (
    transpose,
    transpose,
    transpose,
    reshape,
    reshape,
    reshape_by_input,
    change_rank,
    slice_,
    slice_,
    split,
    concat,
    pad,
    pad,
    repeat,
    gather,
    by_elements,
    by_coordinates,
    rearrange,
    selection,
)
