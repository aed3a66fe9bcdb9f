load("//tools:defs.bzl", "cc_component")

# `make demo` and the tests build the examples as a user would, without Bazel. These targets give
# them their headers, so that they are compiled and linted with everything else.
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
        "wav_file.h",
    ],
    includes = ["generated"],
)

genrule(
    name = "learner_header",
    srcs = [
        "//driver:nnc",
        "//third_party:silero_vad",
    ],
    outs = ["generated/learner.h"],
    cmd = """
        folder=$$(mktemp -d) rnn=If_0_then_branch__Inline_0__decoder.rnn
        $(location //driver:nnc) compile $(location //third_party:silero_vad) --name learner \
            -o "$$folder" --freeze sr=16000 --shape input=1x576 --shape state=2x1x128 \
            --state state=stateN --context input=64 --grad output --wrt $$rnn.weight_ih \
            --wrt $$rnn.weight_hh --wrt $$rnn.bias_ih > /dev/null
        mv "$$folder/learner.h" $@ && rm -r "$$folder"
    """,
)

cc_component(
    name = "fine_tune",
    srcs = [
        "fine_tune.cc",
        "generated/learner.h",
        "wav_file.h",
    ],
    includes = ["generated"],
)

# Users bring GTCRN themselves, so a model with its ports stands in for it.
genrule(
    name = "gtcrn_header",
    testonly = True,
    srcs = [
        "//driver:nnc",
        "//tests/support:assemble",
    ],
    outs = ["generated/gtcrn.h"],
    cmd = """
        folder=$$(mktemp -d)
        echo 'g (float[1, 257, 1, 2] mix) => (float[1, 257, 1, 2] enh) { enh = Identity(mix) }' |
            $(location //tests/support:assemble) > "$$folder/gtcrn.onnx"
        $(location //driver:nnc) compile "$$folder/gtcrn.onnx" -o "$$folder" \
            --stft 512 --hop 256 --window sqrt-hann > /dev/null
        mv "$$folder/gtcrn.h" $@ && rm -r "$$folder"
    """,
)

cc_component(
    name = "denoiser",
    testonly = True,
    srcs = [
        "denoiser.cc",
        "generated/gtcrn.h",
    ],
    includes = ["generated"],
)
