"""Where ONNX Runtime's clients look for its exceptions."""

from nnc.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
