"""Steps with the operators of transformers, losses and feature pipelines."""

import numpy as np
from onnx import numpy_helper

from tests.differential.arithmetic import to_float
from tests.differential.graph import ML_DOMAIN, Graph, Step, Value, require
from tests.differential.movement import with_rank


def transformer(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    if g.chance():
        require(x.length(3) % 2 == 0)
        cos, sin = (g.weights([x.length(0), x.length(2), x.shape[3] // 2]) for _ in range(2))
        return g.op("RotaryEmbedding", x, cos, sin, interleaved=g.pick(0, 1))
    update = g.weights([x.length(0), x.length(1), 1, x.length(3)])
    return g.op("TensorScatter", x, update, g.ints(g.choices(range(x.shortest(2)), k=x.shape[0])))


def loss(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and not x.is_empty)
    shape = [x.length(axis) for axis in range(x.rank) if axis != 1]
    return g.op(
        g.pick("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"),
        x,
        g.ints(g.numbers.integers(0, x.shortest(1), shape)),
        reduction=g.pick("none", "sum", "mean"),
    )


def spectral_weights(g: Graph, x: Value) -> Value:
    require(x.length(-1) > 1)
    if g.chance(0.7):
        name = g.pick("Hann", "Hamming", "Blackman") + "Window"
        return g.op("Mul", x, g.op(name, g.ints(x.shape[-1]), periodic=g.pick(0, 1)))
    sizes = (g.ints(size) for size in (g.length(8), 2 * x.shape[-1] - 2, 16000))
    return g.op("MatMul", x, g.op("MelWeightMatrix", *sizes, g.constant(20), g.constant(7000)))


def encoding(g: Graph, x: Value) -> Value:
    require(x.exact and not x.is_empty)
    x = with_rank(g, x, 2)
    codes = g.op("CastLike", g.op("Abs", x), g.ints(0))
    kind = g.randrange(7)
    if kind == 0:
        return g.op("OneHot", codes, g.ints(3), g.constant([-1, 2]), axis=g.randint(-3, 2))
    if kind == 1:
        return g.op(f"{ML_DOMAIN}.OneHotEncoder", codes, cats_int64s=[1, 0, 5])
    if kind == 2:
        return g.op(
            f"{ML_DOMAIN}.LabelEncoder",
            codes,
            keys_int64s=[1, 2],
            values_floats=[0.5, -3.0],
            default_float=2.0,
        )
    if kind == 3:
        return g.op(f"{ML_DOMAIN}.Binarizer", x, threshold=0.25)
    if kind == 4:
        fill = {"imputed_value_floats": [7.0], "replaced_value_float": 0.0}
        return g.op(f"{ML_DOMAIN}.Imputer", g.op("Relu", x), **fill)
    if kind == 5:
        columns = g.ints(g.choices(range(x.shortest(1)), k=3))
        return g.op(f"{ML_DOMAIN}.ArrayFeatureExtractor", x, columns)
    return g.op(
        "TfIdfVectorizer",
        codes,
        mode="TF",
        min_gram_length=g.pick(1, 2),
        max_gram_length=2,
        max_skip_count=g.pick(0, 1),
        pool_int64s=[1, 0, 1, 1, 1],
        ngram_counts=[0, 1],
        ngram_indexes=[2, 0, 1],
    )


def stump(g: Graph, x: Value) -> Value:
    require(x.exact)
    x = with_rank(g, x, 2)
    return g.op(
        f"{ML_DOMAIN}.TreeEnsemble",
        x,
        n_targets=2,
        tree_roots=[0],
        nodes_featureids=[g.randrange(x.shortest(1))],
        nodes_modes=numpy_helper.from_array(np.array([g.randrange(6)], np.uint8)),
        nodes_splits=numpy_helper.from_array(g.reals([1])),
        nodes_truenodeids=[0],
        nodes_trueleafs=[1],
        nodes_falsenodeids=[1],
        nodes_falseleafs=[1],
        leaf_targetids=[0, 1],
        leaf_weights=numpy_helper.from_array(g.reals([2])),
    )


def images(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    kind = g.randrange(4)
    if kind == 0:
        return g.op("CenterCropPad", x, g.ints([g.length(9), g.length(9)]), axes=[2, 3])
    if kind == 1:
        count = g.length(3)
        theta = g.op("Mul", g.weights([count, 2, 3]), g.op("ReduceMax", x, keepdims=0))
        size = [g.length(5), g.length(5)]
        # ONNX Runtime puts a lone aligned pixel at an edge, where PyTorch puts it in the middle.
        aligns = g.pick(0, 1) if min(size) > 1 else 0
        return g.op("AffineGrid", theta, g.ints([count, 1, *size]), align_corners=aligns)
    if kind == 2:
        lengths = g.ints(g.numbers.integers(1, x.shortest(0) + 1, x.length(1)))
        return g.op("ReverseSequence", x, lengths)
    require(x.exact and min(x.shortest(2), x.shortest(3)) > 1)
    attributes = {"kernel_shape": [2, 2], "strides": [2, 2]}
    shape = g.op("Shape", x) if g.chance() else None
    return g.op("MaxUnpool", *g.ops("MaxPool", 2, x, **attributes), shape, **attributes)


def logic(g: Graph, x: Value) -> Value:
    require(x.exact)
    odd = f"$a = Round($x) $b = Ceil($x) $odd = Div($a, $b) $y = {g.pick('IsNaN', 'IsInf')}($odd)"
    tests = g.text(odd, x=x), g.op("GreaterOrEqual", x, g.constant(0.5))
    return to_float(g, g.op(g.pick("And", "Or", "Xor"), *tests))


def bits(g: Graph, x: Value) -> Value:
    require(x.exact)
    whole = g.op("CastLike", g.op("Abs", x), g.constant(0, np.uint8))
    shifted = g.op("BitShift", whole, g.constant(1, np.uint8), direction=g.pick("LEFT", "RIGHT"))
    mixed = g.op("BitwiseOr", g.op("BitwiseNot", whole), shifted)
    return to_float(g, g.op("Mod", mixed, g.constant(29, np.uint8)))


STEPS: tuple[Step, ...] = (
    transformer,
    loss,
    spectral_weights,
    encoding,
    encoding,
    stump,
    images,
    logic,
    bits,
)
