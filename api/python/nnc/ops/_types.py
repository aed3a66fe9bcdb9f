"""Element types and shapes, as OpenVINO's Python has them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from operator import index
from typing import Any

import numpy as np

from .._errors import InvalidArgument


class Type(Enum):
    """Each is named as in the IR, and its value is nnc's name for it."""

    boolean = "bool"
    bf16 = "bfloat16"
    f16 = "float16"
    f32 = "float32"
    f64 = "float64"
    f8e4m3 = "float8e4m3fn"
    f8e5m2 = "float8e5m2"
    i4 = "int4"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    u4 = "uint4"
    u8 = "uint8"
    u16 = "uint16"
    u32 = "uint32"
    u64 = "uint64"

    @classmethod
    def _missing_(cls, value: Any) -> "Type | None":  # noqa: ANN401
        """So that Type(...) also takes "f32", a NumPy or Python type, or OpenVINO's own Type."""
        name = value.to_string() if hasattr(value, "to_string") else value
        if isinstance(name, str):
            return cls.__members__.get(name.lower())
        if value is int or value is float:
            return cls.i32 if value is int else cls.f32
        return cls(np.dtype(value).name)

    def to_string(self) -> str:
        return self.name

    get_type_name = to_string

    def to_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.value)


@dataclass(frozen=True, eq=False)
class Dimension:
    """Dimension() is any size, Dimension(3) is 3, and Dimension(1, 8) is one in that range."""

    min_length: int = 0
    max_length: int = -1  # if it has no bound

    def __init__(self, least: int = -1, most: int | None = None) -> None:
        object.__setattr__(self, "min_length", 0 if least == -1 else index(least))
        object.__setattr__(self, "max_length", index(least if most is None else most))

    @property
    def is_static(self) -> bool:
        return self.min_length == self.max_length

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    def get_length(self) -> int:
        if self.is_dynamic:
            raise InvalidArgument(f"the dimension {self} is not one size")
        return self.min_length

    def __str__(self) -> str:
        if self.is_static:
            return str(self.min_length)
        bounds = f"{self.min_length or ''}..{self.max_length if self.max_length != -1 else ''}"
        return "?" if bounds == ".." else bounds

    __repr__ = to_string = __str__

    def __eq__(self, other: object) -> bool:
        return str(self) == ("?" if isinstance(other, int) and other == -1 else str(other))

    def __hash__(self) -> int:
        return hash(self.min_length)


def _dimension(size: Any) -> Dimension:  # noqa: ANN401
    if hasattr(size, "min_length"):
        return Dimension(size.min_length, size.max_length)
    if isinstance(size, str):
        least, dots, most = size.strip().replace("?", "..").partition("..")
        return Dimension(int(least or 0), int(most or -1)) if dots else Dimension(int(least))
    return Dimension(*size) if isinstance(size, tuple | list) else Dimension(size)


class Shape(list[int]):
    def __str__(self) -> str:
        return f"[{','.join(map(str, self))}]"


class PartialShape(list[Dimension]):
    """From sizes, -1, (least, most) and Dimensions, or from text such as "[1,?,2..8]"."""

    def __init__(self, sizes: Iterable[Any] = ()) -> None:
        if isinstance(sizes, str):
            sizes = filter(None, sizes.strip("[] ").split(","))
        super().__init__(map(_dimension, sizes))

    @property
    def rank(self) -> Dimension:
        return Dimension(len(self))

    @property
    def is_static(self) -> bool:
        return all(size.is_static for size in self)

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    def get_dimension(self, axis: int) -> Dimension:
        return self[axis]

    def to_shape(self) -> Shape:
        if self.is_dynamic:
            raise InvalidArgument(f"the shape {self} is not fixed; ask for the partial shape")
        return Shape(size.get_length() for size in self)

    get_shape = to_shape

    def __str__(self) -> str:
        return f"[{','.join(map(str, self))}]"

    to_string = __str__
