load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "memory_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = ["//tests/generated:workshop"],
)
