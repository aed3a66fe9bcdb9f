load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "strings_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//driver:tensors",
        "//tests/generated:workshop",
        "//tests/support:allocations",
    ],
)
