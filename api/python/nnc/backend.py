"""ONNX's Backend interface, for `onnx.backend.test.BackendTest(nnc.backend)`. It needs `onnx`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from nnc._native import Error
from nnc._session import InferenceSession

Inputs: TypeAlias = Mapping[str, Any] | Sequence[Any] | np.ndarray


class NncBackendRep(BackendRep):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: onnx.ModelProto) -> None:
        self._session = InferenceSession(model.SerializeToString())
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._outputs = namedtupledict("Outputs", [port.name for port in model.graph.output])

    def run(self, inputs: Inputs, **kwargs: object) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the model's inputs, or a model's only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) > len(self._inputs):
                raise Error(f"expected {len(self._inputs)} inputs, but found {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=False))
        outputs: tuple[Any, ...] = self._outputs(*self._session.run(None, inputs))
        return outputs


class NncBackend(Backend):  # type: ignore[misc, unused-ignore]
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: object
    ) -> NncBackendRep:
        if not cls.supports_device(device):
            raise Error(f"nnc runs on the CPU, not on {device!r}")
        return NncBackendRep(model)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Inputs,
        device: str = "CPU",
        outputs_info: object = None,
        opset_version: int | None = None,
        **kwargs: object,
    ) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = onnx.helper.make_graph(
            [node],
            "node",
            [_declare(name, np.asarray(value)) for name, value in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = opset_version or onnx.defs.onnx_opset_version()
        opsets = [onnx.helper.make_opsetid(node.domain, version)]
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=opsets), device).run(inputs)


def _declare(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, dtype, array.shape)


is_compatible = NncBackend.is_compatible
prepare = NncBackend.prepare
run_model = NncBackend.run_model
run_node = NncBackend.run_node
supports_device = NncBackend.supports_device
