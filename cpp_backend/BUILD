load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "cpp_backend",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = [
        "//api:__pkg__",
        "//driver:__pkg__",
        "//settings:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//interpreter",
        "//io",
        "//soft_backend",
    ],
)
