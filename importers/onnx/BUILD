load("//tools:defs.bzl", "cc_component")

# What each operator means. Free of Protobuf, so that it compiles quickly.
cc_component(
    name = "operators",
    srcs = glob(["operators/*.cc"]) + [
        "node_reader.cc",
        "operator.cc",
    ],
    hdrs = glob(["operators/*.h"]) + [
        "node_reader.h",
        "operator.h",
    ],
    deps = ["//core"],
)

cc_component(
    name = "onnx",
    srcs = [
        "data_proto.cc",
        "functions.cc",
        "functions.h",
        "gradient_bodies.cc",
        "gradient_bodies.h",
        "graph_importer.cc",
        "graph_importer.h",
        "importer.cc",
        "manual.cc",
        "model_parser.cc",
        "model_parser.h",
        "node_order.cc",
        "node_order.h",
        "packed_tables.cc",
        "packed_tables.h",
        "tensor_proto.cc",
        "tensor_proto.h",
        "writer.cc",
    ],
    hdrs = [
        "data_proto.h",
        "importer.h",
    ],
    visibility = [
        "//driver:__subpackages__",
        "//importers:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":operators",
        "//core",
        "//importers:files",
        "//importers:reading",
        "//third_party:onnx",
    ],
)
