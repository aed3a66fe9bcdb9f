#include "api/layer_facts.h"

#include <algorithm>

#include "api/boundary.h"
#include "importers/openvino/importer.h"

namespace nnc {

// All that typing a layer needs to know about an input.
struct TypingFact {
  Type type{};
  std::optional<Tensor> constant{};  // if it is small enough to decide a shape
  std::optional<Shape> dims{};       // its elements, if it was computed from a symbolic shape
};

namespace {

constexpr std::int64_t kMostKeptElements = 4096;

Expr expr_of(Builder& builder, const TypingFact& fact) {
  if (fact.constant) return builder.constant(*fact.constant);
  if (!fact.dims) return builder.input({}, fact.type);
  return builder.emit(DimValues{fact.type.dtype, to_extents(fact.type.shape), *fact.dims}, {});
}

TypingFact fact_of(const Expr& x) {
  if (!x.constant()) return {.type = x.type(), .dims = x.builder().known_dims(x)};
  if (x.constant()->size() > kMostKeptElements) return {.type = x.type()};
  return {.type = x.type(), .constant = x.constant()->clone()};
}

// The outputs of a lone <layer>, whose id no other has.
std::vector<TypingFact> facts_of_layer(std::string_view layer,
                                       const std::vector<TypingFact>& inputs) {
  const Options options;
  BuildContext context{.options = options};
  context.dims["trips"] = {0, options.limits.max_iterations - 1};  // nothing is reserved for them
  Builder builder(context);
  Exprs operands;
  for (const TypingFact& input : inputs) operands.push_back(expr_of(builder, input));

  const openvino::LoneLayer built = openvino::build_layer(layer, builder, operands);
  std::vector<TypingFact> outputs;
  for (const Expr& output : built.outputs) outputs.push_back(fact_of(output));

  // Another layer may make a symbol of the same name. Those of the inputs have a mark already.
  const auto marked = [&](Symbol symbol) {
    if (!symbol.name.ends_with('#')) symbol.name += fmt::format(" {}#", built.id);
    return Dim(symbol);
  };
  for (TypingFact& output : outputs) {
    for (Dim& dim : output.type.shape) dim = dim.substitute(marked);
  }
  return outputs;
}

}  // namespace
}  // namespace nnc

namespace nnc::v1 {

std::vector<LayerFact> infer_layer(std::string_view layer, const std::vector<LayerFact>& inputs) {
  // What an unbounded size becomes in a pool or a slice is still larger than this.
  constexpr std::int64_t kLargestBound = std::int64_t{1} << 23;
  return guarded({}, [&] {
    std::vector<TypingFact> facts;
    facts.reserve(inputs.size());
    for (const LayerFact& input : inputs) facts.push_back(*input.fact);
    std::vector<LayerFact> outputs;
    for (const TypingFact& fact : facts_of_layer(layer, facts)) {
      outputs.push_back({to_string(fact.type.dtype), {}, std::make_shared<TypingFact>(fact)});
      for (const Dim& dim : fact.type.shape) {
        const auto [least, most] = dim.range();
        outputs.back().sizes.emplace_back(std::max<std::int64_t>(least, 0),
                                          least < most && most > kLargestBound ? -1 : most);
      }
    }
    return outputs;
  });
}

}  // namespace nnc::v1
