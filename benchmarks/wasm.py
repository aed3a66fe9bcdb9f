"""The streaming models as WebAssembly under Node, beside native code with vectors as wide."""

from pathlib import Path

from benchmarks.case import Case
from benchmarks.nnc import GeneratedCode, Interpreter


class WasmCase(Case):
    @property
    def kind(self) -> str:
        return "wasm"


class Baseline(Interpreter):
    name = "nnc-baseline"
    kinds = ("wasm",)

    def __init__(self, threads: int, binary: Path, flags: str) -> None:
        super().__init__(threads, binary, f"--isa baseline {flags}")


class Node(GeneratedCode):
    name = "nnc-wasm"
    kinds = ("wasm",)
    backend = "interpreter"  # cpp would build the target's code for this machine

    def __init__(self, threads: int, binary: Path, flags: str) -> None:
        super().__init__(threads, binary, f"--target wasm32 {flags}")
