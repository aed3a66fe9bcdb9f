load("//tools:defs.bzl", "cc_component")

cc_component(
    name = "openvino",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//api:__pkg__",
        "//importers:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//importers:files",
        "//importers:reading",
        "//third_party:pugixml",
    ],
)
