"""Scores a folder of 16 kHz recordings with Silero VAD on Dask: how much of each one is speech.

    python score_recordings.py silero_vad.onnx FOLDER [--scheduler ADDRESS]

Without an address it starts two local processes. Workers need nnc and the folder, not the model.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from distributed import Client, LocalCluster

import nnc

RATE = 16000
HOP = 512
CONTEXT = 64
THRESHOLD = 0.5


def speech_share(recording: Path, session: nnc.InferenceSession) -> float:
    if (rate := soundfile.info(recording).samplerate) != RATE:
        raise ValueError(f"{recording} is sampled at {rate} Hz, not at {RATE}")
    stream = session.stream(
        shapes={"state": (2, 1, 128)},
        states={"state": "stateN"},
        contexts={"input": CONTEXT},
        freeze={"sr": RATE},
    )
    frames = soundfile.blocks(recording, HOP, dtype="float32", always_2d=True, fill_value=0)
    speech = [stream.run(None, {"input": frame.T[:1]})[0].item() > THRESHOLD for frame in frames]
    return float(np.mean(speech)) if speech else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints how much of each recording is speech.")
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", help="the address of a Dask scheduler")
    args = parser.parse_args()
    recordings = sorted(args.folder.absolute().glob("*.wav"))
    if not recordings:
        parser.error(f"there is no .wav file in {args.folder}")

    cluster = args.scheduler or LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with Client(cluster) as client:
        # A session pickles with its model, so each worker gets it once.
        session = client.scatter(nnc.InferenceSession(args.model), broadcast=True, hash=False)
        shares = client.gather(client.map(speech_share, recordings, session=session))
    if not args.scheduler:
        cluster.close()
    for recording, share in zip(recordings, shares, strict=True):
        print(f"{share:.3f} {recording.name}")


if __name__ == "__main__":
    main()
