"""Transcribes a 16 kHz recording with Whisper, token by token.

    python transcribe.py FOLDER talk.wav [--language en]

FOLDER is what export.py wrote. The decoder's cache is state that grows, so it stays inside nnc.
A long recording is cut every 30 seconds, whatever is being said there.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import nnc

RATE = 16000
WINDOW = 400
HOP = 160
PIECE = 30 * RATE
MOST_TOKENS = 448
DECADES_KEPT = 8


def log_mel(samples: NDArray[np.float32], filters: NDArray[np.float64]) -> NDArray[np.float32]:
    """Whisper's features for one piece, as [1, bands, frames]."""
    padded = np.pad(samples, WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(power @ filters, 1e-10))
    levels = np.maximum(levels, levels.max() - DECADES_KEPT)
    return np.asarray(levels.T[None] / 4 + 1, np.float32)


class Whisper:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.filters = np.load(folder / "mel_filters.npy")
        self.encoder = nnc.InferenceSession(folder / "encoder.onnx")
        self.decoder = nnc.InferenceSession(folder / "decoder.onnx").stream(
            states={"past_key_values.*": "present.*"},
            dims={"past_sequence_length": (0, MOST_TOKENS)},
        )

    def token(self, name: str) -> int | None:
        number: int | None = self.tokenizer.token_to_id(f"<|{name}|>")
        return number

    def words(self, piece: NDArray[np.float32], language: str) -> Iterator[str]:
        names = [port.name for port in self.encoder.get_outputs()]
        sound = self.encoder.run(names, {"features": log_mel(piece, self.filters)})
        heard = dict(zip(names, sound, strict=True))

        self.decoder.reset()
        text = DecodeStream(skip_special_tokens=True)  # A letter can take several tokens.
        prompt = ("startoftranscript", language, "transcribe", "notimestamps")
        tokens = [self.token(name) for name in prompt]
        for _ in range(MOST_TOKENS - len(prompt)):
            [logits] = self.decoder.run(None, {"input_ids": [tokens], **heard})
            tokens = [int(logits.argmax())]
            if tokens[0] == self.token("endoftext"):
                return
            yield text.step(self.tokenizer, tokens[0]) or ""


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints what is said in a recording.")
    parser.add_argument("folder", type=Path, help="that export.py wrote")
    parser.add_argument("recording", type=Path)
    parser.add_argument("--language", default="en", help="its code (default: %(default)s)")
    args = parser.parse_args()
    for path in (args.folder / "decoder.onnx", args.recording):
        if not path.is_file():
            parser.error(f"there is no {path}")
    try:
        rate = soundfile.info(args.recording).samplerate
    except soundfile.LibsndfileError as error:
        parser.error(f"cannot read {args.recording}: {error.error_string}")
    if rate != RATE:
        parser.error(f"{args.recording} is sampled at {rate} Hz, not at {RATE}")
    whisper = Whisper(args.folder)
    if whisper.token(args.language) is None:
        parser.error(f"Whisper has no language {args.language!r}")

    pieces = soundfile.blocks(args.recording, PIECE, dtype="float32", always_2d=True, fill_value=0)
    for channels in pieces:
        for word in whisper.words(channels.mean(axis=1), args.language):
            print(word, end="", flush=True)
        print()


if __name__ == "__main__":
    main()
