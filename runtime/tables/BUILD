load("//tools:defs.bzl", "cc_component")

package(default_visibility = ["//tests:__subpackages__"])

# runtime/kernel_set.cc checks for the same features before it picks one.
ISA_FLAGS = {
    "baseline": [],
    "avx2": [
        "-mavx2",
        "-mfma",
        "-mf16c",
    ],
    "avx512": [
        "-mavx512f",
        "-mavx512bw",
        "-mavx512dq",
        "-mavx512vl",
        "-mfma",
        "-mf16c",
    ],
    "neon": [],
}

# A fuzzer learns little from a kernel's inner loops, and tracing them slows every test.
KERNEL_COPTS = ["-O2"] + select({
    "//tools:address_sanitizer": ["-fno-sanitize=fuzzer-no-link"],
    "//conditions:default": [],
})

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

config_setting(
    name = "aarch64",
    values = {"cpu": "aarch64"},
)

cc_component(
    name = "table",
    hdrs = ["table.h"],
    visibility = [
        "//interpreter:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//kernels",
        "//runtime:kernel",
    ],
)

[cc_component(
    name = isa,
    srcs = glob(["hot_*.cc"]),
    copts = KERNEL_COPTS + flags,
    joined = False,
    local_defines = ["NNC_ISA=" + isa],
    tags = ["manual"],
    deps = [":table"],
) for isa, flags in ISA_FLAGS.items()]

cc_component(
    name = "tables",
    srcs = glob(
        ["*.cc"],
        exclude = ["hot_*.cc"],
    ),
    hdrs = ["tables.h"],
    copts = KERNEL_COPTS,
    joined = False,
    visibility = ["//runtime:__pkg__"],
    deps = [
        ":baseline",
        ":table",
    ] + select({
        ":x86_64": [
            ":avx2",
            ":avx512",
        ],
        ":aarch64": [":neon"],
        "//conditions:default": [],
    }),
)
