load("//tools:defs.bzl", "cc_component", "cc_program")

package(default_visibility = ["//tests:__subpackages__"])

# Child processes and the terminal.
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
        "//third_party:json",
        "//third_party:sndfile",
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

# Building generated code with $CXX, and running it.
cc_component(
    name = "cpp_backend",
    srcs = glob(["cpp_backend/*.cc"]),
    hdrs = glob(["cpp_backend/*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        ":system",
        "//interpreter",
        "//soft_backend",
    ],
)

cc_component(
    name = "commands",
    srcs = glob(["commands/*.cc"]) + [
        "feeds.cc",
        "setup.cc",
    ],
    hdrs = glob(["commands/*.h"]) + [
        "feeds.h",
        "flags.h",
        "setup.h",
    ],
    deps = [
        ":checking",
        ":cpp_backend",
        ":system",
        ":tensors",
        "//core",
        "//importers",
        "//interpreter",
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
        "//third_party:cli11",
    ],
)
