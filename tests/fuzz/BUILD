load("//api:rules.bzl", "nnc_cc_library")
load("//tools:defs.bzl", "cc_component", "cc_program", "cc_suite")

package(default_testonly = True)

cc_component(
    name = "models",
    srcs = [
        "exercise.cc",
        "mutator.cc",
        "openvino_mutator.cc",
        "seeds.cc",
        "tflite_mutator.cc",
    ],
    hdrs = [
        "exercise.h",
        "mutator.h",
        "openvino_mutator.h",
        "seeds.h",
        "tflite_mutator.h",
    ],
    visibility = [
        "//tests/openvino_ir:__pkg__",
        "//tests/tflite:__pkg__",
    ],
    deps = [
        "//core",
        "//driver:checking",
        "//driver:system",
        "//importers",
        "//importers/onnx",
        "//importers/openvino",
        "//importers/tflite",
        "//interpreter",
        "//soft_backend",
        "//tests/support:paths",
        "//third_party:onnx",
    ],
)

cc_suite(
    name = "fuzz_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":models",
        "//tests/support:models",
        "//third_party:gtest_main",
    ],
)

cc_program(
    name = "write_seeds",
    srcs = ["write_seeds.cc"],
    deps = [
        ":models",
        "//driver:tensors",
    ],
)

# A generated model with a small parameter file.
genrule(
    name = "linear_model",
    srcs = ["//third_party:onnx_suite"],
    outs = ["linear.onnx"],
    cmd = "cp $</pytorch-converted/test_Linear/model.onnx $@",
)

nnc_cc_library(
    name = "linear",
    copts = select({
        "//tools:address_sanitizer": ["-fsanitize=address,undefined,fuzzer-no-link"],
        "//conditions:default": [],
    }),
    model = "linear.onnx",
    share_nnc = True,
)

FUZZERS = {
    "model": [":models"],
    "tflite": [":models"],
    "openvino": [":models"],
    "tensor": ["//driver:tensors"],
    "params": [":linear"],
}

[cc_component(
    name = name + "_target",
    srcs = [name + "_fuzzer.cc"],
    deps = deps + [
        "//driver:system",
        "//tests/support:paths",
    ],
    alwayslink = True,
) for name, deps in FUZZERS.items()]

# `make fuzz` builds and runs these.
[cc_program(
    name = name + "_fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [name + "_target"],
) for name in FUZZERS]
