"""Steps with attention, as an operator and as exporters spell it out."""

import numpy as np

from tests.differential.graph import Graph, Step, Value, require
from tests.differential.movement import with_rank

FIRST_OPSET = 23
LOWEST = float(np.finfo(np.float32).min)


def attention(g: Graph, x: Value) -> Value:
    require(g.opset >= FIRST_OPSET)
    x = with_rank(g, x, 4)
    require(not x.is_empty)
    query = g.op("Tanh", g.op("Concat", *[x] * g.pick(1, 1, 2), axis=1))
    key, value = g.op("Sin", x), x
    past = [None, None]
    mask = None
    if g.chance(0.3):
        past = [g.op("Cos", x), g.op("Neg", x)]
    elif x.is_fixed(2):
        mask = g.maybe_weights([x.shape[2], x.shape[2]])
    causal = g.pick(0, 1)
    # ONNX Runtime caps the scores after it has masked them, against the standard and its cases.
    softcap = None if causal or mask else g.pick(None, 1.5)
    attributes = {"is_causal": causal, "scale": g.pick(None, 0.3), "softcap": softcap}
    results = g.ops("Attention", 3 if past[0] else 1, query, key, value, mask, *past, **attributes)
    return results[0]


def masked(g: Graph, scores: Value) -> Value:
    hidden = g.constant(g.pick(-np.inf, LOWEST, -10000))
    later = """
        $size = Shape<start = -1>($scores) $square = Concat<axis = 0>($size, $size)
        $ones = Expand($one, $square) $lower = Trilu<upper = 0>($ones) $later = Equal($lower, $zero)
    """
    hiding = g.pick(
        "$masked = Where($later, $hidden, $scores)",
        "$mask = Where($later, $hidden, $zero) $masked = Add($scores, $mask)",
    )
    # The softmax is part of this step, whose result must be small.
    source = f"{later} {hiding} $weights = Softmax($masked)"
    return g.text(source, scores=scores, hidden=hidden, one=g.constant(1), zero=g.constant(0))


def spelled_out_attention(g: Graph, x: Value) -> Value:
    require(x.rank >= 2 and not x.is_empty)
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    factors = [g.op("Tanh", x), g.op("Transpose", g.op("Sin", x), perm=swap)]
    query, key = (g.op("Mul", y, g.constant(0.5)) if g.chance() else y for y in factors)
    scores = g.op("MatMul", query, key)
    if g.chance():
        scores = g.op("Div", scores, g.constant(3))
    if g.chance(0.3):
        scores = g.op("Add", scores, g.weights([x.length(-2)]))
    weights = masked(g, scores) if g.chance() else g.op("Softmax", scores)
    if g.chance(0.3):
        weights = g.op("Where", g.op("IsNaN", weights), g.constant(0), weights)
    return g.op("MatMul", weights, x)


STEPS: tuple[Step, ...] = (attention, spelled_out_attention, spelled_out_attention)
