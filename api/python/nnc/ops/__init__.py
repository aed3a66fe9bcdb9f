"""Builds models in Python, with the builders of `openvino.opset13`.

x = ops.parameter([1, 3], name="x")
session = ops.model([ops.tanh(x)], [x])
"""

# ruff: noqa: F403
from ._layers import *
from ._math import *
from ._models import Model as Model
from ._models import if_op as if_op
from ._models import loop as loop
from ._models import model as model
from ._models import tensor_iterator as tensor_iterator
from ._movement import *
from ._nodes import Node as Node
from ._nodes import Output as Output
from ._recurrent import *
from ._types import Dimension as Dimension
from ._types import PartialShape as PartialShape
from ._types import Shape as Shape
from ._types import Type as Type
