"""Runs ONNX models on CPUs, and prints them as standalone C++.

`import nnc as onnxruntime` is the only change that an ordinary ONNX Runtime script needs.
"""

import os

from . import _native
from ._graph import Graph
from ._native import Error
from ._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    SessionOptions,
    disable_telemetry_events,
    get_available_providers,
    get_device,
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
    "SessionOptions",
    "Stream",
    "compile",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
]
__version__ = _native.version

Error.__module__ = __name__
os.register_at_fork(before=_native.wait_until_idle)
