load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "interpreter",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//cpp_backend:__pkg__",
        "//driver:__subpackages__",
        "//settings:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//runtime",
        "//runtime/tables:table",
        "//third_party:openblas",
    ],
)
