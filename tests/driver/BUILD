load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "driver_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["//driver:nnc"],
    deps = [
        "//driver:checking",
        "//driver:system",
        "//driver:tensors",
        "//importers/onnx",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
        "//third_party:json",
        "//third_party:sndfile",
        "//third_party:zip",
    ],
)
