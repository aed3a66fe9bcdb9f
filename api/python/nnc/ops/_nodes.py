"""Nodes. Each is a layer of OpenVINO's IR, which nnc's reader of it types as it is made."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .._errors import InvalidArgument
from ._types import Dimension, PartialShape, Shape, Type

Input: TypeAlias = "Node | Output | ArrayLike"
TypeLike: TypeAlias = "Type | DTypeLike"
MaybeInput: TypeAlias = "Input | None"
Ints: TypeAlias = Sequence[int]
Name: TypeAlias = str | None

_WEIGHTS_MARK = b"\0weights\0"  # as in importers/openvino/importer.h
_MOST_FOLDED_ELEMENTS = 4096  # no larger constant decides a shape
_numbers = itertools.count()


class _Arithmetic:
    __array_ufunc__ = None  # so that `array * node` comes here

    def _combine(self, type_name: str, *operands: Any) -> "Node":  # noqa: ANN401
        return Node(type_name, operands)

    def __add__(self, other: Input) -> "Node":
        return self._combine("Add", self, other)

    def __sub__(self, other: Input) -> "Node":
        return self._combine("Subtract", self, other)

    def __mul__(self, other: Input) -> "Node":
        return self._combine("Multiply", self, other)

    def __truediv__(self, other: Input) -> "Node":
        return self._combine("Divide", self, other)

    def __radd__(self, other: Input) -> "Node":
        return self._combine("Add", other, self)

    def __rsub__(self, other: Input) -> "Node":
        return self._combine("Subtract", other, self)

    def __rmul__(self, other: Input) -> "Node":
        return self._combine("Multiply", other, self)

    def __rtruediv__(self, other: Input) -> "Node":
        return self._combine("Divide", other, self)

    def __neg__(self) -> "Node":
        return self._combine("Negative", self)


@dataclass(frozen=True)
class Output(_Arithmetic):
    """One of a node's results."""

    node: "Node"
    index: int

    def get_node(self) -> "Node":
        return self.node

    def get_index(self) -> int:
        return self.index

    def get_element_type(self) -> Type:
        return Type(self.node._facts()[self.index].element_type)

    def get_partial_shape(self) -> PartialShape:
        return PartialShape(Dimension(*size) for size in self.node._facts()[self.index].sizes)

    def get_shape(self) -> Shape:
        return self.get_partial_shape().to_shape()

    def get_names(self) -> set[str]:
        return set(self.node._names.get(self.index, ()))

    def set_names(self, names: Iterable[str]) -> None:
        self.node._names[self.index] = set(names)

    def add_names(self, names: Iterable[str]) -> None:
        self.set_names(self.get_names().union(names))

    def get_any_name(self) -> str:
        """The first of its names or, without any, what a model calls it."""
        own = self.node.friendly_name
        several = self.node.get_output_size() > 1
        return min(self.get_names(), default=f"{own}.{self.index}" if several else own)

    def get_tensor(self) -> "Output":
        """OpenVINO keeps an output's names on its tensor."""
        return self

    element_type = property(get_element_type)
    partial_shape = property(get_partial_shape)
    shape = property(get_shape)
    names = property(get_names)
    any_name = property(get_any_name)
    tensor = property(get_tensor)


class Node(_Arithmetic):
    """An operator applied to its inputs. Inputs that are None are left out."""

    def __init__(
        self,
        type_name: str,
        inputs: Iterable[MaybeInput] = (),
        name: Name = None,
        **attributes: object,
    ) -> None:
        self._number = next(_numbers)
        self._type_name = type_name
        self._inputs = [as_output(value) for value in inputs if value is not None]
        self._attributes = {
            key: _spell(value) for key, value in attributes.items() if value is not None
        }
        self._names: dict[int, set[str]] = {}
        self._known: list[_native.Fact] | None = None
        self.name = f"{type_name}_{self._number}"
        self.friendly_name = name or self.name
        if self._is_complete():
            self._facts()

    def _is_complete(self) -> bool:
        return True

    def _facts(self) -> list[_native.Fact]:
        if self._known is None:
            try:
                self._known = self._infer([each.node._facts()[each.index] for each in self._inputs])
            except _native.Error as error:
                raise type(error)(f"{self._type_name} {self.friendly_name!r}: {error}") from None
        return self._known

    def _infer(self, inputs: list[_native.Fact]) -> list[_native.Fact]:
        weights = bytearray()
        return _native.infer_layer(pack(self._layer(weights), weights), inputs)

    def _layer(self, weights: bytearray) -> Element:
        """Its <layer>, without the outputs. Constants go to the end of `weights`."""
        return new_layer(self._type_name, self._number, self._attributes, len(self._inputs))

    def get_type_name(self) -> str:
        return self._type_name

    def get_name(self) -> str:
        return self.name

    def get_friendly_name(self) -> str:
        return self.friendly_name

    def set_friendly_name(self, name: str) -> None:
        self.friendly_name = name

    def get_input_size(self) -> int:
        return len(self._inputs)

    def input_value(self, index: int) -> Output:
        return self._inputs[index]

    def input_values(self) -> list[Output]:
        return list(self._inputs)

    def get_output_size(self) -> int:
        return len(self._facts())

    def output(self, index: int) -> Output:
        if not 0 <= index < self.get_output_size():
            raise InvalidArgument(f"{self!r} has no output {index}")
        return Output(self, index)

    def outputs(self) -> list[Output]:
        return [Output(self, index) for index in range(self.get_output_size())]

    def get_output_element_type(self, index: int) -> Type:
        return self.output(index).get_element_type()

    def get_output_partial_shape(self, index: int) -> PartialShape:
        return self.output(index).get_partial_shape()

    def get_output_shape(self, index: int) -> Shape:
        return self.output(index).get_shape()

    def get_output_tensor(self, index: int) -> Output:
        return self.output(index)

    def get_element_type(self) -> Type:
        return as_output(self).get_element_type()

    def get_partial_shape(self) -> PartialShape:
        return as_output(self).get_partial_shape()

    def get_shape(self) -> Shape:
        return as_output(self).get_shape()

    element_type = property(get_element_type)
    partial_shape = property(get_partial_shape)
    shape = property(get_shape)

    def __repr__(self) -> str:
        shapes = (
            ", ".join(str(each.partial_shape) for each in self.outputs()) if self._known else ""
        )
        return f"<{self._type_name}: {self.friendly_name!r} ({shapes})>"


class Constant(Node):
    def __init__(self, data: np.ndarray[Any, Any], name: Name = None) -> None:
        self.data = np.array(data, data.dtype.newbyteorder("="), order="C")
        self.data.flags.writeable = False
        try:
            element_type = Type(data.dtype)
        except ValueError:
            raise InvalidArgument(f"a constant holds numbers, not {data.dtype}") from None
        super().__init__("Constant", (), name, element_type=element_type, shape=data.shape)

    def _infer(self, inputs: list[_native.Fact]) -> list[_native.Fact]:
        if self.data.size <= _MOST_FOLDED_ELEMENTS:
            return super()._infer(inputs)
        return Node("Parameter", (), None, **self._attributes)._facts()

    def _layer(self, weights: bytearray) -> Element:
        weights += bytes(-len(weights) % self.data.itemsize)
        place = {"offset": str(len(weights)), "size": str(self.data.nbytes)}
        weights += self.data.tobytes()
        return new_layer("Const", self._number, self._attributes | place, 0)

    def get_data(self) -> np.ndarray[Any, Any]:
        return self.data


class Passing(Node):
    """A Result or an Assign, whose output is its input."""

    def _infer(self, inputs: list[_native.Fact]) -> list[_native.Fact]:
        return inputs


class ReadValue(Node):
    def _infer(self, inputs: list[_native.Fact]) -> list[_native.Fact]:
        dtype, shape = self._attributes["variable_type"], self._attributes["variable_shape"]
        state = Node("Parameter", element_type=dtype, shape=shape)
        if state.partial_shape.is_dynamic:
            raise InvalidArgument(f"state needs a fixed shape, not {state.partial_shape}")
        for initial in self._inputs:
            if (initial.element_type, initial.partial_shape) != (Type(dtype), state.partial_shape):
                raise InvalidArgument(f"it is {dtype}[{shape}], but starts as {initial.node!r}")
        return state._facts()


def as_output(value: Input) -> Output:
    if isinstance(value, Output):
        return value
    if not isinstance(value, Node):
        return Output(Constant(np.asarray(value)), 0)
    # As in OpenVINO, a pool stands for its values.
    if value.get_output_size() != 1 and value.get_type_name() != "MaxPool":
        raise InvalidArgument(f"{value!r} has several outputs: choose one with output(i)")
    return Output(value, 0)


def _spell(value: object) -> str:
    if isinstance(value, Type):
        return value.name
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_spell, value))
    return str(value)


def new_layer(type_name: str, number: int, attributes: Mapping[str, str], inputs: int) -> Element:
    layer = Element("layer", id=str(number), type=type_name, version="opset13")
    SubElement(layer, "data", dict(attributes))
    ports = SubElement(layer, "input")
    for port in range(inputs):
        SubElement(ports, "port", id=str(port))
    return layer


def pack(root: Element, weights: bytearray) -> bytes:
    text: bytes = tostring(root, "utf-8")
    if b"\0" in text:
        raise InvalidArgument("a name holds a zero byte")
    return b"".join((text, _WEIGHTS_MARK, weights))


def needed_by(roots: Sequence[Node]) -> list[Node]:
    """The roots in their order, and then all that they are computed from."""
    nodes = list(dict.fromkeys(roots))
    seen = set(nodes)
    for node in nodes:
        for source in node._inputs:
            if source.node not in seen:
                seen.add(source.node)
                nodes.append(source.node)
    return nodes
