"""What the tests that pytest runs share. The Makefile installs the wheel for them first."""

import os
import wave
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def checkout() -> Path:
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def vad_model(checkout: Path) -> Path:
    return checkout / "bazel-bin/third_party/silero_vad.onnx"


@pytest.fixture(scope="session")
def recording() -> Path:
    return Path(os.environ["RECORDING"])


@pytest.fixture(scope="session")
def frames(recording: Path) -> np.ndarray:
    """The recording's whole frames of 512 samples."""
    with wave.open(str(recording)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    return samples[: len(samples) // 512 * 512].reshape(-1, 512) / np.float32(32768)


@pytest.fixture(scope="session")
def speech(vad_model: Path, frames: np.ndarray) -> np.ndarray:
    """ONNX Runtime's probability of speech for each frame."""
    import onnxruntime

    session = onnxruntime.InferenceSession(vad_model)
    state = np.zeros((2, 1, 128), np.float32)
    samples = np.zeros((1, 576), np.float32)
    probabilities = []
    for frame in frames:
        samples = np.concatenate([samples[:, -64:], frame[None]], axis=1)
        output, state = session.run(None, {"input": samples, "state": state, "sr": np.array(16000)})
        probabilities.append(output.item())
    assert min(probabilities) < 0.1 and max(probabilities) > 0.9
    return np.array(probabilities)
