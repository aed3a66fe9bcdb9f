load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "tflite_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        "//driver:nnc",
    ],
    deps = [
        "//driver:checking",
        "//importers",
        "//interpreter",
        "//io",
        "//tests/fuzz:models",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:flatbuffers_parser",
        "//third_party:gtest_main",
        "//third_party:json",
    ],
)
