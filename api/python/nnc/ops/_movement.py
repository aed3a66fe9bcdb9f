"""Builders of inputs, constants and state, and of what moves elements."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InvalidArgument
from ._nodes import (
    Constant,
    Input,
    Ints,
    MaybeInput,
    Name,
    Node,
    Passing,
    ReadValue,
    TypeLike,
    as_output,
)
from ._types import PartialShape, Type


def parameter(shape: Iterable[Any], dtype: TypeLike = np.float32, name: Name = None) -> Node:
    """An input. A size of -1 is open, and (least, most) is bounded."""
    return Node("Parameter", [], name, shape=PartialShape(shape), element_type=Type(dtype))


def constant(
    value: ArrayLike,
    dtype: "TypeLike | None" = None,
    name: Name = None,
    *,
    shared_memory: bool = False,
) -> Node:
    """A copy of `value`. Without a type, Python's numbers are float64 and int64, as in NumPy."""
    data = np.asarray(value)
    if dtype is None:
        return Constant(data, name)
    if Type(dtype).value not in np.sctypeDict:
        return Node("Convert", [data], name, destination_type=Type(dtype))
    return Constant(data.astype(Type(dtype).to_dtype()), name)


def result(data: Input, name: Name = None) -> Node:
    return Passing("Result", [data], name)


def _read_value(
    init_value: MaybeInput,
    variable_id: str,
    variable_type: "TypeLike | None" = None,
    variable_shape: Iterable[Any] | None = None,
    name: Name = None,
) -> Node:
    if init_value is not None:
        init_value = as_output(init_value)
        variable_type = init_value.element_type if variable_type is None else variable_type
        variable_shape = init_value.partial_shape if variable_shape is None else variable_shape
    if variable_type is None or variable_shape is None:
        raise InvalidArgument("state needs an initial value, or else a type and a shape")
    declared = {
        "variable_type": Type(variable_type),
        "variable_shape": PartialShape(variable_shape),
    }
    return ReadValue("ReadValue", [init_value], name, variable_id=variable_id, **declared)


def read_value(*args: Any, **kwargs: Any) -> Node:  # noqa: ANN401
    """State: read_value([init_value,] variable_id, variable_type=None, variable_shape=None, name=)

    Without an initial value it starts at zero.
    """
    if "init_value" in kwargs or (args and not isinstance(args[0], str)):
        return _read_value(*args, **kwargs)
    return _read_value(None, *args, **kwargs)


def assign(new_value: Input, variable_id: str, name: str = "") -> Node:
    """The state's next value. List it among the model's sinks."""
    return Passing("Assign", [new_value], name, variable_id=variable_id)


def broadcast(
    data: Input,
    target_shape: Input,
    axes_mapping: MaybeInput = None,
    broadcast_spec: str = "NUMPY",
    name: Name = None,
) -> Node:
    return Node("Broadcast", [data, target_shape, axes_mapping], name, mode=broadcast_spec)


def concat(nodes: Sequence[Input], axis: int, name: Name = None) -> Node:
    return Node("Concat", nodes, name, axis=axis)


def batch_to_space(
    data: Input, block_shape: Input, crops_begin: Input, crops_end: Input, name: Name = None
) -> Node:
    return Node("BatchToSpace", [data, block_shape, crops_begin, crops_end], name)


def depth_to_space(node: Input, mode: str, block_size: int = 1, name: Name = None) -> Node:
    return Node("DepthToSpace", [node], name, mode=mode, block_size=block_size)


def eye(
    num_rows: Input,
    num_columns: Input,
    diagonal_index: Input,
    output_type: TypeLike,
    batch_shape: MaybeInput = None,
    name: Name = None,
) -> Node:
    return Node(
        "Eye",
        [num_rows, num_columns, diagonal_index, batch_shape],
        name,
        output_type=Type(output_type),
    )


def gather(
    data: Input, indices: Input, axis: Input, batch_dims: int = 0, name: Name = None
) -> Node:
    return Node("Gather", [data, indices, axis], name, batch_dims=batch_dims)


def gather_elements(data: Input, indices: Input, axis: int = 0, name: Name = None) -> Node:
    return Node("GatherElements", [data, indices], name, axis=axis)


def gather_nd(data: Input, indices: Input, batch_dims: int = 0, name: Name = None) -> Node:
    return Node("GatherND", [data, indices], name, batch_dims=batch_dims)


def non_zero(data: Input, output_type: TypeLike = "i64", name: Name = None) -> Node:
    return Node("NonZero", [data], name, output_type=Type(output_type))


def one_hot(
    indices: Input, depth: Input, on_value: Input, off_value: Input, axis: int, name: Name = None
) -> Node:
    return Node("OneHot", [indices, depth, on_value, off_value], name, axis=axis)


def pad(
    arg: Input,
    pads_begin: Input,
    pads_end: Input,
    pad_mode: str,
    arg_pad_value: MaybeInput = None,
    name: Name = None,
) -> Node:
    return Node("Pad", [arg, pads_begin, pads_end, arg_pad_value], name, pad_mode=pad_mode)


def range(start: Input, stop: Input, step: Input, output_type: TypeLike, name: Name = None) -> Node:
    return Node("Range", [start, stop, step], name, output_type=Type(output_type))


def reshape(node: Input, output_shape: Input, special_zero: bool, name: Name = None) -> Node:
    return Node("Reshape", [node, output_shape], name, special_zero=special_zero)


def reverse_sequence(
    input: Input, seq_lengths: Input, batch_axis: int, seq_axis: int, name: Name = None
) -> Node:
    return Node(
        "ReverseSequence", [input, seq_lengths], name, batch_axis=batch_axis, seq_axis=seq_axis
    )


def roll(data: Input, shift: Input, axes: Input, name: Name = None) -> Node:
    return Node("Roll", [data, shift, axes], name)


def scatter_elements_update(
    data: Input,
    indices: Input,
    updates: Input,
    axis: Input,
    reduction: str = "None",
    use_init_val: bool = True,
    name: Name = None,
) -> Node:
    return Node(
        "ScatterElementsUpdate",
        [data, indices, updates, axis],
        name,
        reduction=reduction,
        use_init_val=use_init_val,
    )


def scatter_nd_update(data: Input, indices: Input, updates: Input, name: Name = None) -> Node:
    return Node("ScatterNDUpdate", [data, indices, updates], name)


def scatter_update(
    data: Input, indices: Input, updates: Input, axis: Input, name: Name = None
) -> Node:
    return Node("ScatterUpdate", [data, indices, updates, axis], name)


def shape_of(data: Input, output_type: TypeLike = "i64", name: Name = None) -> Node:
    return Node("ShapeOf", [data], name, output_type=Type(output_type))


def shuffle_channels(data: Input, axis: int, group: int, name: Name = None) -> Node:
    return Node("ShuffleChannels", [data], name, axis=axis, group=group)


def slice(
    data: Input, start: Input, stop: Input, step: Input, axes: MaybeInput = None, name: Name = None
) -> Node:
    return Node("Slice", [data, start, stop, step, axes], name)


def space_to_batch(
    data: Input, block_shape: Input, pads_begin: Input, pads_end: Input, name: Name = None
) -> Node:
    return Node("SpaceToBatch", [data, block_shape, pads_begin, pads_end], name)


def space_to_depth(data: Input, mode: str, block_size: int = 1, name: Name = None) -> Node:
    return Node("SpaceToDepth", [data], name, mode=mode, block_size=block_size)


def split(data: Input, axis: Input, num_splits: int, name: Name = None) -> Node:
    return Node("Split", [data, axis], name, num_splits=num_splits)


def squeeze(data: Input, axes: Input, name: Name = None) -> Node:
    return Node("Squeeze", [data, axes], name)


def strided_slice(
    data: Input,
    begin: Input,
    end: Input,
    strides: Input,
    begin_mask: Ints,
    end_mask: Ints,
    new_axis_mask: Ints | None = None,
    shrink_axis_mask: Ints | None = None,
    ellipsis_mask: Ints | None = None,
    name: Name = None,
) -> Node:
    return Node(
        "StridedSlice",
        [data, begin, end, strides],
        name,
        begin_mask=begin_mask,
        end_mask=end_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
        ellipsis_mask=ellipsis_mask,
    )


def tile(data: Input, repeats: Input, name: Name = None) -> Node:
    return Node("Tile", [data, repeats], name)


def transpose(data: Input, input_order: Input, name: Name = None) -> Node:
    return Node("Transpose", [data, input_order], name)


def unsqueeze(data: Input, axes: Input, name: Name = None) -> Node:
    return Node("Unsqueeze", [data, axes], name)


def variadic_split(data: Input, axis: Input, split_lengths: Input, name: Name = None) -> Node:
    return Node("VariadicSplit", [data, axis, split_lengths], name)
