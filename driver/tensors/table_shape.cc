#include "driver/tensors/table_shape.h"

#include <algorithm>
#include <cstring>

#include "driver/tensors/conversion.h"

namespace nnc {
namespace {

// Where the fewest last axes start that hold exactly this many elements.
std::optional<std::size_t> last_axes_of_size(const Shape& shape, std::int64_t size) {
  for (std::size_t first = shape.size(); first-- > 0 && shape[first].is_constant();) {
    if (product(std::span(shape).subspan(first)) == Dim(size)) return first;
  }
  return std::nullopt;
}

bool is_batch(const Dim& dim) {
  return dim.symbol() && strcasestr(dim.symbol()->name.c_str(), "batch") != nullptr;
}

// The extents of `rows` along the one axis of `shape` that can take them.
Extents extents_of_rows(const Shape& shape, std::int64_t rows) {
  if (is_constant(shape) && product(shape) == Dim(rows)) return to_extents(shape);
  if (shape.empty()) return {rows};
  // One table is one recording, so a batch takes its rows only where no other axis can.
  const bool has_steps = std::ranges::any_of(
      shape, [](const Dim& dim) { return !dim.is_constant() && !is_batch(dim); });
  const auto is_open = [&](const Dim& dim) {
    return !dim.is_constant() && !(has_steps && is_batch(dim));
  };
  const auto is_long = [](const Dim& dim) { return dim.is_constant() && dim != Dim(1); };
  auto axis = std::ranges::find_if(shape, is_long);
  if (axis == shape.end() && std::ranges::count_if(shape, is_open) > 1 && rows > 1) {
    invalid("its rows may lie along any open axis of {}; pin the others with --dim", shape);
  }
  if (axis == shape.end()) axis = std::ranges::find_if(shape, is_open);
  Extents extents(shape.size(), 1);
  extents[axis == shape.end() ? 0 : axis - shape.begin()] = rows;
  return extents;
}

Extents joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Tensor transposed(const Tensor& table) {
  const std::int64_t rows = table.extents()[0];
  const std::int64_t columns = table.extents()[1];
  const std::int64_t width = element_size(table.dtype());
  Tensor result = table.clone();
  for (std::int64_t i = 0; i < table.size(); ++i) {
    const std::int64_t position = i % columns * rows + i / columns;
    std::memcpy(result.data() + position * width, table.data() + i * width, width);
  }
  return result;
}

// Convolutions take the channels before the steps.
std::optional<std::size_t> channel_axis(const Shape& shape, std::int64_t columns) {
  const auto found = std::ranges::find(shape, Dim(columns));
  if (found == shape.end() || found + 1 == shape.end()) return std::nullopt;
  return found - shape.begin();
}

}  // namespace

bool has_axes_for_columns(const Declaration& input, std::int64_t columns) {
  return columns > 1 && input.shape &&
         (last_axes_of_size(*input.shape, columns) || channel_axis(*input.shape, columns));
}

Tensor fit_table(const Tensor& table, const Declaration& input) {
  const std::int64_t rows = table.extents()[0];
  const std::int64_t columns = table.extents()[1];
  if (!input.shape) return columns == 1 ? table.reshaped({rows}) : table;
  const Shape& shape = *input.shape;
  const auto before = [&](std::size_t axis) { return Shape(shape.begin(), shape.begin() + axis); };
  const auto from = [&](std::size_t axis) { return Shape(shape.begin() + axis, shape.end()); };

  if (columns == 1) {  // as a recording's samples
    if (shape.empty()) return table.reshaped(extents_of_rows(shape, rows));
    Extents extents(shape.size(), 1);
    extents[sample_axis(shape)] = rows;
    const bool fills_it = is_constant(shape) && product(shape) == Dim(rows);
    return table.reshaped(fills_it ? to_extents(shape) : extents);
  }
  if (const auto axis = last_axes_of_size(shape, columns)) {
    return table.reshaped(joined(extents_of_rows(before(*axis), rows), to_extents(from(*axis))));
  }
  if (const auto axis = channel_axis(shape, columns)) {
    const Extents channels = joined(Extents(*axis, 1), {columns});
    return transposed(table).reshaped(joined(channels, extents_of_rows(from(*axis + 1), rows)));
  }
  if (!shape.empty() && !shape.back().is_constant()) {
    const Shape outer = before(shape.size() - 1);
    if (!is_constant(outer) || product(outer) == Dim(rows)) {
      return table.reshaped(joined(extents_of_rows(outer, rows), {columns}));
    }
  }
  invalid("its {} columns fit no axis of {}; choose columns as FILE:NAME,NAME or FILE:2-4", columns,
          shape);
}

}  // namespace nnc
