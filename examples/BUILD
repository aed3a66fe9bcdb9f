load("//tools:defs.bzl", "cc_component")

# `make demo` builds the voice detector as a user would, without Bazel. These targets give it its
# header, so that it is compiled and linted with everything else.
genrule(
    name = "vad_header",
    srcs = [
        "//driver:nnc",
        "//third_party:silero_vad",
    ],
    outs = ["generated/vad.h"],
    cmd = """
        folder=$$(mktemp -d)
        $(location //driver:nnc) compile $(location //third_party:silero_vad) --name vad \
            -o "$$folder" --freeze sr=16000 --shape input=1x576 --shape state=2x1x128 \
            --state state=stateN --context input=64 > /dev/null
        mv "$$folder/vad.h" $@ && rm -r "$$folder"
    """,
)

cc_component(
    name = "voice_detector",
    srcs = [
        "generated/vad.h",
        "voice_detector.cc",
    ],
    includes = ["generated"],
)
