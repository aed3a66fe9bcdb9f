#include "core/lowering/strips/layer.h"

#include <algorithm>

#include "core/ir/traits.h"
#include "core/ir/weights.h"

namespace nnc::strips {
namespace {

// Only the count of its rows may vary.
bool is_image(const Type& type) {
  Shape row = type.shape;
  if (std::ssize(row) <= kRowAxis || type.dtype == DType::string) return false;
  row[kRowAxis] = 1;
  return is_constant(row) && product(row) != 0 && type.shape[kRowAxis].range().max > 1 &&
         type.shape[kRowAxis].range().max < Range::kUnbounded;
}

class LayerFinder {
 public:
  explicit LayerFinder(const Node& node)
      : node_(node), shape_(node.outputs[0]->type.shape), rank_(static_cast<int>(shape_.size())) {}

  std::optional<Layer> operator()(const Conv& op) const {
    constexpr std::size_t kResidual = 3;
    // Other weights would be packed again for every strip.
    if (op.transposed || !is_stored(node_.inputs[1])) return std::nullopt;
    std::optional<Layer> layer = sliding(op, 0);
    if (layer && node_.input(kResidual) && !read_in_step(kResidual, *layer)) return std::nullopt;
    return layer;
  }

  std::optional<Layer> operator()(const IntegerConv& op) const {
    if (op.transposed || !has_constant_inputs(1, node_.inputs.size())) return std::nullopt;
    return sliding(op, constant_or_zero(IntegerConv::kAZero));
  }

  std::optional<Layer> operator()(Pool op) const {
    const bool counts_all = op.count_pads && !op.ceil;
    op.ceil = false;
    const DType dtype = node_.inputs[0]->type.dtype;
    std::optional<Layer> layer = sliding(op, op.function == Fn::Max ? lowest_value(dtype) : 0);
    // Its divisor would depend on the position.
    if (layer && op.function == Fn::Mean && !counts_all && layer->reaches[0].is_padded()) return {};
    return layer;
  }

  // Its result is just the rows that it reads.
  std::optional<Layer> operator()(const Pad& op) const {
    const bool pads_space = op.begin[0] + op.begin[1] + op.end[0] + op.end[1] == 0;
    if (op.mode != Pad::Mode::constant || !pads_space || !is_constant(op.begin) ||
        !is_constant(op.end) || !has_constant_inputs(1, node_.inputs.size()) ||
        element_size(node_.inputs[0]->type.dtype) > std::int64_t{sizeof(float)} ||
        !is_image(node_.inputs[0]->type)) {
      return std::nullopt;
    }
    const Reach reach{.before = to_extents(op.begin),
                      .after = to_extents(op.end),
                      .padding = constant_or_zero(1)};
    return Layer{&node_, Unary{}, {reach}};
  }

  std::optional<Layer> operator()(const Concat& op) const {
    return op.axis == 1 ? in_step(node_.inputs.size()) : std::nullopt;
  }
  std::optional<Layer> operator()(const BiasScale& op) const {
    return op.axis == 1 ? in_step(1) : std::nullopt;
  }
  std::optional<Layer> operator()(const LookUp&) const { return in_step(1); }

  template <class Other>
  std::optional<Layer> operator()(const Other&) const {
    return is_elementwise(node_.op) ? in_step(node_.inputs.size()) : std::nullopt;
  }

 private:
  bool has_constant_inputs(std::size_t first, std::size_t end) const {
    for (std::size_t i = first; i < end; ++i) {
      if (node_.input(i) && !node_.input(i)->constant) return false;
    }
    return true;
  }

  double constant_or_zero(std::size_t input) const {
    return node_.input(input) ? node_.input(input)->constant->to_doubles().at(0) : 0;
  }

  template <class Windowed>
  std::optional<Layer> sliding(Windowed op, double padding) const {
    Window& window = op.window;
    const Type& x = node_.inputs[0]->type;
    if (!is_image(x)) return std::nullopt;
    Reach reach{0, window.strides[0], window.span(0).value(), {0, 0}, {0, 0}, padding};
    for (int axis = kRowAxis, i = 0; axis < rank_; ++axis, ++i) {
      const Dim before = std::exchange(window.pads_begin[i], 0);
      const Dim end = (shape_[axis] - 1) * window.strides[i] + window.span(i) - before;
      const Range after = (end - x.shape[axis]).range();
      if (!before.is_constant() || before.value() < 0) return std::nullopt;
      reach.before.push_back(before.value());
      reach.after.push_back(std::max<std::int64_t>(after.max, 0));
      window.pads_end[i] = 0;
    }
    return Layer{&node_, op, {reach}, /*slides=*/true};
  }

  // Notes an input that is broadcast to the result. False if it varies by row, but is no image.
  bool read_in_step(std::size_t input, Layer& layer) const {
    const Type& type = node_.inputs[input]->type;
    const int row_axis = kRowAxis - rank_ + static_cast<int>(type.shape.size());
    if (row_axis < 0 || type.shape[row_axis] == 1) return true;
    layer.reaches.push_back({.input = input, .before = Extents(rank_), .after = Extents(rank_)});
    return row_axis == kRowAxis && is_image(type) && type.shape[kRowAxis] == shape_[kRowAxis];
  }

  std::optional<Layer> in_step(std::size_t inputs) const {
    Layer layer{&node_, node_.op, {}};
    for (std::size_t i = 0; i < inputs; ++i) {
      if (node_.inputs[i] && !read_in_step(i, layer)) return std::nullopt;
    }
    if (layer.reaches.empty()) return std::nullopt;
    return layer;
  }

  const Node& node_;
  const Shape& shape_;
  const int rank_;
};

}  // namespace

bool Reach::is_padded() const {
  const auto is_positive = [](std::int64_t amount) { return amount > 0; };
  return std::ranges::any_of(before, is_positive) || std::ranges::any_of(after, is_positive);
}

bool is_stored(const Value* value) {
  while (value->producer && rearranges(*value->producer)) value = value->producer->inputs[0];
  return value->constant || is_narrow_constant(value);
}

std::optional<Layer> as_layer(const Node& node) {
  const Value* result = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
  if (!result || !is_image(result->type) || is_narrow_constant(result)) return std::nullopt;
  return node.op.dispatch(LayerFinder(node));
}

}  // namespace nnc::strips
