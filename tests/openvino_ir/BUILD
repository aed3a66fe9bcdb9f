load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "openvino_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["//driver:nnc"],
    deps = [
        "//importers",
        "//importers/openvino",
        "//interpreter",
        "//io",
        "//tests/fuzz:models",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)
