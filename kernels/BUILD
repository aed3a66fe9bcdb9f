load("//tools:defs.bzl", "cc_component")

# The structs and tables that the compiler shares with the kernels.
VOCABULARY = [
    "attention_layout.h",
    "base.h",
    "coded_layout.h",
    "fixed_point.h",
    "float_mode.h",
    "functions.h",
    "gate_places.h",
    "integer_layout.h",
    "micro_layout.h",
    "narrow.h",
    "profile.h",
    "tally.h",
    "winograd_layout.h",
]

cc_component(
    name = "vocabulary",
    hdrs = VOCABULARY,
    visibility = ["//runtime:__subpackages__"],
)

cc_component(
    name = "kernels",
    hdrs = glob(["*.h"]),
    visibility = [
        "//runtime/tables:__pkg__",
        "//tests:__subpackages__",
    ],
)

# The same text, to ship inside generated code.
filegroup(
    name = "sources",
    srcs = glob(["*.h"]),
    visibility = [
        "//soft_backend:__pkg__",
        "//tests:__subpackages__",
    ],
)
