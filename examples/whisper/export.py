"""Exports Whisper from the Hugging Face hub, in the two parts that transcribe.py runs.

encoder.onnx  features -> heard.N.key and heard.N.value, which each layer of the decoder attends to
decoder.onnx  input_ids, those, and past_key_values.N.* -> the last token's logits, and present.N.*
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

Tensors = list[torch.Tensor]


class Part(torch.nn.Module):  # type: ignore[misc]
    """A function of a model that takes and gives only tensors, as the exporter needs."""

    def __init__(self, model: torch.nn.Module, function: Callable[..., Tensors]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Tensors:
        return self.function(self.model, *inputs)


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def cache_of(tensors: tuple[torch.Tensor, ...]) -> transformers.DynamicCache:
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys, values, layer)
    return cache


def tensors_of(cache: transformers.DynamicCache) -> Tensors:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def causal_mask(new: int, known: int) -> torch.Tensor:
    """The library's own mask uses operators that the exporter lacks."""
    is_future = torch.arange(known + new)[None] > torch.arange(new)[:, None] + known
    return (is_future * -1e9)[None, None]


def encode(whisper: Any, features: torch.Tensor) -> Tensors:  # noqa: ANN401
    sound = whisper.model.encoder(features)[0]
    return [
        project(sound).view(1, -1, attention.num_heads, attention.head_dim).transpose(1, 2)
        for attention in (layer.encoder_attn for layer in whisper.model.decoder.layers)
        for project in (attention.k_proj, attention.v_proj)
    ]


def decode(whisper: Any, tokens: torch.Tensor, *caches: torch.Tensor) -> Tensors:  # noqa: ANN401
    heard, past = caches[: len(caches) // 2], caches[len(caches) // 2 :]
    cache = transformers.EncoderDecoderCache(cache_of(past), cache_of(heard))
    hidden = whisper.model.decoder(
        tokens,
        causal_mask(tokens.shape[1], past[0].shape[2]),
        encoder_hidden_states=heard[0],  # Only says that there is sound: the cache has it all.
        past_key_values=cache,
    )[0]
    return [whisper.proj_out(hidden[:, -1:]), *tensors_of(cache.self_attention_cache)]


def export(
    part: Part,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    axes: dict[str, dict[int, str]] | None = None,
) -> None:
    torch.onnx.export(
        part.eval(),
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


@torch.no_grad()  # type: ignore[untyped-decorator]
def export_whisper(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    processor = transformers.WhisperProcessor.from_pretrained(name)
    processor.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    np.save(folder / "mel_filters.npy", processor.feature_extractor.mel_filters)

    heard, past, present = (
        cache_names(prefix, whisper.config.decoder_layers)
        for prefix in ("heard", "past_key_values", "present")
    )
    features = torch.zeros(1, whisper.config.num_mel_bins, 2 * whisper.config.max_source_positions)
    export(Part(whisper, encode), {"features": features}, heard, folder / "encoder.onnx")

    sound = encode(whisper, features)
    inputs = {"input_ids": torch.zeros(1, 3, dtype=torch.int64)}
    inputs |= zip(heard, sound, strict=True)
    inputs |= zip(past, [tensor[:, :, :5].clone() for tensor in sound], strict=True)
    axes = {"input_ids": {1: "sequence_length"}} | {
        key: {2: "past_sequence_length"} for key in past
    }
    export(Part(whisper, decode), inputs, ["logits", *present], folder / "decoder.onnx", axes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports Whisper for transcribe.py.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="openai/whisper-tiny", help="default: %(default)s")
    args = parser.parse_args()
    export_whisper(args.model, args.folder)
