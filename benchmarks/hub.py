"""Models from Hugging Face, as the case folders that `make test-models` checks too."""

import functools
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.case import Array, Case
from tools.workspace import ROOT

CASES = Path.home() / ".cache/nnc/models"
LARGE = ("minilm", "resnet50", "whisper_encoder")
LEEWAY = 4  # times ONNX Runtime's own distance from float64


def fetch(names: Iterable[str], pattern: re.Pattern[str]) -> list[Path]:
    """Exports those that match and are not there yet, in an environment with PyTorch."""
    folders = [CASES / name for name in names if pattern.search(name)]
    if missing := [folder.name for folder in folders if not folder.exists()]:
        environment = ["tools/with_venv.sh", "tests/models/hub_requirements.txt"]
        command = ["python", "-W", "ignore", "-m", "tests.models.hub_models", str(CASES), *missing]
        subprocess.run([*environment, *command], cwd=ROOT, stdout=sys.stderr, check=True)
    return folders


class LargeCase(Case):
    """A model that magnifies rounding comes with its result in float64, which says by how much."""

    @functools.cached_property
    def spread(self) -> float:
        exact = self.folder / "float64.npy"
        return float(np.abs(self.expected[0] - np.load(exact)).max()) if exact.exists() else 0

    def mismatch(self, outputs: list[Array], atol: float) -> str | None:
        return super().mismatch(outputs, atol + LEEWAY * self.spread)
