"""The recurrent layers, forward and backward: Y, and the gradients of X and of every weight."""

import functools
from pathlib import Path

import numpy as np

from benchmarks import pytorch
from benchmarks.case import Array, Case
from benchmarks.nnc import Interpreter
from benchmarks.recurrent import Layer


class GradientCase(Case):
    """Its folder lies in that of the same layer without gradients."""

    flags = ("--grad=Y", "--wrt=X", "--wrt=W", "--wrt=R", "--wrt=B")

    @classmethod
    def of(cls, layer: Layer, parent: Path) -> Case:
        forward = layer.write(parent)
        shape = (layer.steps, 1, layer.batch, layer.hidden)
        seed = np.random.default_rng(1).standard_normal(shape, np.float32)
        inputs = forward.inputs | {"Y_grad": seed}
        return cls.write(forward.folder / "gradients", forward.model.read_bytes(), inputs)

    @property
    def name(self) -> str:
        return self.folder.parent.name

    @property
    def kind(self) -> str:
        return "gradients"

    @functools.cached_property
    def expected(self) -> list[Array]:
        """PyTorch's, in float64."""
        return pytorch.outputs_of("reference", self)


class ForwardPass(Interpreter):
    """The interpreter on the same layer without gradients, to show what those cost."""

    name = "nnc-forward"
    kinds = ("gradients",)

    def case_for(self, case: Case) -> Case:
        return Case(case.folder.parent)
