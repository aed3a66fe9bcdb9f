load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "kernel",
    hdrs = ["kernel.h"],
    visibility = ["//runtime/tables:__pkg__"],
)

cc_component(
    name = "runtime",
    srcs = glob(["*.cc"]) + ["polynomial.h"],
    hdrs = glob(
        ["*.h"],
        exclude = ["polynomial.h"],
    ),
    copts = ["-O2"],
    visibility = [
        "//api:__subpackages__",
        "//core:__subpackages__",
        "//driver:__subpackages__",
        "//importers:__subpackages__",
        "//interpreter:__pkg__",
        "//io:__pkg__",
        "//soft_backend:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":kernel",
        "//kernels:vocabulary",
        "//runtime/tables",
        "//third_party:fmt",
        "//third_party:xxhash",
    ],
)
