load("//tools:defs.bzl", "cc_component", "cc_program")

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
        "files.cc",
        "files.h",
        "functions.cc",
        "functions.h",
        "graph_importer.cc",
        "graph_importer.h",
        "importer.cc",
        "manual.cc",
        "node_order.cc",
        "node_order.h",
        "tensor_proto.cc",
        "tensor_proto.h",
    ],
    hdrs = ["importer.h"],
    visibility = [
        "//api:__subpackages__",
        "//benchmarks:__subpackages__",
        "//driver:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":operators",
        "//core",
        "//third_party:onnx",
    ],
)

cc_program(
    name = "print_manual",
    srcs = ["print_manual.cc"],
    deps = [":onnx"],
)
