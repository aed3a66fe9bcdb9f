"""Compares nnc with ONNX Runtime on seeded random graphs."""
