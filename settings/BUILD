load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "settings",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//cpp_backend",
        "//interpreter",
        "//io",
        "//soft_backend",
        "//third_party:json",
    ],
)
