"""Public models give ONNX Runtime's answers on real inputs, at the tolerances of `nnc check`.

A step that magnifies rounding errors leaves no one right answer to compare with: ONNX Runtime's own
changes with its optimization level. Such a model is cut before each of these steps. The tensor at a
cut is checked as an output, and the step goes on from ONNX Runtime's value of it, so every node is
still held to the usual tolerances.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

HERE = Path(__file__).parent
CASES = Path.home() / ".cache/nnc/models"
NNC = os.environ.get("NNC", HERE.parent.parent / "bazel-bin/driver/nnc")


def prepared(name: str) -> Path:
    if not (CASES / name).exists():
        subprocess.run([sys.executable, "-m", "tests.models.hub_models", CASES, name], check=True)
    return CASES / name


def nnc(*arguments: str | Path) -> None:
    result = subprocess.run([NNC, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def load(path: Path) -> np.ndarray:
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def save(data_set: Path, kind: str, arrays: Iterable[np.ndarray]) -> None:
    data_set.mkdir(exist_ok=True)
    for index, array in enumerate(arrays):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), data_set / f"{kind}_{index}.pb")


def check_in_pieces(case: Path, magnifies: Callable[[onnx.NodeProto], bool], folder: Path) -> None:
    """Checks the case with a cut at the first input of each node that magnifies errors.

    A quantized LSTM rounds its own state at every step, where there is no place for a cut. So what
    follows it starts from ONNX Runtime's result, which is not compared.
    """
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    lstms = {node.output[0] for node in graph.node if node.op_type == "DynamicQuantizeLSTM"}
    steps = [node for node in graph.node if magnifies(node) or lstms & set(node.input[:1])]
    cuts = list(dict.fromkeys(node.input[0] for node in steps))
    assert cuts
    first_cut = len(graph.output)
    cuts.sort(key=lambda name: name in lstms)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    compared = len(graph.output) - len(lstms.intersection(cuts))

    session = onnxruntime.InferenceSession(model.SerializeToString())
    for data_set in case.glob("test_data_set_*"):
        ports = session.get_inputs()
        feeds = {port.name: load(data_set / f"input_{i}.pb") for i, port in enumerate(ports)}
        outputs = session.run(None, feeds)
        save(folder / data_set.name, "input", [*feeds.values(), *outputs[first_cut:]])
        save(folder / data_set.name, "output", outputs[:compared])

    for name, value in zip(cuts, outputs[first_cut:], strict=True):
        shape = [None] * value.ndim
        graph.input.append(
            onnx.helper.make_tensor_value_info(f"given {name}", onnx.TensorProto.FLOAT, shape)
        )
    for node in steps:
        node.input[0] = f"given {node.input[0]}"
    del graph.output[compared:]
    onnx.save(model, folder / "model.onnx")
    nnc("check", folder)


@pytest.mark.parametrize(
    "name",
    ["minilm", "piper", "resnet50", "whisper_decoder", "distilgpt2", "smollm2", "smollm2_q4"],
)
def test_whole_model(name: str) -> None:
    nnc("check", prepared(name))


def test_whisper_encoder_is_as_near_to_float64_as_onnx_runtime(tmp_path: Path) -> None:
    """ONNX Runtime's own rounding errors exceed the tolerances, so float64 is the judge."""
    case = prepared("whisper_encoder")
    data_set = case / "test_data_set_0"
    nnc("run", case / "model.onnx", "--input-dir", data_set, "-o", tmp_path)
    [output] = tmp_path.iterdir()
    exact = np.load(case / "float64.npy")
    ours = np.abs(np.load(output) - exact).max()
    theirs = np.abs(load(data_set / "output_0.pb") - exact).max()
    assert ours <= theirs


def test_quantized_minilm_between_its_quantizers(tmp_path: Path) -> None:
    """A float's last bit can decide which way it rounds, and moves the byte by a whole step."""
    case = prepared("minilm_int8")
    check_in_pieces(case, lambda node: node.op_type == "DynamicQuantizeLinear", tmp_path)


def is_kokoro_phase(node: onnx.NodeProto) -> bool:
    """It takes the sine of phases up to 1e4, and then the angles of bins that are nearly zero."""
    generator = "/decoder/decoder/generator"
    return node.name in {f"{generator}/m_source/l_sin_gen/Sin", f"{generator}/Transpose_3"}


def test_kokoro_between_its_phases(tmp_path: Path) -> None:
    check_in_pieces(prepared("kokoro"), is_kokoro_phase, tmp_path)


def test_quantized_kokoro_between_its_quantizers(tmp_path: Path) -> None:
    def magnifies(node: onnx.NodeProto) -> bool:
        return node.op_type.startswith("DynamicQuantize") or is_kokoro_phase(node)

    check_in_pieces(prepared("kokoro_int8"), magnifies, tmp_path)


def test_smollm2_in_4_bits_between_its_products(tmp_path: Path) -> None:
    """Each rounds its activations to bytes."""
    case = prepared("smollm2_q4_bytes")
    check_in_pieces(case, lambda node: node.op_type == "MatMulNBits", tmp_path)
