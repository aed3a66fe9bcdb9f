load("//tools:defs.bzl", "cc_component", "cc_suite")

cc_component(
    name = "workshop",
    testonly = True,
    srcs = [
        "build.cc",
        "workshop.cc",
    ],
    hdrs = [
        "build.h",
        "delicate_model.h",
        "integer_model.h",
        "narrow_model.h",
        "workshop.h",
    ],
    data = ["//driver:nnc"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//cpp_backend",
        "//driver:checking",
        "//driver:system",
        "//soft_backend",
        "//tests/support:models",
        "//tests/support:paths",
        "//third_party:gtest_main",
    ],
)

cc_suite(
    name = "interface_test",
    size = "large",
    srcs = [
        "gradients_test.cc",
        "growing_state_test.cc",
        "interface_test.cc",
        "nonfinite_test.cc",
        "params_test.cc",
        "swappable_test.cc",
        "targets_test.cc",
        "threads_test.cc",
    ],
    deps = [":workshop"],
)

cc_suite(
    name = "cases_test",
    size = "large",
    srcs = ["cases_test.cc"],
    deps = [":workshop"],
)

cc_suite(
    name = "optimized_test",
    size = "large",
    srcs = [
        "fast_math_test.cc",
        "optimized_test.cc",
    ],
    deps = [":workshop"],
)

# `make test-cross` runs it.
cc_suite(
    name = "cross_test",
    size = "large",
    srcs = [
        "boards_test.cc",
        "cross_test.cc",
        "dispatch_test.cc",
    ],
    tags = ["manual"],
    deps = [":workshop"],
)

# `make test-cross` runs it.
cc_suite(
    name = "wasm_test",
    size = "large",
    srcs = ["wasm_test.cc"],
    tags = ["manual"],
    deps = [":workshop"],
)
