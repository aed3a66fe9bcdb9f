"""The Python package, as installed from its wheel."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnc
import nnc.backend

NEGATE = "g (float[N, M] x) => (float[N, M] y, float[N, M] z) { y = Neg(x) z = Abs(x) }"
VAD_STREAM = {
    "shapes": {"state": (2, 1, 128)},
    "states": {"state": "stateN"},
    "contexts": {"input": 64},
    "freeze": {"sr": 16000},
}
X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)


def parse(text: str, opset: int = 21) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')


def load(text: str, opset: int = 21) -> nnc.InferenceSession:
    return nnc.InferenceSession(parse(text, opset).SerializeToString())


def test_limits_are_session_options() -> None:
    options = nnc.SessionOptions(limits={"max-memory": X.nbytes - 1})
    session = nnc.InferenceSession(parse(NEGATE).SerializeToString(), options)
    with pytest.raises(nnc.Error, match="max-memory"):
        pickle.loads(pickle.dumps(session)).run(None, {"x": X})


def test_runs_as_onnx_runtime_does() -> None:
    options = nnc.SessionOptions()
    options.graph_optimization_level = nnc.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = [(nnc.get_available_providers()[0], {})]
    session = nnc.InferenceSession(parse(NEGATE).SerializeToString(), options, providers)
    assert_array_equal(session.run(None, {"x": X}), [-X, abs(X)])
    assert_array_equal(session.run([], {"x": X.tolist()}), [-X, abs(X)])
    assert_array_equal(session.run(output_names=("z", "y"), input_feed={"x": X}), [abs(X), -X])
    with pytest.warns(UserWarning, match="CUDA"):
        nnc.InferenceSession(parse(NEGATE).SerializeToString(), providers=["CUDAExecutionProvider"])


def test_results_are_the_callers() -> None:
    session = load(NEGATE)
    [first] = session.run(["y"], {"x": X})
    session.run(["y"], {"x": X + 1})
    assert_array_equal(first, -X)
    assert first.flags.writeable and first.flags.owndata


def test_takes_any_layout() -> None:
    session = load(NEGATE)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (X.T, X[::-1, ::2], np.broadcast_to(X[0], X.shape), X.astype(">f4"), unaligned, X[:0]):
        assert_array_equal(session.run(["y"], {"x": x})[0], -x)


def test_a_dense_input_is_not_copied() -> None:
    session = load("g (float[N] x) => (y) { y = ReduceMax(x) }")
    x = np.ones(2_000_000, np.float32)

    def peak(array: np.ndarray) -> int:
        tracemalloc.start()
        session.run(None, {"x": array})
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(x) < 10_000 < x.nbytes <= peak(x[::-1])


@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int64", "double", "float16", "bfloat16", "float8e5m2", "int4"]
)
def test_element_types(name: str) -> None:
    code = getattr(onnx.TensorProto, name.upper())
    session = load(f"g ({name}[3] x) => (y, z) {{ y = Cast<to=1>(x) z = Cast<to={code}>(y) }}")
    x = np.array([0, 3, -2]).astype(onnx.helper.tensor_dtype_to_np_dtype(code))
    y, z = session.run(None, {"x": x})
    assert_array_equal(y, x.astype(np.float32))
    assert z.dtype == x.dtype and z.tobytes() == x.tobytes()
    assert session.get_inputs()[0].type == f"tensor({name})"


def test_scalars_defaults_and_sequences() -> None:
    session = load("g (int64 a, int64 b = {5}) => (c) { c = Add(a, b) }")
    assert [port.name for port in session.get_inputs()] == ["a"]
    assert session.run(None, {"a": np.array(1), "b": np.int64(2)}) == [3]
    assert session.run(None, {"a": 1}) == [6]

    session = load(
        "g (seq(float[N]) s, float[N] x) => (seq(float[N]) t) { t = SequenceInsert(s, x) }"
    )
    [elements] = session.run(None, {"s": [X[0], [1.0]], "x": X[1]})
    assert [element.tolist() for element in elements] == [X[0].tolist(), [1.0], X[1].tolist()]


def test_an_optional_input_may_come_and_go() -> None:
    session = load("g (optional(float[4]) x) => (y) { y = OptionalHasElement(x) }")
    for feed in ({"x": X[0]}, {"x": None}, {"x": X[1]}, {}):
        assert session.run(None, feed) == [feed.get("x") is not None]


def test_describes_ports_as_onnx_runtime_does(vad_model: Path) -> None:
    open_shapes = parse(
        "g (float[N, ?, 3] x) => (float[?, ?, ?] y, float[] z) { y = Neg(x) z = Abs(x) }"
    )
    onnx.helper.set_model_props(open_shapes, {"author": "Ada"})
    for model in (vad_model, open_shapes.SerializeToString()):
        ours, theirs = (
            (
                [(port.name, port.type, port.shape) for port in s.get_inputs() + s.get_outputs()],
                s.get_modelmeta().custom_metadata_map,
            )
            for s in (nnc.InferenceSession(model), onnxruntime.InferenceSession(model))
        )
        assert ours == theirs


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "input 'x': it was not given"),
        (None, {"x": X, "w": X}, "there is no input 'w'"),
        (None, {"x": X.astype(float)}, r"expected float32\[N, M\], but found float64\[3, 4\]"),
        (None, {"x": X[0]}, r"but found float32\[4\]"),
        (None, {"x": None}, "input 'x': it was not given"),
        (None, {"x": [[1], [2, 3]]}, "input 'x': "),
        (None, {"x": np.array([["a"]])}, r"expected float32\[N, M\], but found string"),
        (["w"], {"x": X}, "there is no output 'w'"),
    ],
)
def test_refuses_a_bad_call_and_goes_on(names: list[str] | None, feed: dict, message: str) -> None:
    session = load(NEGATE)
    session.run(None, {"x": X})
    with pytest.raises(nnc.Error, match=message):
        session.run(names, feed)
    assert_array_equal(session.run(["y"], {"x": X}), [-X])


def test_refuses_a_bad_model_in_the_command_lines_words(tmp_path: Path, checkout: Path) -> None:
    with pytest.raises(nnc.Error, match=r"Foo.*Bar|Bar.*Foo"):
        load("g (float x) => (z) { y = Foo(x) z = Bar(y) }")
    (path := tmp_path / "bad.onnx").write_text("not a model")
    with pytest.raises(nnc.Error) as error:
        nnc.InferenceSession(path)
    command = subprocess.run([checkout / "bazel-bin/driver/nnc", "run", path], capture_output=True)
    assert command.stderr.decode() == f"nnc: error: {error.value}\n"


def test_streams_are_independent(vad_model: Path, frames: np.ndarray, speech: np.ndarray) -> None:
    session = nnc.InferenceSession(vad_model)
    stream, other = session.stream(**VAD_STREAM), session.stream(**VAD_STREAM)
    for _ in range(2):
        found = []
        for frame in frames:
            other.run(None, {"input": -frame[None, ::-1]})
            with pytest.raises(nnc.Error):
                stream.run(["misspelled"], {"input": frame[None]})
            [output] = stream.run(None, {"input": frame[None]})
            found.append(output.item())
        assert_allclose(found, speech, atol=1e-4)
        stream.reset()
    with pytest.raises(TypeError, match="'state'"):
        session.stream(state={"state": "stateN"})


def test_a_stream_grows_its_state() -> None:
    stream = load("""
        g (float[B, n] x, float[B, P] past_0) => (float[B] total, float[B, T] present_0)
            <int64[1] last = {1}> {
          present_0 = Concat<axis = 1>(past_0, x)
          total = ReduceSum<keepdims = 0>(present_0, last)
        }""").stream(states={"past_*": "present_*"}, dims={"P": (0, 8)})
    assert_array_equal(stream.run(None, {"x": X}), [X.sum(1)])
    [saved] = stream.run(["present_0"], {"x": X[:, :1]})
    assert_array_equal(saved, np.hstack([X, X[:, :1]]))
    with pytest.raises(nnc.Error, match="past its bound"):
        stream.run(None, {"x": X})
    stream.reset()
    assert_array_equal(stream.run(None, {"x": X[:1]}), [X[:1].sum(1)])
    stream.run(None, {"x": X[:, 1:2], "past_0": pickle.loads(pickle.dumps(saved))})
    assert_array_equal(stream.run(None, {"x": X[:, 2:]}), [X.sum(1) + saved.sum(1) - X[:, 0]])


def test_threads_share_a_session() -> None:
    session = load(NEGATE)
    inputs = [np.full((1 + i % 20, 500), i, np.float32) for i in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        for x, [y] in zip(
            inputs, pool.map(lambda x: session.run(["y"], {"x": x}), inputs), strict=True
        ):
            assert (y == -x).all()


def test_the_gil_is_released_while_running() -> None:
    session = load("g (float[N, N] x) => (y) { y = MatMul(x, x) }")
    feed = {"x": np.ones((256, 256), np.float32)}
    main_thread_ran = threading.Event()

    def work() -> bool:
        return any(session.run(None, feed) and main_thread_ran.is_set() for _ in range(2000))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now a thread loses the GIL only by releasing it.
    try:
        with ThreadPoolExecutor(1) as pool:
            overlapped = pool.submit(work)
            main_thread_ran.set()
            assert overlapped.result()
    finally:
        sys.setswitchinterval(interval)


def test_pickles_with_its_model(tmp_path: Path) -> None:
    onnx.save(parse(NEGATE), path := tmp_path / "model.onnx")
    session = nnc.InferenceSession(path)
    pickled = pickle.dumps(session)
    path.unlink()
    assert_array_equal(pickle.loads(pickled).run(["y"], {"x": X}), [-X])
    with pytest.raises(nnc.Error, match="changed since it was loaded"):
        pickle.dumps(session)

    model = parse("g (float[3, 4] x) => (y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    external = pickle.loads(pickle.dumps(nnc.InferenceSession(path)))
    assert_array_equal(external.run(None, {"x": X}), [2 * X])


class Tagged(nnc.InferenceSession):
    def __init__(self, tag: str) -> None:
        super().__init__(parse(NEGATE).SerializeToString())
        self.tag = tag


def test_a_subclass_pickles_with_its_attributes() -> None:
    copy = pickle.loads(pickle.dumps(Tagged("mine")))
    assert copy.tag == "mine"
    assert_array_equal(copy.run(["y"], {"x": X}), [-X])


def test_takes_onnx_runtimes_tuning_calls() -> None:
    nnc.set_default_logger_severity(3)
    options = nnc.SessionOptions(intra_op_num_threads=-1)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = nnc.InferenceSession(parse(NEGATE).SerializeToString(), options)
    session.set_providers(nnc.get_all_providers())
    assert_array_equal(session.run(["y"], {"x": X, "unused": None}, nnc.RunOptions()), [-X])


def test_warns_of_a_newer_opset() -> None:
    with pytest.warns(UserWarning, match="opset 99 is newer"):
        session = nnc.InferenceSession(parse(NEGATE, opset=99).SerializeToString())
    assert_array_equal(session.run(["y"], {"x": X}), [-X])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_survives_a_fork_while_another_thread_runs() -> None:
    model = parse("g (float[N, N] x) => (y) { y = MatMul(x, x) }").SerializeToString()
    session = nnc.InferenceSession(model, nnc.SessionOptions(intra_op_num_threads=2))
    done = threading.Event()

    def check(size: int) -> None:
        assert (session.run(None, {"x": np.ones((size, size), np.float32)})[0] == size).all()

    def check_and_fork_again(size: int) -> None:
        check(size)
        grandchild = os.fork()
        if grandchild == 0:
            os._exit(0)
        os.waitpid(grandchild, 0)

    def keep_compiling() -> None:
        while not done.is_set():
            for size in range(100, 120):
                check(size)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_compiling)
        try:
            for size in range(200, 210):
                forking = multiprocessing.get_context("fork")
                child = forking.Process(target=check_and_fork_again, args=[size])
                child.start()
                child.join(120)
                child.kill()
                assert child.exitcode == 0
        finally:
            done.set()
        busy.result()


@pytest.mark.parametrize("order", ["nnc, onnx, onnxruntime", "onnxruntime, onnx, nnc"])
def test_lives_beside_onnx_and_onnx_runtime(order: str, vad_model: Path) -> None:
    script = f"""import sys, {order}
model = onnx.load(sys.argv[1]).SerializeToString()
onnx.checker.check_model(model)
feed = dict(input=[[0.1] * 576], state=[[[0.0] * 128]] * 2, sr=__import__("numpy").array(16000))
ours, theirs = (m.InferenceSession(model).run(None, feed)[0] for m in (nnc, onnxruntime))
assert abs(ours - theirs) < 1e-5
nnc.InferenceSession(onnx.parser.parse_model(
    '<ir_version: 10, opset_import: ["" : 21]> g (float[2, 2, 2, 2] x) => (y)'
    '{{ y = MeanVarianceNormalization(x) }}').SerializeToString()).get_outputs()
"""
    subprocess.run([sys.executable, "-c", script, vad_model], check=True)


def test_a_graph_draws_itself(monkeypatch: pytest.MonkeyPatch) -> None:
    graph = load(NEGATE).graph("imported")
    assert "Neg" in graph._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"]
    monkeypatch.setenv("PATH", "")
    assert "Graphviz" in graph._repr_mimebundle_()["text/plain"]


def test_compile_writes_what_the_command_does(tmp_path: Path, checkout: Path) -> None:
    onnx.save(parse(NEGATE), model := tmp_path / "model.onnx")
    nnc.compile(model, tmp_path / "a", name="negate", with_c=True, dims={"N": (1, 8), "M": 4})
    flags = ["--name", "negate", "--with-c", "--dim", "N=1..8", "--dim", "M=4"]
    command = [checkout / "bazel-bin/driver/nnc", "compile", model, "-o", tmp_path / "b"]
    subprocess.run([*command, *flags], check=True)
    subprocess.run(["diff", "-r", tmp_path / "a", tmp_path / "b"], check=True)


def test_onnx_backend() -> None:
    assert nnc.backend.supports_device("CPU") and not nnc.backend.supports_device("CUDA")
    assert_array_equal(nnc.backend.run_model(parse(NEGATE), [X])["z"], abs(X))
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert_array_equal(nnc.backend.run_node(node, [X, X[0]]), [X - X[0]])


def test_the_dask_example(
    tmp_path: Path, checkout: Path, vad_model: Path, recording: Path, speech: np.ndarray
) -> None:
    import soundfile

    shutil.copy(recording, tmp_path / "talk.wav")
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 16000)
    script = checkout / "examples/score_recordings.py"
    printed = subprocess.check_output([sys.executable, script, vad_model, tmp_path], text=True)
    shares = {name: float(share) for share, name in map(str.split, printed.splitlines())}
    # The example also scores the last, partial frame.
    expected = pytest.approx(np.mean(speech > 0.5), abs=1 / len(speech))
    assert shares == {"silence.wav": 0, "talk.wav": expected}


def test_random_operators_draw_anew_in_each_run_of_any_thread():
    text = "g () => (float[50000] y) { y = RandomUniform<shape = [50000]>() }"

    def draws(threads):
        session = load(text)
        with ThreadPoolExecutor(threads) as pool:
            return {y[:4].tobytes() for [y] in pool.map(lambda _: session.run(None, {}), range(16))}

    assert len(draws(1)) == 16
    assert draws(4) == draws(1)
