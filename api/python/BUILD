load("//tools:defs.bzl", "cc_component", "cc_program")

cc_component(
    name = "bindings",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = [
        "-O2",
        "-fvisibility=hidden",
    ],
    deps = [
        "//api",
        "//third_party:nanobind",
        "//third_party:numpy",
    ],
    alwayslink = True,
)

# For the Python that $NNC_PYTHON names, or else python3.
cc_program(
    name = "_native.so",
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--as-needed",
        "-l:libopenblas.a",  # nnc sets its threads, which must not change another user's.
        "-pthread",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        ":bindings",
        "//third_party:private_protobuf_lite",
    ],
)
