"""Writes models from Hugging Face as case folders, with ONNX Runtime's outputs on real inputs.

Usage: python -m tests.models.hub_models FOLDER [NAME...]. A case that is already there is kept.
"""

import importlib.metadata
import json
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import soundfile
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import matmul_nbits_quantizer
from onnxruntime.transformers import float16
from PIL import Image
from tokenizers import Tokenizer

from examples.whisper import export as exporting

SPEECH = Path(
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
)
SENTENCES = [
    "A small model that runs inside your own program needs no server, no network and no account,"
    " and it answers before the next frame of audio has arrived from the microphone.",
    "The ferry leaves at noon.",
]
FIRST_OPSET_WITH_INT4 = 21
PHONEMES = "ðə fˈɛɹi lˈiːvz æt nˈuːn."  # noqa: RUF001


def export(model, function, feeds, path, outputs=None, axes=None):
    inputs = {name: torch.from_numpy(value) for name, value in feeds.items()}
    exporting.export(exporting.Part(model, function), inputs, outputs, path, axes)


def minilm(path, file="onnx/model.onnx"):
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copy(hf_hub_download(repository, file), path)
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()

    def feeds(sentences):
        rows = tokenizer.encode_batch(sentences)
        return {
            "input_ids": np.array([row.ids for row in rows]),
            "attention_mask": np.array([row.attention_mask for row in rows]),
            "token_type_ids": np.array([row.type_ids for row in rows]),
        }

    return [feeds([" ".join(SENTENCES * 3)]), feeds(SENTENCES)]


def minilm_int8(path):
    return minilm(path, "onnx/model_quantized.onnx")


def minilm_f16(path):
    data_sets = minilm(path)
    onnx.save(float16.convert_float_to_float16(onnx.load(path), keep_io_types=True), path)
    return data_sets


def piper(path):
    repository = "rhasspy/piper-voices"
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copy(hf_hub_download(repository, voice), path)
    config = json.loads(Path(hf_hub_download(repository, voice + ".json")).read_text())
    symbols = "^" + "".join(phoneme + "_" for phoneme in PHONEMES) + "$"
    ids = [number for symbol in symbols for number in config["phoneme_id_map"][symbol]]
    noise, length, duration_noise = 0, 1, 0
    return [
        {
            "input": np.array([ids]),
            "input_lengths": np.array([len(ids)]),
            "scales": np.array([noise, length, duration_noise], np.float32),
        }
    ]


def kokoro(path, file="onnx/model.onnx"):
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copy(hf_hub_download(repository, file), path)
    tokenizer = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_text())
    ids = [tokenizer["model"]["vocab"][symbol] for symbol in f"${PHONEMES}$"]
    return [
        {
            "input_ids": np.array([ids]),
            "style": np.zeros((1, 256), np.float32),
            "speed": np.ones(1, np.float32),
        }
    ]


def kokoro_int8(path):
    return kokoro(path, "onnx/model_quantized.onnx")


def resnet50(path):
    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True)
    cat = importlib.metadata.distribution("scikit-image").locate_file("skimage/data/chelsea.png")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    feeds = {"image": transform(Image.open(cat).convert("RGB"))[None].numpy()}
    export(model, lambda model, x: model(x), feeds, path)
    return [feeds]


def whisper():
    name = "openai/whisper-tiny"
    audio, rate = soundfile.read(SPEECH, dtype="float32")
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extractor(audio, sampling_rate=rate, return_tensors="np").input_features
    return transformers.WhisperForConditionalGeneration.from_pretrained(name), features


def whisper_encoder(path):
    model, features = whisper()
    feeds = {"features": features}
    export(model.model.encoder, lambda encoder, x: encoder(x)[0], feeds, path)
    with torch.no_grad():
        exact = model.model.encoder.double()(torch.from_numpy(features).double())[0]
    np.save(path.with_name("float64.npy"), exact.numpy())
    return [feeds]


def whisper_decoder(path):
    """The example's decoder, at the first step of an English transcript."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exporting.export_whisper("openai/whisper-tiny", folder)
        encoder = onnxruntime.InferenceSession(folder / "encoder.onnx")
        shutil.copy(folder / "decoder.onnx", path)
    feeds = {"input_ids": np.array([[50258, 50259, 50359, 50363]])}
    heard = encoder.run(None, {"features": whisper()[1]})
    for port, value in zip(encoder.get_outputs(), heard, strict=True):
        feeds[port.name] = value
        feeds[port.name.replace("heard", "past_key_values")] = value[:, :, :0]
    return [feeds]


def language_model(name, path):
    """With the ports of published decoders. The data are a prompt, and then two later steps."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    ids = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES[0], return_tensors="pt")
    ids = ids.input_ids
    past, present = (
        exporting.cache_names(prefix, model.config.num_hidden_layers)
        for prefix in ("past_key_values", "present")
    )

    def step(model, tokens, is_real, positions, *tensors):
        cache = exporting.cache_of(tensors)
        mask = exporting.causal_mask(tokens.shape[1], tensors[0].shape[2])
        mask = mask.masked_fill(is_real[:, None, None] == 0, -1e9)
        result = model(tokens, past_key_values=cache, attention_mask=mask, position_ids=positions)
        return [result.logits, *exporting.tensors_of(cache)]

    with torch.no_grad():
        cache = exporting.tensors_of(model(ids).past_key_values)

    def feeds(known, new):
        return {
            "input_ids": ids[:, known : known + new].numpy(),
            "attention_mask": np.ones((1, known + new), np.int64),
            "position_ids": np.arange(known, known + new)[None],
        } | {key: x[:, :, :known].numpy().copy() for key, x in zip(past, cache, strict=True)}

    axes = {key: {0: "batch_size", 2: "past_sequence_length"} for key in past}
    axes["input_ids"] = axes["position_ids"] = {0: "batch_size", 1: "sequence_length"}
    axes["attention_mask"] = {0: "batch_size", 1: "total_sequence_length"}
    export(model, step, feeds(5, 3), path, ["logits", *present], axes)
    return [feeds(0, 8), feeds(20, 1), feeds(7, 4)]


def distilgpt2(path):
    return language_model("distilbert/distilgpt2", path)


def smollm2(path):
    return language_model("HuggingFaceTB/SmolLM2-135M-Instruct", path)


def smollm2_q4(path, accuracy_level=0):
    data_sets = smollm2(path)
    quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
        onnx.version_converter.convert_version(onnx.load(path), FIRST_OPSET_WITH_INT4),
        block_size=32,
        is_symmetric=True,
        accuracy_level=accuracy_level,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return data_sets


def smollm2_q4_bytes(path):
    """Accuracy level 4 is ONNX Runtime's quickest: it rounds activations to 8 bits."""
    return smollm2_q4(path, accuracy_level=4)


MAKERS = {
    maker.__name__: maker
    for maker in (
        minilm,
        minilm_int8,
        minilm_f16,
        piper,
        resnet50,
        whisper_encoder,
        whisper_decoder,
        distilgpt2,
        smollm2,
        smollm2_q4,
        smollm2_q4_bytes,
        kokoro,
        kokoro_int8,
    )
}


def write_case(folder, maker):
    draft = folder.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    data_sets = maker(draft / "model.onnx")
    session = onnxruntime.InferenceSession(draft / "model.onnx")
    for number, feeds in enumerate(data_sets):
        data_set = draft / f"test_data_set_{number}"
        data_set.mkdir()
        inputs = [feeds[port.name] for port in session.get_inputs()]
        for kind, arrays in (("input", inputs), ("output", session.run(None, feeds))):
            for index, array in enumerate(arrays):
                tensor = onnx.numpy_helper.from_array(array)
                onnx.save_tensor(tensor, data_set / f"{kind}_{index}.pb")
    draft.rename(folder)


if __name__ == "__main__":
    logging.disable(logging.INFO)  # The quantizer turns it on, and writes a line for each node.
    root, *names = sys.argv[1:]
    for name in names or MAKERS:
        if not (Path(root) / name).exists():
            print(f"Preparing {name}", flush=True)
            write_case(Path(root) / name, MAKERS[name])
