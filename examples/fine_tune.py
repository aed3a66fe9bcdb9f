"""Teaches Silero VAD to hear a distant speaker, from one recording and without labels.

    python3 examples/fine_tune.py silero_vad.onnx talk.wav tuned.onnx

The original model listens to the recording as it is. The tuned one hears it much more quietly, and
its LSTM learns to give the same answers. The recording is a 16 kHz, mono, 16-bit WAV file.
"""

import sys
import wave
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nnc

FRAME = 512
CONTEXT = 64
QUIETER = 0.01
RATE = 0.03
EPOCHS = 6
WEIGHTS = [
    f"If_0_then_branch__Inline_0__decoder.rnn.{name}"
    for name in ("weight_ih", "weight_hh", "bias_ih")
]


def read_frames(path: str) -> NDArray[np.float32]:
    """Each frame with the end of the one before, as [frames, 1, samples]."""
    with wave.open(path) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (16000, 1, 2):
            sys.exit(f"{path}: expected a 16 kHz, mono, 16-bit WAV file")
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    if len(samples) < FRAME:
        sys.exit(f"{path}: it is shorter than one frame")
    signal = np.pad(samples / 32768, (CONTEXT, 0)).astype(np.float32)
    return np.lib.stride_tricks.sliding_window_view(signal, CONTEXT + FRAME)[::FRAME, None]


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model, recording, destination = sys.argv[1:]
    frames = read_frames(recording)
    options: dict[str, Any] = {
        "freeze": {"sr": 16000},
        "shapes": {"input": (1, 576), "state": (2, 1, 128)},
    }

    teacher = nnc.InferenceSession(model).stream(states={"state": "stateN"}, **options)
    targets = [teacher.run(None, {"input": frame})[0].item() for frame in frames]

    student = nnc.GradientSession(model, "output", WEIGHTS, **options)
    for epoch in range(1, EPOCHS + 1):
        state = np.zeros((2, 1, 128), np.float32)
        loss = 0.0
        for frame, target in zip(frames, targets, strict=True):
            outputs, gradients = student.run({"input": frame * QUIETER, "state": state})
            state = outputs["stateN"]
            # The output is one number, so the loss's gradient is a multiple of the output's.
            error = outputs["output"].item() - target
            loss += error**2 / len(frames)
            for name, gradient in gradients.items():
                student.weights[name] -= RATE * 2 * error * gradient
        print(f"epoch {epoch}: loss {loss:.5f}")
    student.save(destination)


if __name__ == "__main__":
    main()
