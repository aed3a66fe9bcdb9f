"""Tests of the OpenVINO reader and of nnc.ops against OpenVINO itself."""
