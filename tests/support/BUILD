load("//tools:defs.bzl", "cc_component")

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
