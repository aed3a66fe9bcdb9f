load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "attention_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//core",
        "//interpreter",
        "//tests/support:models",
        "//third_party:gtest_main",
    ],
)
