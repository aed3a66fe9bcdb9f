// What `info` and `bench` find out, and its form as JSON.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace nnc {

struct ModelReport {
  struct Operand {
    std::string name;
    std::string type;  // empty if unknown
  };
  struct Node {
    Origin origin;
    int depth = 0;  // in subgraphs
    std::vector<Operand> inputs{};
    std::vector<Operand> outputs{};
  };

  std::string producer;
  FormatVersion version;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  bool inferred = false;  // else outputs that inference did not reach are as the file declares them
  std::map<std::string, std::int64_t> operators;
  std::vector<Node> nodes;
  std::int64_t parameters = 0;
  std::int64_t parameter_bytes = 0;
  std::optional<Dim> multiply_adds;
  std::optional<std::int64_t> arena_bytes;
  std::optional<Streaming> streaming;
  std::vector<std::string> unsupported;
  std::string advice;  // how to learn what is still unknown
  std::string error;   // why the model cannot run
};

struct BenchReport {
  struct Call {
    std::string kernel;
    std::string gemm;  // "openblas", "packed" or empty
    std::string origin;
    std::string shapes;
    double calls = 0;  // in one run
    double us = 0;     // in one run
  };

  std::string isa;
  int threads = 1;
  double memory_mib = 0;  // how far loading and one run raise the peak resident size
  double load_ms = 0;     // importing and compiling
  std::int64_t runs = 0;
  double min_us = 0;
  double median_us = 0;
  double mean_us = 0;
  double p99_us = 0;
  std::optional<Streaming> streaming;
  std::optional<std::vector<Call>> profile;  // slowest first
};

std::string to_json(const ModelReport& report, bool with_nodes);
std::string to_json(const BenchReport& report);

}  // namespace nnc
