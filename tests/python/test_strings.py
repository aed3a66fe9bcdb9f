"""Strings and maps have the form that ONNX Runtime gives them."""

import numpy as np
import onnx
import onnxruntime
import pytest

import nnc

HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 1]>'


def model_bytes(text: str) -> bytes:
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


@pytest.mark.parametrize(
    ("kind", "linear", "zipped"),
    [
        ("string", 'classlabels_strings = ["tea", "thé"]', 'classlabels_strings = ["tea", "thé"]'),
        ("int64", "classlabels_ints = [7, 3]", "classlabels_int64s = [7, 3]"),
    ],
)
def test_a_classifier_gives_labels_and_dictionaries(kind: str, linear: str, zipped: str) -> None:
    model = model_bytes(f"""
        g (string[N] city) => ({kind}[N] label, seq(map({kind}, float[])) odds) {{
          features = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo", "Köln"]>(city)
          label, scores = ai.onnx.ml.LinearClassifier<{linear},
              coefficients = [0.0, 2.5, 2.0, 1.0], intercepts = [0.5, 0.0]>(features)
          odds = ai.onnx.ml.ZipMap<{zipped}>(scores)
        }}""")
    feed = {"city": np.array(["Köln", "Oslo", "Rome"], object)}
    ours, theirs = nnc.InferenceSession(model), onnxruntime.InferenceSession(model)
    (labels, odds), (their_labels, their_odds) = ours.run(None, feed), theirs.run(None, feed)
    assert labels.dtype == their_labels.dtype
    assert labels.tolist() == their_labels.tolist()
    assert odds == their_odds
    assert [(port.type, port.shape) for port in ours.get_outputs()] == [
        (port.type, port.shape) for port in theirs.get_outputs()
    ]


@pytest.mark.parametrize(
    "x",
    [
        ["é", "a\0b"],
        np.array(["é", "a\0b"]),
        np.array(["é".encode(), b"a\0b"]),
        np.array(["é", "skipped", b"a\0b"], object)[::2],
    ],
)
def test_strings_come_in_many_forms(x: object) -> None:
    session = nnc.InferenceSession(model_bytes("g (string[N] x) => (y) { y = StringConcat(x, x) }"))
    assert session.run(None, {"x": x})[0].tolist() == ["éé", "a\0ba\0b"]


def test_bytes_that_are_not_utf8_survive() -> None:
    session = nnc.InferenceSession(model_bytes("g (string[N] x) => (y) { y = Identity(x) }"))
    [y] = session.run(None, {"x": [b"\xff"]})
    [again] = session.run(None, {"x": y})
    assert again[0].encode(errors="surrogateescape") == b"\xff"


def test_ragged_lists_are_not_taken_for_text() -> None:
    session = nnc.InferenceSession(model_bytes("g (string[N] x) => (y) { y = Identity(x) }"))
    with pytest.raises(nnc.Error, match="ragged"):
        session.run(None, {"x": [["a"], ["b", "c"]]})
