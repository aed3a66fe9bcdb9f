load("//tools:defs.bzl", "cc_component")

package(default_visibility = ["//tests:__subpackages__"])

# The processor's features that each set is built with, as -m names them. The same list decides at
# start-up whether the set may run, and gives `--backend cpp` its flags.
AVX2 = "sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c"

ISA_FEATURES = {
    "baseline": "",
    "avx2": AVX2,
    "avx512": AVX2 + " avx512f avx512bw avx512dq avx512vl",
    "neon": "",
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
    copts = KERNEL_COPTS + ["-m" + name for name in features.split(" ") if name],
    joined = False,
    local_defines = [
        "NNC_ISA=" + isa,
        "NNC_ISA_FEATURES=" + features.replace(" ", ","),
    ],
    tags = ["manual"],
    deps = [":table"],
) for isa, features in ISA_FEATURES.items()]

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
