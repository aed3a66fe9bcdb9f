"""Compares nnc with LiteRT's reference kernels, one TFLite operator at a time."""
