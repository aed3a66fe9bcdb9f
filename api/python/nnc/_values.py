"""ONNX Runtime's OrtValue and IOBinding. All memory is the CPU's, so both hold NumPy arrays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InvalidArgument

if TYPE_CHECKING:
    from ._session import InferenceSession


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise InvalidArgument(f"nnc has no device {device_type!r}, and runs on the CPU")


class OrtValue:
    """Shares its array's memory. A run takes it wherever it takes an array."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_cpu(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    def numpy(self) -> NDArray[Any]:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        name = "string" if self.dtype.kind in "OSUT" else self.dtype.name
        return "tensor({})".format({"float32": "float", "float64": "double"}.get(name, name))

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return isinstance(self._array, np.ndarray)

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        array = np.asarray(data)
        if (array.dtype, array.shape) != (self.dtype, self._array.shape):
            found = f"{array.dtype}{list(array.shape)}"
            raise InvalidArgument(f"a value of {self.dtype}{self.shape()} cannot hold {found}")
        self._array[...] = array

    @property
    def dtype(self) -> np.dtype[Any]:
        """Having one keeps a run from converting the value to the input's type."""
        return self._array.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)


class IOBinding:
    """The inputs of a run, and the outputs that are wanted, in the order of their binding."""

    def __init__(self, session: "InferenceSession | None" = None) -> None:
        self._inputs: dict[str, NDArray[Any] | OrtValue] = {}
        self._destinations: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        _require_cpu(device_type)
        self._destinations[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing, since a run has ended when it returns."""

    synchronize_outputs = synchronize_inputs

    def _run(self, session: "InferenceSession", run_options: object) -> None:
        if not self._destinations:
            raise InvalidArgument("no output is bound")
        arrays = session.run(list(self._destinations), self._inputs, run_options)
        self._results = []
        for destination, array in zip(self._destinations.values(), arrays, strict=True):
            if destination is not None:
                destination.update_inplace(array)
            self._results.append(destination or OrtValue(array))
