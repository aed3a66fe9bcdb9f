"""Packages that were written for ONNX Runtime run unmodified on nnc, and give its answers."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

SILERO_VAD = """
import silero_vad, torch, wave
model = silero_vad.load_silero_vad(onnx=True)
session = model.session
with wave.open(sys.argv[1]) as file:
    samples = bytearray(file.readframes(file.getnframes()))
audio = torch.frombuffer(samples, dtype=torch.int16) / 32768
exact = silero_vad.get_speech_timestamps(audio, model)
batch = torch.stack([audio, audio.flip(0)])
calls = [(audio, 16000), (audio[::2], 8000), (batch, 16000)]
scores = torch.cat([model.audio_forward(*call).flatten() for call in calls]).tolist()
"""

MAGIKA = """
import magika
client = magika.Magika()
session = client._onnx_session
results = client.identify_paths(sys.argv[1:])
scores = [result.score for result in results]
# On an input that is nearly all padding, ONNX Runtime's own score is 1.2e-4 from that in float64.
results.append(client.identify_bytes(b"<html><p>Hi</p></html>"))
exact = [[result.dl.label, result.output.label] for result in results]
"""


def answers(runtime: str, client: str, files: list[Path]) -> tuple[Any, list[float]]:
    script = f"""import json, sys, {runtime}
sys.modules["onnxruntime"] = {runtime}
{client}
assert isinstance(session, {runtime}.InferenceSession)
print()
json.dump([exact, scores], sys.stdout)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, *files])
    exact, scores = json.loads(printed.splitlines()[-1])  # A client may print too.
    return exact, scores


def expect_the_same_answers(client: str, files: list[Path]) -> None:
    expected, expected_scores = answers("onnxruntime", client, files)
    found, scores = answers("nnc", client, files)
    assert expected and found == expected
    assert scores == pytest.approx(expected_scores, abs=1e-4)


def test_silero_vad(recording: Path) -> None:
    expect_the_same_answers(SILERO_VAD, [recording])


def test_magika(checkout: Path, recording: Path, vad_model: Path) -> None:
    sources = [
        file for folder in ("tools", "api", "docs") for file in (checkout / folder).glob("*.*")
    ]
    expect_the_same_answers(MAGIKA, [*sorted(sources), checkout / "Makefile", recording, vad_model])
