"""Building models with nnc.ops. tests/openvino_ir compares each builder with OpenVINO's."""

import pickle

import numpy as np
import pytest

import nnc
from nnc import ops

W = np.array([[1, 2], [3, 4], [5, 6]], np.float32)


def layer():
    x = ops.parameter([-1, 3], name="x")
    return x, ops.matmul(x, ops.constant(W, name="w"), False, False, name="y")


def test_a_node_knows_its_type_and_shape():
    x, y = layer()
    assert y.get_element_type() == ops.Type.f32
    assert y.get_partial_shape() == ops.PartialShape([-1, 2]) == [-1, 2]
    assert str(ops.parameter([(1, 8), 2]).output(0).partial_shape) == "[1..8,2]"
    assert [part.shape for part in ops.split(W, 1, 2).outputs()] == [[3, 1], [3, 1]]
    assert str(ops.reshape(x, ops.shape_of(x), False).partial_shape) == "[?,3]"


def test_a_mistake_raises_where_it_is_made():
    x, y = layer()
    with pytest.raises(nnc.Error, match=r"MatMul 'second': "):
        ops.matmul(y, W, False, False, name="second")
    with pytest.raises(nnc.Error, match="one element type"):
        x + 1.0
    with pytest.raises(nnc.Error, match="pad_mode 'wrap' is not supported"):
        ops.pad(x, [0, 1], [0, 1], "wrap")
    with pytest.raises(nnc.Error, match="several outputs"):
        ops.relu(ops.split(y, 1, 2))
    with pytest.raises(nnc.Error, match=r"'x'.* is not among the inputs"):
        ops.model([y], [])


def test_the_model_runs_draws_pickles_differentiates_and_compiles(tmp_path):
    x, y = layer()
    session = ops.model([y], [x])
    feed = {"x": np.ones((1, 3), np.float32)}
    assert [(port.name, port.shape[1]) for port in session.get_outputs()] == [("y", 2)]
    assert pickle.loads(pickle.dumps(session)).run(None, feed)[0].tolist() == [[9, 12]]
    assert "MatMul" in session.graph("imported").dot

    backward = ops.model([y], [x], grad="y", wrt=["x", "w"])
    _, x_grad, w_grad = backward.run(None, feed | {"y_grad": [[1, 0]]})
    assert (x_grad.tolist(), w_grad.tolist()) == ([[1, 3, 5]], [[1, 0]] * 3)

    nnc.compile(ops.model([y], [x], shapes={"x": (4, 3)}), tmp_path, name="net")
    assert "float32[4, 3]" in (tmp_path / "net.h").read_text()


def test_a_gradient_session_takes_a_built_model():
    x, y = layer()
    session = nnc.GradientSession(ops.model([y], [x]), grad="y", wrt="w")
    session.weights["w"] *= 2
    outputs, gradients = session.run({"x": np.ones((1, 3), np.float32), "y_grad": [[1, 0]]})
    assert (outputs["y"].tolist(), gradients["w"].tolist()) == ([[18, 24]], [[1, 0]] * 3)


def test_state_starts_anew_in_a_run_and_is_carried_by_a_stream():
    x = ops.parameter([1], name="x")
    total = ops.read_value(np.array([10], np.float32), "total") + x
    session = ops.model([total], [x], sinks=[ops.assign(total, "total")])
    stream = session.stream()
    assert [session.run(None, {"x": [1]})[0].item() for _ in range(2)] == [11, 11]
    assert [stream.run(None, {"x": [1]})[0].item() for _ in range(2)] == [11, 12]
    with pytest.raises(nnc.Error, match="among the sinks"):
        ops.model([total], [x])


def test_what_openvino_cannot_run_is_as_in_numpy():
    data = np.random.default_rng(0).random((3, 4, 6), np.float32)
    x = ops.parameter(data.shape, name="x")
    outputs = [
        ops.strided_slice(x, [1, 0, 3], [0, 0, 0], [1, 1, -1], [], [], [0, 1], [1]),
        ops.roll(x, 2, [0, -1]),
        ops.rdft(x, [1, 2], [8, 5]),
    ]
    sliced, rolled, spectrum = ops.model(outputs, [x]).run(None, {"x": data})
    np.testing.assert_array_equal(sliced, data[1, None, 3:0:-1], strict=True)
    np.testing.assert_array_equal(rolled, np.roll(data, 2, (0, -1)))
    np.testing.assert_allclose(spectrum @ [1, 1j], np.fft.rfftn(data, (8, 5), (1, 2)), atol=1e-5)


def test_names_stay_text():
    name = 'a,b "<&>\n é'
    x = ops.parameter([], name=name)
    y = -x
    y.output(0).set_names({name + "2"})
    assert ops.model([y], [x]).run([name + "2"], {name: 2}) == [-2]


def test_a_constant_is_a_copy():
    values = np.zeros(5000, np.float32)
    x = ops.parameter([], name="x")
    y = x + values
    values[:] = 1
    assert not ops.model([y], [x]).run(None, {"x": 0})[0].any()


def test_a_long_chain_needs_no_deep_stack():
    x = y = ops.parameter([], np.int64, name="x")
    for _ in range(3000):
        y = y + 1
    assert ops.model([y], [x]).run(None, {"x": 1}) == [3001]
