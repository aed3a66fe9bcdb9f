load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "io",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    visibility = [
        "//driver:__pkg__",
        "//soft_backend:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//runtime"],
)
