"""Steps with a size that is a symbol to nnc, and turns out to be 1."""

import numpy as np

from tests.differential.graph import (
    DATA_SETS,
    MEETING_SYMBOLS,
    ONE_BROADCASTS,
    ONE_MEETS_NONE,
    ONE_SQUEEZES,
    Graph,
    Step,
    Value,
    require,
)


def bounded_rows(g: Graph, x: Value) -> Value:
    """An input like x, under another symbol, that broadcasts with it along the first axis."""
    unused = [name for name in MEETING_SYMBOLS if name not in g.sizes[0]]
    require(unused and all(len(sample) <= MEETING_SYMBOLS[unused[0]] for sample in x.samples))
    for sizes, sample in zip(g.sizes, x.samples, strict=True):
        sizes[unused[0]] = g.pick(0, 1, 4) if len(sample) == 1 else g.pick(1, 1, len(sample))
    return g.input([unused[0], *(x.length(axis) for axis in range(1, x.rank))])


def selected_rows(g: Graph, x: Value) -> Value:
    """The row of x with the least maximum, or the first of some rows."""
    require(x.exact)
    most = g.op("ReduceMax", g.op("Flatten", x, axis=1), g.ints([1]), keepdims=0)
    if g.chance():
        return g.op("Compress", x, g.op("Equal", most, g.op("ReduceMin", most)), axis=0)
    some = g.op("Compress", x, g.op("Less", most, g.constant(1.9)), axis=0)
    return g.op("Slice", some, g.ints([0]), g.ints([1]), g.ints([0]))


def sliced_row(g: Graph, x: Value) -> Value:
    """x[p : p + 1], for an input p."""
    p = Value(g.fresh_name(), [np.array([g.randint(0, 2)], np.int64) for _ in range(DATA_SETS)])
    g.inputs[p] = [1]
    return g.op("Slice", x, p, g.op("Add", p, g.ints([1])), g.ints([0]))


def few_rows(g: Graph, x: Value) -> Value:
    require(x.rank > 0)
    return g.pick(bounded_rows, bounded_rows, selected_rows, sliced_row)(g, x)


def combine(g: Graph, x: Value, rows: Value) -> Value:
    a, b = g.sample([x, rows], 2)
    kind = g.randrange(9)
    if kind == 0:
        require(a.exact)
        return g.op("Where", g.op("Less", a, g.constant(0.5)), b, g.pick(a, g.constant(3)))
    if kind == 1:
        return g.op("Expand", a, g.op("Shape", b))
    if kind == 2:  # ONNX Runtime does not broadcast the batch of an empty operand
        require(not a.is_empty and not b.is_empty and 1 < x.rank < 5)
        return g.op(
            "MatMul", g.op("Unsqueeze", a, g.ints([-1])), g.op("Unsqueeze", b, g.ints([-2]))
        )
    if kind < 6:  # these stretch the second operand only
        require(all(len(r) in (1, len(s)) for r, s in zip(rows.samples, x.samples, strict=True)))
    if kind == 3:
        return g.op("PRelu", x, rows)
    if kind == 4:
        return g.op("Gemm", x, g.weights([x.length(-1)] * 2, x.shape[-1]), rows)
    if kind == 5:
        require(x.rank > 1)
        return g.op("LayerNormalization", x, rows, epsilon=0.1)
    return g.op(g.pick("Add", "Sub", "Mul", "Max"), a, b)


def one_broadcasts(g: Graph, x: Value) -> Value:
    rows = few_rows(g, x)
    y = combine(g, x, rows)
    pairs = [{len(r), len(s)} for r, s in zip(rows.samples, x.samples, strict=True)]
    if {0, 1} in pairs:
        g.note(y, ONE_MEETS_NONE)
    return g.note(y, ONE_BROADCASTS) if any(1 in p and len(p) > 1 for p in pairs) else y


def one_squeezes(g: Graph, x: Value) -> Value:
    """Its rank may differ between the data sets, so it is flattened at once."""
    rows = few_rows(g, x)
    y = g.text(
        """$squeezed = Squeeze($rows)
        $shape = Shape($squeezed)
        $rank = Size($shape)
        $factor = CastLike($rank, $rows)
        $scaled = Mul($squeezed, $factor)
        $y = Flatten <axis = 0> ($scaled)""",
        rows=rows,
    )
    return g.note(y, ONE_SQUEEZES) if any(len(sample) == 1 for sample in rows.samples) else y


def row_a_trip(g: Graph, x: Value) -> Value:
    """A loop reads x[i : i + 1], and adds it to every row of its state or writes it to one."""
    require(x.rank > 0 and not x.is_empty)
    use = g.pick(
        "$sum = Add($state, $row) $next = Tanh($sum)",
        """$old = Slice($state, $zero, $one, $zero) $new = Sub($old, $row)
        $place = Unsqueeze($start, $zero) $next = ScatterND($state, $place, $new)""",
    )
    return g.text(
        f"""$length = Shape <end = 1> ($x)
        $y = Loop($length, "", $state_0) <body =
          body (int64 $i, bool $c, $state) => (bool $more, $next) {{
            $more = Identity($c)
            $start = Unsqueeze($i, $zero)
            $end = Add($start, $one)
            $row = Slice($x, $start, $end, $zero)
            {use}
          }}>""",
        x=x,
        state_0=g.pick(x, g.op("ReduceMax", x, g.ints([0]))),
        zero=g.ints([0]),
        one=g.ints([1]),
    )


STEPS: tuple[Step, ...] = (*[one_broadcasts] * 4, one_squeezes, row_a_trip)
