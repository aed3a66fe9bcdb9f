load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "api_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//api",
        "//tests/support:allocations",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)
