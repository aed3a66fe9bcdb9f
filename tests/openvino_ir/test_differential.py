"""Each script runs in OpenVINO, in nnc from the file that OpenVINO saves, and through nnc.ops."""

import inspect
import os
import re

import numpy as np
import openvino
import pytest

import nnc
from nnc import ops
from tests.openvino_ir.script import OTHER_OPSETS, Draw, save, with_openvino
from tests.openvino_ir.scripts import SCRIPTS

CORE = openvino.Core()
SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
DRAWS = int(os.environ.get("NNC_OPENVINO_DRAWS", "8"))
FRAMES = 3  # of a model with state


def expect_same(session, feed, frames, what):
    stream = session.stream()
    assert [port.name for port in session.get_inputs()] == list(feed)
    for expected in frames:
        for number, pair in enumerate(zip(stream.run(None, feed), expected, strict=True)):
            message = f"{what}, output {number}"
            np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4, strict=True, err_msg=message)


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name, tmp_path):
    for seed in range(DRAWS):
        theirs, model = with_openvino(name, seed)
        (folder := tmp_path / str(seed)).mkdir()
        path = save(model, folder)
        request = CORE.compile_model(model, "CPU", SETTINGS).create_infer_request()
        frames = []
        for _ in range(FRAMES if theirs.sinks else 1):
            request.infer(list(theirs.feed.values()))
            frames.append([tensor.data.copy() for tensor in request.output_tensors])
        session = nnc.InferenceSession(path, no_optimize=seed % 4 == 3)
        expect_same(session, theirs.feed, frames, f"the file of seed {seed}")
        if name in OTHER_OPSETS:
            continue

        ours = Draw(name, seed, ops, ops.Model)
        for output, value, peer in zip(ours.outputs, frames[0], theirs.outputs, strict=True):
            assert output.get_element_type().to_dtype() == value.dtype
            for size, found in zip(output.get_partial_shape(), value.shape, strict=True):
                assert size.is_dynamic or size == found
            assert output.get_partial_shape().is_static or peer.get_partial_shape().is_dynamic
        session = ops.model(ours.outputs, ours.parameters, ours.sinks)
        expect_same(session, ours.feed, frames, f"the builders of seed {seed}")


def test_the_scripts_reach_every_operator(checkout, tmp_path):
    manual = (checkout / "docs/operators.md").read_text().partition("## OpenVINO")[2]
    rows = set(re.findall(r"^\| (\w+) \|", manual.partition("\n## ")[0].lower(), re.M))
    reached = {"operator"}  # the heading
    for name in SCRIPTS:
        text = save(with_openvino(name, 0)[1], tmp_path).read_text().lower()
        reached.update(re.findall(r'<layer [^>]* type="(\w+)"', text))
    assert rows == reached


def parameters(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]


def test_the_builders_have_the_signatures_of_opset13():
    overloaded = {"assign", "constant", "read_value"}
    builders = {
        name: function
        for name, function in vars(ops).items()
        if inspect.isfunction(function) and hasattr(openvino.opset13, name)
    }
    assert len(builders) > 140
    for name in builders.keys() - overloaded:
        expected = parameters(getattr(openvino.opset13, name))
        if name == "rnn_cell":  # whose activations have no defaults there
            expected[6:9] = [(parameter, None) for parameter, _ in expected[6:9]]
        assert parameters(builders[name]) == expected, name


def test_every_operator_of_opset13_that_is_read_has_a_builder(checkout):
    manual = (checkout / "docs/operators.md").read_text().partition("## OpenVINO")[2]
    rows = set(re.findall(r"^\| (\w+) \|", manual.partition("\n## ")[0].lower(), re.M))
    wanted = {name for name in dir(openvino.opset13) if name.replace("_", "") in rows}
    assert wanted and wanted <= set(dir(ops))


@pytest.mark.parametrize("dtype", ["u4", "i4", "bf16", "f16", "f8e4m3", "f8e5m2", "boolean"])
def test_narrow_constants(dtype, tmp_path):
    values = [1, 0, 1] if dtype == "boolean" else [1, 7, 0, 3, 2 if dtype == "u4" else -2]
    o = openvino.opset13
    x = o.parameter([], name="x")
    y = o.convert(o.constant(values, getattr(openvino.Type, dtype)), "f32") + x
    session = nnc.InferenceSession(save(openvino.Model([y], [x]), tmp_path))
    assert session.run(None, {"x": 0})[0].tolist() == values
