#include "core/builder/match.h"
#include "core/ir/traits.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Its inputs that have the axes of its result, counted from the first. None if it cannot move.
std::size_t count_images(const Node& node) {
  if (is_elementwise(node.op) || node.op.as<Concat>()) return node.inputs.size();
  return node.op.as<LookUp>() || node.op.as<Pad>() ? 1 : 0;
}

bool turns_channels_last(const Value* value, int rank) {
  const auto* op = made_by<Transpose>(value);
  return op && op->permutation == channels_last(rank);
}

bool takes_turned_images(const Node& node, std::span<const Value* const> inputs) {
  const int rank = static_cast<int>(node.outputs[0]->type.shape.size());
  const auto is_turned = [&](const Value* input) { return turns_channels_last(input, rank); };
  const auto can_turn = [&](const Value* input) {
    return !input || input->constant || is_turned(input);
  };
  return rank > kFirstSpatialAxis && std::ranges::any_of(inputs, is_turned) &&
         std::ranges::all_of(inputs, can_turn);
}

Op with_channels_first(const Op& op, int rank) {
  if (const auto* join = op.as<Concat>()) {
    return Concat{static_cast<int>(channels_last(rank)[join->axis])};
  }
  if (!op.as<Pad>()) return op;
  Pad pad = *op.as<Pad>();
  for (Shape* amounts : {&pad.begin, &pad.end}) {
    std::rotate(amounts->begin() + 1, amounts->end() - 1, amounts->end());
  }
  return pad;
}

Expr with_channels_first(const Expr& x, int rank) {
  if (!x || x.rank() == 0) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return move_axis(reshape(x, shape), -1, 1);
}

}  // namespace

bool follows_transposed_layer(const Node& node) {
  const auto is_turned_layer = [](const Value* input) {
    if (!made_by<Transpose>(input)) return false;
    const Value* image = input->producer->inputs[0];
    return made_by<Conv>(image) || made_by<IntegerConv>(image) || made_by<Pool>(image);
  };
  const std::span images(node.inputs.data(), count_images(node));
  return std::ranges::any_of(images, is_turned_layer) && takes_turned_images(node, images);
}

Graph sink_transposes(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    std::vector<const Value*> images(count_images(site.node));
    for (std::size_t i = 0; i < images.size(); ++i) images[i] = site.inputs[i].value();
    if (images.empty() || !takes_turned_images(site.node, images)) return std::nullopt;

    const int rank = static_cast<int>(site.node.outputs[0]->type.shape.size());
    Exprs inputs = site.inputs;
    for (Expr& image : std::span(inputs).first(images.size())) {
      image = with_channels_first(image, rank);
    }
    const Expr result = site.builder.emit(with_channels_first(site.node.op, rank), inputs);
    return Exprs{move_axis(result, 1, -1)};
  });
}

}  // namespace nnc
