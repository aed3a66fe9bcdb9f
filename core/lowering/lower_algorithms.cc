// The ops that are algorithms of their own: each is one kernel over dense operands.
#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/sharing.h"

namespace nnc {
namespace {

View roots_of_unity(Emitter& emit, const Dim& length) {
  const auto make = [&](Emitter& into, const std::vector<View>&) {
    View roots = into.allocate(DType::float64, {length, 2});
    into.call("roots_of_unity", {{"out", roots}, {"length", length}});
    return roots;
  };
  if (!length.is_constant()) return make(emit, {});
  return emit.prepare(fmt::format("roots of unity {}", length), {}, make);
}

// As [..., bins, 2], in which each row has its real parts first.
View lane_transforms(Emitter& emit, const View& x, const Dim& bins) {
  constexpr std::int64_t kCostOfPoint = 50;
  const std::int64_t lanes = emit.profile().lanes;
  Shape shape(x.shape.begin(), x.shape.end() - 2);
  const Dim rows = product(shape), length = x.shape[shape.size()];
  shape.insert(shape.end(), {2, bins});
  const View out = emit.allocate(x.dtype, shape);
  const View from = View::dense(x.dtype, x.address, {rows, length});
  const View to = View::dense(x.dtype, out.address, {rows, 2 * bins});
  const View roots = roots_of_unity(emit, length);
  const auto transform = [&](const Dim& first, const Dim& count) {
    emit.call("lane_fourier", {{"x", from.at(0, first)},
                               {"out", to.at(0, first)},
                               {"roots", roots},
                               {"scratch", emit.allocate(x.dtype, {2 * (length + bins), lanes})},
                               {"rows", count},
                               {"length", length},
                               {"bins", bins}});
  };
  share_range(emit, rows, lanes, rows * length * kCostOfPoint, transform);
  return out.moved(out.rank() - 1, out.rank() - 2);
}

// A dense copy in the 64-bit type that keeps the order of its elements.
View widest_copy(Emitter& emit, const View& x) {
  const DType integers = x.dtype == DType::uint64 ? DType::uint64 : DType::int64;
  const DType widest = is_float(x.dtype) ? DType::float64 : integers;
  if (x.dtype == widest) return emit.dense(x);
  View out = emit.allocate(widest, x.shape);
  emit_cast(emit, x, out);
  return out;
}

}  // namespace

void Lowering::visit(const Cumulative& op) {
  const View x = emit_.dense(input(0));
  const View out = allocate_result();
  const std::span<const Dim> shape = x.shape;
  emit_.call((is_float(x.dtype) ? by_type : by_element_size)("cumulative", x.dtype),
             {{"x", x},
              {"out", out},
              {"outer", product(shape.first(op.axis))},
              {"length", shape[op.axis]},
              {"inner", product(shape.subspan(op.axis + 1))},
              {"function", op.function}});
  emit_.allow_in_place(x, out);
  result(out);
}

void Lowering::visit(const Fourier& op) {
  const View x = emit_.dense(input(0));
  if (op.sums_in_float32) return result(lane_transforms(emit_, x, op.bins));
  const Dim& length = x.shape[x.rank() - 2];
  const View out = allocate_result();
  const Dim rows = product(std::span(x.shape).first(x.rank() - 2));
  const View from = View::dense(x.dtype, x.address, {rows, length, x.shape.back()});
  const View to = View::dense(out.dtype, out.address, {rows, op.bins, 2});
  const View roots = roots_of_unity(emit_, length);
  constexpr std::int64_t kCostOfPoint = 200;
  share_range(emit_, rows, 1, rows * length * kCostOfPoint,
              [&](const Dim& first, const Dim& count) {
                emit_.call(by_type("fourier", x.dtype),
                           {{"x", from.at(0, first)},
                            {"out", to.at(0, first)},
                            {"roots", roots},
                            {"scratch", emit_.allocate(DType::float64, {2, length, 2})},
                            {"rows", count},
                            {"length", length},
                            {"parts", x.shape.back()},
                            {"bins", op.bins}});
              });
  result(out);
}

void Lowering::visit(const RegionPool& op) {
  const Extents channels_last = {0, 2, 3, 1};
  const View& x = input(0);
  const View out = emit_.allocate(x.dtype, result_type().shape, channels_last);
  emit_.call(by_type("region_pool", x.dtype),
             {{"x", emit_.dense(x.transposed(channels_last))},
              {"regions", emit_.dense(input(1))},
              {"owners", emit_.dense(input(2))},
              {"out", out},
              {"images", x.shape[0]},
              {"channels", x.shape[1]},
              {"height", x.shape[2]},
              {"width", x.shape[3]},
              {"count", out.shape[0]},
              {"rows", op.rows},
              {"columns", op.columns},
              {"function", op.function},
              {"interpolate", op.samples.has_value()},
              {"samples", op.samples.value_or(0)}},
             "a region's batch index is out of range, or the region is too large to sample");
  result(out);
}

void Lowering::visit(const Pick& op) {
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) result(allocate_result(i));
  const Operands picked{
      {"positions", results_[0]}, {"count", results_[1]}, {"candidates", results_[0].size()}};
  const Shape& shape = input(0).shape;
  switch (op.rule) {
    case Pick::Rule::nonzero:
      return emit_.call("pick_true", {{"mask", emit_.dense(input(0))}, {"picked", picked}});
    case Pick::Rule::distinct: {
      const View x = widest_copy(emit_, input(0));
      return emit_.call(
          by_type("pick_distinct", x.dtype),
          {{"x", x}, {"width", shape[1]}, {"groups", results_[2]}, {"picked", picked}});
    }
    case Pick::Rule::best_boxes:
      return emit_.call("pick_boxes", {{"scores", emit_.dense(input(0))},
                                       {"boxes", emit_.dense(input(1))},
                                       {"most_per_class", input(2)},
                                       {"most_overlap", input(3)},
                                       {"score_to_beat", optional_input(4)},
                                       {"images", shape[0]},
                                       {"classes", shape[1]},
                                       {"box_count", shape[2]},
                                       {"picked", picked}});
  }
}

void Lowering::visit(const Random& op) {
  Shape path = emit_.iterations();
  path.insert(path.begin(), op.stream);
  const View out = allocate_result();
  emit_.call(
      "random_uniform",
      {{"out", out}, {"count", out.size()}, {"seed", op.seed}, {"run", op.run}, {"path", path}});
  result(out);
}

}  // namespace nnc
