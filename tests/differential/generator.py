"""Chains steps into the graph of one seed."""

from pathlib import Path

from tests.differential import (
    arithmetic,
    attention,
    contrib,
    contrib_attention,
    control,
    layers,
    movement,
    quantized,
    rarities,
    sizes,
    specialties,
    strings,
)
from tests.differential.graph import Graph, Step, Value, names_read, require

FAMILIES = {
    movement.STEPS: 7,
    layers.STEPS: 7,
    arithmetic.STEPS: 5,
    specialties.STEPS: 2,
    control.STEPS: 2,
    attention.STEPS: 1,
    rarities.STEPS: 3,
    quantized.STEPS: 2,
    sizes.STEPS: 3,
    strings.STEPS: 1,
    contrib.STEPS: 2,
    contrib_attention.STEPS: 1,
}
MOST_STEPS = 7
ATTEMPTS = 4  # to find attributes of one step that suit a value


def first_input(g: Graph) -> Value:
    rank = g.pick(1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5)
    dims: list[int | str] = [
        g.length(65 if rank < 4 or axis == 1 else 17 if rank == 4 else 5) for axis in range(rank)
    ]
    if rank > 2:
        dims[0] = g.length(5)
    if g.chance():
        dims[0] = g.pick("N", dims[0])
        dims[g.pick(0, rank - 1, min(2, rank - 1))] = "T"
    if g.chance(0.06):
        dims[g.randrange(rank)] = 0
    return g.input(dims)


def join_with(earlier: list[Value]) -> Step:
    """Meets a value of the same shape again, as a skip connection does."""

    def join(g: Graph, x: Value) -> Value:
        shapes = [sample.shape for sample in x.samples]
        twins = [y for y in earlier if [sample.shape for sample in y.samples] == shapes]
        require(twins)
        if g.chance(0.3):
            return g.op("Concat", x, g.choice(twins), axis=g.axis(x))
        return g.op(g.pick("Add", "Add", "Mul", "Sub", "Max"), x, g.choice(twins))

    return join


def write_case(seed: int, folder: Path) -> None:
    g = Graph(seed)
    values = [first_input(g)]

    def extend(steps: tuple[Step, ...], x: Value) -> None:
        attempts = (g.attempt(step, x) for step in g.choices(steps, k=3) for _ in range(ATTEMPTS))
        if y := next(filter(None, attempts), None):
            values.append(y)

    for steps in g.choices(list(FAMILIES), list(FAMILIES.values()), k=g.randint(1, MOST_STEPS)):
        extend(steps, values[-1] if g.chance(0.85) else g.choice(values))
        while steps is layers.STEPS and g.chance():
            extend(arithmetic.EPILOGUES, values[-1])
        if g.chance(0.2):
            extend((join_with(values[:-1]),), values[-1])

    used = names_read(g.nodes)
    g.write_case(
        folder, [y for y in values if y is values[-1] or y.name not in used or g.chance(0.1)]
    )
