"""TFLite models through the Python package."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import nnc

FEED = {"x": np.array([[2]], np.float32)}


@pytest.fixture
def running_sum(checkout: Path, tmp_path: Path) -> Path:
    """An RNN whose weights are 1, and whose state is a variable in the file."""
    graph = {
        "tensors": [
            {"name": "x", "shape": [1, 1]},
            {"name": "weight", "shape": [1, 1], "buffer": 1},
            {"name": "bias", "shape": [1], "buffer": 2},
            {"name": "h", "shape": [1, 1], "is_variable": True},
            {"name": "y", "shape": [1, 1]},
        ],
        "inputs": [0],
        "outputs": [4],
        "operators": [{"inputs": [0, 1, 1, 2, 3], "outputs": [4]}],
    }
    model = {
        "version": 3,
        "operator_codes": [{"builtin_code": "RNN"}],
        "subgraphs": [graph],
        "buffers": [{}, *({"data": list(np.float32(v).tobytes())} for v in (1, 0))],
    }
    source = tmp_path / "sum.json"
    source.write_text(json.dumps(model))
    schema = checkout / "importers/tflite/schema.fbs"
    subprocess.run(["flatc", "--binary", "-o", tmp_path, schema, source], check=True)
    return source.with_suffix(".bin").rename(source.with_suffix(".tflite"))


def test_each_run_starts_a_variable_anew(running_sum: Path) -> None:
    session = nnc.InferenceSession(running_sum)
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert [session.run(None, FEED)[0].item() for _ in range(3)] == [2, 2, 2]


def test_a_stream_carries_a_variable(running_sum: Path) -> None:
    stream = nnc.InferenceSession(running_sum.read_bytes()).stream()
    for _ in range(2):
        assert [stream.run(None, FEED)[0].item() for _ in range(3)] == [2, 4, 6]
        stream.reset()
