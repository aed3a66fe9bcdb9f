"""Steps with the operators of signal processing, detection and classical machine learning."""

import math

import numpy as np

from tests.differential.arithmetic import to_float
from tests.differential.graph import ML_DOMAIN, Graph, Step, Value, require
from tests.differential.layers import channel_groups, window
from tests.differential.movement import with_rank


def fourier(g: Graph, x: Value) -> Value:
    require(1 < x.rank < 5)
    signal = g.op("Unsqueeze", g.op("Mul", x, g.constant(0.1)), g.ints([-1]))
    is_complex = g.chance()
    if is_complex:
        signal = g.op("Concat", signal, g.op("Sin", g.op("Abs", signal)), axis=-1)
    inverse = g.pick(0, 1)
    onesided = int(not is_complex and not inverse and g.chance())
    if x.rank == 2 and x.shortest(1) and not is_complex and g.chance():
        size = g.randint(1, x.shortest(1))
        return g.op(
            "STFT",
            signal,
            g.ints(g.randint(1, 4)),
            g.maybe_weights([size]),
            g.ints(size),
            onesided=onesided,
        )
    axis = g.randrange(1, x.rank)
    # ONNX Runtime is wrong where the length cuts the signal short.
    longest = max(sample.shape[axis] for sample in x.samples)
    length = g.pick(None, g.ints(longest + g.pick(0, 1, 7, 66)))
    if g.opset < 20:
        return g.op("DFT", signal, length, axis=axis, inverse=inverse, onesided=onesided)
    return g.op("DFT", signal, length, g.ints(axis), inverse=inverse, onesided=onesided)


def determinant(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and x.shortest(-1) and x.shortest(-2))
    order = g.randint(1, min(x.shortest(-1), x.shortest(-2), 4))
    return g.op(
        "Det", g.op("Slice", g.op("Tanh", x), g.ints([0, 0]), g.ints([order] * 2), g.ints([-2, -1]))
    )


def grid_sample(g: Graph, x: Value) -> Value:
    require(x.rank in (4, 5))
    grid = g.constant(g.reals([x.length(0), *(g.length(5) for _ in x.shape[2:]), x.rank - 2], 1.6))
    mode = g.pick("linear", "cubic", "nearest")
    return g.op(
        "GridSample",
        x,
        grid,
        mode=mode if g.opset >= 20 or mode == "nearest" else "bi" + mode,
        padding_mode=g.pick("zeros", "border", "reflection"),
        align_corners=g.pick(0, 1),
    )


def regions(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    count, bins, scale = g.length(4), [g.pick(1, 2, 4), g.pick(1, 2, 4)], g.pick(1.0, 0.5)
    corners = np.sort(g.reals([count, 2, 2], 6) + 4, axis=1).reshape(count, 4)
    images = g.numbers.integers(0, x.shortest(0), count)
    if g.chance(0.3):
        return g.op(
            "MaxRoiPool",
            x,
            g.constant(np.c_[images, corners]),
            pooled_shape=bins,
            spatial_scale=scale,
        )
    return g.op(
        "RoiAlign",
        x,
        g.constant(corners),
        g.ints(images),
        mode=g.pick("avg", "max"),
        output_height=bins[0],
        output_width=bins[1],
        sampling_ratio=g.pick(0, 1, 2),
        spatial_scale=scale,
        coordinate_transformation_mode=g.pick("half_pixel", "output_half_pixel"),
    )


def deform_conv(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    attributes = window(g, x, automatic=False)
    groups, inputs, outputs = channel_groups(g, x)
    kernel, offset_groups = attributes["kernel_shape"], g.pick(1, groups)
    weights = g.weights([groups * outputs, inputs, *kernel], inputs * math.prod(kernel))
    plain = g.op("Conv", x, weights, group=groups, **attributes)
    batch, taps, out = (
        x.length(0),
        offset_groups * math.prod(kernel),
        [plain.length(2), plain.length(3)],
    )
    return g.op(
        "DeformConv",
        x,
        weights,
        g.constant(g.reals([batch, 2 * taps, *out], 2)),
        g.maybe_weights([groups * outputs]),
        g.maybe_weights([batch, taps, *out]),
        group=groups,
        offset_group=offset_groups,
        **attributes,
    )


def col2im(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 3)
    taps = g.choice([d for d in range(1, x.length(1) + 1) if x.shape[1] % d == 0])
    block, counts = g.sample([taps, 1], 2), g.sample([x.length(2), 1], 2)
    strides, dilations, pads = (g.choices(choices, k=2) for choices in ([1, 2], [1, 2], [0, 1]))
    image = [
        (counts[i] - 1) * strides[i] + (block[i] - 1) * dilations[i] + 1 - pads[i] for i in range(2)
    ]
    require(all(image))
    return g.op(
        "Col2Im",
        x,
        g.ints(image),
        g.ints(block),
        strides=strides,
        dilations=dilations,
        pads=[*pads, 0, 0],
    )


def suppression(g: Graph, x: Value) -> Value:
    require(x.exact)
    x = with_rank(g, x, 3)
    require(all(len(np.unique(sample)) == sample.size for sample in x.samples))
    boxes = g.constant(abs(g.reals([x.length(0), x.length(2), 4])))
    limits = [g.ints([g.pick(0, 2, 50)]), g.constant([g.random()]), g.pick(None, g.constant([0.2]))]
    chosen = g.op("NonMaxSuppression", boxes, x, *limits, center_point_box=g.pick(0, 1))
    return to_float(g, chosen)


def reals(g: Graph, count: int) -> list[float]:
    return [g.uniform(-0.5, 0.5) for _ in range(count)]


def features(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 2)
    width, classes, kind = x.length(1), g.randint(2, 6), g.randrange(4)
    if kind == 0:
        return g.op(f"{ML_DOMAIN}.Scaler", x, offset=reals(g, width), scale=reals(g, width))
    if kind == 1:
        require(x.exact)
        return g.op(f"{ML_DOMAIN}.Normalizer", x, norm=g.pick("L1", "L2", "MAX"))
    model = {"coefficients": reals(g, classes * width), "intercepts": reals(g, classes)}
    if kind == 2:
        return g.op(f"{ML_DOMAIN}.LinearRegressor", x, targets=classes, **model)
    transform = g.pick("NONE", "SOFTMAX", "LOGISTIC")
    labels = list(range(classes))
    return g.ops(
        f"{ML_DOMAIN}.LinearClassifier",
        2,
        x,
        classlabels_ints=labels,
        post_transform=transform,
        **model,
    )[1]


def support_vectors(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 2)
    width = x.length(1) + g.pick(-1, 0, 2)
    require(width > 0)
    x = g.op(f"{ML_DOMAIN}.FeatureVectorizer", g.op("Tanh", x), inputdimensions=[width])
    machine: dict[str, object] = {
        "kernel_type": g.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [1 / width, 0.5, 2.0],
        "support_vectors": reals(g, 4 * width),
    }
    if g.chance():
        machine |= {"n_supports": 4, "coefficients": reals(g, 4), "rho": reals(g, 1)}
        return g.op(f"{ML_DOMAIN}.SVMRegressor", x, **machine)
    machine |= {"vectors_per_class": [1, 2, 1], "coefficients": reals(g, 8), "rho": reals(g, 3)}
    return g.ops(f"{ML_DOMAIN}.SVMClassifier", 2, x, classlabels_ints=[0, 1, 2], **machine)[1]


def trees(g: Graph, x: Value) -> Value:
    require(x.exact)
    x = with_rank(g, x, 2)
    inner, targets = g.randint(1, 6), g.randint(1, 4)
    nodes = [(tree, node) for tree in range(g.randint(1, 4)) for node in range(2 * inner + 1)]
    votes = [(tree, node, g.randrange(targets)) for tree, node in nodes if node >= inner]
    modes = ["BRANCH_" + mode for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
    attributes: dict[str, object] = {
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [node for _, node in nodes],
        "nodes_modes": [g.choice(modes) if node < inner else "LEAF" for _, node in nodes],
        "nodes_featureids": [g.randrange(x.length(1)) for _ in nodes],
        "nodes_values": [g.pick(0.0, g.uniform(-1, 1)) for _ in nodes],
        "nodes_truenodeids": [2 * node + 1 if node < inner else 0 for _, node in nodes],
        "nodes_falsenodeids": [2 * node + 2 if node < inner else 0 for _, node in nodes],
    }
    if g.chance():  # ONNX Runtime drops the base value of a target that gets no vote
        attributes["base_values"] = reals(g, targets)
        votes = [(tree, node, target) for tree, node, _ in votes for target in range(targets)]
    is_classifier = targets > 1 and g.chance()
    prefix = "class" if is_classifier else "target"
    for column, name in enumerate(("treeids", "nodeids", "ids")):
        attributes[f"{prefix}_{name}"] = [vote[column] for vote in votes]
    attributes[f"{prefix}_weights"] = reals(g, len(votes))
    if is_classifier:
        attributes["post_transform"] = g.pick("NONE", "SOFTMAX", "LOGISTIC")
        return g.ops(
            f"{ML_DOMAIN}.TreeEnsembleClassifier",
            2,
            x,
            classlabels_int64s=list(range(targets)),
            **attributes,
        )[1]
    aggregate = g.pick("SUM", "AVERAGE", "MIN", "MAX")
    return g.op(
        f"{ML_DOMAIN}.TreeEnsembleRegressor",
        x,
        n_targets=targets,
        aggregate_function=aggregate,
        **attributes,
    )


STEPS: tuple[Step, ...] = (
    fourier,
    determinant,
    grid_sample,
    regions,
    deform_conv,
    col2im,
    suppression,
    features,
    support_vectors,
    trees,
)
