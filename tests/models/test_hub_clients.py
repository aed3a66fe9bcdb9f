"""Clients that reach further into ONNX Runtime's interface, on models from Hugging Face.

Where a client's own models are not on a hub that tests can count on, it gets small ones with the
same inputs and outputs.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from test_clients import expect_the_same_answers

FASTEMBED = """
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
name = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
client = TextEmbedding(name, specific_model_path=sys.argv[1])
texts = ["The ferry leaves at noon.", "When does the boat go?", "Knead the dough for a while."]
vectors = list(client.embed(texts))
session = client.model.model
exact = [int((vectors[0] @ vectors[1]) > (vectors[0] @ vectors[2])), len(vectors[0])]
scores = [float(value) for vector in vectors for value in vector]
"""

KOKORO = """
import kokoro_onnx, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
client = kokoro_onnx.Kokoro.from_session(session, sys.argv[2])
audio, rate = client.create("The ferry leaves at noon.", "plain", trim=False)
# ONNX Runtime's own samples change with its optimization level, so this compares the length that
# the model chooses. test_hub_models.py checks the samples, in pieces.
exact, scores = [len(audio), rate], []
assert numpy.isfinite(audio).all() and audio.std() > 0.05
"""

ONNX_ASR = """
import onnx_asr, pathlib
folder = pathlib.Path(sys.argv[1])
in_onnx = {"use_numpy_preprocessors": False}
client = onnx_asr.load_model("whisper", folder, preprocessor_config=in_onnx)
session = client.asr._decoder
segments = list(client.with_vad(onnx_asr.load_vad("silero", folder)).recognize(sys.argv[2]))
exact = [segment.text for segment in segments]
assert all(len(text) > 3 for text in exact)
scores = [time for segment in segments for time in (segment.start, segment.end)]
"""

INSIGHTFACE = """
import insightface, pickle
client = insightface.app.FaceAnalysis(sys.argv[1])
client.prepare(ctx_id=-1, det_size=(128, 128))
client.models = pickle.loads(pickle.dumps(client.models))
faces = client.get(insightface.data.get_image("t1"), max_num=3)
session = client.models["recognition"].session
exact = [len(faces), session._providers]
scores = [float(x) for face in faces for x in (face.det_score, *face.bbox / 1000, *face.embedding)]
assert faces
"""


def write_model(path: Path, text: str, weights: dict[str, tuple[int, ...]]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 17]> {text}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        values = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, path)


def test_fastembed() -> None:
    files = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"]
    files += ["special_tokens_map.json", "config.json"]
    paths = [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", file)) for file in files]
    expect_the_same_answers(FASTEMBED, [paths[-1].parent])


def test_kokoro_onnx(tmp_path: Path) -> None:
    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    np.savez(tmp_path / "voices.npz", plain=np.zeros((510, 1, 256), np.float32))
    expect_the_same_answers(KOKORO, [Path(model), tmp_path / "voices.npz"])


def test_onnx_asr(tmp_path: Path, vad_model: Path, recording: Path) -> None:
    """The voice detector and the spectrogram are real. Whisper spells a word from the sound."""
    shutil.copy(vad_model, tmp_path / "silero_vad.onnx")
    special = ["<|endoftext|>", "<|startoftranscript|>", "<|transcribe|>", "<|notimestamps|>"]
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    (tmp_path / "vocab.json").write_text(json.dumps({c: 4 + i for i, c in enumerate("abcdefgh")}))
    (tmp_path / "added_tokens.json").write_text(json.dumps({t: i for i, t in enumerate(special)}))
    encoder = """g (float[B, 80, 3000] input_features) => (float[B, 30, 12] last_hidden_state) {
        frames = Conv<strides = [100]>(input_features, K)
        last_hidden_state = Transpose<perm = [0, 2, 1]>(frames) }"""
    write_model(tmp_path / "encoder_model.onnx", encoder, {"K": (12, 80, 10)})
    # Each step adds to the cache, and the end of the text gets likelier as the cache grows.
    decoder = """g (int64[B, N] input_ids, float[B, 30, 12] encoder_hidden_states,
           float[C, 1, P, 12] "past_key_values.0", bool[1] use_cache_branch)
        => (float[B, 1, 12] logits, float[B, 1, Q, 12] "present.0")
        <int64[1] one = {1}, int64[1] two = {2},
         float[12] end = {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
         float[12] special = {-9, -9, -9, -9, 0, 0, 0, 0, 0, 0, 0, 0}> {
        tokens = Gather(E, input_ids)
        new = Unsqueeze(tokens, one)
        "present.0" = If(use_cache_branch) <
          then_branch = a () => (longer) { longer = Concat<axis = 2>("past_key_values.0", new) },
          else_branch = b () => (first) { first = Identity(new) }>
        said = ReduceSum<keepdims = 0>("present.0", two)
        heard = ReduceSum(encoder_hidden_states, one)
        both = Add(said, heard)
        letters = Sin(both)
        length = Shape<start = 2, end = 3>("present.0")
        steps = Cast<to = 1>(length)
        progress = Mul(end, steps)
        bias = Add(special, progress)
        logits = Add(letters, bias) }"""
    write_model(tmp_path / "decoder_model_merged.onnx", decoder, {"E": (12, 12)})
    expect_the_same_answers(ONNX_ASR, [tmp_path, recording])


def test_the_whisper_example(tmp_path: Path, checkout: Path) -> None:
    example = checkout / "examples/whisper"
    librivox = Path("/usr/share/pocketsphinx/test/data/librivox")
    speech = librivox / "sense_and_sensibility_01_austen_64kb-0870.wav"
    subprocess.run([sys.executable, example / "export.py", tmp_path], check=True)
    said = subprocess.check_output([sys.executable, example / "transcribe.py", tmp_path, speech])
    assert b"Mr. John Dashwood had then leisure to consider" in said


def test_insightface(tmp_path: Path) -> None:
    # SCRFD gives scores, boxes and landmarks for two anchors at each of three strides.
    heads = [(width, stride) for width in (1, 4, 10) for stride in (8, 16, 32)]
    nodes = "".join(
        f"""c{i} = Conv<strides = [{stride}, {stride}]>(x, K{i})
            t{i} = Transpose<perm = [0, 2, 3, 1]>(c{i})
            shape{i} = Constant<value = int64[2] {{-1, {width}}}>()
            r{i} = Reshape(t{i}, shape{i})
            y{i} = Sigmoid(r{i}) """
        for i, (width, stride) in enumerate(heads)
    )
    outputs = ", ".join(f"float[?, {width}] y{i}" for i, (width, _) in enumerate(heads))
    write_model(
        tmp_path / "detector.onnx",
        f"g (float[1, 3, H, W] x) => ({outputs}) {{ {nodes} }}",
        {f"K{i}": (2 * width, 3, stride, stride) for i, (width, stride) in enumerate(heads)},
    )
    arcface = "g (float[B, 3, 112, 112] x) => (float[B, 16] y) { c = Conv(x, K) y = Flatten(c) }"
    write_model(tmp_path / "recognizer.onnx", arcface, {"K": (16, 3, 112, 112)})
    expect_the_same_answers(INSIGHTFACE, [tmp_path])
