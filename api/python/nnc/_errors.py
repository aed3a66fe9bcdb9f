"""The kinds of nnc.Error, under the names that ONNX Runtime's clients catch."""

from ._native import Error, set_error_types


class InvalidArgument(Error):
    """The call or its data is wrong."""


class NoSuchFile(Error):
    """The model's file is not there."""


class InvalidGraph(Error):
    """The file is not a valid model."""


class NotImplemented(Error):
    """The model may be right, but nnc does not run it."""


class Fail(Error):
    """It is past a limit, or it is a bug in nnc."""


class EPFail(Error):
    """Never raised, since nnc has no other provider to fall back from."""


# nnc does not tell these apart.
InvalidProtobuf = InvalidGraph
EngineError = RuntimeException = Fail

set_error_types(InvalidArgument, NotImplemented, Fail)
