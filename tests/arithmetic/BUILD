load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "arithmetic_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//core",
        "//tests/support:models",
        "//third_party:gtest_main",
    ],
)
