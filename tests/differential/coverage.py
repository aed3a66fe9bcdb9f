"""What a run must reach in the graphs that it compares, so that a step cannot die unseen."""

import re
from pathlib import Path

import onnx

from tests.differential.graph import EMPTY, ONE_BROADCASTS, ONE_MEETS_NONE, ONE_SQUEEZES

# nnc prints this page from its own tables, and a test keeps it current.
MANUAL = Path(__file__).parents[2] / "docs/operators.md"

# Why an operator that nnc supports is not drawn.
EXEMPT = {
    "the two draw different numbers": """Bernoulli Multinomial RandomNormal RandomNormalLike
        RandomUniform RandomUniformLike""",
    "only opsets before those drawn have it": "Scatter Upsample",
    "only opsets after those drawn have it": "BitCast CumProd",
    "ONNX Runtime 1.26 does not run it": """CausalConvWithState Expm1 GeGLU GroupedMatMul
        LinearAttention Log1p LogCumSumExp Pack SwiGLU Unpack ai.onnx.preview.FlexAttention
        ai.onnx.preview.training.Adagrad ai.onnx.preview.training.Adam
        ai.onnx.preview.training.Gradient ai.onnx.preview.training.Momentum""",
    "it gives maps, and only tensors are compared": "ai.onnx.ml.ZipMap",
    "ONNX Runtime approximates it, and the last bit of a float moves a byte by a whole step": """
        com.microsoft.DynamicQuantizeLSTM com.microsoft.QLinearSoftmax""",
}
OF_EMPTY_RESULTS = {EMPTY, ONE_MEETS_NONE}
# Besides operators: attributes that choose another algorithm, and what steps note of a node.
FEATURES = {
    *OF_EMPTY_RESULTS,
    ONE_BROADCASTS,
    ONE_SQUEEZES,
    *"""Conv.auto_pad=SAME_LOWER Conv.group=2 ConvTranspose.auto_pad=SAME_UPPER
    AveragePool.count_include_pad=1 MaxPool.ceil_mode=1 Gemm.transA=1 Gemm.transB=1
    GRU.linear_before_reset=0 GRU.linear_before_reset=1 LSTM.direction=bidirectional
    RNN.direction=reverse Pad.mode=constant Pad.mode=edge Pad.mode=reflect Pad.mode=wrap
    Resize.mode=nearest Resize.mode=linear Resize.mode=cubic
    Resize.coordinate_transformation_mode=align_corners DFT.inverse=1 DFT.onesided=1
    ScatterElements.reduction=add ScatterND.reduction=none Cast.to=10 Cast.to=11""".split(),  # noqa: SIM905
}


def operators(note: str = "") -> set[str]:
    """Those that nnc supports, and whose notes start like this."""
    table = MANUAL.read_text().partition("## ONNX")[2].partition("\n## ")[0]
    return set(re.findall(rf"^\| ([\w.]+) \| \d+ \| {note}", table, re.MULTILINE))


def floor() -> set[str]:
    supported = operators()
    exempt = {name for names in EXEMPT.values() for name in names.split()}
    if stale := exempt - supported:
        raise ValueError(f"{MANUAL} does not list the exempt operators {sorted(stale)}")
    return supported - exempt | FEATURES


def reached_in(graph: onnx.GraphProto, needed: set[str]) -> set[str]:
    """What the values in `needed` depend on. Adds the names of those that they need in turn."""
    reached = set()
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output):
            continue
        needed.update(node.input)
        operator = f"{node.domain}.{node.op_type}".lstrip(".")
        reached |= {operator, *node.doc_string.splitlines()}
        for attribute in node.attribute:
            if attribute.HasField("g"):
                needed.update(output.name for output in attribute.g.output)
                reached |= reached_in(attribute.g, needed)
            elif attribute.type in (attribute.INT, attribute.STRING):
                reached.add(f"{operator}.{attribute.name}={attribute.s.decode() or attribute.i}")
    return reached


def reached(case: Path) -> set[str]:
    """An operator counts where it leads to an output that has elements to compare."""
    graph = onnx.load(case / "model.onnx").graph
    outputs = [onnx.load_tensor(path) for path in case.glob("*/output_*.pb")]
    if_empty = OF_EMPTY_RESULTS & reached_in(graph, {output.name for output in outputs})
    return if_empty | reached_in(graph, {output.name for output in outputs if all(output.dims)})
