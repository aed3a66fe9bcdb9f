// Movement by indices. Constant, evenly spaced indices are only a view.
#include <algorithm>

#include "core/ir/weights.h"
#include "core/lowering/arithmetic.h"
#include "core/lowering/graph_lowering.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/panels.h"

namespace nnc {
namespace {

// Indices with a last axis of coordinates, into that many axes of a tensor from `axis` on.
struct Indexing {
  View indices;
  int axis;

  int depth() const { return static_cast<int>(indices.shape.back().value()); }
  Shape positions() const { return {indices.shape.begin(), indices.shape.end() - 1}; }
};

// The steps along each axis, if values[i, j, ...] = values[0] + i * steps[0] + j * steps[1] + ...
std::optional<Extents> even_steps(const Extents& values, const Extents& extents) {
  Extents steps(extents.size());
  std::int64_t block = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; block *= extents[axis]) {
    if (extents[axis] > 1) steps[axis] = values[block] - values[0];
    for (std::int64_t i = block; i < block * extents[axis]; ++i) {
      if (values[i] - values[i - block] != steps[axis]) return std::nullopt;
    }
  }
  return steps;
}

// One coordinate of every position, counted from the start, if all are known to be in range.
std::optional<Extents> coordinates(const Tensor& indices, int which, const Dim& extent) {
  const auto all = indices.as<std::int64_t>();
  const std::int64_t surely_inside = extent.range().min;
  Extents values;
  for (std::size_t i = which; i < all.size(); i += indices.extents().back()) {
    const bool inside = -surely_inside <= all[i] && all[i] < surely_inside;
    if (!inside && extent.is_constant()) {
      invalid("the index {} is out of range for an axis of length {}", all[i], extent);
    }
    if (!inside || (all[i] < 0 && !extent.is_constant())) return std::nullopt;
    values.push_back(all[i] < 0 ? all[i] + surely_inside : all[i]);
  }
  return values;
}

// The indexed elements of x, where they lie.
std::optional<View> indexed_view(Emitter& emit, const View& x, const Indexing& indexing) {
  if (!Emitter::is_constant(indexing.indices) || indexing.indices.size() == 0) return std::nullopt;
  const Tensor indices = emit.read_constant(indexing.indices);
  const Shape positions = indexing.positions();
  const int axis = indexing.axis;
  Shape strides(positions.size());
  View view = x;
  for (int which = 0; which < indexing.depth(); ++which) {
    const auto values = coordinates(indices, which, view.shape[axis]);
    const auto steps = values ? even_steps(*values, to_extents(positions)) : std::nullopt;
    if (!steps) return std::nullopt;
    for (std::size_t i = 0; i < strides.size(); ++i) strides[i] += view.strides[axis] * (*steps)[i];
    view = view.at(axis, values->front());
  }
  view.shape.insert(view.shape.begin() + axis, positions.begin(), positions.end());
  view.strides.insert(view.strides.begin() + axis, strides.begin(), strides.end());
  return view;
}

// Calls a kernel that has a `positions` field for the dense tensor of this shape.
void call_indexed(Emitter& emit, const std::string& kernel, const Operands& operands,
                  const Shape& shape, const Indexing& indexing) {
  const auto first = shape.begin() + indexing.axis;
  const Shape extents(first, first + indexing.depth());
  const Operands positions{{"coordinates", emit.dense(indexing.indices)},
                           {"count", product(indexing.positions())},
                           {"depth", indexing.depth()},
                           {"extents", extents},
                           {"row_size", product(Shape(first + indexing.depth(), shape.end()))}};
  emit.call(kernel, operands + Operands{{"positions", positions}},
            fmt::format("an index is out of range for the extents {}", extents));
}

void emit_gather(Emitter& emit, const View& x, const Indexing& indexing, const View& out) {
  const auto first = x.shape.begin() + indexing.axis;
  call_indexed(emit, by_element_size("gather", x.dtype),
               {{"x", emit.dense(x)},
                {"out", out},
                {"outer", product(Shape(x.shape.begin(), first))},
                {"rows", product(Shape(first, first + indexing.depth()))}},
               x.shape, indexing);
}

// An order of axes, once `axis` has become `count` of them.
Extents with_axis_split(const Extents& order, int axis, int count) {
  Extents split;
  for (const std::int64_t each : order) {
    const std::int64_t first = each > axis ? each + count - 1 : each;
    for (int i = 0; i < (each == axis ? count : 1); ++i) split.push_back(first + i);
  }
  return split;
}

// Widens only the rows that are asked for, if the table is one of codes.
std::optional<View> coded_rows(Emitter& emit, const View& table, const View& indices,
                               const Shape& shape) {
  if (!emit.narrow_source(table)) return std::nullopt;
  const View columns = table.moved(0, table.rank() - 1).with_axis(0);
  const WeightEncoding encoding = encoding_of(emit, columns);
  if (!encoding.is_coded()) return std::nullopt;
  View out = emit.allocate(DType::float32, shape);
  emit.call("widen_columns",
            {{"panels", prepare_panels(emit, {columns}, encoding)},
             {"indices", emit.dense(indices)},
             {"out", out},
             {"count", indices.size()},
             {"columns", table.shape[0]},
             {"layout", encoding.layout_operands()}},
            fmt::format("an index is out of range for the extents [{}]", table.shape[0]));
  return out;
}

// A large table that a layer multiplies by is stored only as that layer's panels.
std::optional<View> rows_from_panels(Emitter& emit, const View& table, DType stored,
                                     const View& indices, const Shape& shape) {
  constexpr std::int64_t kFewestElements = 1 << 18;
  if ((table.dtype != DType::float32 && !is_half(table.dtype)) ||
      table.size().value() < kFewestElements) {
    return std::nullopt;
  }
  const View panels = prepare_panels(emit, {table.transposed({1, 0}).with_axis(0)}, {stored});
  const View out = emit.allocate(stored, shape);
  call_indexed(emit, by_element_size("gather_columns", stored),
               {{"panels", panels}, {"out", out}, {"panel_width", panels.shape.back()}},
               table.shape, {indices.with_axis(indices.rank()), 0});
  return cast_of(emit, out, table.dtype);
}

}  // namespace

void Lowering::visit(const Gather& op) {
  if (const auto rows = coded_rows(emit_, input(0), input(1), result_type().shape)) {
    return result(*rows);
  }
  if (reads_narrow(node_, 0) && graph_.is_packed_table(node_.inputs[0])) {
    const DType stored = graph_.panel_type(node_.inputs[0]);
    if (const auto rows =
            rows_from_panels(emit_, input(0), stored, input(1), result_type().shape)) {
      return result(*rows);
    }
  }
  const View x = emit_.widened(input(0));
  Indexing indexing{op.depth ? input(1) : input(1).with_axis(input(1).rank()), op.axis};
  if (const std::optional<View> view = indexed_view(emit_, x, indexing)) return result(*view);

  if (op.depth || input(1).rank() == 0) {
    const View out = allocate_result();
    emit_gather(emit_, x, indexing, out);
    return result(out);
  }
  // The result keeps the layout of x, with the axes of the indices in place of the indexed one.
  const Extents order = x.axis_order();
  const Extents out_order = with_axis_split(order, op.axis, input(1).rank());
  const View out = emit_.allocate(x.dtype, result_type().shape, out_order);
  indexing.axis = static_cast<int>(std::ranges::find(order, op.axis) - order.begin());
  emit_gather(emit_, x.transposed(order), indexing, out.transposed(out_order));
  result(out);
}

void Lowering::visit(const Scatter& op) {
  const View out = writable_input(0);
  const Indexing indexing{input(1), 0};
  const bool replaces = op.reduction == Fn::Identity;
  if (const auto places = replaces ? indexed_view(emit_, out, indexing) : std::nullopt) {
    emit_.copy(input(2), *places);
  } else {
    call_indexed(emit_, (replaces ? by_element_size : by_type)("scatter", out.dtype),
                 {{"updates", emit_.dense(input(2))}, {"out", out}, {"reduction", op.reduction}},
                 out.shape, indexing);
  }
  result(out);
}

}  // namespace nnc
