// --weights: puts a narrow constant (core/ir/weights.h) in the place of each layer's weights.
#include <algorithm>
#include <map>

#include "core/builder/match.h"
#include "core/ir/weights.h"
#include "core/transforms/fourier_basis.h"
#include "core/transforms/transforms.h"
#include "core/transforms/weight_rounding.h"

namespace nnc {
namespace {

// A layer's weights as [groups, terms, channels, terms]: each channel of a group is one sum.
struct Sums {
  static constexpr int kChannelAxis = 2;
  inline static const Extents kSummedAxes{1, 3};

  Shape shape;
  std::int64_t columns;  // the sums that share their activations

  std::int64_t depth() const { return (shape[1] * shape[3]).value(); }
};

Sums sums_of(const Node& node, const Shape& shape) {
  const Dim size = product(shape);
  if (const auto* conv = node.op.as<Conv>()) {
    const Dim in_group = shape[0] / conv->groups;
    if (!conv->transposed) return {{1, 1, shape[0], size / shape[0]}, in_group.value()};
    return {{conv->groups, in_group, shape[1], size / (shape[0] * shape[1])}, shape[1].value()};
  }
  const auto* dense = node.op.as<FullyConnected>();
  const Dim &rows = shape[shape.size() - 2], &columns = shape.back();
  if (node.op.as<MatMul>() || (dense && !dense->transposed_weights)) {
    return {{size / (rows * columns), rows, columns, 1}, columns.value()};
  }
  return {{1, 1, size / columns, columns}, rows.value()};
}

// Whether it saves enough to pay for what it loses.
bool is_worth_narrowing(const Node& node, const Sums& sums, DType to) {
  constexpr std::int64_t kFewestColumns = 4;  // others are not stored in panels
  if (to != DType::int8) return sums.columns >= kFewestColumns;
  // A depthwise layer's few taps are widened again on every run.
  constexpr std::int64_t kFewestWeights = 1024, kFewestDepthwiseWeights = 4096, kFewestTerms = 8;
  const auto* conv = node.op.as<Conv>();
  const bool is_depthwise = conv && conv->groups > 1 && sums.columns == 1;
  const bool is_differentiated = node.op.as<ForwardSteps>() || node.op.as<BackwardSteps>();
  return !is_differentiated && sums.depth() >= kFewestTerms &&
         (is_depthwise || sums.columns >= kFewestColumns) &&
         product(sums.shape).value() >= (is_depthwise ? kFewestDepthwiseWeights : kFewestWeights);
}

// The inputs of a narrow constant, or none for weights that are too sensitive.
using Stored = std::vector<Tensor>;

Stored store(const Expr& weights, DType to) {
  if (to != DType::int8) return {*cast(weights, to).constant()};
  if (is_sensitive(weights, Sums::kChannelAxis)) {
    if (!weights.builder().options().swappable) return {};
    unsupported("its weights do not round to 8 bits, so --swappable needs --keep-float for it");
  }
  const auto [codes, scale, zero] = round_to_span(weights, Sums::kSummedAxes);
  return {*codes.constant(), *scale.constant(), *zero.constant()};
}

// It is appended, since the Builder would fold it.
Expr narrow_constant(Builder& builder, const Stored& stored, const Shape& shape) {
  Exprs parts;
  for (const Tensor& tensor : stored) parts.push_back(builder.constant(tensor));
  const Op widen = parts.size() == 1 ? Op(Cast{DType::float32}) : Op(Dequantize{});
  return builder.append(Reshape{shape}, builder.append(widen, parts))[0];
}

class Narrower {
 public:
  explicit Narrower(std::vector<std::string>& names) : names_(names) {}

  std::optional<Exprs> operator()(const Site& site) {
    if (is_kept_float(site.node, site.builder.options())) return std::nullopt;
    Exprs inputs = site.inputs;
    bool narrows = false, is_spared = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Stored* stored = inputs[i] && takes_weights(site.node, i) ? narrowed(site, i) : nullptr;
      if (!stored) continue;
      is_spared = stored->empty();
      if (is_spared) continue;
      inputs[i] = narrow_constant(site.builder, *stored, inputs[i].shape());
      narrows = true;
    }
    if (narrows) {
      note_name(site.node);
      return site.builder.append(site.node.op, inputs);
    }
    const Expr factored = is_spared ? factored_fourier_layer(site) : Expr();
    return factored ? std::optional(Exprs{factored}) : std::nullopt;
  }

 private:
  // Null for what is too small, or no float32 constant.
  const Stored* narrowed(const Site& site, std::size_t input) {
    const DType to = site.builder.options().weights;
    const Expr& weights = site.inputs[input];
    if (!weights.constant() || weights.dtype() != DType::float32 || weights.size() == 0)
      return nullptr;
    const Sums sums = sums_of(site.node, weights.shape());
    if (!is_worth_narrowing(site.node, sums, to)) return nullptr;

    // The copies of an unrolled cell share one result.
    const auto [entry, is_new] =
        stored_.try_emplace({site.node.inputs[input], to_extents(sums.shape)});
    if (is_new) entry->second = store(reshape(weights, sums.shape), to);
    return &entry->second;
  }

  // A fused layer goes by its first source node.
  void note_name(const Node& node) {
    if (node.origins.empty()) return;
    const std::string& name = node.origins.front().name;
    if (std::ranges::find(names_, name) == names_.end()) names_.push_back(name);
  }

  std::vector<std::string>& names_;
  std::map<std::pair<const Value*, Extents>, Stored> stored_;
};

}  // namespace

Graph narrow_weights(const Graph& graph, const Options& options) {
  std::vector<std::string> names;
  return rewrite(graph, options, Narrower(names));
}

std::vector<std::string> narrowed_layers(const Graph& graph, const Options& options) {
  std::vector<std::string> names;
  if (options.weights != DType::float32) rewrite(graph, options, Narrower(names));
  return names;
}

}  // namespace nnc
