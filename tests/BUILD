load("//tools:defs.bzl", "cc_suite")

cc_suite(
    name = "products_test",
    srcs = ["products_test.cc"],
    deps = [
        "//core",
        "//interpreter",
        "//third_party:gtest_main",
    ],
)
