"""A recording, cut into the frames that each speech model's own front end would give it."""

import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.case import Array, Case
from benchmarks.groups import SAMPLES, SHARED

RECORDING = SHARED / "audio/noisy_speech.wav"
WINDOW = 512


def halves() -> dict[str, Array]:
    with wave.open(str(RECORDING)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    return dict(zip(("first", "second"), np.array_split(samples, 2), strict=True))


def windows(samples: Array, size: int, hop: int) -> Array:
    """One for each whole hop, which ends it. Silence comes before the first."""
    padded = np.concatenate([np.zeros(size - hop), samples])
    return np.lib.stride_tricks.sliding_window_view(padded, size)[::hop]


def silero_frames(samples: Array) -> Array:
    return windows(samples, 576, 512)[:, None]


def dtln_spectra(samples: Array) -> Array:
    return np.fft.rfft(windows(samples, WINDOW, 128))[:, None, None]


def dtln_1_frames(samples: Array) -> Array:
    return np.abs(dtln_spectra(samples))


def dtln_2_frames(samples: Array) -> Array:
    """The sound that is left after the first stage's mask."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    first = onnxruntime.InferenceSession(SAMPLES / "dtln_1/model.onnx", options)
    state = np.zeros((1, 2, 128, 2), np.float32)
    frames = []
    for spectrum in dtln_spectra(samples):
        magnitudes = np.abs(spectrum).astype(np.float32)
        mask, state = first.run(None, {"input_2": magnitudes, "input_3": state})
        frames.append(np.fft.irfft(spectrum * mask))
    return np.stack(frames)


def gtcrn_frames(samples: Array) -> Array:
    root_of_hann = np.sin(np.pi * np.arange(WINDOW) / WINDOW)
    spectra = np.fft.rfft(windows(samples, WINDOW, WINDOW // 2) * root_of_hann)
    return np.stack([spectra.real, spectra.imag], -1)[:, None, :, None]


@dataclass
class SpeechModel:
    name: str
    input: str
    front_end: Callable[[Array], Array]

    @property
    def case(self) -> Case:
        return Case(SAMPLES / self.name)

    @property
    def state_flags(self) -> list[str]:
        return [f"--state={given}={fed}" for given, fed in self.case.meta["state"].items()]

    def write_frames(self, folder: Path) -> dict[str, Path]:
        """The frames of each half of the recording, stacked on a first axis."""
        files = {}
        for half, samples in halves().items():
            files[half] = folder / f"{self.name}_{half}.npy"
            np.save(files[half], self.front_end(samples).astype(np.float32))
        return files


MODELS = [
    SpeechModel("silero_vad_static", "input", silero_frames),
    SpeechModel("dtln_1", "input_2", dtln_1_frames),
    SpeechModel("dtln_2", "input_4", dtln_2_frames),
    SpeechModel("gtcrn", "mix", gtcrn_frames),
]
