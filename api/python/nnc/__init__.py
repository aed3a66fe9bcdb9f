"""Runs ONNX, TFLite and OpenVINO models on CPUs, and prints them as standalone C++.

`import nnc as onnxruntime` is the only change that an ordinary ONNX Runtime script needs.
"""

import sys

from . import _native, capi, ops
from ._gradients import GradientSession
from ._graph import Graph
from ._native import Error
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._session import Batch, InferenceSession, ModelMetadata, NodeArg, Stream, compile
from ._values import IOBinding, OrtValue

__all__ = [
    "Batch",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GradientSession",
    "Graph",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "capi",
    "compile",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "ops",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

_ONNX_RUNTIME_VERSION = "1.26.0"  # whose interface nnc is tested against


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # A client that takes this module for ONNX Runtime compares the version with ONNX Runtime's.
    stands_in = sys.modules.get("onnxruntime") is sys.modules[__name__]
    return _ONNX_RUNTIME_VERSION if stands_in else _native.version
