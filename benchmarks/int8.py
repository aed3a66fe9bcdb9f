"""The streaming models under `--weights int8`, beside peers that get them float and quantized."""

import logging
import tempfile
from pathlib import Path
from typing import ClassVar

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from benchmarks import runtimes
from benchmarks.case import Array, Case
from benchmarks.engine import Engine, RefusalError

KIND = "int8"
FATAL = 4  # the least of ONNX Runtime's messages to show
LEAST_DECIBELS = 20  # on the case's one frame


class Int8Case(Case):
    flags = ("--weights", "int8")

    @property
    def kind(self) -> str:
        return KIND

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        if [found.shape for found in outputs] != [value.shape for value in self.expected]:
            return super().mismatch(outputs, atol)
        for i, (found, exact) in enumerate(zip(outputs, self.expected, strict=True)):
            bound = np.linalg.norm(exact) * 10 ** (-LEAST_DECIBELS / 20) + atol
            if not np.linalg.norm(found - exact) <= bound:
                return f"output {i} is less than {LEAST_DECIBELS} dB from float32"
        return None


class Requantized(Case):
    """What the quantizer loses is not held against a peer."""

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        return super().mismatch(outputs, np.inf)


def with_constants_folded(case: Case, scratch: Path) -> onnx.ModelProto:
    """The quantizer takes only initializers, and trips over stale shapes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch)
    options.log_severity_level = FATAL
    onnxruntime.InferenceSession(case.model, options)
    model = onnx.load(scratch)
    graphs = [model.graph]
    for graph in graphs:
        del graph.value_info[:]
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return model


def quantized_model(case: Case, operators: list[str] | None) -> bytes:
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        prepared, result = Path(folder, "prepared.onnx"), Path(folder, "result.onnx")
        onnx.save(with_constants_folded(case, prepared), prepared)
        quantization.quantize_dynamic(
            prepared, result, operators, extra_options={"EnableSubgraph": True}
        )
        return result.read_bytes()


class Quantizing(runtimes.Runtime):
    """Goes before a runtime among a peer's bases."""

    operators: ClassVar[list[str] | None]  # that are quantized; by default all that can be

    def __init__(self, threads: int) -> None:
        self.given: dict[Path, Case] = {}
        super().__init__(threads)

    def case_for(self, case: Case) -> Case:
        if case.folder not in self.given:
            raise RefusalError("ONNX Runtime's quantizer fails on it")
        return self.given[case.folder]

    def build(self, case: Case) -> None:
        try:
            model = quantized_model(case, self.operators)
        except Exception:
            return
        given = Requantized.write(Path(self.folder.name, case.name), model, case.inputs)
        given.expected = case.expected
        self.given[case.folder] = given
        super().build(given)


def peer(
    runtime: type[runtimes.Runtime], form: str, operators: list[str] | None = None
) -> type[Engine]:
    members = {"name": f"{runtime.name}-{form}", "kinds": (KIND,), "operators": operators}
    return type(runtime.__name__, (runtime,) if form == "f32" else (Quantizing, runtime), members)


PEERS = [
    *(
        peer(runtime, form)
        for runtime in (runtimes.OnnxRuntime, runtimes.OpenVino, runtimes.Tract)
        for form in ("f32", "int8")
    ),
    # Its integer convolutions are often slower than its float ones.
    peer(runtimes.OnnxRuntime, "int8-dense", ["MatMul", "LSTM"]),
]
