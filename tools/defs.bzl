"""C++ rules with the project's language level and warnings. A target's own copts come last."""

# Speed comes from the kernels, which ask for -O2 themselves. The rest compiles sooner at -O1.
COPTS = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror"]

def cc_component(name, copts = [], **kwargs):
    """A cc_library of project code."""
    kwargs.setdefault("linkstatic", True)
    native.cc_library(name = name, copts = COPTS + copts, **kwargs)

def cc_program(name, copts = [], **kwargs):
    """A cc_binary of project code."""
    native.cc_binary(name = name, copts = COPTS + copts, **kwargs)

def cc_suite(name, copts = [], **kwargs):
    """A cc_test of project code. `make test` runs every one under //tests."""
    native.cc_test(name = name, copts = COPTS + copts, **kwargs)
