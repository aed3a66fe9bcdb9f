load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "gradients_test",
    size = "large",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//core",
        "//driver:checking",
        "//importers",
        "//importers/onnx",
        "//interpreter",
        "//settings",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
        "//third_party:onnx",
    ],
)
