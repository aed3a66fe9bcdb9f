"""Cases of the products, convolutions, pools and resizing."""

import math

from tests.differential.tflite.math import fused
from tests.differential.tflite.model import QUANTIZED, case

WEIGHTED = "float32 float16 dynamic int8 uint8 int16"
SAME, VALID = 0, 1


def channels(m):
    return m.pick(1, 3, 8, 16, 21, 40, 70)


def window(m, axes="hw", dilated=True):
    fields = {"padding": m.pick(SAME, VALID), "fused_activation_function": fused(m)}
    for axis in axes:
        fields[f"stride_{axis}"] = m.size(1, 3)
        if dilated:
            fields[f"dilation_{axis}_factor"] = m.pick(1, 1, 2)
    return fields


def image(m, depth, axes=2):
    return m.input([m.size(1, 2), *[m.size(5, 19 if axes == 2 else 7) for _ in range(axes)], depth])


def layer_bias(m, x, weights, count):
    dtype = m.pick("int64", "int64", "int32") if m.kind == "int16" else None
    return m.bias(count, x.scale * weights.scale, dtype)


@case("CONV_2D", WEIGHTED)
def conv_2d(m, name):
    groups = m.pick(1, 1, 1, 2)
    shape = [channels(m) * groups, m.size(1, 3), m.size(1, 3), channels(m)]
    x = image(m, shape[3] * groups)
    weights = m.weights(shape, math.prod(shape[1:]), axis=m.pick(None, 0, 0) if groups == 1 else 0)
    inputs = [x, weights, layer_bias(m, x, weights, shape[0])]
    m.run(name, inputs, m.main.activation(low=-2, high=2), "Conv2D", **window(m))


@case("DEPTHWISE_CONV_2D", WEIGHTED)
def depthwise_conv_2d(m, name):
    x, multiplier = image(m, channels(m)), m.pick(1, 1, 2, 8)
    shape = [1, m.size(1, 3), m.size(1, 3), x.shape[3] * multiplier]
    weights = m.weights(shape, shape[1] * shape[2], axis=3)
    inputs = [x, weights, m.bias(shape[3], x.scale * weights.scale)]
    result = m.main.activation(low=-2, high=2)
    m.run(name, inputs, result, "DepthwiseConv2D", depth_multiplier=multiplier, **window(m))


def restored_shape(m, x, kernel, fields, axes, depth):
    """Of a tensor that the forward convolution would turn into x."""
    sizes = []
    for size, taps, axis in zip(x.shape[1:-1], kernel, axes, strict=True):
        span = (taps - 1) * fields.get(f"dilation_{axis}_factor", 1) + 1
        stride = fields[f"stride_{axis}"]
        sizes.append(
            (size - 1) * stride + (1 if fields["padding"] == SAME else span) + m.size(0, stride - 1)
        )
    return m.main.constant([x.shape[0], *sizes, depth])


@case("TRANSPOSE_CONV", WEIGHTED)
def transpose_conv(m, name):
    shape = [channels(m), m.size(1, 4), m.size(1, 4), m.size(1, 9)]
    x, fields = image(m, shape[3]), window(m, dilated=False)
    weights = m.weights(shape, math.prod(shape[1:]), axis=0)
    inputs = [restored_shape(m, x, shape[1:3], fields, "hw", shape[0]), weights, x]
    inputs += [m.bias(shape[0], x.scale * weights.scale)] if m.flip() else []
    m.run(name, inputs, m.main.activation(), "TransposeConv", **fields)


@case("CONV_3D CONV_3D_TRANSPOSE", "float32")
def conv_3d(m, name):
    x, fields, depth = image(m, m.size(), 3), window(m, "dhw"), m.size()
    kernel = [m.size(1, 3) for _ in range(3)]
    if name == "CONV_3D":
        inputs = [x, m.weights([*kernel, x.shape[4], depth], 20)]
    else:
        inputs = [
            restored_shape(m, x, kernel, fields, "dhw", depth),
            m.weights([*kernel, depth, x.shape[4]], 20),
            x,
        ]
    m.run(name, [*inputs, m.bias(depth, 0)], m.main.activation(), "Conv3D", **fields)


@case("FULLY_CONNECTED", WEIGHTED)
def fully_connected(m, name):
    units, depth = channels(m), m.pick(channels(m), 300, 1500)
    x = m.input([*m.shape(1, 2), depth])
    weights = m.weights([units, depth], depth, axis=m.pick(None, 0))
    if m.kind == "int16" and depth > 1000:  # nnc keeps 22 bits of the multiplier of such long sums
        m.allow_a_step()
    m.run(
        name,
        [x, weights, layer_bias(m, x, weights, units) if m.flip() else None],
        m.main.activation(low=-2, high=2),
        "FullyConnected",
        fused_activation_function=fused(m),
        keep_num_dims=m.flip(),
        asymmetric_quantize_inputs=m.flip(),
    )


@case("BATCH_MATMUL", "float32 dynamic int8 int16")
def batch_matmul(m, name):
    rows, depth, columns, batch = m.size(), channels(m), channels(m), m.shape(0, 2)
    if m.kind == "dynamic":  # with two batch axes, LiteRT mixes up the scales of the rows
        batch = batch[:1]
    adj_x, adj_y = m.flip(), m.flip()
    a = m.input(batch + ([depth, rows] if adj_x else [rows, depth]))
    shape = [m.pick(1, size) for size in batch] + ([columns, depth] if adj_y else [depth, columns])
    b = m.weights(shape, depth) if m.kind == "dynamic" else m.input(shape)
    result = m.main.activation(low=-(depth**0.5), high=depth**0.5)
    fields = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": m.flip()}
    m.run(name, [a, b], result, "BatchMatMul", **fields)


@case("AVERAGE_POOL_2D MAX_POOL_2D", "float32 " + " ".join(QUANTIZED))
@case("L2_POOL_2D", "float32")
def pool(m, name):
    x = image(m, channels(m))
    fields = window(m, dilated=False) | {"filter_height": m.size(), "filter_width": m.size()}
    m.run(name, [x], m.main.like(x, []), "Pool2D", **fields)


@case("LOCAL_RESPONSE_NORMALIZATION", "float32")
def local_response(m, name):
    m.resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"  # the reference kernel's window is one short
    fields = {"radius": m.size(0, 5), "bias": 1.5, "alpha": 0.3, "beta": m.pick(0.5, 0.75)}
    m.run(
        name, [image(m, m.size(1, 9))], m.main.activation(), "LocalResponseNormalization", **fields
    )


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32 " + " ".join(QUANTIZED))
def resize(m, name):
    x = image(m, m.size())
    if name == "RESIZE_BILINEAR" and m.kind == "uint8":
        m.allow_a_step()
    size = m.main.constant([m.pick(2 * length, m.size(1, 40)) for length in x.shape[1:3]])
    grid = m.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    m.run(name, [x, size], m.main.like(x, []), name.title().replace("_", ""), **grid)
