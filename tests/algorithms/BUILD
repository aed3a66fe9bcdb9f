load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "algorithms_test",
    srcs = ["algorithms_test.cc"],
    deps = [
        "//tests/support:models",
        "//third_party:gtest_main",
    ],
)
