load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "core_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//core",
        "//interpreter",
        "//kernels",
        "//tests/support:allocations",
        "//tests/support:models",
        "//third_party:gtest_main",
    ],
)
