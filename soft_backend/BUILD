load("//tools:defs.bzl", "cc_component")

package(default_visibility = [
    "//api:__pkg__",
    "//cpp_backend:__pkg__",
    "//driver:__pkg__",
    "//settings:__pkg__",
    "//tests:__subpackages__",
])

# The text that nnc writes out, as C++ strings.
genrule(
    name = "embed",
    srcs = ["//kernels:sources"] + glob([
        "support/*.h",
        "support/*.mjs",
        "templates/*.in",
    ]),
    outs = ["shipped_files.cc"],
    cmd = "$(location embed.sh) $(SRCS) > $@",
    tools = ["embed.sh"],
    visibility = ["//visibility:private"],
)

cc_component(
    name = "soft_backend",
    srcs = glob(["*.cc"]) + ["shipped_files.cc"],
    hdrs = glob([
        "*.h",
        "support/*.h",
    ]),
    deps = [
        "//io",
        "//runtime",
        "//third_party:json",
        "//third_party:xxhash",
    ],
)
