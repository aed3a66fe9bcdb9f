load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "streams_test",
    size = "large",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//settings",
        "//tests/generated:workshop",
        "//tests/support:allocations",
    ],
)
