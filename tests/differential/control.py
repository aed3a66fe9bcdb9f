"""Steps with branches, loops and sequences, and with shapes as data."""

from tests.differential.arithmetic import to_float
from tests.differential.graph import Graph, Step, Value, require


def branch(g: Graph, x: Value) -> Value:
    require(x.exact and not x.is_empty)
    return g.text(
        """$most = ReduceMax <keepdims = 0> ($x)
        $test = Less($most, $limit)
        $y = If($test) <then_branch = yes () => ($a) { $a = Tanh($x) },
                        else_branch = no () => ($b) { $b = Mul($x, $limit) }>""",
        x=x,
        limit=g.constant(g.pick(0.5, 1.9)),
    )


def loop(g: Graph, x: Value) -> Value:
    goes_on, condition = g.pick("Identity($c)", "Less($i, $last)"), g.pick('""', "$true")
    return g.text(
        f"""$last_state, $states = Loop($trips, {condition}, $x) <body =
          body (int64 $i, bool $c, $state) => (bool $more, $next, $scanned) {{
            $more = {goes_on}
            $sum = Add($state, $x)
            $next = Tanh($sum)
            $scanned = Neg($next)
          }}>
        $y = Identity({g.pick("$last_state", "$states")})""",
        x=x,
        trips=g.ints(g.length(5)),
        last=g.ints(g.length(3)),
        true=g.constant(True, bool),
    )


def scan(g: Graph, x: Value) -> Value:
    require(x.rank > 1)
    row = f"float{[x.length(axis) for axis in range(1, x.rank)]}"  # ONNX Runtime must be told
    return g.text(
        f"""$start = ReduceSum <keepdims = 0> ($x, $first)
        $end, $y = Scan($start, $x) <num_scan_inputs = 1,
          scan_input_directions = [{g.pick(0, 1)}], scan_output_axes = [{g.pick(0, 1)}],
          body = body ($state, $row) => ({row} $next, {row} $scanned) {{
            $sum = Sub($row, $state)
            $next = Tanh($sum)
            $scanned = Mul($next, $row)
          }}>""",
        x=x,
        first=g.ints([0]),
    )


def sequence(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    make = g.pick(
        "$made = SequenceConstruct($x, $x, $x)",
        "$none = SequenceEmpty() $made = SequenceInsert($none, $x)",
        *[f"$made = SplitToSequence <axis = {axis}> ($x)"] * (x.is_fixed(axis) and not x.is_empty),
    )
    change = g.pick(
        "$changed = SequenceMap($made) <body = body (float[] $a) => (float[] $b) { $b = Neg($a) }>",
        "$more = SequenceInsert($made, $x, $zero) $changed = SequenceErase($more)",
    )
    take = g.pick(
        f"$y = ConcatFromSequence <axis = {axis}> ($changed)",
        "$n = SequenceLength($changed) $last = Sub($n, $one) $y = SequenceAt($changed, $last)",
    )
    return g.text(f"{make}\n{change}\n{take}", x=x, zero=g.ints(0), one=g.ints(1))


def optional(g: Graph, x: Value) -> Value:
    return g.text(
        """$maybe = Optional($x)
        $has = OptionalHasElement($maybe)
        $got = OptionalGetElement($maybe)
        $y = Where($has, $got, $half)""",
        x=x,
        half=g.constant(0.5),
    )


def from_shape(g: Graph, x: Value) -> Value:
    kind = g.randrange(3)
    if kind == 0:
        return g.op("Add", x, g.op("ConstantOfShape", g.op("Shape", x)))
    if kind == 1:
        return g.op("Add", x, g.op("EyeLike", x, k=g.randint(-1, 1)))
    places = g.op("Range", g.op("Constant", value_int=0), g.op("Size", x), g.ints(1))
    ramp = g.op("Reshape", g.op("Mod", places, g.ints(5)), g.op("Shape", x), allowzero=1)
    return g.op("Add", x, g.pick(to_float(g, ramp), g.op("CastLike", ramp, x)))


STEPS: tuple[Step, ...] = (branch, loop, scan, sequence, optional, from_shape)
