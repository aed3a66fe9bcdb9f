load("//tools:defs.bzl", "cc_component", "cc_program")

cc_component(
    name = "files",
    srcs = [
        "files.cc",
        "kept_file.cc",
    ],
    hdrs = [
        "files.h",
        "kept_file.h",
    ],
    visibility = [":__subpackages__"],
    deps = ["//io"],
)

cc_component(
    name = "reading",
    srcs = [
        "raw_tensor.cc",
        "text_attributes.cc",
    ],
    hdrs = [
        "raw_tensor.h",
        "sources_first.h",
        "text_attributes.h",
        "typed_inputs.h",
    ],
    visibility = [":__subpackages__"],
    deps = [
        ":files",
        "//core",
    ],
)

cc_component(
    name = "variables",
    srcs = ["variables.cc"],
    hdrs = ["variables.h"],
    visibility = [":__subpackages__"],
    deps = ["//core"],
)

cc_component(
    name = "importers",
    srcs = ["load.cc"],
    hdrs = ["load.h"],
    visibility = [
        "//api:__subpackages__",
        "//driver:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//importers/onnx",
        "//importers/openvino",
        "//importers/tflite",
    ],
)

cc_program(
    name = "print_manual",
    srcs = ["print_manual.cc"],
    deps = [":importers"],
)
