"""A model and one set of its inputs, in a folder laid out as ONNX's test data."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

RTOL = 1e-3
ATOL = 1e-4

TRIVIAL_MODEL = """
    <ir_version: 8, opset_import: ["" : 17]>
    trivial (float[1] x) => (float[1] y) { y = Relu(x) }"""


def read_tensors(folder: Path, kind: str) -> list[Array]:
    """The files KIND_0.pb, KIND_1.pb and so on."""
    count = len(list(folder.glob(f"{kind}_*.pb")))
    tensors = [onnx.load_tensor(folder / f"{kind}_{i}.pb") for i in range(count)]
    return [np.array(onnx.numpy_helper.to_array(tensor)) for tensor in tensors]


@dataclass
class Case:
    folder: Path
    original: "Case | None" = None  # the float model that it was quantized from
    flags: ClassVar[tuple[str, ...]] = ()  # that nnc needs for it

    @classmethod
    def write(cls, folder: Path, model: bytes, inputs: dict[str, Array]) -> "Case":
        case = cls(folder)
        case.data_dir.mkdir(parents=True, exist_ok=True)
        case.model.write_bytes(model)
        for i, (name, value) in enumerate(inputs.items()):
            tensor = onnx.numpy_helper.from_array(value, name)
            onnx.save_tensor(tensor, case.data_dir / f"input_{i}.pb")
        return case

    @classmethod
    def trivial(cls, folder: Path) -> "Case":
        """What an engine spends on this case is its start-up, which no model is charged for."""
        model = onnx.parser.parse_model(TRIVIAL_MODEL).SerializeToString()
        return cls.write(folder, model, {"x": np.zeros(1, np.float32)})

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return next(self.folder.glob("model.tflite"), self.folder / "model.onnx")

    @property
    def kind(self) -> str:
        """Decides which engines take it."""
        return self.model.suffix

    @functools.cached_property
    def meta(self) -> dict[str, Any]:
        file = self.folder / "meta.json"
        return dict(json.loads(file.read_text())) if file.exists() else {}

    @property
    def data_dir(self) -> Path:
        return self.folder / "test_data_set_0"

    @functools.cached_property
    def input_values(self) -> list[Array]:
        return read_tensors(self.data_dir, "input")

    @functools.cached_property
    def inputs(self) -> dict[str, Array]:
        """By name, for an ONNX model."""
        graph = onnx.load(self.model, load_external_data=False).graph
        weights = {tensor.name for tensor in graph.initializer}
        names = [value.name for value in graph.input if value.name not in weights]
        return dict(zip(names, self.input_values, strict=True))

    @functools.cached_property
    def expected(self) -> list[Array]:
        """The saved outputs or, where the folder has none, ONNX Runtime's."""
        return read_tensors(self.data_dir, "output") or self.in_onnx_runtime(may_saturate=False)

    def in_onnx_runtime(self, may_saturate: bool) -> list[Array]:
        """Without VNNI, its sums of byte products saturate unless it is told otherwise."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.x64quantprecision", "0" if may_saturate else "1")
        return list(onnxruntime.InferenceSession(self.model, options).run(None, self.inputs))

    def with_fixed_shapes(self) -> bytes:
        """The model, declaring the shapes of these inputs and outputs and no others."""
        model = onnx.load(self.model)
        outputs = [value.name for value in model.graph.output]
        tensors = self.inputs | dict(zip(outputs, self.expected, strict=True))
        for value in [*model.graph.input, *model.graph.output]:
            if value.name in tensors:
                element = value.type.tensor_type.elem_type
                value.type.CopyFrom(
                    onnx.helper.make_tensor_type_proto(element, tensors[value.name].shape)
                )
        del model.graph.value_info[:]
        return bytes(model.SerializeToString())

    def write_idle(self, folder: Path) -> "Case":
        """A case with the same inputs and outputs, whose model only gives constants."""

        def port(name: str, value: Array) -> onnx.ValueInfoProto:
            element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            return onnx.helper.make_tensor_value_info(name, element, value.shape)

        outputs = {f"idle_{i}": value for i, value in enumerate(self.expected)}
        constants = [
            onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(value))
            for name, value in outputs.items()
        ]
        ports = ([port(*named) for named in side.items()] for side in (self.inputs, outputs))
        graph = onnx.helper.make_graph(constants, "idle", *ports)
        opsets = [onnx.helper.make_opsetid("", 17)]
        model = onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets)
        idle = Case.write(folder, model.SerializeToString(), self.inputs)
        idle.expected = self.expected
        return idle

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        """How the outputs differ from the expected ones, if they do."""
        # A case may say how far apart the kernels of its own runtime are.
        steps = max(self.meta.get("spread", 0), self.meta.get("spread_without_xnnpack", 0))
        atol += self.meta.get("float_spread", 0)
        if len(outputs) != len(self.expected):
            return f"{len(outputs)} outputs, expected {len(self.expected)}"
        for i, (found, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            if found.shape != expected.shape:
                return f"output {i} has shape {found.shape}, expected {expected.shape}"
            if expected.dtype.kind != "f":
                if not np.array_equal(found, expected) and (
                    not steps or np.abs(found.astype(np.int64) - expected).max() > steps
                ):
                    return f"output {i} differs"
            elif not np.allclose(found, expected, RTOL, atol, equal_nan=True):
                return f"output {i} is off by up to {np.abs(found - expected).max():.2g}"
        return None
