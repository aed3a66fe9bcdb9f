"""Runs ONNX models on CPUs, and prints them as standalone C++.

`import nnc as onnxruntime` is the only change that an ordinary ONNX Runtime script needs.
"""

from . import _native
from ._graph import Graph
from ._native import Error
from ._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._session import InferenceSession, ModelMetadata, NodeArg, Stream, compile

__all__ = [
    "Error",
    "ExecutionMode",
    "Graph",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "compile",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
__version__ = _native.version

Error.__module__ = __name__
