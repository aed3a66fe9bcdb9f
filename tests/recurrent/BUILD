load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "recurrent_test",
    size = "large",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["//driver:nnc"],
    deps = [
        "//core",
        "//cpp_backend",
        "//driver:system",
        "//driver:tensors",
        "//importers",
        "//interpreter",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)
