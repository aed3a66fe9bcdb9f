"""Recurrent layers, loops, branches and state."""

import numpy as np

from tests.openvino_ir.script import script

F32, I32 = np.float32, np.int32
GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def recurrent(kind, is_sequence):
    @script(name=f"{kind}_{'sequence' if is_sequence else 'cell'}")
    def build(o, g):
        batch, steps, width, hidden = g.sizes(4, 2, 5)
        direction = g.pick("forward", "reverse", "bidirectional")
        ways = [2 if direction == "bidirectional" else 1] if is_sequence else []
        rows = GATES[kind] * hidden
        options = {"linear_before_reset": g.flag()} if kind == "gru" else {}
        count = {"rnn": 1, "gru": 2, "lstm": 3}[kind]
        functions = ["sigmoid", "tanh", "tanh"][:count] if count > 1 else ["tanh"]
        if g.size() == 1:
            functions = [g.pick("sigmoid", "tanh", "relu") for _ in range(count)]
        x = g.input([batch, steps, width] if is_sequence else [batch, width])
        inputs = [x] + [g.input([batch, *ways, hidden]) for _ in range(1 + (kind == "lstm"))]
        if is_sequence:
            inputs.append(
                np.full(batch, steps, I32) if g.flag() else g.input([batch], I32, 1, steps)
            )
        bias = rows + hidden * options.get("linear_before_reset", 0)
        for shape in ([rows, width], [rows, hidden], [bias]):
            inputs.append(g.array(ways + shape, low=-0.6, high=0.6))
        builder = getattr(o, f"{kind}_{'sequence' if is_sequence else 'cell'}")
        how = [direction] if is_sequence else []
        return builder(*inputs, hidden, *how, functions, [], [], g.pick(0.0, 0.0, 0.7), **options)


for each in GATES:
    recurrent(each, False)
    recurrent(each, True)


def whole_axis(g, part):
    """start, stride, part_size and end."""
    return g.pick((0, part, part, -1), (-1, -part, part, 0))


@script
def tensor_iterator(o, g):
    part, axis = g.size(1, 2), g.size(0, 1)
    shape, whole = [3, 3], [3, 3]
    shape[axis], whole[axis] = part, part * g.size(1, 4)
    x, h, w = (o.parameter(shape) for _ in range(3))
    state = o.tanh(x + h * w)
    body = g.Model([state, state * x], [x, h, w])
    carried, other = (result.output(0) for result in body.get_results())
    node = o.tensor_iterator()
    node.set_body(body)
    node.set_sliced_input(x, g.input(whole).output(0), *whole_axis(g, part), axis)
    node.set_merged_input(h, g.input(shape).output(0), carried)
    node.set_invariant_input(w, g.input(shape).output(0))
    return [
        node.get_iter_value(carried, -1),
        node.get_concatenated_slices(g.pick(carried, other), *whole_axis(g, part), axis),
        node.get_iter_value(other, -1),
    ]


@script
def loop(o, g):
    i, h = o.parameter(g.pick([], [1]), g.pick(I32, np.int64)), o.parameter([1, 3])
    total = h + o.convert(i, F32) + o.constant(1, F32)
    count = g.pick(4, -1, None)
    ends_early = count == -1 or g.flag()
    goes_on = o.less(o.reduce_max(total, [0, 1]), F32(6)) if ends_early else o.constant(True)
    body = g.Model([goes_on, total, total * total], [i, h])
    _, carried, square = (result.output(0) for result in body.get_results())
    trips = g.input([], np.int64, 1, 5) if count is None else o.constant(count)
    node = o.loop(trips.output(0), o.constant(True).output(0))
    node.set_function(body)
    node.set_special_body_ports([0, 0])
    node.set_merged_input(h, g.input([1, 3]).output(0), carried)
    return [node.get_iter_value(carried, -1), node.get_concatenated_slices(square, 0, 1, 1, -1, 0)]


@script
def branches(o, g):
    a, b, c = (o.parameter([2, 3]) for _ in range(3))
    first, second = g.Model([a + b, o.relu(a)], [a, b]), g.Model([o.tanh(c), c * c], [c])
    node = o.if_op(g.input(g.pick([], [1]), bool).output(0))
    node.set_then_body(first)
    node.set_else_body(second)
    node.set_input(g.input([2, 3]).output(0), b, c)
    node.set_input(g.input([2, 3]).output(0), a, None)
    pairs = zip(first.get_results(), second.get_results()[:: g.pick(1, -1)], strict=True)
    return [node.set_output(*pair) for pair in pairs]


@script
def state(o, g):
    x = g.input([2, 3])
    initial = g.pick(o.constant(g.array([2, 3])), o.constant(np.zeros([2, 3], F32)), o.relu(x))
    if g.size() == 1:
        before = o.read_value("total", F32, [2, 3])
    else:
        before = o.read_value(initial, "total", F32, [2, 3])
    g.sinks.append(o.assign(before * o.constant(0.5, F32) + x, "total"))
    return before - x
