"""Steps with ONNX Runtime's own operators of attention."""

import numpy as np
from onnx import TensorProto

from tests.differential.contrib import as_sequences, drawn_integers, joined
from tests.differential.graph import LENGTHS, Graph, Step, Value

POSITIONS = 128


def dim(g: Graph, x: Value, axis: int) -> Value:
    """As a vector of one element."""
    return g.op("Shape", x, start=axis, end=axis + 1)


def filled(g: Graph, dims: list[Value | int]) -> Value:
    """Varied reals in a shape of which some sizes are known only at run time."""
    sizes = [size if isinstance(size, Value) else g.ints([size]) for size in dims]
    most = [int(np.max(size.samples)) for size in sizes]
    shape = g.op("Concat", *sizes, axis=0)
    return g.op("Slice", g.constant(g.reals(most)), g.ints([0] * len(dims)), shape)


def as_int32(g: Graph, x: Value) -> Value:
    return g.op("Cast", x, to=TensorProto.INT32)


def padding_mask(g: Graph, x: Value, keys: Value) -> Value | None:
    """In any of its forms. A row of nothing but padding would round its scores coarsely."""
    batch = dim(g, x, 0)
    match g.pick("none", "ends", "bounds", "keys", "pairs"):
        case "none":
            return None
        case "ends" | "bounds" as form:
            ends = g.op("Expand", g.op("Max", g.op("Sub", keys, g.ints(1)), g.ints(1)), batch)
            starts = g.op("Expand", g.ints([0]), batch)
            return as_int32(g, ends if form == "ends" else g.op("Concat", ends, starts, axis=0))
        case form:
            others = g.op("Sub", keys, g.ints(1))
            drawn = filled(g, [batch, others] if form == "keys" else [batch, dim(g, x, 1), others])
            kept = as_int32(g, g.op("Greater", drawn, g.constant(-0.4)))
            return g.op("Pad", kept, g.ints([1, 0]), g.constant(1, np.int32), g.ints([-1]))


def score_bias(g: Graph, x: Value, heads: int, keys: Value) -> Value | None:
    batch: Value | int = dim(g, x, 0) if g.chance() else 1
    return filled(g, [batch, g.pick(1, heads), dim(g, x, 1), keys]) if g.chance(0.4) else None


def common_attributes(g: Graph, heads: int) -> dict[str, object]:
    return {
        "num_heads": heads,
        "scale": g.pick(None, 0.7),
        "unidirectional": g.pick(0, 1),
        "mask_filter_value": g.pick(None, -3.0),
    }


def attention(g: Graph, x: Value) -> Value:
    heads, size, width = g.pick(1, 2, 3), g.pick(4, 7, 16), g.pick(24, 33)
    x = as_sequences(g, x, width)
    before = g.pick(0, 0, 1, 6)
    past = filled(g, [2, dim(g, x, 0), heads, before, size]) if before else None
    keys = g.op("Add", dim(g, x, 1), g.ints(before))
    sizes = [heads * size] * 2 + [heads * (size if past else g.pick(size, 5))]
    is_even = len(set(sizes)) == 1
    count = 2 if past or (is_even and g.chance()) else 1
    bias, mask = g.weights([sum(sizes)]), padding_mask(g, x, keys)
    attributes = common_attributes(g, heads)
    if is_even and g.chance(0.4):
        zero = g.constant(20, np.uint8)
        reals = filled(g, [dim(g, x, 0), dim(g, x, 1), width])
        codes = g.op("QuantizeLinear", reals, g.constant(1 / 128), zero)
        weights = g.constant(g.numbers.integers(-63, 64, [width, sum(sizes)]), np.int8)
        scales = g.constant(g.numbers.uniform(0.001, 0.004, g.pick([], [sum(sizes)])))
        operands = [codes, weights, bias, g.constant(0.01), scales, mask, zero, None, past]
        return joined(g, g.ops("com.microsoft.QAttention", count, *operands, **attributes))
    attributes["qkv_hidden_sizes"] = None if is_even else sizes
    weights = g.weights([width, sum(sizes)], width)
    operands = [x, weights, bias, mask, past, score_bias(g, x, heads, keys)]
    return joined(g, g.ops("com.microsoft.Attention", count, *operands, **attributes))


def multi_head(g: Graph, x: Value) -> Value:
    heads, size, value_size = g.pick(1, 2, 3), g.pick(4, 7, 16), g.pick(4, 16)
    query = as_sequences(g, x, heads * size)
    batch, keys = dim(g, query, 0), dim(g, query, 1)
    attributes = common_attributes(g, heads)
    if not attributes["unidirectional"] and g.chance():
        keys = g.ints([g.length(17)])
    is_by_head = g.chance(0.25)
    key, value = (
        filled(g, [batch, heads, keys, n] if is_by_head else [batch, keys, heads * n])
        for n in (size, value_size)
    )
    past: list[Value] = []
    if not is_by_head and g.chance():
        before = g.pick(1, 6)
        past = [filled(g, [batch, heads, before, n]) for n in (size, value_size)]
        keys = g.op("Add", keys, g.ints(before))
    bias = g.maybe_weights([heads * (2 * size + value_size)])
    masks = [padding_mask(g, query, keys), score_bias(g, query, heads, keys)]
    count = 3 if past else g.pick(1, 3)
    operands = [query, key, value, bias, *masks, *past]
    return joined(g, g.ops("com.microsoft.MultiHeadAttention", count, *operands, **attributes))


def angle_tables(g: Graph, pairs: int) -> list[Value]:
    angles = g.reals([POSITIONS, pairs], np.pi)
    return [g.constant(np.cos(angles)), g.constant(np.sin(angles))]


def rotary(g: Graph, x: Value) -> Value:
    heads, size = g.pick(1, 2, 3), g.pick(4, 16, 34)
    x = as_sequences(g, x, heads * size)
    turned = g.pick(0, 2, size)
    positions = g.pick(
        g.ints([g.randint(0, 9)]), drawn_integers(g, x, POSITIONS, TensorProto.INT64)
    )
    if g.chance():
        by_head = g.op("Reshape", x, g.ints([0, 0, heads, size]))
        x = g.op("Transpose", by_head, perm=[0, 2, 1, 3])
    return g.op(
        "com.microsoft.RotaryEmbedding",
        x,
        positions,
        *angle_tables(g, (turned or size) // 2),
        interleaved=g.pick(0, 1),
        num_heads=heads if turned else None,
        rotary_embedding_dim=turned,
    )


def grouped_query(g: Graph, x: Value) -> Value:
    groups, size = g.pick(1, 2), g.pick(16, 32)
    heads = groups * g.pick(1, 3)
    widths = [heads * size, groups * size, groups * size]
    operands: list[Value | None] = [as_sequences(g, x, sum(widths)), None, None]
    if g.chance():
        operands = [as_sequences(g, x, width) for width in widths]
    query = operands[0]
    assert query
    batch, steps = dim(g, query, 0), dim(g, query, 1)

    # The cache grows, or is a buffer with room to spare. Some rows may be shorter than others.
    before, is_buffer = g.pick(0, 3, 7), g.chance(0.4)
    room = before + max(sample.shape[1] for sample in query.samples) + 2 if is_buffer else before
    total = g.op("Add", steps, g.ints(before))
    shortfall = g.ints(g.numbers.integers(0, before if before and g.chance() else 1, max(LENGTHS)))
    lasts = g.op("Sub", g.op("Sub", total, g.ints(1)), g.op("Slice", shortfall, g.ints([0]), batch))
    operands += [filled(g, [batch, groups, room, size]) if room else None for _ in range(2)]
    operands += [as_int32(g, lasts), as_int32(g, g.op("Squeeze", total, g.ints([0])))]

    rotates = g.pick(0, 1)
    operands += angle_tables(g, g.pick(8, size // 2)) if rotates else [None, None]
    positions = drawn_integers(g, query, POSITIONS // 4, TensorProto.INT64)
    operands += [g.pick(None, positions) if rotates else None, score_bias(g, query, heads, total)]
    operands += [g.weights([heads]) if g.chance(0.2) else None]
    shown = g.pick(None, None, 1, 2)
    results = g.ops(
        "com.microsoft.GroupQueryAttention",
        4 if shown else 3,
        *operands,
        num_heads=heads,
        kv_num_heads=groups,
        do_rotary=rotates,
        rotary_interleaved=g.pick(0, 1),
        scale=g.pick(None, 0.7),
        softcap=g.pick(None, None, 0.5),
        local_window_size=g.pick(None, -1, 1, 4),
        smooth_softmax=g.pick(None, None, 0, 1),
        qk_output=shown,
    )
    return joined(g, results)


STEPS: tuple[Step, ...] = (attention, multi_head, rotary, grouped_query, grouped_query)
