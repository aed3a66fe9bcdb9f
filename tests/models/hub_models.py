"""Writes models from Hugging Face as case folders, with ONNX Runtime's outputs on real inputs.

Usage: hub_models.py FOLDER [NAME...]. A case that is already there is kept.
"""

import importlib.metadata
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import soundfile
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer

SPEECH = Path(
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
)
SENTENCES = [
    "A small model that runs inside your own program needs no server, no network and no account,"
    " and it answers before the next frame of audio has arrived from the microphone.",
    "The ferry leaves at noon.",
]
PHONEMES = "ðə fˈɛɹi lˈiːvz æt nˈuːn."  # noqa: RUF001


def export(module, inputs, path, dynamic_axes=None):
    torch.onnx.export(
        module.eval(),
        tuple(torch.from_numpy(value) for value in inputs.values()),
        str(path),
        input_names=list(inputs),
        dynamic_axes=dynamic_axes,
        opset_version=17,
        dynamo=False,
    )


class Call(torch.nn.Module):
    """A model with a forward function that takes and gives only tensors."""

    def __init__(self, model, function):
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


def causal_mask(new, known):
    """The library's own mask uses operators that the exporter lacks."""
    is_future = torch.arange(known + new)[None] > torch.arange(new)[:, None] + known
    return (is_future * -1e9)[None, None]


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


def kokoro(path):
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copy(hf_hub_download(repository, "onnx/model.onnx"), path)
    tokenizer = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_text())
    ids = [tokenizer["model"]["vocab"][symbol] for symbol in f"${PHONEMES}$"]
    return [
        {
            "input_ids": np.array([ids]),
            "style": np.zeros((1, 256), np.float32),
            "speed": np.ones(1, np.float32),
        }
    ]


def resnet50(path):
    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True)
    cat = importlib.metadata.distribution("scikit-image").locate_file("skimage/data/chelsea.png")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    feeds = {"image": transform(Image.open(cat).convert("RGB"))[None].numpy()}
    export(model, feeds, path)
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
    export(Call(model.model.encoder, lambda encoder, x: encoder(x)[0]), feeds, path)
    with torch.no_grad():
        exact = model.model.encoder.double()(torch.from_numpy(features).double())[0]
    np.save(path.with_name("float64.npy"), exact.numpy())
    return [feeds]


def whisper_decoder(path):
    model, features = whisper()
    with torch.no_grad():
        audio = model.model.encoder(torch.from_numpy(features))[0].numpy()
    start_english_transcript = [50258, 50259, 50359, 50363]
    feeds = {"tokens": np.array([start_english_transcript]), "audio": audio}

    def decode(model, tokens, audio):
        mask = causal_mask(tokens.shape[1], 0)
        decoder = model.model.decoder
        hidden = decoder(tokens, mask, encoder_hidden_states=audio, use_cache=False)[0]
        return model.proj_out(hidden)

    export(Call(model, decode), feeds, path, {"tokens": {1: "length"}})
    return [feeds]


def distilgpt2(path):
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    ids = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES[0], return_tensors="pt")
    ids = ids.input_ids

    def step(model, tokens, *past):
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        mask = causal_mask(tokens.shape[1], past[0].shape[2] if past else 0)
        logits = model(tokens, past_key_values=cache, attention_mask=mask).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    def feeds(known, new):
        with torch.no_grad():
            _, *past = step(model, ids[:, :known])
        cache = {f"past_{index}": x.numpy() for index, x in enumerate(past)}
        return {"tokens": ids[:, known : known + new].numpy(), **cache}

    sample = feeds(5, 3)
    axes = {key: {1: "new"} if key == "tokens" else {2: "known"} for key in sample}
    export(Call(model, step), sample, path, axes)
    return [feeds(20, 1), feeds(7, 4)]


MAKERS = {
    maker.__name__: maker
    for maker in (
        minilm,
        minilm_int8,
        piper,
        resnet50,
        whisper_encoder,
        whisper_decoder,
        distilgpt2,
        kokoro,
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
    root, *names = sys.argv[1:]
    for name in names or MAKERS:
        if not (Path(root) / name).exists():
            print(f"Preparing {name}", flush=True)
            write_case(Path(root) / name, MAKERS[name])
