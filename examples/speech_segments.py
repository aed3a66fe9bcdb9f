"""Turns a voice detector's `time probability` lines, as `nnc stream` prints them, into segments."""

import sys

# Speech starts above one threshold and ends below a lower one, so that it does not flicker.
START_ABOVE = 0.5
END_BELOW = 0.35
BARS = "▁▂▃▄▅▆▇█"
CHART_WIDTH = 80


def segments(frames: list[tuple[float, float]], duration: float) -> list[tuple[float, float]]:
    found = []
    start = None
    for time, probability in frames:
        if start is None and probability > START_ABOVE:
            start = time
        elif start is not None and probability < END_BELOW:
            found.append((start, time))
            start = None
    if start is not None:
        found.append((start, duration))
    return found


def chart(probabilities: list[float]) -> str:
    step = -(-len(probabilities) // CHART_WIDTH)
    columns = [probabilities[i : i + step] for i in range(0, len(probabilities), step)]
    return "".join(BARS[round(sum(c) / len(c) * (len(BARS) - 1))] for c in columns)


def main() -> None:
    frames = [(float(time), float(value)) for time, value in map(str.split, sys.stdin)]
    if not frames:
        sys.exit("no frames to read")
    frame_length = frames[1][0] - frames[0][0] if len(frames) > 1 else 0.0
    duration = frames[-1][0] + frame_length

    print(f"\n0 s {chart([probability for _, probability in frames])} {duration:.1f} s\n")
    found = segments(frames, duration)
    for start, end in found:
        print(f"speech from {start:.2f} s to {end:.2f} s")
    if not found:
        print("no speech")


if __name__ == "__main__":
    main()
