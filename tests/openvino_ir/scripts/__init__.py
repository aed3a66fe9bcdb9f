"""Scripts that draw a use of each operator, over its options."""

from tests.openvino_ir.script import SCRIPTS
from tests.openvino_ir.scripts import layers, math, movement, stateful

__all__ = ["SCRIPTS", "layers", "math", "movement", "stateful"]
