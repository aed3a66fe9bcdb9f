"""What ONNX Runtime's clients use beyond `run`. tests/models has the clients themselves."""

import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import nnc

X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
on_both = pytest.mark.parametrize("runtime", [onnxruntime, nnc], ids=["onnxruntime", "nnc"])


def model(nodes: str = "y = Neg(x) z = Abs(x)") -> bytes:
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        g (float[N, M] x) => (float[N, M] y, float[N, M] z) {{ {nodes} }}""").SerializeToString()


@on_both
def test_values_stand_for_arrays(runtime: ModuleType) -> None:
    session = runtime.InferenceSession(model())
    value = runtime.OrtValue.ortvalue_from_numpy(X.copy())
    assert (value.shape(), value.data_type(), value.device_name()) == (
        [3, 4],
        "tensor(float)",
        "cpu",
    )
    assert_array_equal(session.run(["y"], {"x": value}), [-X])
    value.update_inplace(X + 1)
    assert_array_equal(session.run_with_ort_values(["y"], {"x": value})[0].numpy(), -X - 1)
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": runtime.OrtValue.ortvalue_from_numpy(X.astype(float))})


@on_both
def test_bindings_give_outputs_in_their_own_order(runtime: ModuleType) -> None:
    session = runtime.InferenceSession(model())
    x, y = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("z")
    binding.bind_ortvalue_output("y", runtime.OrtValue.ortvalue_from_numpy(y))
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert_array_equal(y, -x)
        assert_array_equal(binding.copy_outputs_to_cpu(), [abs(x), -x])


@on_both
def test_a_list_of_one_passes_for_a_scalar(runtime: ModuleType) -> None:
    scaled = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        g (float[3, 4] x, float gain) => (float[3, 4] y) { y = Mul(x, gain) }""")
    session = runtime.InferenceSession(scaled.SerializeToString())
    assert_array_equal(session.run(None, {"x": X, "gain": [2]}), [2 * X])


@on_both
def test_an_override_pins_its_dimension(runtime: ModuleType) -> None:
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("N", 3)
    options.add_free_dimension_override_by_name("of another model", 1)
    session = runtime.InferenceSession(model(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, "M"]
    assert_array_equal(session.run(["y"], {"x": X}), [-X])
    with pytest.raises(runtime.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": X[:2]})


def test_an_override_reaches_pickles_and_graphs() -> None:
    options = nnc.SessionOptions()
    options.add_free_dimension_override_by_name("N", 3)
    options.add_free_dimension_override_by_name("absent", 1)
    session = pickle.loads(pickle.dumps(nnc.InferenceSession(model(), options)))
    assert "float32[3, M]" in session.graph().dot


@on_both
def test_errors_have_their_kinds(runtime: ModuleType, tmp_path: Path) -> None:
    kinds = runtime.capi.onnxruntime_pybind11_state
    with pytest.raises(kinds.NoSuchFile):
        runtime.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(kinds.InvalidProtobuf):
        runtime.InferenceSession(b"not a model")
    options = runtime.RunOptions()
    options.terminate = True
    with pytest.raises(kinds.Fail):
        runtime.InferenceSession(model()).run(None, {"x": X}, options)


def test_an_error_keeps_its_kind_across_processes() -> None:
    with pytest.raises(nnc.Error) as error:
        nnc.InferenceSession(model("y = Foo(x) z = Abs(x)"))
    copy = pickle.loads(pickle.dumps(error.value))
    assert isinstance(copy, nnc.capi.onnxruntime_pybind11_state.NotImplemented)
    assert "Foo" in str(copy)


@on_both
def test_what_clients_set_and_read(runtime: ModuleType, tmp_path: Path) -> None:
    (path := tmp_path / "model.onnx").write_bytes(model())
    options = runtime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "warmup")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=0)
    session.disable_fallback()
    assert session._model_path == str(path)
    assert session._providers == list(session._provider_options) == ["CPUExecutionProvider"]

    shrink = runtime.RunOptions()
    shrink.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert shrink.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    assert_array_equal(session.run(["y"], {"x": X}, shrink), [-X])
    assert isinstance(json.loads(Path(session.end_profiling()).read_text()), list)


def test_an_unknown_keyword_is_ignored_aloud() -> None:
    with pytest.warns(UserWarning, match="wieghts"):
        session = nnc.InferenceSession(model(), wieghts="f16")
    assert_array_equal(session.run(["y"], {"x": X}), [-X])


def test_stands_in_under_the_other_name() -> None:
    script = """import sys, nnc
assert nnc.get_build_info() == f"nnc {nnc.__version__}"
sys.modules["onnxruntime"] = nnc
import onnxruntime.backend
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert tuple(map(int, onnxruntime.__version__.split("."))) >= (1, 23)
try:
    onnxruntime.InferenceSession(sys.stdin.buffer.read()).run(None, {})
except InvalidArgument as error:
    print(error)
"""
    assert b"input 'x'" in subprocess.check_output([sys.executable, "-c", script], input=model())
