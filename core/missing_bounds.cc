#include "core/missing_bounds.h"

#include <algorithm>
#include <cctype>

#include "core/builder/context.h"
#include "core/input_binding.h"
#include "core/pipeline.h"

namespace nnc {
namespace {

// Stands in for the user's bound. It is long enough for any window that slides along it.
constexpr std::int64_t kTrialBound = 1 << 16;
// An unbounded symbol does no harm in an expression such as min(T, 8).
constexpr std::int64_t kSurelyBounded = 1 << 20;
// Each round specializes the model.
constexpr int kMostRounds = 32;

void add_unbounded(const Shape& shape, std::vector<Symbol>& found) {
  for (const Dim& dim : shape) {
    const bool is_far = dim.range().max > kSurelyBounded;
    for (const Symbol& symbol : dim.symbols()) {
      if (symbol.range.max >= Range::kUnbounded && !symbol.is_streamed && is_far &&
          std::ranges::count(found, symbol.name, &Symbol::name) == 0) {
        found.push_back(symbol);
      }
    }
  }
}

// Those of the first tensor that has any, since later ones may follow from them.
void add_first_unbounded(const Graph& graph, std::vector<Symbol>& found) {
  for (const auto& node : graph.nodes()) {
    for (const Subgraph& inner : node->op.subgraphs()) add_first_unbounded(*inner, found);
    for (const Value* output : node->outputs) {
      if (found.empty()) add_unbounded(output->type.shape, found);
    }
  }
}

std::vector<Symbol> next_unbounded(const Model& model, const Options& options) {
  std::vector<Symbol> found;
  for (const BoundInput& input : bind_inputs(model, options, nullptr).inputs) {
    for (const Type& type : input.types) add_unbounded(type.shape, found);
  }
  if (!found.empty()) return found;
  Trace trace;
  try {
    add_first_unbounded(specialize(model, options, nullptr, &trace), found);
  } catch (const Error&) {
    if (!trace.unbounded) throw;
    found.push_back(*trace.unbounded);
  }
  return found;
}

std::string as_shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./=:").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char c : printable(text)) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

}  // namespace

std::vector<Symbol> missing_bounds(const Model& model, const Options& options) {
  Options trial = options;
  std::vector<Symbol> missing;
  try {
    for (int round = 0; round < kMostRounds; ++round) {
      const std::vector<Symbol> next = next_unbounded(model, trial);
      const std::size_t before = missing.size();
      for (const Symbol& symbol : next) {
        const Range range{symbol.range.min, symbol.range.min + kTrialBound};
        if (trial.dims.emplace(symbol.name, range).second) missing.push_back(symbol);
      }
      if (missing.size() == before) break;
    }
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::undecided) return {};
    // Any other may be the trial bounds' doing.
  }
  return missing;
}

std::string bounding_flags(const std::vector<Symbol>& symbols) {
  return join(symbols, " ", [](const Symbol& symbol) {
    return "--dim " + as_shell_word(fmt::format("{}={}..N", symbol.name, symbol.range.min));
  });
}

}  // namespace nnc
