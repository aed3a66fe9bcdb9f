"""Shapes, and operators that move, pick or place elements."""

import numpy as np
from openvino import opset1, opset5, opset15, opset16

from tests.openvino_ir.script import script

F32, I32 = np.float32, np.int32


@script
def shapes(o, g):
    x = g.input([g.size(), 6, 4], open_axes=[0])
    half = o.divide(o.gather(o.shape_of(x), [1], 0), [2])
    return [
        o.shape_of(x, g.pick("i32", "i64")),
        o.reshape(x, g.pick([0, -1], [-1, 0, 2, 2], [0, 0, 4]), True),
        o.reshape(x, o.concat([[-1], half], 0), False),
    ]


@script
def squeeze(o, g):
    x = g.input([1, 3, 1, 2])
    return [
        o.squeeze(x, g.pick([0], [-2], [2, 0], [0, 1])),
        o.unsqueeze(x, g.pick(0, [-1], [4, 1])),
    ]


@script
def transpose(o, g):
    return o.transpose(g.input(g.sizes(4)), np.array(g.pick([], g.axes(4, 4), g.axes(4, 4)), I32))


@script
def concat_and_split(o, g):
    axis = g.axis(3)
    whole = o.concat([g.input([2, 2, 2]), g.array([2, 2, 2]), g.input([2, 2, 2])], axis)
    lengths = g.pick([1, 5], [2, -1, 1], [-1])
    return [o.split(whole, axis, g.pick(1, 2, 3)), o.variadic_split(whole, axis, lengths)]


@script
def slices(o, g):
    steps = [g.pick(1, 2, -1, -3) for _ in range(2)]
    bounds = [(g.pick(0, 1, -99), g.pick(-1, 4, 2**62))[:: np.sign(step)] for step in steps]
    starts, stops = map(list, zip(*bounds, strict=True))
    return o.slice(g.input([5, 6, 7]), starts, stops, steps, g.pick(None, g.axes(3, 2)))


@script
def strided_slice(o, g):
    # OpenVINO reads garbage with both. tests/python/test_ops.py compares that with NumPy.
    other = g.pick("new", "shrink")
    kinds = [g.pick("range", other) for _ in range(3)]
    if g.flag():
        kinds[g.size(0, 2)] = "ellipsis"
    masks = [[int(kind == wanted) for kind in kinds] for wanted in ("new", "shrink", "ellipsis")]
    opened = [[int(kind == "range" and g.flag()) for kind in kinds] for _ in range(2)]
    backward = [kind == "range" and g.flag() for kind in kinds]
    begin, end = [3 if b else 1 for b in backward], [0 if b else -1 for b in backward]
    strides = [-1 if b else 1 for b in backward]
    return o.strided_slice(g.input([4, 5, 4, 5]), begin, end, strides, *opened, *masks)


@script
def broadcast_and_tile(o, g):
    x = g.input([3, 1])
    return [
        o.broadcast(x, [2, 3, g.size()]),
        o.broadcast(x, g.pick([4], [2, 1, 4]), broadcast_spec="BIDIRECTIONAL"),
        o.broadcast(g.input([3, 2]), [3, 4, 2, 2], g.pick([0, 2], [0, 3]), "EXPLICIT"),
        o.tile(x, g.sizes(g.size(1, 3), 1, 3)),
    ]


@script
def pad(o, g):
    mode = g.pick("constant", "edge", "reflect", "symmetric")
    value = g.pick(None, F32(1.5)) if mode == "constant" else None
    return o.pad(g.input([4, 5, 4]), g.sizes(3, -1, 2), g.sizes(3, -1, 2), mode, value)


@script
def roll(o, g):
    axes = [g.axis(3), g.axis(3)]
    return o.roll(g.input(g.sizes(3)), g.sizes(2, -5, 5), axes)


@script
def ranges(o, g):
    dtype, sign = g.pick(F32, I32), g.pick(1, -1)
    bounds = [dtype(sign * value) for value in (g.size(), 11, g.pick(1, 2.5))]
    eye = o.eye(g.size(), g.size(), g.size(-2, 2), "f32", g.pick(None, [2, 1]))
    return [o.add(o.range(*bounds, "f32" if dtype is F32 else "i32"), g.input([], dtype)), eye]


@script
def one_hot(o, g):
    return o.one_hot(g.input([2, 3], I32, 0, 6), 4, F32(2), F32(-1), g.axis(3))


@script
def non_zero(o, g):
    return o.non_zero(g.input(g.sizes(g.size(1, 3), 2), I32), g.pick("i32", "i64"))


@script
def gathers(o, g):
    x, batch = g.input([2, 3, 4, 3]), g.size(0, 2)
    indices = g.input([2, 3][:batch] + g.sizes(g.size(0, 2)), I32, -2, 2)
    axis = g.axis(4)
    shape = [2, 3, 4, 3]
    shape[axis] = g.size()
    return [
        o.gather(x, indices, g.size(batch, 3), batch),
        o.gather_elements(x, g.input(shape, I32, 0, 2), axis),
        o.gather_nd(x, g.input([2, 3, 2, g.size(1, 2)], I32, 0, 2), batch),
    ]


@script
def scatters(o, g):
    x, axis = g.input([4, 4, 4]), g.size(0, 2)
    rows = np.array(g.axes(4, 2), I32)
    reduction = g.pick("none", "sum", "prod", "min", "max", "mean")
    keeps = reduction == "mean" or g.flag()
    shape = [4] * axis + [2] + [4] * (2 - axis)
    places = g.array(shape, I32, 0, 4)
    if reduction == "none":
        places = np.broadcast_to(rows.reshape([2] + [1] * (2 - axis)), shape).copy()
    return [
        o.scatter_update(
            x, rows.reshape(2, 1), g.input([4] * axis + [2, 1] + [4] * (2 - axis)), axis
        ),
        o.scatter_nd_update(x, rows.reshape(2, 1), g.input([2, 4, 4])),
        o.scatter_elements_update(x, places, g.input(shape), axis, reduction, keeps),
    ]


@script
def reverse_sequence(o, g):
    return o.reverse_sequence(g.input([4, 4, 4]), g.input([4], I32, 1, 5), *g.axes(3, 2))


@script
def blocks(o, g):
    x, mode = g.input([4, 12, 4, 6]), g.pick("blocks_first", "depth_first")
    return [
        o.depth_to_space(x, mode, 2),
        o.space_to_depth(x, mode, 2),
        o.shuffle_channels(x, *g.pick((1, 3), (1, 4), (-1, 2))),
        o.space_to_batch(x, [1, 1, 3, 2], [0, 0, 2, 1], [0, 0, 0, 1]),
        o.batch_to_space(x, [1, 1, 2, 2], [0, 0, g.size(0, 2), 1], [0, 0, 0, g.size(0, 2)]),
    ]


@script(other_opsets=True)
def old_and_new_movement(o, g):
    x = g.input([2, 3, 1, 4])
    reduction = g.pick("none", "sum", "sub", "prod", "min", "max")
    negatives = g.pick("ignore_negative", "normalize")
    return [
        opset1.gather(x, [1, 0], g.pick(0, 1, 3)),
        opset1.broadcast(x, [2, 3, 5, 4]),
        opset1.range(1, 9, g.size()),
        opset5.gather_nd(x, g.array([2, 3, 1], I32, 0, 1), g.size(0, 2)),
        opset15.squeeze(x, g.pick(None, [2], [1, 2]), g.flag()),
        opset15.scatter_nd_update(x, [[1, 2], [0, 1]], g.input([2, 1, 4]), reduction),
        opset16.one_hot(g.input([5], I32, -3, 3), 3, F32(1), F32(0), -1, negatives),
    ]
