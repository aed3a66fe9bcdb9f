load("//tools:defs.bzl", "cc_suite")

DEPS = [
    "//core",
    "//interpreter",
    "//tests/support:models",
    "//third_party:gtest_main",
]

cc_suite(
    name = "arithmetic_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["micro_boards_test.cc"],
    ),
    deps = DEPS,
)

# `make test-cross` runs it.
cc_suite(
    name = "boards_test",
    size = "large",
    srcs = ["micro_boards_test.cc"] + glob(["*.h"]),
    tags = ["manual"],
    deps = DEPS + ["//cpp_backend"],
)
