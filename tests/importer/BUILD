load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "importer_test",
    srcs = glob(["*.cc"]),
    deps = [
        "//driver:system",
        "//importers",
        "//importers/onnx",
        "//interpreter",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
        "//third_party:onnx_proto",
    ],
)
