load("//tools:defs.bzl", "cc_component", "cc_program")

package(default_visibility = ["//tests:__subpackages__"])

cc_component(
    name = "paths",
    testonly = True,
    srcs = ["paths.cc"],
    hdrs = ["paths.h"],
    data = [
        "//:WORKSPACE",
        "//third_party:onnx_suite",
        "//third_party:silero_vad",
    ],
)

cc_component(
    name = "models",
    testonly = True,
    srcs = ["models.cc"],
    hdrs = [
        "decoder.h",
        "models.h",
    ],
    deps = [
        "//core",
        "//driver:checking",
        "//importers",
        "//interpreter",
        "//third_party:gtest",
        "//third_party:onnx",
    ],
)

cc_component(
    name = "allocations",
    testonly = True,
    srcs = ["allocations.cc"],
    hdrs = ["allocations.h"],
)

cc_program(
    name = "assemble",
    testonly = True,
    srcs = ["assemble.cc"],
    visibility = ["//examples:__pkg__"],
    deps = [":models"],
)
