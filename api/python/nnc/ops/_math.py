"""Builders of functions of each element, reductions and products."""

from collections.abc import Callable, Mapping, Sequence

from ._nodes import Input, MaybeInput, Name, Node, TypeLike
from ._types import Type


def _unary(type_name: str) -> Callable[..., Node]:
    def build(node: Input, name: Name = None) -> Node:
        return Node(type_name, [node], name)

    return build


def _of_data(type_name: str) -> Callable[..., Node]:
    def build(data: Input, name: Name = None) -> Node:
        return Node(type_name, [data], name)

    return build


def _binary(type_name: str) -> Callable[..., Node]:
    def build(
        left_node: Input, right_node: Input, auto_broadcast: str = "NUMPY", name: Name = None
    ) -> Node:
        return Node(type_name, [left_node, right_node], name, auto_broadcast=auto_broadcast)

    return build


def _reduction(type_name: str) -> Callable[..., Node]:
    def build(
        node: Input, reduction_axes: Input, keep_dims: bool = False, name: Name = None
    ) -> Node:
        return Node(type_name, [node, reduction_axes], name, keep_dims=keep_dims)

    return build


abs = _unary("Abs")
absolute = _unary("Abs")
acos = _unary("Acos")
acosh = _unary("Acosh")
asin = _unary("Asin")
asinh = _unary("Asinh")
atan = _unary("Atan")
atanh = _unary("Atanh")
bitwise_not = _unary("BitwiseNot")
ceil = _unary("Ceiling")
ceiling = _unary("Ceiling")
cos = _unary("Cos")
cosh = _unary("Cosh")
erf = _unary("Erf")
exp = _unary("Exp")
floor = _unary("Floor")
log = _unary("Log")
logical_not = _unary("LogicalNot")
negative = _unary("Negative")
relu = _unary("Relu")
sign = _unary("Sign")
sin = _unary("Sin")
sinh = _unary("Sinh")
softsign = _unary("SoftSign")
sqrt = _unary("Sqrt")
tan = _unary("Tan")
tanh = _unary("Tanh")

hsigmoid = _of_data("HSigmoid")
hswish = _of_data("HSwish")
is_finite = _of_data("IsFinite")
is_nan = _of_data("IsNaN")
mish = _of_data("Mish")
sigmoid = _of_data("Sigmoid")
softplus = _of_data("SoftPlus")

add = _binary("Add")
bitwise_and = _binary("BitwiseAnd")
bitwise_or = _binary("BitwiseOr")
bitwise_xor = _binary("BitwiseXor")
divide = _binary("Divide")
equal = _binary("Equal")
floor_mod = _binary("FloorMod")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")
logical_xor = _binary("LogicalXor")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
mod = _binary("Mod")
multiply = _binary("Multiply")
not_equal = _binary("NotEqual")
power = _binary("Power")
subtract = _binary("Subtract")

reduce_l1 = _reduction("ReduceL1")
reduce_l2 = _reduction("ReduceL2")
reduce_logical_and = _reduction("ReduceLogicalAnd")
reduce_logical_or = _reduction("ReduceLogicalOr")
reduce_max = _reduction("ReduceMax")
reduce_mean = _reduction("ReduceMean")
reduce_min = _reduction("ReduceMin")
reduce_prod = _reduction("ReduceProd")
reduce_sum = _reduction("ReduceSum")


def clamp(data: Input, min_value: float, max_value: float, name: Name = None) -> Node:
    return Node("Clamp", [data], name, min=min_value, max=max_value)


def convert(data: Input, destination_type: TypeLike, name: Name = None) -> Node:
    return Node("Convert", [data], name, destination_type=Type(destination_type))


def convert_like(data: Input, like: Input, name: Name = None) -> Node:
    return Node("ConvertLike", [data, like], name)


def cum_sum(
    arg: Input, axis: Input, exclusive: bool = False, reverse: bool = False, name: Name = None
) -> Node:
    return Node("CumSum", [arg, axis], name, exclusive=exclusive, reverse=reverse)


def elu(data: Input, alpha: float, name: Name = None) -> Node:
    return Node("Elu", [data], name, alpha=alpha)


def fake_quantize(
    data: Input,
    input_low: Input,
    input_high: Input,
    output_low: Input,
    output_high: Input,
    levels: int,
    auto_broadcast: str = "NUMPY",
    name: Name = None,
) -> Node:
    return Node(
        "FakeQuantize",
        [data, input_low, input_high, output_low, output_high],
        name,
        levels=levels,
        auto_broadcast=auto_broadcast,
    )


def gelu(data: Input, approximation_mode: str, name: Name = None) -> Node:
    return Node("Gelu", [data], name, approximation_mode=approximation_mode)


def hard_sigmoid(data: Input, alpha: Input, beta: Input, name: Name = None) -> Node:
    return Node("HardSigmoid", [data, alpha, beta], name)


def log_softmax(data: Input, axis: int, name: Name = None) -> Node:
    return Node("LogSoftmax", [data], name, axis=axis)


def matmul(
    data_a: Input, data_b: Input, transpose_a: bool, transpose_b: bool, name: Name = None
) -> Node:
    return Node("MatMul", [data_a, data_b], name, transpose_a=transpose_a, transpose_b=transpose_b)


def prelu(data: Input, slope: Input, name: Name = None) -> Node:
    return Node("PRelu", [data, slope], name)


def round(data: Input, mode: str = "half_to_even", name: Name = None) -> Node:
    return Node("Round", [data], name, mode=mode)


def select(
    cond: Input,
    then_node: Input,
    else_node: Input,
    auto_broadcast: str = "numpy",
    name: Name = None,
) -> Node:
    return Node("Select", [cond, then_node, else_node], name, auto_broadcast=auto_broadcast)


def selu(data: Input, alpha: Input, lambda_value: Input, name: Name = None) -> Node:
    return Node("Selu", [data, alpha, lambda_value], name)


def softmax(data: Input, axis: int, name: Name = None) -> Node:
    return Node("Softmax", [data], name, axis=axis)


def squared_difference(
    x1: Input, x2: Input, auto_broadcast: str = "NUMPY", name: Name = None
) -> Node:
    return Node("SquaredDifference", [x1, x2], name, auto_broadcast=auto_broadcast)


def swish(data: Input, beta: MaybeInput = None, name: Name = None) -> Node:
    return Node("Swish", [data, beta], name)


def topk(
    data: Input,
    k: Input,
    axis: int,
    mode: str,
    sort: str,
    index_element_type: TypeLike = "i32",
    stable: bool = False,
    name: Name = None,
) -> Node:
    return Node(
        "TopK",
        [data, k],
        name,
        axis=axis,
        mode=mode,
        sort=sort,
        index_element_type=Type(index_element_type),
        stable=stable,
    )


def einsum(inputs: Sequence[Input], equation: str, name: Name = None) -> Node:
    return Node("Einsum", inputs, name, equation=equation)


def is_inf(data: Input, attributes: Mapping[str, bool] | None = None, name: Name = None) -> Node:
    return Node("IsInf", [data], name, **(attributes or {}))


cumsum = cum_sum
