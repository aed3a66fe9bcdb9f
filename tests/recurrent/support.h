// Writes test models with random weights, and looks at what the passes make of them.
#pragma once

#include <random>
#include <string>

#include "core/ir/ops.h"
#include "tests/support/models.h"

namespace nnc::test {

class ModelWriter {
 public:
  explicit ModelWriter(unsigned seed = 0) : random_(seed) {}

  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool toss() { return pick(0, 1) == 1; }

  // Each adds a node, and gives the name of its result.
  std::string add(const std::string& call) {
    std::string name = fmt::format("v{}", count_++);
    nodes_ += fmt::format("{} = {}\n", name, call);
    return name;
  }
  std::string weights(const Extents& extents) {
    std::string values;
    for (std::int64_t i = 0; i < product(extents); ++i) {
      values += fmt::format("{}{:.2f}", i == 0 ? "" : ",", pick(-60, 60) / 100.0);
    }
    return add(fmt::format("Constant<value = float{} {{{}}}>()", to_string(extents), values));
  }
  std::string integers(const Extents& values) {
    return add(fmt::format("Constant<value_ints = {}>()", to_string(values)));
  }
  void add_lines(const std::string& lines) { nodes_ += lines + "\n"; }

  std::string text(const std::string& ports) const { return "g " + ports + " {\n" + nodes_ + "}"; }

 private:
  std::mt19937 random_;
  std::string nodes_;
  int count_ = 0;
};

// Subgraphs included.
inline int count_nodes(const Graph& graph, OpKind kind) {
  int count = 0;
  for (const auto& node : graph.nodes()) {
    count += node->op.kind() == kind;
    for (const Subgraph& inner : node->op.subgraphs()) count += count_nodes(*inner, kind);
  }
  return count;
}

inline Graph optimized(const std::string& text, const Options& options = {}) {
  return optimize(specialize(*parse_model(text), options), options);
}

inline ::testing::AssertionResult all_match(const std::vector<Data>& actual,
                                            const std::vector<Data>& expected) {
  if (actual.size() != expected.size()) return ::testing::AssertionFailure() << "counts differ";
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (auto result = matches(actual[i], expected[i], 1e-4); !result) {
      return result << " in output " << i;
    }
  }
  return ::testing::AssertionSuccess();
}

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

}  // namespace nnc::test
