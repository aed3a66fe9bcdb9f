"""Times a whole Python call on models that do next to nothing, beside ONNX Runtime.

Run it where nnc's wheel, onnx and onnxruntime are installed: python -m benchmarks.call_overhead
"""

import timeit
from typing import Any

import numpy as np
import onnx
import onnxruntime

import nnc

CALLS = 2000
MODELS = {
    "1 input, 1 output": "g (float[1] a) => (float[1] x) { x = Neg(a) }",
    "3 inputs, 2 outputs": """g (float[1] a, float[1] b, float[1] c) => (float[1] x, float[1] y) {
        x = Add(a, b)
        y = Neg(c)
    }""",
}


def microseconds(runtime: Any, model: bytes) -> float:  # noqa: ANN401
    session = runtime.InferenceSession(model)
    # Two feeds take turns, since a real caller's arrays are new each time.
    a, b = ({port.name: np.ones(1, np.float32) for port in session.get_inputs()} for _ in "ab")
    names = {"session": session, "a": a, "b": b}
    timer = timeit.Timer("session.run(None, a); session.run(None, b)", globals=names)
    return float(np.median(timer.repeat(51, CALLS // 2))) / CALLS * 1e6


def main() -> None:
    for name, text in MODELS.items():
        header = '<ir_version: 10, opset_import: ["" : 21]>'
        model = onnx.parser.parse_model(header + text).SerializeToString()
        ours, theirs = microseconds(nnc, model), microseconds(onnxruntime, model)
        print(f"{name}: nnc {ours:.2f} us, ONNX Runtime {theirs:.2f} us")


if __name__ == "__main__":
    main()
