"""The command's options, as keyword arguments."""

import base64
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnc

# A session of y = -x with two threads, a limit of 48 bytes and a tag, as nnc 0.1 pickled it.
RELEASED_PICKLE = """
gASViAEAAAAAAACMDG5uYy5fc2Vzc2lvbpSMEEluZmVyZW5jZVNlc3Npb26Uk5QpgZRDOAgKOi4KDQoBeBIBeSIDTmVnOgAS
AWdaFQoBeBIQCg4IARIKCgMSAU4KAxIBTWIDCgF5QgQKABAVlIwMbm5jLl9vcHRpb25zlIwOU2Vzc2lvbk9wdGlvbnOUk5Qp
gZR9lCiMFGludHJhX29wX251bV90aHJlYWRzlEsCjBhncmFwaF9vcHRpbWl6YXRpb25fbGV2ZWyUaAWMFkdyYXBoT3B0aW1p
emF0aW9uTGV2ZWyUk5RLY4WUUpSMFGludGVyX29wX251bV90aHJlYWRzlEsAjA5leGVjdXRpb25fbW9kZZRoBYwNRXhlY3V0
aW9uTW9kZZSTlEsAhZRSlIwSbG9nX3NldmVyaXR5X2xldmVslEr/////jBRlbmFibGVfY3B1X21lbV9hcmVuYZSIjAZsaW1p
dHOUfZSMCm1heC1tZW1vcnmUSzBzdWJ9lIwDdGFnlIwEbWluZZRzh5RiLg==
"""
FEATURES = np.random.default_rng(0).normal(size=(1, 8, 50)).astype(np.float32)


@pytest.fixture(scope="module")
def model() -> bytes:
    """A convolution that looks two steps ahead, and a GRU over the whole sequence."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[B, 8, T] x) => (y, last) {
          c = Conv<pads = [2, 2]>(x, K)
          t = Transpose<perm = [2, 0, 1]>(c)
          y, last = GRU<hidden_size = 16>(t, W, R)
        }""")
    random = np.random.default_rng(1)
    for name, shape in {"K": (16, 8, 5), "W": (1, 48, 16), "R": (1, 48, 16)}.items():
        weights = random.uniform(-0.3, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model.SerializeToString()


@pytest.mark.parametrize("steps", [1, 4, 5])
def test_streams_a_whole_sequence_model_with_float16_weights(model: bytes, steps: int) -> None:
    session = nnc.InferenceSession(model, weights="f16")
    y, last = session.run(None, {"x": FEATURES})
    [exact] = nnc.InferenceSession(model).run(["y"], {"x": FEATURES})
    assert 1e-4 < abs(y - exact).max() < 1e-2

    stream = session.stream(stream={"T": steps}, dims={"B": 1})
    assert stream.delay == 2
    for _ in range(2):
        chunks = np.split(FEATURES, range(steps, 50, steps), axis=2)
        calls = [stream.run(None, {"x": chunk}) for chunk in chunks] + stream.flush()
        assert_allclose(np.concatenate([call[0] for call in calls]), y, atol=1e-5)
        assert calls[0][1] is None
        assert_allclose(calls[-1][1], last, atol=1e-5)
        with pytest.raises(nnc.Error, match="the sequence has ended"):
            stream.run(None, {"x": chunks[0]})
        stream.reset()


def test_options_pickle_with_their_session(model: bytes) -> None:
    session = nnc.InferenceSession(model, outputs=["c"], recurrent="loop", max_memory="1M")
    copy = pickle.loads(pickle.dumps(session))
    assert copy.get_outputs() == [nnc.NodeArg("c", "tensor(float)", ["B", 16, "T"])]
    assert_array_equal(copy.run(None, {"x": FEATURES}), session.run(["c"], {"x": FEATURES}))


def test_opens_a_released_pickle() -> None:
    session = pickle.loads(base64.b64decode(RELEASED_PICKLE))
    assert session.tag == "mine"
    assert session.get_session_options().intra_op_num_threads == 2
    assert_array_equal(session.run(None, {"x": [[1, 2]]}), [[[-1, -2]]])
    with pytest.raises(nnc.Error, match="max-memory"):
        session.run(None, {"x": FEATURES[0]})


def test_compiles_as_the_command_does(model: bytes, tmp_path: Path, checkout: Path) -> None:
    (path := tmp_path / "model.onnx").write_bytes(model)
    nnc.compile(
        path,
        tmp_path / "a",
        shapes={"x": (1, 8, "max_len")},
        stream="max_len=4",
        weights="bf16",
        no_optimize=True,
    )
    flags = ["--shape", "x=1,8,max_len", "--stream", "max_len=4", "--weights", "bf16", "-O0"]
    command = [checkout / "bazel-bin/driver/nnc", "compile", path, "-o", tmp_path / "b"]
    subprocess.run([*command, *flags], check=True)
    subprocess.run(["diff", "-r", tmp_path / "a", tmp_path / "b"], check=True)


@pytest.mark.parametrize(
    ("name", "value"), [("weights", "f8"), ("seed", "-1"), ("isa", "sparc"), ("dim", "T=4..1")]
)
def test_refuses_in_the_commands_words(
    name: str, value: str, model: bytes, tmp_path: Path, checkout: Path
) -> None:
    with pytest.raises(nnc.Error) as error:
        nnc.InferenceSession(model, **{name: value})
    (path := tmp_path / "model.onnx").write_bytes(model)
    command = [checkout / "bazel-bin/driver/nnc", "run", path, f"--{name}={value}"]
    printed = subprocess.run(command, capture_output=True, text=True).stderr
    assert printed == f"nnc: error: {error.value} (see --help)\n"


def test_a_session_takes_its_ranges_along(model: bytes, tmp_path: Path, checkout: Path) -> None:
    (path := tmp_path / "model.onnx").write_bytes(model)
    np.save(data := tmp_path / "x.npy", FEATURES[None])
    ranges = tmp_path / "ranges.json"
    command = [checkout / "bazel-bin/driver/nnc", "calibrate", path, "-i", data, "-o", ranges]
    subprocess.run(command, check=True)
    session = nnc.InferenceSession(model, ranges=ranges)
    ranges.unlink()

    [y] = session.run(["y"], {"x": FEATURES})
    [exact] = nnc.InferenceSession(model).run(["y"], {"x": FEATURES})
    assert 1e-4 < abs(y - exact).max() < 0.1
    assert_array_equal(pickle.loads(pickle.dumps(session)).run(["y"], {"x": FEATURES})[0], y)


def test_only_a_stream_carries_state(model: bytes) -> None:
    with pytest.raises(TypeError, match=r"stream\(\)"):
        nnc.InferenceSession(model, stream="T=4")
