"""Gradient sessions, and the models that they save."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnc

MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
g (float[N, 2] x, bool flag) => (float[N, 2] y) <float[2] W = {2, 3}, float[2] fixed = {1, 1}> {
  B = Constant<value_floats = [0.0, 0.0]>()
  scaled = Mul(x, W)
  sum = Sum(scaled, B, fixed)
  y = If(flag) <
    then_branch = g () => (float[N, 2] p) <float[2] inner = {1, 1}> { p = Mul(sum, inner) },
    else_branch = g () => (float[N, 2] q) { q = Neg(sum) }>
}"""
FEED = {"x": np.array([[1, 2], [3, 4]], np.float32), "flag": np.array(True)}
SEEDED = {**FEED, "y_grad": np.ones((2, 2), np.float32)}


def model_proto():
    model = onnx.parser.parse_model(MODEL)
    for tensor in model.graph.initializer:  # Only raw bytes go to an external file.
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    return model


def test_any_session_takes_the_flags():
    session = nnc.InferenceSession(model_proto().SerializeToString(), grad="y", wrt=["x", "W"])
    assert [port.name for port in session.get_inputs()] == ["x", "flag", "y_grad"]
    assert [port.name for port in session.get_outputs()] == ["y", "x_grad", "W_grad"]
    assert_array_equal(session.run(["W_grad"], SEEDED)[0], [4, 6])


def test_a_gradient_session_runs_at_its_own_weights():
    session = nnc.GradientSession(model_proto().SerializeToString(), "y", ["x", "W"])
    assert list(session.weights) == ["W"]
    session.weights["W"] += 1
    for copy in (session, pickle.loads(pickle.dumps(session))):
        outputs, gradients = copy.run(SEEDED)
        assert list(outputs) == ["y"]
        assert_array_equal(gradients["x"], [[3, 4], [3, 4]])


@pytest.mark.parametrize("source", ["bytes", "file", "external data"])
def test_the_saved_model_runs_in_onnx_runtime(tmp_path, source):
    path = tmp_path / "model.onnx"
    onnx.save(
        model_proto(), path, save_as_external_data=source == "external data", size_threshold=0
    )
    session = nnc.GradientSession(
        path.read_bytes() if source == "bytes" else path, "y", ["W", "B", "inner"]
    )
    (tmp_path / "elsewhere").mkdir()
    for destination in (tmp_path / "elsewhere/tuned.onnx", path, path):
        for name, gradient in session.run(SEEDED)[1].items():
            session.weights[name] -= 0.01 * gradient
        session.save(destination)
        onnx.checker.check_model(destination)
        [y] = onnxruntime.InferenceSession(destination).run(None, FEED)
        assert_allclose(y, session.run(SEEDED)[0]["y"], rtol=1e-6)


def test_a_failed_save_leaves_the_file_whole(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(model_proto(), path)
    before = path.read_bytes()
    session = nnc.GradientSession(path, "y", "W")
    session.weights["W"] = np.zeros(2)
    with pytest.raises(nnc.Error, match=r"'W' is float32\[2\], but was given as float64"):
        session.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_the_example_lowers_its_loss(tmp_path, checkout, vad_model, recording, frames, speech):
    tuned = tmp_path / "tuned.onnx"
    command = [sys.executable, checkout / "examples/fine_tune.py", vad_model, recording, tuned]
    printed = subprocess.check_output(command, text=True)
    losses = [float(line.split()[-1]) for line in printed.splitlines()]
    assert losses[-1] < 0.7 * losses[0]

    def error_at_a_distance(model):
        stream = nnc.InferenceSession(model).stream(
            freeze={"sr": 16000},
            shapes={"state": (2, 1, 128)},
            states={"state": "stateN"},
            contexts={"input": 64},
        )
        heard = [stream.run(None, {"input": frame[None] * 0.01})[0].item() for frame in frames]
        return np.mean((heard - speech) ** 2)

    assert error_at_a_distance(tuned) < 0.7 * error_at_a_distance(vad_model)
    onnxruntime.InferenceSession(tuned)
