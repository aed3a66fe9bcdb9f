load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//cpp_backend:__pkg__",
        "//driver:__pkg__",
        "//importers:__pkg__",
        "//settings:__pkg__",
        "//soft_backend:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//runtime"],
)
