"""Files that arrive quantized, beside their own runtime and beside their float originals in nnc."""

import logging
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter as LiteRt
from onnxruntime import quantization

from benchmarks import int8, runtimes
from benchmarks.case import Array, Case
from benchmarks.nnc import Interpreter

PER_CHANNEL_OPSET = 13
# The format and the type of activations. Its operators are quickest on uint8.
STATIC_FORMS = {
    "qdq": (quantization.QuantFormat.QDQ, quantization.QuantType.QInt8),
    "operators": (quantization.QuantFormat.QOperator, quantization.QuantType.QUInt8),
}
FORMS = [*STATIC_FORMS, "dynamic"]
INTEGER_OPERATORS = {
    "QuantizeLinear",
    "DynamicQuantizeLinear",
    "DynamicQuantizeLSTM",
    "MatMulInteger",
    "ConvInteger",
}
# Two right runtimes break ties differently, and those steps spread. So each may lie this many times
# as far from the float model as ONNX Runtime does.
LEEWAY = 1.5


class QuantizedOnnx(Case):
    @property
    def kind(self) -> str:
        return "quantized"


class Converted(QuantizedOnnx):
    """A float model as ONNX Runtime's quantizer writes it, calibrated on its own inputs."""

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        assert self.original
        if not (difference := super().mismatch(outputs, atol)):
            return None
        if [found.shape for found in outputs] != [value.shape for value in self.expected]:
            return difference
        # The peer keeps its quickest setting, and so its own answer counts.
        if all(map(np.array_equal, outputs, self.in_onnx_runtime(may_saturate=True))):
            return None
        for i, exact in enumerate(self.original.expected):
            ours, theirs = (np.linalg.norm(run[i] - exact) for run in (outputs, self.expected))
            if not ours <= LEEWAY * theirs + atol:
                return f"output {i} is {ours:.2g} from float32, and ONNX Runtime's {theirs:.2g}"
        return None


class OneBatch(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: dict[str, Array]) -> None:
        self.batches = iter([inputs])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.batches, None)


def is_quantized(model: onnx.ModelProto) -> bool:
    def holds_integers(graph: onnx.GraphProto) -> bool:
        return any(
            node.op_type in INTEGER_OPERATORS or any(holds_integers(a.g) for a in node.attribute)
            for node in graph.node
        )

    return holds_integers(model.graph)


def is_quantized_tflite(case: Case) -> bool:
    tensors = LiteRt(model_path=str(case.model)).get_tensor_details()
    return any(tensor["quantization_parameters"]["scales"].size for tensor in tensors)


def quantize(original: Case, form: str) -> bytes:
    model = onnx.load_from_string(original.with_fixed_shapes())
    if any(o.domain == "" and o.version < PER_CHANNEL_OPSET for o in model.opset_import):
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    # Old files list their weights as inputs too, which hides that they are constant.
    inputs = [value for value in model.graph.input if value.name in original.inputs]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2020_5_8)
    with tempfile.TemporaryDirectory() as folder:
        given, prepared, result = (Path(folder, f"{step}.onnx") for step in range(3))
        onnx.save(model, given)
        quantization.quant_pre_process(given, prepared, skip_symbolic_shape=True)
        if form not in STATIC_FORMS:
            quantization.quantize_dynamic(prepared, result, per_channel=True)
            return result.read_bytes()
        layout, activations = STATIC_FORMS[form]
        quantization.quantize_static(
            prepared,
            result,
            OneBatch(original.inputs),
            quant_format=layout,
            activation_type=activations,
            per_channel=True,
        )
        return result.read_bytes()


def converted(original: Case, form: str, parent: Path) -> Case | None:
    """None where ONNX Runtime cannot quantize the model, or cannot run what it wrote."""
    case = Converted(parent / f"{original.name}_{form}", original)
    try:
        if not case.model.exists():
            logging.disable(logging.ERROR)
            onnxruntime.set_default_logger_severity(int8.FATAL)
            Case.write(case.folder, quantize(original, form), original.inputs)
        return case if is_quantized(onnx.load(case.model)) and case.expected else None
    except Exception as error:
        print(f"ONNX Runtime cannot do {case.name}: {str(error)[:100]}", file=sys.stderr)
        return None


def cases(
    models: list[Case], tflite: list[Case], pattern: re.Pattern[str], parent: Path
) -> list[Case]:
    found: list[Case | None] = []
    for case in models:
        if is_quantized(onnx.load(case.model)):
            found.append(QuantizedOnnx(case.folder))
        else:
            found += [
                converted(case, f, parent) for f in FORMS if pattern.search(f"{case.name}_{f}")
            ]
    return [case for case in [*found, *filter(is_quantized_tflite, tflite)] if case]


class OwnRuntime(runtimes.OnnxRuntime):
    name = "onnxruntime-as-is"
    kinds = ("quantized",)


class FloatOriginal(Interpreter):
    """The interpreter on the model that a case was quantized from."""

    name = "nnc-float"
    kinds = ("quantized",)

    def takes(self, case: Case) -> bool:
        return case.original is not None

    def case_for(self, case: Case) -> Case:
        return case.original or case
