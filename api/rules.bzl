"""nnc_cc_library: generates C++ from an ONNX model, and compiles it."""

_NNC = Label("//driver:nnc")

def _nnc_generate_impl(ctx):
    name = ctx.attr.library
    headers = [ctx.actions.declare_directory(name + "_kernels"), ctx.outputs.header]
    arguments = ["compile", ctx.file.model.path, "--name", name, "-o", ctx.outputs.source.dirname]
    if ctx.attr.embed_params:
        arguments.append("--embed-params")
        headers.append(ctx.actions.declare_file(name + "_params.inc"))
    if ctx.attr.with_c:
        arguments.append("--with-c")
        headers.append(ctx.actions.declare_file(name + "_c.h"))

    ctx.actions.run(
        executable = ctx.executable.target_nnc or ctx.executable.nnc,
        arguments = arguments + [ctx.expand_location(f, ctx.attr.model_data) for f in ctx.attr.flags],
        inputs = [ctx.file.model] + ctx.files.model_data,
        outputs = headers + [ctx.outputs.source, ctx.outputs.params],
        mnemonic = "NncCompile",
        progress_message = "Generating C++ for " + name,
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset(headers),
    ))]

_nnc_generate = rule(
    implementation = _nnc_generate_impl,
    attrs = {
        "library": attr.string(),
        "model": attr.label(allow_single_file = True),
        "model_data": attr.label_list(allow_files = True),
        "flags": attr.string_list(),
        "embed_params": attr.bool(),
        "with_c": attr.bool(),
        "header": attr.output(),
        "source": attr.output(),
        "params": attr.output(),
        "nnc": attr.label(allow_single_file = True, executable = True, cfg = "exec"),
        "target_nnc": attr.label(allow_single_file = True, executable = True, cfg = "target"),
    },
)

def nnc_cc_library(
        name,
        model,
        flags = [],
        embed_params = False,
        with_c = False,
        model_data = [],
        copts = [],
        share_nnc = False,
        dispatch = False,
        **kwargs):
    """A cc_library with the header PACKAGE/NAME.h. NAME.params is among its runfiles.

    Args:
      name: of the library, its C++ namespace and its files.
      model: the .onnx file.
      flags: for `nnc compile`, such as --shape=input=1x576. $(location) finds model_data.
      embed_params: whether the parameters are compiled in.
      with_c: whether there is NAME_c.h too.
      model_data: other files that nnc reads, such as external weights.
      copts: added to -std=c++17 -O2. -march selects the vector width.
      share_nnc: runs the nnc that is built for the target, so that a workspace which needs that
        one anyway builds no second. It does not work when cross-compiling.
      dispatch: whether the library picks SSE2, AVX2 or AVX-512 at run time.
      **kwargs: for cc_library.
    """
    if not name.replace("_", "").isalnum() or not name[0].isalpha():
        fail("nnc_cc_library: '{}' cannot name a C++ namespace".format(name))
    _nnc_generate(
        name = name + "_generated",
        library = name,
        model = model,
        model_data = model_data,
        flags = flags + (["--dispatch"] if dispatch else []),
        embed_params = embed_params,
        with_c = with_c,
        nnc = None if share_nnc else _NNC,
        target_nnc = _NNC if share_nnc else None,
        header = name + ".h",
        source = name + ".cc",
        params = name + ".params",
        testonly = kwargs.get("testonly"),
        visibility = kwargs.get("visibility"),
    )
    native.cc_library(
        name = name,
        srcs = [name + ".cc"],
        copts = ["-std=c++17", "-O2"] + copts,
        data = kwargs.pop("data", []) + ([] if embed_params else [name + ".params"]),
        deps = kwargs.pop("deps", []) + [name + "_generated"],
        **kwargs
    )
