"""The streaming models under `--weights int8`, beside peers that get them in float32 and quantized.

A frame takes a few microseconds, so each peer is credited what its call from Python costs.
"""

import dataclasses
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
from benchmarks.engine import Engine, Loaded, RefusalError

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


def idle_model(case: Case) -> bytes:
    """It has the case's inputs and outputs, and gives constants."""

    def port(name: str, value: Array) -> onnx.ValueInfoProto:
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        return onnx.helper.make_tensor_value_info(name, element, value.shape)

    outputs = {f"idle_{i}": value for i, value in enumerate(case.expected)}
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(value))
            for name, value in outputs.items()
        ],
        "idle",
        [port(*named) for named in case.inputs.items()],
        [port(*named) for named in outputs.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    return bytes(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()
    )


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


class Credited(runtimes.Runtime):
    """Goes before a runtime among a peer's bases."""

    quantizes: ClassVar[bool]
    operators: ClassVar[list[str] | None]  # that are quantized; by default all that can be

    def __init__(self, threads: int) -> None:
        self.given: dict[Path, Case] = {}
        self.idle: dict[Path, Case] = {}
        super().__init__(threads)

    def case_for(self, case: Case) -> Case:
        return self.given.get(case.folder, case)

    def build(self, case: Case) -> None:
        if not self.takes(case):
            return super().build(case)
        folder, given = Path(self.folder.name, case.name), case
        if self.quantizes:
            try:
                given = Requantized.write(
                    folder, quantized_model(case, self.operators), case.inputs
                )
                given.expected = case.expected
            except Exception:
                return None
        self.given[case.folder] = given
        self.idle[given.folder] = Case.write(folder / "idle", idle_model(case), case.inputs)
        super().build(self.idle[given.folder])
        return super().build(given)

    def load(self, case: Case) -> Loaded:
        load = super().load  # type: ignore[safe-super]
        if case is self.trivial:
            return load(case)
        if case.folder not in self.idle:
            raise RefusalError("ONNX Runtime's quantizer fails on it")
        return dataclasses.replace(load(case), overhead=load(self.idle[case.folder]).run)


def peer(
    runtime: type[runtimes.Runtime], form: str, operators: list[str] | None = None
) -> type[Engine]:
    members = {
        "name": f"{runtime.name}-{form}",
        "kinds": (KIND,),
        "quantizes": form != "f32",
        "operators": operators,
    }
    return type(runtime.__name__, (Credited, runtime), members)


PEERS = [
    *(
        peer(runtime, form)
        for runtime in (runtimes.OnnxRuntime, runtimes.OpenVino, runtimes.Tract)
        for form in ("f32", "int8")
    ),
    # Its integer convolutions are often slower than its float ones.
    peer(runtimes.OnnxRuntime, "int8-dense", ["MatMul", "LSTM"]),
]
