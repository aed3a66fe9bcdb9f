"""The groups of cases that can be asked for by name or by path."""

import os
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks import hub, int8, jobs, quantized, recurrent, sessions
from benchmarks.case import Array, Case
from benchmarks.gradients import GradientCase
from benchmarks.wasm import WasmCase
from tools.workspace import ROOT

GENERATED = ROOT / "out/bench/cases"
SHARED = Path(os.environ.get("NNC_SHARED", ROOT.parent / "shared"))
SAMPLES = SHARED / "models"

DESCRIPTIONS = {
    "recurrent": "LSTM, GRU and RNN layers: hidden size 16 to 512, batch 1 to 32",
    "wide": "the same, with odd sizes, hidden size 1024 and batch 64 too",
    "gradients": "the recurrent group, forward and backward, beside PyTorch, which it installs",
    "amplifiers": "one-input LSTMs and GRUs, sample by sample, beside loops of fixed sizes",
    "streaming": "the models in ../shared/models that carry state",
    "streams": "the same with 4, 16 and 64 streams in a call, beside a call for each",
    "wasm": "the same as WebAssembly under Node, beside nnc with --isa baseline",
    "int8": "the same under --weights int8, beside peers that get them quantized too",
    "models": "the other models in ../shared/models",
    "large": "ResNet-50, MiniLM and Whisper-tiny's encoder, which it fetches",
    "decoding": "256 greedy tokens from Whisper-tiny, distilgpt2 and SmolLM2, through the wheel",
    "lengths": "MiniLM and Piper on sentences that all differ in length, through the wheel",
    "tflite": "the models in ../shared/tflite, beside LiteRT",
    "quantized": "quantized files, beside their own runtime and their float originals in nnc",
}


def cases_under(folder: Path) -> list[Case]:
    """The folder itself if it is a case, or else the cases in it."""
    names = ("model.onnx", "model.tflite")
    models = [folder / name for name in names if (folder / name).exists()]
    models = models or sorted(model for name in names for model in folder.glob(f"*/{name}"))
    return [Case(model.parent.resolve()) for model in models]


def carries_state(case: Case) -> bool:
    return "state" in case.meta


def pinned_voice_detector() -> Case:
    inputs: dict[str, Array] = {
        "input": 0.1 * np.random.default_rng(0).standard_normal((1, 576), np.float32),
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000, np.int64),
    }
    model = (ROOT / "bazel-bin/third_party/silero_vad.onnx").read_bytes()
    return Case.write(GENERATED / "silero_vad", model, inputs)


def select(group: str, pattern: re.Pattern[str]) -> list[Case]:
    """The cases of a group whose names match."""
    if group in ("recurrent", "wide"):
        layers = recurrent.layers(
            recurrent.SIZES + (recurrent.WIDE_SIZES if group == "wide" else [])
        )
        return [layer.write(GENERATED) for layer in layers if pattern.search(layer.name)]

    if group == "gradients":
        layers = recurrent.layers(recurrent.SIZES)
        return [GradientCase.of(layer, GENERATED) for layer in layers if pattern.search(layer.name)]

    if group == "large":
        return [hub.LargeCase(folder) for folder in hub.fetch(hub.LARGE, pattern)]

    if kinds := jobs.GROUPS.get(group):
        return [sessions.with_expected(kinds[f.name](f)) for f in hub.fetch(kinds, pattern)]

    if group == "streaming":
        cases = [*filter(carries_state, cases_under(SAMPLES))] or [pinned_voice_detector()]
    elif group == "wasm":
        cases = [WasmCase(case.folder) for case in select("streaming", pattern)]
    elif group == "int8":
        cases = [int8.Int8Case(case.folder) for case in select("streaming", pattern)]
    elif group == "models":
        cases = [case for case in cases_under(SAMPLES) if not carries_state(case)]
    elif group == "tflite":
        cases = cases_under(SHARED / "tflite")
    elif group == "quantized":
        tflite = cases_under(SHARED / "tflite")
        cases = quantized.cases(cases_under(SAMPLES), tflite, pattern, GENERATED)
    else:
        cases = cases_under(Path(group))
        if not cases or not all(case.data_dir.is_dir() for case in cases):
            sys.exit(
                f"{group}: expected one of {', '.join(DESCRIPTIONS)}, "
                "or a folder that holds a model and test_data_set_0/"
            )
    return [case for case in cases if pattern.search(case.name)]
