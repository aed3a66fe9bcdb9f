"""Cases of the operators that move elements."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.differential.tflite.model import case

ANY = "float32 int32 int8 uint8 int16"


def move(m, name, x, arguments, *options, **fields):
    """Gives the operator x and then constants."""
    constants = [m.main.constant(values) for values in arguments]
    m.run(name, [x, *constants], m.main.like(x, []), *options, **fields)


def any_axis(m, rank):
    return m.size(-rank, rank - 1)


@case("SHAPE RANK", "float32 int8")
def shape_of(m, name):
    options = {"options": "Shape", "out_type": 2} if name == "SHAPE" else {}
    m.run(name, [m.input(m.shape())], m.main.tensor([], "int32"), **options)


@case("BROADCAST_ARGS", "int32")
def broadcast_args(m, name):
    shape = m.shape(2, 4)
    shapes = [[m.pick(1, size) for size in shape[first:]] for first in (0, 1)]
    inputs = [m.feed(m.main.tensor([len(s)], "int32"), lambda s=s: s) for s in shapes]
    m.run(name, inputs, m.main.activation())


@case("RESHAPE", ANY)
def reshape(m, name):
    x = m.input(m.shape(2, 4))
    shape = [x.shape[-1], m.pick(-1, math.prod(x.shape[:-1])), 1]
    move(m, name, x, m.pick([], [shape]), "Reshape", new_shape=shape)


@case("SQUEEZE", ANY)
def squeeze(m, name):
    move(
        m,
        name,
        m.input([1, m.size(), 1, m.size()]),
        [],
        "Squeeze",
        squeeze_dims=m.pick([], [0], [-2, 0]),
    )


@case("EXPAND_DIMS", ANY)
def expand_dims(m, name):
    x = m.input(m.shape())
    move(m, name, x, [any_axis(m, len(x.shape) + 1)])


@case("TRANSPOSE", ANY)
def transpose(m, name):
    x = m.input(m.shape(1, 5))
    move(m, name, x, [m.numbers.permutation(len(x.shape))])


@case("BROADCAST_TO TILE", "float32 int32 int8")
def repeat(m, name):
    shape = m.shape()
    move(m, name, m.input([m.pick(1, size) for size in shape]), [shape])


@case("ZEROS_LIKE", "float32 int32")
def zeros_like(m, name):
    move(m, name, m.input(m.shape()), [])


@case("FILL", "float32 int32 int8 bool")
def fill(m, name):
    value = m.input([])
    m.run(name, [m.main.constant(m.shape()), value], m.main.like(value))


@case("ONE_HOT", "float32 int32")
def one_hot(m, name):
    inputs = [m.indices(m.shape(2, 3), 6), m.main.constant(5), m.input([]), m.input([])]
    m.run(name, inputs, m.main.activation(), "OneHot", axis=m.size(-1, 2))


@case("RANGE", "float32 int32")
def count_up(m, name):
    start, delta = m.size(-5, 5), m.pick(1, 2, -3)
    limit = m.feed(m.main.activation(), lambda: start + delta * 4 + 1)
    inputs = [m.main.constant(start, m.dtype), limit, m.main.constant(delta, m.dtype)]
    m.run(name, inputs, m.main.activation())


@case("CONCATENATION", ANY)
def concatenation(m, name):
    shape = m.shape()
    axis, parts = any_axis(m, len(shape)), [m.input(shape)]
    for _ in range(m.size(0, 3)):
        shape[axis] = m.size()
        parts.append(m.input(shape, like=None if m.kind == "uint8" else parts[0]))
    m.run(name, parts, m.main.like(parts[0], []), "Concatenation", axis=axis)


@case("PACK", ANY)
def pack(m, name):
    first = m.input(m.shape(0, 3))
    parts = [first, *[m.input(first.shape, like=first) for _ in range(m.size(0, 3))]]
    axis = any_axis(m, len(first.shape) + 1)
    m.run(name, parts, m.main.like(first, []), "Pack", values_count=len(parts), axis=axis)


@case("UNPACK SPLIT SPLIT_V", ANY)
def split(m, name):
    g, shape, count = m.main, m.shape(), m.size(1, 3)
    axis = any_axis(m, len(shape))
    sizes = [m.size() for _ in range(count)]
    shape[axis] = {"UNPACK": count, "SPLIT": count * sizes[0], "SPLIT_V": sum(sizes)}[name]
    x = m.input(shape)
    parts = [g.like(x, []) for _ in sizes]
    if name == "UNPACK":
        m.run(name, [x], parts, "Unpack", num=count, axis=axis)
    elif name == "SPLIT":
        m.run(name, [g.constant(axis), x], parts, "Split", num_splits=count)
    else:
        sizes[0] = m.pick(sizes[0], -1)
        m.run(name, [x, g.constant(sizes), g.constant(axis)], parts, "SplitV", num_splits=count)


@case("SLICE", ANY)
def cut(m, name):
    g, x = m.main, m.input(m.shape())
    starts = [m.size(0, size - 1) for size in x.shape]
    sizes = [m.pick(-1, 1, m.size(1, size - at)) for size, at in zip(x.shape, starts, strict=True)]
    begin = (
        g.constant(starts) if m.flip() else m.feed(g.tensor([len(starts)], "int32"), lambda: starts)
    )
    m.run(name, [x, begin, g.constant(sizes)], g.like(x, []))


@case("STRIDED_SLICE", ANY)
def strided_slice(m, name):
    x = m.input([m.size(4, 6) for _ in range(m.size(1, 4))])
    count = m.size(1, len(x.shape))
    roles = [m.pick("range", "range", "back", "shrink_axis") for _ in range(count)]
    # LiteRT mistakes an ellipsis for no axes, and reads past an `offset` slice's short lists.
    if len(x.shape) < 4 and m.flip():
        roles.insert(m.size(0, count), "ellipsis" if count < len(x.shape) else "new_axis")
    bounds = [
        (m.pick(3, -1, 9), m.pick(0, -9), m.pick(-1, -2)) if role == "back"
        else (m.size(-4, 3), 4, 1) if role != "range"
        else (m.pick(0, 1, -9), m.pick(3, -1, 9), m.pick(1, 2))
        for role in roles
    ]  # fmt: skip

    def mask(holds):
        return sum(1 << i for i, role in enumerate(roles) if holds(role))

    masks = {f"{kind}_mask": mask(kind.__eq__) for kind in ("shrink_axis", "new_axis", "ellipsis")}
    for side in ("begin_mask", "end_mask"):
        masks[side] = mask(lambda role: role in ("range", "back") and m.flip())
    if roles == ["range"] * len(x.shape) and m.flip():
        bounds, masks = [(m.size(0, 2), 2, 1) for _ in roles], {"offset": True}
    move(m, name, x, list(zip(*bounds, strict=True)), "StridedSlice", **masks)


@case("DYNAMIC_UPDATE_SLICE", "float32 int32 int8")
def update_slice(m, name):
    x = m.input(m.shape())
    update = m.input([m.pick(size, m.size(1, size)) for size in x.shape], like=x)
    m.run(name, [x, update, m.indices([len(x.shape)], 5, "int32")], m.main.like(x, []))


@case("REVERSE_V2", ANY)
def reverse(m, name):
    x = m.input(m.shape(2, 4))
    move(m, name, x, [m.pick([0], [-1], [0, 1])])


@case("REVERSE_SEQUENCE", "float32 int32")
def reverse_sequence(m, name):
    x = m.input(m.shape(2, 4))
    time, batch = m.random.sample(range(len(x.shape)), 2)
    inputs = [x, m.indices([x.shape[batch]], x.shape[time] + 1)]
    m.run(name, inputs, m.main.like(x, []), "ReverseSequence", seq_dim=time, batch_dim=batch)


@case("PAD PADV2 MIRROR_PAD", ANY)
def pad(m, name):
    x = m.input(m.shape())
    pads = [[m.size(0, size - 1), m.size(0, size - 1)] for size in x.shape]
    if name == "PADV2":
        m.run(name, [x, m.main.constant(pads), m.input([1], like=x)], m.main.like(x, []))
    else:
        options = {"options": "MirrorPad", "mode": m.size(0, 1)} if name == "MIRROR_PAD" else {}
        move(m, name, x, [pads], **options)


@case("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "float32 int8 uint8")
def blocks(m, name):
    block = [m.size(1, 3) for _ in range(m.size(1, 2))]
    margins = [[m.size(0, 1), m.size(0, 2)] for _ in block]
    if name == "SPACE_TO_BATCH_ND":
        sizes = [
            m.size(),
            *[b * m.size(4, 5) - sum(pair) for b, pair in zip(block, margins, strict=True)],
        ]
    else:
        sizes = [m.size(1, 2) * math.prod(block), *[m.size(4, 5) for _ in block]]
    move(m, name, m.input([*sizes, m.size()]), [block, margins])


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int8 uint8")
def depth(m, name):
    block = m.size(1, 3)
    x = m.input([m.size(1, 2), block * m.size(), block * m.size(), block * block * m.size(1, 2)])
    move(m, name, x, [], name.title().replace("_", ""), block_size=block)


@case("GATHER", ANY)
def gather(m, name):
    x = m.input(m.shape())
    axis = m.size(0, len(x.shape) - 1)
    batch = m.pick(0, m.size(0, axis))
    indices = m.indices(x.shape[:batch] + m.shape(0, 2), x.shape[axis])
    m.run(name, [x, indices], m.main.like(x, []), "Gather", axis=axis, batch_dims=batch)


@case("GATHER_ND", ANY)
def gather_nd(m, name):
    x = m.input(m.shape())
    indices = m.indices([*m.shape(0, 2), m.size(1, len(x.shape))], min(x.shape))
    m.run(name, [x, indices], m.main.like(x, []))


@case("EMBEDDING_LOOKUP", "float32 dynamic")
def embedding_lookup(m, name):
    m.tolerance = 1e-6
    table = m.weights([7, m.size()], 1, axis=m.pick(None, 0))
    m.run(name, [m.indices([m.size()], 7, "int32"), table], m.main.activation())


@case("SCATTER_ND", "float32 int32")
def scatter_nd(m, name):
    shape, count = m.shape(2, 3), m.size()
    inputs = [m.indices([count, 1], shape[0], "int32"), m.input([count, *shape[1:]])]
    m.run(name, [*inputs, m.main.constant(shape)], m.main.activation())


@case("SPARSE_TO_DENSE", "float32 int32")
def sparse_to_dense(m, name):
    g = m.main
    points, shape = m.pick(([[0, 1], [2, 0]], [3, 2]), ([1, 3], [5]))
    inputs = [g.constant(points), g.constant(shape), m.input(m.pick([], [2])), m.input([])]
    m.run(name, inputs, g.activation(), "SparseToDense", validate_indices=m.flip())


@case("SELECT SELECT_V2", ANY)
def select(m, name):
    a = m.input(m.shape(2, 4))
    fewer = a.shape[:1] if name == "SELECT" else a.shape[1:]
    condition = m.input(m.pick(a.shape, fewer), dtype="bool")
    m.run(name, [condition, a, m.input(a.shape, like=a)], m.main.like(a, []))


@case("WHERE", "bool float32")
def where(m, name):
    m.run(name, [m.input([4, *m.shape()])], m.main.tensor([], "int64"))


@case("DENSIFY", "float32")
def densify(m, name):
    """Rows of blocks, of which only some are stored."""
    g, rows, columns, block = m.main, m.size(2, 4), m.size(2, 4), m.pick(1, 4)
    kept = m.numbers.random((rows, columns)) < 0.5
    kept[0, 0] = True
    levels = [schema.DimensionMetadataT() for _ in range(3)]
    levels[0].denseSize, levels[2].denseSize = rows, block
    levels[1].format = schema.DimensionType.SPARSE_CSR
    width = m.pick("Int32Vector", "Uint16Vector", "Uint8Vector")
    lists = {"arraySegments": [0, *np.cumsum(kept.sum(1))], "arrayIndices": np.nonzero(kept)[1]}
    for field, values in lists.items():
        table = getattr(schema, f"{width}T")()
        table.values = [int(value) for value in values]
        setattr(levels[1], field, table)
        setattr(levels[1], f"{field}Type", getattr(schema.SparseIndexVector, width))
    shape = [rows, columns * block]
    sparse = g.tensor(shape, "float32", data=m.numbers.random(kept.sum() * block, "float32"))
    g.source.tensors[sparse.index].sparsity = layout = schema.SparsityParametersT()
    layout.traversalOrder, layout.blockMap, layout.dimMetadata = [0, 1, 2], [1], levels
    m.run(
        "ADD", [m.input(shape), g.add(name, [sparse], [g.activation(shape)])], g.activation(), "Add"
    )
