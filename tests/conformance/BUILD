load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "conformance_test",
    size = "large",
    srcs = ["conformance_test.cc"],
    data = [
        "known_failures.txt",
        "unmatchable.txt",
    ],
    deps = [
        "//driver:checking",
        "//driver:system",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)

cc_suite(
    name = "reported_test",
    size = "large",
    srcs = ["reported_test.cc"],
    deps = ["//tests/generated:workshop"],
)
