load("//tools:defs.bzl", "cc_component")

# Each layer depends only on those before it.
LAYERS = [
    "ir",
    "analysis",
    "lowering",
    "builder",
    "ops",
    "passes",
    "transforms",
]

LIBRARIES = {"ops": [
    "//third_party:re2",
    "//third_party:utf8proc",
]}

cc_component(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//runtime"],
)

[cc_component(
    name = layer,
    srcs = glob([layer + "/**/*.cc"]),
    hdrs = glob([layer + "/**/*.h"]),
    deps = [":options"] + LAYERS[:index] + LIBRARIES.get(layer, []),
) for index, layer in enumerate(LAYERS)]

cc_component(
    name = "core",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//driver:__subpackages__",
        "//importers:__subpackages__",
        "//interpreter:__pkg__",
        "//settings:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = LAYERS,
)
