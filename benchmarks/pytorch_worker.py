"""Runs a recurrent layer forward and backward in PyTorch, under PyTorch's own Python.

It reads a JSON list of a method's name and arguments from each line, and answers in a line.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

# Where ONNX's gates go to be in PyTorch's order.
GATE_ORDER = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}
FUNCTIONS = {"LSTM": torch.lstm, "GRU": torch.gru, "RNN": torch.rnn_tanh}
TRIAL_SECONDS = 0.02
WARM_UP_SHARE = 0.1


def call_times_us(run: Callable[[], object], seconds: float) -> list[float]:
    marks = [time.perf_counter()]
    while marks[-1] <= marks[0] + seconds:
        run()
        marks.append(time.perf_counter())
    return list(np.diff(marks) * 1e6)


def reordered(gates: torch.Tensor, order: list[int]) -> torch.Tensor:
    return gates.unflatten(0, (len(order), -1))[order].flatten(0, 1)


class Layer:
    def __init__(self, op: str, file: str, dtype: torch.dtype) -> None:
        tensors = {name: torch.from_numpy(a).to(dtype) for name, a in np.load(file).items()}
        self.order = GATE_ORDER[op]
        self.function = FUNCTIONS[op]
        weights = [tensors["W"][0], tensors["R"][0], *tensors["B"][0].chunk(2)]
        self.weights = [reordered(w, self.order).requires_grad_() for w in weights]
        self.x = tensors["X"].requires_grad_()
        self.seed = tensors["Y_grad"][:, 0]
        zeros = torch.zeros_like(self.seed[:1])
        self.state = (zeros, zeros) if op == "LSTM" else zeros

    def run(self) -> tuple[torch.Tensor, ...]:
        # With biases, one layer, no dropout, for training, in one direction, and time first.
        y = self.function(self.x, self.state, self.weights, True, 1, 0.0, True, False, False)[0]
        return y, *torch.autograd.grad(y, [self.x, *self.weights], self.seed)

    def save_outputs(self, file: str) -> None:
        """Y and the gradients of X, W, R and B, as ONNX lays them out."""
        y, x, *weights = self.run()
        w, r, *biases = (reordered(g, np.argsort(self.order).tolist()) for g in weights)
        outputs = y[:, None], x, w[None], r[None], torch.cat(biases)[None]
        np.savez(file, *[output.detach().float().numpy() for output in outputs])


class Worker:
    def __init__(self) -> None:
        torch.set_flush_denormal(True)
        one = torch.ones(1, requires_grad=True)
        seed = torch.ones(1)
        # What the two calls cost where there is nothing to compute, which is not charged.
        self.idle = lambda: torch.autograd.grad(torch.clone(one), [one], seed)

    def version(self) -> str:
        return str(torch.__version__)

    def reference(self, op: str, inputs: str, outputs: str) -> None:
        Layer(op, inputs, torch.float64).save_outputs(outputs)

    def load(self, op: str, inputs: str, outputs: str, threads: int) -> None:
        torch.set_num_threads(threads)
        self.layer = Layer(op, inputs, torch.float32)

        def time_with(onednn: bool) -> float:
            torch.backends.mkldnn.enabled = onednn
            self.layer.run()
            return min(call_times_us(self.layer.run, TRIAL_SECONDS))

        # PyTorch gives oneDNN only its LSTMs.
        torch.backends.mkldnn.enabled = op == "LSTM" and min(True, False, key=time_with)
        self.layer.save_outputs(outputs)

    def time(self, seconds: float) -> list[float]:
        """The median and the 99th percentile."""
        call_times_us(self.layer.run, seconds * WARM_UP_SHARE)
        times = np.percentile(call_times_us(self.layer.run, seconds), [50, 99])
        return list(times - np.median(call_times_us(self.idle, seconds * WARM_UP_SHARE)))


if __name__ == "__main__":
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)
