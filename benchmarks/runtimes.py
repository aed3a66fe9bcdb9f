"""The peers that interpret a model. Each is called in the cheapest way that its Python API has."""

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.case import Array, Case
from benchmarks.engine import Loaded, Peer


class Runtime(Peer):
    """A peer that is given the model with its shapes fixed, as nnc specializes for them too."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.folder = tempfile.TemporaryDirectory()
        self.trivial = Case.trivial(Path(self.folder.name))
        self.prepare(self.trivial)
        self.idle: dict[Path, Case] = {}

    def fixed_copy(self, case: Case) -> Path:
        return Path(self.folder.name) / f"{id(case)}.onnx"

    def prepare(self, case: Case) -> None:
        self.fixed_copy(case).write_bytes(case.with_fixed_shapes())

    def build(self, case: Case) -> None:
        self.prepare(case)
        self.idle[case.folder] = case.write_idle(self.fixed_copy(case).with_suffix(".idle"))
        self.prepare(self.idle[case.folder])

    def idle_call(self, case: Case) -> Callable[[], object]:
        return self.load(self.idle[case.folder]).run

    def start_up(self) -> None:
        self.load(self.trivial).run()


class OnnxRuntime(Runtime):
    name = package = "onnxruntime"

    def prepare(self, case: Case) -> None:
        super().prepare(case)
        try:
            self._session(case)
        except Exception:
            # It also infers the branches that the fixed shapes never take, and may refuse those.
            self.fixed_copy(case).write_bytes(case.model.read_bytes())

    def _session(self, case: Case) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        model = self.fixed_copy(case)
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def load(self, case: Case) -> Loaded:
        session = self._session(case)
        binding = session.io_binding()
        for name, value in case.inputs.items():
            binding.bind_cpu_input(name, value)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        run = functools.partial(session.run_with_iobinding, binding)

        def outputs() -> list[Array]:
            run()
            return list(binding.copy_outputs_to_cpu())

        return Loaded(run, outputs)


class OpenVino(Runtime):
    name = package = "openvino"

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        # Importing OpenVINO reports usage, unless this module cannot be imported.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        self.openvino = openvino
        self.core = functools.cache(openvino.Core)  # Made in the worker: it may start threads.

    def load(self, case: Case) -> Loaded:
        model = self.core().read_model(case.model)
        used = {
            name: case.inputs[name] for port in model.inputs for name in port.names & {*case.inputs}
        }
        model.reshape({name: list(value.shape) for name, value in used.items()})
        settings = {
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_CPU_PINNING": False,
        }
        request = self.core().compile_model(model, "CPU", settings).create_infer_request()
        for name, value in used.items():
            request.set_tensor(name, self.openvino.Tensor(value))
        run = functools.partial(request.infer, share_outputs=True)
        return Loaded(run, lambda: [np.array(value) for value in run().to_tuple()])


class Tract(Runtime):
    name = package = "tract"

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        import tract

        self.tract = tract

    def load(self, case: Case) -> Loaded:
        runnable = self.tract.onnx().load(self.fixed_copy(case)).into_model().into_runnable()
        tensors = [self.tract.Tensor.from_numpy(value) for value in case.inputs.values()]
        run = functools.partial(runnable.run, tensors)
        return Loaded(run, lambda: [np.array(tensor.to_numpy()) for tensor in run()])
