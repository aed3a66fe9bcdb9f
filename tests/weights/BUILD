load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "weights_test",
    srcs = glob(["*.cc"]),
    deps = [
        "//importers",
        "//interpreter",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
        "//third_party:onnx_proto",
    ],
)
