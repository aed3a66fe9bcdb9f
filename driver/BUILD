load("//tools:defs.bzl", "cc_component", "cc_program")

package(default_visibility = ["//tests:__subpackages__"])

# The terminal.
cc_component(
    name = "system",
    srcs = glob(["system/*.cc"]),
    hdrs = glob(["system/*.h"]),
    deps = [
        "//io",
        "//runtime",
    ],
)

# Tensors in users' files.
cc_component(
    name = "tensors",
    srcs = glob(["tensors/*.cc"]),
    hdrs = glob(["tensors/*.h"]),
    deps = [
        ":system",
        "//core",
        "//importers/onnx",
        "//third_party:csv",
        "//third_party:json",
        "//third_party:sndfile",
        "//third_party:utf8proc",
        "//third_party:zip",
    ],
)

# Comparing tensors, and running folders in the ONNX test-data layout.
cc_component(
    name = "checking",
    srcs = glob(["checking/*.cc"]),
    hdrs = glob(["checking/*.h"]),
    deps = [
        ":system",
        "//importers",
        "//importers/onnx",
        "//interpreter",
    ],
)

# Choosing how many bits each tensor needs.
cc_component(
    name = "calibration",
    srcs = glob(["calibration/*.cc"]),
    hdrs = glob(["calibration/*.h"]),
    deps = [
        ":system",
        "//core",
        "//interpreter",
    ],
)

cc_component(
    name = "commands",
    srcs = glob(["commands/*.cc"]) + ["feeds.cc"],
    hdrs = glob(["commands/*.h"]) + [
        "feeds.h",
        "flags.h",
    ],
    deps = [
        ":calibration",
        ":checking",
        ":system",
        ":tensors",
        "//core",
        "//cpp_backend",
        "//importers",
        "//interpreter",
        "//settings",
        "//soft_backend",
        "//third_party:json",
    ],
)

cc_program(
    name = "nnc",
    srcs = [
        "command_line.cc",
        "command_line.h",
        "main.cc",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//api:version",
        "//interpreter",
        "//third_party:cli11",
    ],
)
