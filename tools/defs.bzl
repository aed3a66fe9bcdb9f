"""C++ rules with the project's language level and warnings. A target's own copts come last."""

# Speed comes from the kernels, which ask for -O2 themselves. The rest compiles sooner at -O1,
# and tests sooner still at -O0.
COPTS = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror"] + select({
    # See options.bazelrc. Dependencies are not instrumented, so both builds share their objects.
    "//tools:address_sanitizer": [
        "-fsanitize=address,undefined,fuzzer-no-link",
        "-fno-sanitize-recover=all",
        "-gline-tables-only",
        "-DNNC_ADDRESS_SANITIZER",
        "-DNNC_UNROLL=",  # Unrolled tiles take minutes to instrument.
    ],
    "//tools:thread_sanitizer": [
        "-fsanitize=thread",
        "-O0",  # Its few tests are short, and this compiles three times sooner.
        "-gline-tables-only",
        "-DNNC_THREAD_SANITIZER",
        "-DNNC_UNROLL=",
    ],
    "//conditions:default": [],
})

def _joined(name, srcs):
    """`srcs`, with its .cc files joined into one. Messages still name the original lines."""
    sources = [src for src in srcs if src.endswith(".cc")]
    if len(sources) < 2:
        return srcs
    native.genrule(
        name = name + "_joined",
        srcs = sources,
        outs = [name + ".joined.cc"],
        cmd = """for f in $(SRCS); do echo "#line 1 \\"$$f\\""; cat "$$f"; done > $@""",
        visibility = ["//visibility:private"],
    )
    return [name + ".joined.cc"] + [src for src in srcs if src not in sources]

def cc_component(name, srcs = [], copts = [], joined = True, **kwargs):
    """A cc_library of project code.

    Its sources compile as one file, which is five times faster, since most of the time goes to the
    standard library's templates. So their private names must differ.
    """
    kwargs.setdefault("linkstatic", True)
    srcs = _joined(name, srcs) if joined else srcs
    native.cc_library(name = name, srcs = srcs, copts = COPTS + copts, **kwargs)

def cc_program(name, copts = [], **kwargs):
    """A cc_binary of project code."""
    native.cc_binary(name = name, copts = COPTS + copts, **kwargs)

def cc_suite(name, copts = [], **kwargs):
    """A cc_test of project code. `make test` runs every one under //tests."""
    native.cc_test(name = name, copts = COPTS + ["-O0"] + copts, **kwargs)
