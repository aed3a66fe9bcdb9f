load("//tools:defs.bzl", "cc_component", "cc_program")

package(default_visibility = ["//visibility:public"])

cc_component(
    name = "version",
    hdrs = ["include/nnc/version.h"],
    includes = ["include"],
)

# The C++ and C interfaces, for static linking.
cc_component(
    name = "api",
    srcs = glob(["*.cc"]) + ["boundary.h"],
    hdrs = glob(["include/nnc/*.h"]) + ["layer_facts.h"],
    copts = ["-O2"],
    includes = ["include"],
    local_defines = ["NNC_BUILDING_LIBRARY"],
    deps = [
        "//core",
        "//cpp_backend",
        "//importers",
        "//importers/openvino",
        "//interpreter",
        "//io",
        "//settings",
        "//soft_backend",
    ],
    alwayslink = True,
)

# It holds a hidden Protobuf and OpenBLAS, so a process may have others, with settings of their own.
cc_program(
    name = "libnnc.so",
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",  # gold exports some of std::string, whatever the script says.
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libnnc.so.0",
        "-Wl,-z,defs",
        "-Wl,-z,nodelete",  # Worker threads outlive a dlclose.
        "-Wl,--as-needed",
        "-l:libopenblas.a",
        "-pthread",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        ":api",
        "//third_party:private_protobuf_lite",
    ],
)
