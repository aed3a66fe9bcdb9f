"""Times nnc beside other ONNX runtimes and code generators. `make bench` runs it."""
