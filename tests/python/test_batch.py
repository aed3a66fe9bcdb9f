"""Several streams in one call."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import nnc

RUNNING_SUM = """
    <ir_version: 10, opset_import: ["" : 21]>
    g (float[1] x, float[1] sum) => (y, next) {
      y = Add(x, sum)
      next = Identity(y)
    }"""


def frame(value: float) -> dict[str, object]:
    return {"x": np.array([value], np.float32)}


@pytest.fixture
def batch() -> nnc.Batch:
    session = nnc.InferenceSession(onnx.parser.parse_model(RUNNING_SUM).SerializeToString())
    return session.batch(3, states={"sum": "next"}, refuse_nonfinite=True)


def test_streams_join_skip_and_reset_on_their_own(batch: nnc.Batch) -> None:
    a, b = batch.stream(), batch.stream()
    batch.run(None, {a: frame(1), b: frame(10)})
    c = batch.stream()
    batch.run(None, {c: frame(100), a: frame(1)})
    b.run(None, frame(10))
    c.reset()
    results = batch.run(["y"], {a: frame(1), b: frame(10), c: frame(100)})
    assert_array_equal([results[stream] for stream in (a, b, c)], [[[3]], [[30]], [[100]]])
    assert batch.run(None, {}) == {}


@pytest.mark.parametrize("bad", [frame(np.nan), {"x": "text"}, {"z": 1}, {}])
def test_a_failure_names_its_stream_and_changes_no_state(
    batch: nnc.Batch, bad: dict[str, object]
) -> None:
    a, b = batch.stream(), batch.stream()
    with pytest.raises(nnc.Error) as caught:
        batch.run(None, {a: frame(1), b: bad})
    assert vars(caught.value)["stream"] is b
    assert_array_equal(batch.run(None, {a: frame(1), b: frame(2)})[a], [[1]])


def test_more_streams_than_it_was_made_for(batch: nnc.Batch) -> None:
    with pytest.raises(nnc.Error, match="4 streams, and the most is 3"):
        batch.run(None, {batch.stream(): frame(1) for _ in range(4)})
