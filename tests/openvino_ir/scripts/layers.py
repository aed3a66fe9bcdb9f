"""Convolutions, pools, normalizations, resampling, spectra and attention."""

import numpy as np
from openvino import opset1, opset2, opset14, opset15
from openvino.utils.node_factory import NodeFactory

from tests.openvino_ir.script import script

F32 = np.float32
PADDINGS = "explicit", "explicit", "valid", "same_upper", "same_lower"
COORDINATES = (
    "half_pixel",
    "pytorch_half_pixel",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "align_corners",
)
ROUNDINGS = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"


@script
def convolution(o, g):
    n = g.size(1, 3)
    x = g.input([2, 4, *g.sizes(n, 5, 8)], open_axes=g.pick([], [2]))
    how = g.sizes(n, 1, 2), g.sizes(n, 0, 2), g.sizes(n, 0, 2), g.sizes(n, 1, 2), g.pick(*PADDINGS)
    return [
        o.convolution(x, g.array([3, 4, *g.sizes(n, 1, 3)]), *how),
        o.group_convolution(x, g.array([*g.pick([2, 3, 2], [4, 1, 1]), *g.sizes(n, 1, 3)]), *how),
    ]


@script
def backprop(o, g):
    n = g.size(1, 2)
    sizes, strides, kernel = g.sizes(n, 3, 5), g.sizes(n, 1, 3), g.sizes(n, 3, 4)
    padding = g.pick(*PADDINGS)
    wanted = None
    if padding.startswith("same") and g.flag():
        wanted = [size * stride - g.size(0, 1) for size, stride in zip(sizes, strides, strict=True)]
    extra = [g.size(0, stride - 1) for stride in strides]
    how = strides, wanted, g.sizes(n, 0, 1), g.sizes(n, 0, 1), g.sizes(n, 1, 2), padding, extra
    x = g.input([2, 4, *sizes])
    return [
        o.convolution_backprop_data(x, g.array([4, 3, *kernel]), *how),
        o.group_convolution_backprop_data(x, g.array([2, 2, 3, *kernel]), *how),
    ]


@script
def backprop_to_a_shape(o, g):
    wanted, front = [g.size(6, 8)], [g.size(0, 1)]
    return o.convolution_backprop_data(
        g.input([1, 2, 4]), g.array([2, 3, 3]), [2], wanted, front, [9 - wanted[0] - front[0]]
    )


@script
def average_pool(o, g):
    n = g.size(1, 2)
    window = g.sizes(n, 1, 2), g.sizes(n, 0, 1), g.sizes(n, 0, 1), g.sizes(n, 3, 4)
    how = g.flag(), g.pick("floor", "ceil"), g.pick(*PADDINGS)
    return o.avg_pool(g.input([2, 3, *g.sizes(n, 5, 8)]), *window, *how)


@script
def max_pool(o, g):
    n = g.size(1, 2)
    window = g.sizes(n, 1, 2), g.sizes(n, 1, 2), g.sizes(n, 0, 1), g.sizes(n, 0, 1), [3] * n
    how = g.pick("floor", "ceil"), g.pick(*PADDINGS), g.pick("i32", "i64"), g.size(0, 2)
    pool = o.max_pool(g.input([2, 3, *g.sizes(n, 5, 8)]), *window, *how)
    return g.pick(pool, pool.output(0))


@script
def adaptive_pools(o, g):
    n = g.size(1, 3)
    x, sizes = g.input([2, 3, *g.sizes(n, 2, 7)]), g.sizes(n)
    return [o.adaptive_avg_pool(x, sizes), o.adaptive_max_pool(x, sizes, "i32").output(0)]


@script
def normalizations(o, g):
    x = g.input([2, 6, 3, 4])
    scale, bias, mean = (g.array([6]) for _ in range(3))
    axes, place = g.pick([3], [-1], [2, 3], [1], [1, 2, 3]), g.pick("inside_sqrt", "outside_sqrt")
    return [
        o.batch_norm_inference(x, scale, bias, mean, g.array([6], low=0.5), 0.01),
        o.group_normalization(x, scale, bias, g.pick(1, 2, 6), 0.01),
        o.mvn(x, axes, g.flag(), 0.1, place),
        o.normalize_l2(x, g.pick([1], [1, 2, 3]), 0.1, "add"),
        o.lrn(x, [1], 0.3, 0.75, 2.0, g.pick(1, 3, 5)),
    ]


@script
def interpolate(o, g):
    mode = g.pick("nearest", "nearest", "linear", "linear_onnx", "cubic")
    target = g.pick(g.sizes(2, 2, 11), np.array([g.pick(0.5, 1.5, 2, 3) for _ in range(2)], F32))
    pads = g.pick([None, None], [[0, 0, 1, 0], [0, 0, 0, 2]])
    return o.interpolate(
        g.input([1, 2, *g.sizes(2, 4, 7)]),
        target,
        mode,
        "sizes" if isinstance(target, list) else "scales",
        *pads,
        g.pick(*COORDINATES),
        g.pick(*ROUNDINGS),
        cube_coeff=g.pick(-0.75, -0.5),
        axes=[2, 3],
    )


@script
def interpolate_as_pillow(o, g):
    mode = g.pick("bilinear_pillow", "bicubic_pillow")
    x = g.input([1, 2, *g.sizes(2, 4, 9)])
    return o.interpolate(x, g.sizes(2, 2, 11), mode, "sizes", cube_coeff=-0.5, axes=[2, 3])


@script
def grid_sample(o, g):
    how = {
        "align_corners": g.flag(),
        "mode": g.pick("bilinear", "bicubic", "nearest"),
        "padding_mode": g.pick("zeros", "border", "reflection"),
    }
    return o.grid_sample(g.input([2, 2, 4, 5]), g.input([2, 3, 3, 2], low=-1.4, high=1.4), how)


@script
def fourier(o, g):
    z, axes = g.input([3, 4, 6, 2]), g.pick([2], [-1], [1, 2], [2, 0])
    sizes = g.pick(None, [g.pick(-1, 4, 5, 8) for _ in axes])
    # OpenVINO's RDFT fails on other sizes. tests/python/test_ops.py compares those with NumPy.
    x, whole = g.input([3, 4, 6]), g.pick(None, [[3, 4, 6][axis] for axis in axes])
    return [o.dft(z, axes, sizes), o.idft(z, axes, sizes), o.rdft(x, axes, whole)]


@script
def inverse_real_fourier(o, g):
    axes = g.pick([2], [-1], [1, 2])
    spectrum = np.fft.rfftn(g.array([3, 4, 6]), axes=axes)
    z = g.given(np.stack([spectrum.real, spectrum.imag], -1).astype(F32))
    return o.irdft(z, axes, g.pick(None, [4, 6][-len(axes) :]))


@script
def attention(o, g):
    query, key, value = g.input([2, 2, 3, 4]), g.input([2, 2, 3, 4]), g.input([2, 2, 3, 4])
    mask = g.pick(None, g.array([2, 1, 3, 3]), g.array([3, 3], bool) | np.eye(3, dtype=bool))
    causal = mask is None and g.flag()
    return o.scaled_dot_product_attention(query, key, value, mask, g.pick(None, F32(0.3)), causal)


@script(other_opsets=True)
def stft(o, g):
    x = g.input(g.pick([40], [2, 37]))
    return opset15.stft(x, g.array([g.pick(8, 5, 6)]), 8, g.size(1, 5), g.flag())


@script(other_opsets=True)
def old_and_new_layers(o, g):
    x = g.input([1, 2, 5, 6])
    sizes, scales = np.array([10, 9]), np.array([2, 1.5], F32)
    first = {"axes": [2, 3], "mode": g.pick("nearest", "linear"), "align_corners": g.flag()}
    fourth_inputs = [o.constant(each) for each in (sizes, scales, [2, 3])]
    fourth = {"mode": "linear_onnx", "shape_calculation_mode": g.pick("sizes", "scales")}
    return [
        opset1.max_pool(x, [2, 2], [0, 0], [1, 1], [3, 3]),
        opset14.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [2, 2], "ceil_torch").output(0),
        opset14.avg_pool(x, [2, 2], [1, 1], [1, 1], [2, 2], g.flag(), "ceil_torch"),
        opset14.avg_pool(x, [2, 2], [1, 1], [1, 1], [3, 3], g.flag(), "ceil_torch"),
        opset2.mvn(x, g.flag(), g.flag(), 0.1),
        opset1.interpolate(x, sizes, first),
        NodeFactory("opset4").create("Interpolate", [x, *fourth_inputs], fourth),
    ]
