"""LiteRT, the peer for .tflite models, in each setting that can be its fastest."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from benchmarks.case import Array, Case
from benchmarks.engine import Loaded, Peer


def model_without_operators() -> bytes:
    graph, model = schema.SubGraphT(), schema.ModelT()
    graph.tensors, graph.inputs, graph.outputs = [schema.TensorT()], [0], [0]
    graph.operators = []
    model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Xnnpack(Peer):
    name = "litert"
    package = "ai-edge-litert"
    kinds = (".tflite",)
    settings: ClassVar[dict[str, Any]] = {}

    def _interpreter(self, model: bytes) -> Interpreter:
        return Interpreter(model_content=model, num_threads=self.threads, **self.settings)

    def start_up(self) -> None:
        self.idle = self._interpreter(model_without_operators())
        self.idle.allocate_tensors()

    def load(self, case: Case) -> Loaded:
        interpreter = self._interpreter(case.model.read_bytes())
        interpreter.allocate_tensors()
        for port, value in zip(interpreter.get_input_details(), case.input_values, strict=True):
            interpreter.set_tensor(port["index"], value)

        def outputs() -> list[Array]:
            # The first call's, since a model may keep state.
            return [
                np.array(interpreter.get_tensor(p["index"]))
                for p in interpreter.get_output_details()
            ]

        return Loaded(functools.partial(interpreter._interpreter.Invoke, 0), outputs)

    def idle_call(self, case: Case) -> Callable[[], object]:
        return functools.partial(self.idle._interpreter.Invoke, 0)


class LatestXnnpack(Xnnpack):
    """XNNPACK then takes variables and more of the quantized operators too."""

    name = "litert-latest"
    settings: ClassVar[dict[str, Any]] = {"experimental_default_delegate_latest_features": True}


class Builtin(Xnnpack):
    name = "litert-builtin"
    settings: ClassVar[dict[str, Any]] = {
        "experimental_op_resolver_type": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    }
