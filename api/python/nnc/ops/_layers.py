"""Builders of convolutions, pools, normalizations, resampling and spectra."""

from collections.abc import Callable, Mapping

from ._nodes import Input, Ints, MaybeInput, Name, Node, TypeLike
from ._types import Type


def _convolution(type_name: str) -> Callable[..., Node]:
    def build(
        data: Input,
        filters: Input,
        strides: Ints,
        pads_begin: Ints,
        pads_end: Ints,
        dilations: Ints,
        auto_pad: str = "EXPLICIT",
        name: Name = None,
    ) -> Node:
        window = {"strides": strides, "pads_begin": pads_begin, "pads_end": pads_end}
        return Node(
            type_name, [data, filters], name, dilations=dilations, auto_pad=auto_pad, **window
        )

    return build


def _backprop(type_name: str, default_padding: str | None) -> Callable[..., Node]:
    def build(
        data: Input,
        filters: Input,
        strides: Ints,
        output_shape: MaybeInput = None,
        pads_begin: Ints | None = None,
        pads_end: Ints | None = None,
        dilations: Ints | None = None,
        auto_pad: str | None = default_padding,
        output_padding: Ints | None = None,
        name: Name = None,
    ) -> Node:
        none = [0] * len(strides)
        return Node(
            type_name,
            [data, filters, output_shape],
            name,
            strides=strides,
            pads_begin=none if pads_begin is None else pads_begin,
            pads_end=none if pads_end is None else pads_end,
            dilations=dilations,
            auto_pad=auto_pad,
            output_padding=output_padding,
        )

    return build


def _fourier(type_name: str) -> Callable[..., Node]:
    def build(data: Input, axes: Input, signal_size: MaybeInput = None, name: Name = None) -> Node:
        return Node(type_name, [data, axes, signal_size], name)

    return build


convolution = _convolution("Convolution")
group_convolution = _convolution("GroupConvolution")
convolution_backprop_data = _backprop("ConvolutionBackpropData", None)
group_convolution_backprop_data = _backprop("GroupConvolutionBackpropData", "EXPLICIT")
dft = _fourier("DFT")
idft = _fourier("IDFT")
rdft = _fourier("RDFT")
irdft = _fourier("IRDFT")


def adaptive_avg_pool(data: Input, output_shape: Input, name: Name = None) -> Node:
    return Node("AdaptiveAvgPool", [data, output_shape], name)


def adaptive_max_pool(
    data: Input, output_shape: Input, index_element_type: TypeLike = "i64", name: Name = None
) -> Node:
    return Node(
        "AdaptiveMaxPool", [data, output_shape], name, index_element_type=Type(index_element_type)
    )


def avg_pool(
    data_batch: Input,
    strides: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    exclude_pad: bool,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    name: Name = None,
) -> Node:
    return Node(
        "AvgPool",
        [data_batch],
        name,
        strides=strides,
        pads_begin=pads_begin,
        pads_end=pads_end,
        kernel=kernel_shape,
        exclude_pad=exclude_pad,
        rounding_type=rounding_type,
        auto_pad=auto_pad,
    )


def max_pool(
    data: Input,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    index_element_type: TypeLike = "i64",
    axis: int = 0,
    name: Name = None,
) -> Node:
    return Node(
        "MaxPool",
        [data],
        name,
        strides=strides,
        dilations=dilations,
        pads_begin=pads_begin,
        pads_end=pads_end,
        kernel=kernel_shape,
        rounding_type=rounding_type,
        auto_pad=auto_pad,
        index_element_type=Type(index_element_type),
        axis=axis,
    )


def batch_norm_inference(
    data: Input,
    gamma: Input,
    beta: Input,
    mean: Input,
    variance: Input,
    epsilon: float,
    name: Name = None,
) -> Node:
    return Node("BatchNormInference", [data, gamma, beta, mean, variance], name, epsilon=epsilon)


def group_normalization(
    data: Input, scale: Input, bias: Input, num_groups: int, epsilon: float, name: Name = None
) -> Node:
    return Node(
        "GroupNormalization", [data, scale, bias], name, num_groups=num_groups, epsilon=epsilon
    )


def interpolate(
    image: Input,
    scales_or_sizes: Input,
    mode: str,
    shape_calculation_mode: str,
    pads_begin: Ints | None = None,
    pads_end: Ints | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    antialias: bool = False,
    cube_coeff: float = -0.75,
    axes: MaybeInput = None,
    name: Name = None,
) -> Node:
    return Node(
        "Interpolate",
        [image, scales_or_sizes, axes],
        name,
        mode=mode,
        shape_calculation_mode=shape_calculation_mode,
        pads_begin=pads_begin,
        pads_end=pads_end,
        coordinate_transformation_mode=coordinate_transformation_mode,
        nearest_mode=nearest_mode,
        antialias=antialias,
        cube_coeff=cube_coeff,
    )


def lrn(
    data: Input,
    axes: Input,
    alpha: float = 1,
    beta: float = 0.5,
    bias: float = 1,
    size: int = 5,
    name: Name = None,
) -> Node:
    return Node("LRN", [data, axes], name, alpha=alpha, beta=beta, bias=bias, size=size)


def mvn(
    data: Input, axes: Input, normalize_variance: bool, eps: float, eps_mode: str, name: Name = None
) -> Node:
    return Node(
        "MVN", [data, axes], name, normalize_variance=normalize_variance, eps=eps, eps_mode=eps_mode
    )


def normalize_l2(data: Input, axes: Input, eps: float, eps_mode: str, name: Name = None) -> Node:
    return Node("NormalizeL2", [data, axes], name, eps=eps, eps_mode=eps_mode)


def grid_sample(
    data: Input, grid: Input, attributes: Mapping[str, object], name: Name = None
) -> Node:
    return Node("GridSample", [data, grid], name, **attributes)


def scaled_dot_product_attention(
    query: Input,
    key: Input,
    value: Input,
    attention_mask: MaybeInput = None,
    scale: MaybeInput = None,
    causal: bool = False,
    name: Name = None,
) -> Node:
    if attention_mask is None and scale is not None:
        attention_mask = Node("ConvertLike", [0, query])
    inputs = [query, key, value, attention_mask, scale]
    return Node("ScaledDotProductAttention", inputs, name, causal=causal)
