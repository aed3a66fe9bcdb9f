load("//tools:defs.bzl", "cc_component")

genrule(
    name = "schema_header",
    srcs = ["schema.fbs"],
    outs = ["schema_generated.h"],
    cmd = "flatc --cpp --scoped-enums --reflect-names -o $(@D) $<",
)

cc_component(
    name = "tflite",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]) + ["schema_generated.h"],
    visibility = [
        "//importers:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//importers:files",
        "//importers:variables",
        "//third_party:flatbuffers",
    ],
)
