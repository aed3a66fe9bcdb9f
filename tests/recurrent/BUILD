load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "recurrent_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//core",
        "//driver:checking",
        "//driver:cpp_backend",
        "//importers/onnx",
        "//interpreter",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)
