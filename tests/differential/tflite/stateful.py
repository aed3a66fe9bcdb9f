"""Cases of the recurrent operators, variables and control flow."""

from tests.differential.tflite.model import NONE, RELU, RELU6, TANH, Graph, case

FRAMES = 5


def sequence(m, name, features):
    """The input, its batch size, and the options that go with it."""
    m.frames, batch, steps = FRAMES, m.size(1, 3), m.size(1, 6)
    fields = {"asymmetric_quantize_inputs": m.flip()}
    if "SEQUENCE" not in name:
        return m.input([batch, features]), batch, fields
    fields["time_major"] = m.flip()
    if name.startswith("BI"):
        fields["merge_outputs"] = m.flip()
        if "LSTM" in name and fields["merge_outputs"] and not fields["time_major"]:
            batch = 1  # LiteRT looks for the other rows' states in the wrong place
    shape = [steps, batch, features] if fields["time_major"] else [batch, steps, features]
    return m.input(shape), batch, fields


def results(m, name, fields):
    return [
        m.main.activation()
        for _ in range(2 if name.startswith("BI") and not fields["merge_outputs"] else 1)
    ]


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", "float32 dynamic")
def rnn(m, name):
    features, units = m.size(2, 20), m.size(2, 20)
    x, batch, fields = sequence(m, name, features)

    def direction():
        weights = [m.weights([units, depth], 4 * depth) for depth in (features, units)]
        return [*weights, m.bias(units, 0), m.main.activation([batch, units], variable=True)]

    inputs = [x, *direction(), *([*direction(), None, None, None] if name.startswith("BI") else [])]
    options = {"R": "RNN", "U": "SequenceRNN", "B": "BidirectionalSequenceRNN"}[name[0]]
    fields["fused_activation_function"] = m.pick(NONE, RELU, RELU6, TANH, TANH)
    m.run(name, inputs, results(m, name, fields), options, **fields)


def lstm_options(name):
    return name.title().replace("_", "").replace("Lstm", "LSTM")


def gates(make, is_coupled, count=4):
    return [None if is_coupled else make(), *[make() for _ in range(count - 1)]]


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM", "float32 dynamic")
def lstm(m, name):
    g, features, units = m.main, m.size(2, 20), m.size(2, 20)
    x, batch, fields = sequence(m, name, features)
    is_coupled, peeps, projects, normalizes = (m.pick(False, False, True) for _ in range(4))
    outputs = m.size(2, 9) if projects else units

    def direction():
        return [
            *gates(lambda: m.weights([units, features], features), is_coupled),
            *gates(lambda: m.weights([units, outputs], outputs), is_coupled),
            *gates(lambda: m.weights([units], 9) if peeps else None, is_coupled, 3),
            *gates(lambda: m.bias(units, 0), is_coupled),
            m.weights([outputs, units], units) if projects else None,
            m.bias(outputs, 0) if projects and m.flip() else None,
        ]

    def states():
        return [g.activation([batch, size], variable=True) for size in (outputs, units)]

    if name.startswith("BI"):
        inputs = [x, *direction(), *direction(), *states(), *states(), *[None] * 9]
    else:
        norms = gates(lambda: m.bias(units, 0) if normalizes else None, is_coupled)
        inputs = [x, *direction(), *states(), *norms]
    fields |= {"cell_clip": m.pick(0.0, 0.4, 10.0), "proj_clip": m.pick(0.0, 0.3)}
    fields["fused_activation_function"] = m.pick(TANH, TANH, RELU6)
    m.run(name, inputs, results(m, name, fields), lstm_options(name), **fields)


@case("UNIDIRECTIONAL_SEQUENCE_LSTM LSTM", "int8")
def integer_lstm(m, name):
    g, features, units = m.main, m.size(2, 40), m.size(2, 40)
    x, batch, fields = sequence(m, name, features)
    is_coupled = m.pick(False, False, True)
    h = g.activation([batch, units], variable=True)
    inputs = [
        x,
        *gates(lambda: m.weights([units, features], features / 9), is_coupled),
        *gates(lambda: m.weights([units, units], units), is_coupled),
        *[None] * 3,
        *gates(lambda: m.bias(units, x.scale / 100), is_coupled),
        *[None] * 2,
        h,
        g.tensor([batch, units], "int16", [2.0 ** -m.size(9, 14)], variable=True),
        *[None] * 4,
    ]
    fields |= {"cell_clip": m.pick(0.0, 0.7, 10.0), "fused_activation_function": TANH}
    fields["intermediates"] = [
        *[g.tensor([0], "int16", [2**-12]) for _ in range(4)],
        g.like(h, [0]),
    ]
    m.run(name, inputs, g.like(h, []), lstm_options(name), **fields)


@case("SVDF", "float32 dynamic int8")
def svdf(m, name):
    g, features, units, rank, memory = (
        m.main,
        m.size(2, 30),
        m.size(1, 20),
        m.size(1, 2),
        m.size(1, 4),
    )
    x, batch, fields = sequence(m, name, features)
    shape, state_shape = [units * rank, memory], [batch, units * rank * memory]
    if m.kind == "int8":
        taps = g.tensor(
            shape, "int16", [1e-4], data=m.numbers.integers(-9000, 9000, shape, "int16")
        )
        state = g.tensor(state_shape, "int16", [m.random.uniform(2e-4, 1e-3)], variable=True)
    else:
        taps, state = m.weights(shape, memory), g.activation(state_shape, variable=True)
    bias = m.bias(units, taps.scale * state.scale) if m.flip() else None
    inputs = [x, m.weights([units * rank, features], features), taps, bias, state]
    fields["fused_activation_function"] = RELU if m.kind == "int8" else m.pick(NONE, RELU)
    m.run(name, inputs, g.activation(low=-2, high=2), "SVDF", rank=rank, **fields)


def handle(g):
    return g.add(
        "VAR_HANDLE", [], [g.tensor([], "resource")], "VarHandle", container="", shared_name="total"
    )


def accumulate(g, x):
    """Adds x to the variable, and gives the sum."""
    variable = handle(g)
    total = g.add("ADD", [g.add("READ_VARIABLE", [variable], [g.like(x)]), x], [g.like(x)], "Add")
    g.add("ASSIGN_VARIABLE", [variable, total], [])
    return total


def initialize(m, x):
    m.frames, start = FRAMES, Graph(m)
    start.add("ASSIGN_VARIABLE", [handle(start), start.like(x, data=m.values(x))], [])
    m.main.add("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=start.number)


@case("VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE CALL_ONCE", "float32 int8")
def variables(m, _):
    x = m.input(m.shape())
    initialize(m, x)
    m.main.gives(accumulate(m.main, x))


def applying(m, name, x, keeps_total=False):
    """A subgraph of one operator, of its input and itself."""
    g = Graph(m)
    (given,) = g.takes(g.like(x))
    g.gives(
        accumulate(g, given)
        if keeps_total
        else g.add(name, [given, given], [g.like(x)], name.title())
    )
    return g.number


@case("IF", "float32 int32")
def branch(m, name):
    x, keeps_total = m.input(m.shape()), m.flip()
    initialize(m, x)
    branches = {
        "then_subgraph_index": applying(m, "ADD", x, keeps_total),
        "else_subgraph_index": applying(m, "MUL", x),
    }
    m.run(name, [m.input([1], dtype="bool"), x], m.main.like(x), "If", **branches)


@case("STABLEHLO_COMPOSITE", "float32")
def composite(m, name):
    x = m.input(m.shape())
    fields = {
        "decomposition_subgraph_index": applying(m, "MUL", x),
        "composite_attributes": [0, 0, 1],
    }
    m.main.add(name, [x], [y := m.main.like(x)], "StableHLOComposite", **fields)
    m.main.source.operators[-1].builtinOptions2.name = "test.square"
    m.main.gives(y)


@case("WHILE", "float32")
def loop(m, name):
    """Adds up rows. The limit is known or given, and the counter's step is one or two."""
    main, width, keeps_total = m.main, m.size(), m.flip()
    rows, total = m.input([6, width]), m.input([width])
    limit = main.constant(m.size(0, 6)) if m.flip() else m.indices([], 7, "int32")
    values = [main.constant(m.size(0, 1)), limit, rows, total]
    initialize(m, total)

    condition, body = Graph(m), Graph(m)
    counter, end, *_ = condition.takes(*map(condition.like, values))
    condition.gives(condition.add("LESS", [counter, end], [condition.tensor([], "bool")]))
    counter, end, table, before = body.takes(*map(body.like, values))
    row = body.add("GATHER", [table, counter], [body.like(total)], "Gather")
    after = body.add(
        "ADD", [before, accumulate(body, row) if keeps_total else row], [body.like(total)], "Add"
    )
    following = body.add(
        "ADD", [counter, body.constant(m.pick(1, 1, 2))], [body.like(counter)], "Add"
    )
    body.gives(following, end, table, after)
    graphs = {"cond_subgraph_index": condition.number, "body_subgraph_index": body.number}
    m.run(name, values, [main.like(x) for x in values], "While", **graphs)
