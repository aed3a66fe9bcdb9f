#include "core/lowering/coded_panels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/lowering/code_reader.h"

namespace nnc {
namespace {

using kernels::CodedLayout;

// From a view's first element to each of them, in order.
Extents offsets_in(const View& view) {
  Extents offsets{0};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t extent = view.shape[axis].value(), stride = view.strides[axis].value();
    Extents finer;
    finer.reserve(offsets.size() * extent);
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < extent; ++i) finer.push_back(offset + i * stride);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

Extents term_offsets(const View& matrix) {
  return offsets_in(matrix.only_axes(1, matrix.rank() - 2));
}

// Of the columns of every group.
Extents column_offsets(const View& matrix) {
  return offsets_in(matrix.moved(matrix.rank() - 1, 1).only_axes(0, 2));
}

// Leads from a code, by its place in the whole constant, to its scale and zero point.
class ScaleFinder {
 public:
  struct Places {
    std::int64_t scale = 0, zero = 0;
    bool operator==(const Places&) const = default;
  };

  explicit ScaleFinder(const NarrowConstant& source) {
    std::vector<View> views = source.parts();
    views[0] = source.unpacked();
    for (View& view : views) view = view.broadcast_to(views[0].shape);
    const LoopNest nest = merge_loops(views);
    for (std::size_t i = 0; i < nest.extents.size(); ++i) {
      axes_.push_back({nest.extents[i].value(),
                       nest.strides[0][i].value(),
                       {nest.strides[1][i].value(), nest.strides[2][i].value()}});
    }
  }

  Places of(std::int64_t code) const {
    Places places;
    for (const Axis& axis : axes_) {
      places.scale += axis.position(code) * axis.steps.scale;
      places.zero += axis.position(code) * axis.steps.zero;
    }
    return places;
  }

  // Whether the terms take the same steps along the constant's axes in every column, so that one
  // column tells the blocks of all. A reshape may have them wrap round an axis instead.
  bool treats_columns_alike(std::int64_t first, const Extents& terms,
                            const Extents& columns) const {
    return std::ranges::all_of(axes_, [&](const Axis& axis) {
      const auto position = [&](std::int64_t offset) { return axis.position(first + offset); };
      const auto down = std::ranges::minmax(terms, {}, position);
      const auto across = std::ranges::minmax(columns, {}, position);
      return position(down.min) + position(across.min) - position(0) >= 0 &&
             position(down.max) + position(across.max) - position(0) < axis.extent;
    });
  }

 private:
  struct Axis {
    std::int64_t extent, stride;
    Places steps;

    std::int64_t position(std::int64_t code) const { return code / stride % extent; }
  };
  std::vector<Axis> axes_;
};

// The most terms that fill whole words and share a scale wherever they start, or zero.
std::int64_t longest_block(const ScaleFinder& finder, const View& matrix, std::int64_t bits) {
  const std::int64_t first = matrix.address.offset.value();
  const Extents terms = term_offsets(matrix);
  if (!finder.treats_columns_alike(first, terms, column_offsets(matrix))) return 0;
  std::int64_t period = 0;
  for (std::int64_t k = 1; k < std::ssize(terms); ++k) {
    if (finder.of(first + terms[k]) != finder.of(first + terms[k - 1]))
      period = std::gcd(period, k);
  }
  std::int64_t block = kernels::kLongestCodedBlock;
  while (block > 0 && period % block != 0) block -= kernels::codes_in_word(bits);
  return block;
}

// What makes a stored integer, or its zero point, a code.
int code_bias(DType stored, const CodedLayout& layout) {
  return category(stored) == Category::signed_integer ? static_cast<int>(layout.middle_code()) : 0;
}

// The four codes of two bytes, each in the low half of a byte.
std::uint32_t spread_nibbles(const std::uint8_t* two) {
  const std::uint32_t apart = two[0] | two[1] << 16;
  return (apart | apart << 4) & 0x0f0f0f0f;
}

class Packer {
 public:
  Packer(Emitter& emit, const NarrowConstant& source, const CodedLayout& layout)
      : layout_(layout),
        finder_(source),
        codes_(emit.read_constant(source.elements), source.packed),
        scales_(emit.read_constant(*source.scales)),
        zeros_(emit.read_constant(*source.zeros)),
        bias_(code_bias(source.unpacked().dtype, layout)),
        width_(emit.profile().panel_width) {}

  Tensor pack(const std::vector<View>& matrices) const {
    const View& shape = matrices.front();
    const std::int64_t groups = shape.shape.front().value(), columns = shape.shape.back().value();
    const std::int64_t count = std::ssize(matrices);
    const std::int64_t panels = (columns + width_ - 1) / width_ * count;
    Tensor packed(DType::uint32, {groups, panels, layout_.rows(), width_});
    const Extents terms = term_offsets(shape), starts = column_offsets(shape);
    const bool are_adjacent = shape.only_axes(1, shape.rank() - 2).is_dense();
    for (std::int64_t slot = 0; slot < count; ++slot) {
      for (std::int64_t i = 0; i < groups * columns; ++i) {
        const std::int64_t column = i % columns;
        const std::int64_t panel = i / columns * panels + column / width_ * count + slot;
        pack_column(matrices[slot].address.offset.value() + starts[i], terms, are_adjacent,
                    &packed.as<std::uint32_t>()[panel * layout_.rows() * width_ + column % width_]);
      }
    }
    return packed;
  }

 private:
  // Adjacent codes that are packed in 4 bits already move a word at a time. Returns how many did.
  std::int64_t copy_words(std::int64_t first, std::uint32_t* lane) const {
    if (codes_.bits() != 4 || first % 2 != 0) return 0;
    const std::int64_t words = layout_.depth / kernels::codes_in_word(4);
    const std::uint32_t flip = bias_ * 0x11111111U;  // adds the bias to each
    const std::uint8_t* bytes = codes_.byte_of(first);
    for (std::int64_t row = 0; row < words; ++row, bytes += kernels::kWordBytes) {
      lane[row * width_] = (spread_nibbles(bytes) | spread_nibbles(bytes + 2) << 4) ^ flip;
    }
    return words;
  }

  void pack_column(std::int64_t first, const Extents& terms, bool are_adjacent,
                   std::uint32_t* lane) const {
    const int in_word = kernels::codes_in_word(layout_.bits);
    std::int64_t row = are_adjacent ? copy_words(first, lane) : 0;
    for (std::int64_t k = row * in_word; k < layout_.depth; ++row) {
      for (int term = 0; term < in_word && k < layout_.depth; ++term, ++k) {
        const std::uint32_t code = static_cast<std::uint8_t>(codes_.at(first + terms[k]) + bias_);
        lane[row * width_] |= code << kernels::code_shift(term);
      }
    }
    for (std::int64_t block = 0; block < layout_.blocks; ++block) {
      const auto [scale, zero] = finder_.of(first + terms[block * layout_.block]);
      lane[layout_.scale_row(block) * width_] = scales_.as<std::uint32_t>()[scale];
      if (!layout_.has_zeros) continue;
      const int code = static_cast<int>(zeros_.as<float>()[zero]) + bias_;
      lane[layout_.zero_row(block) * width_] |= static_cast<std::uint32_t>(code)
                                                << CodedLayout::zero_shift(block);
    }
  }

  CodedLayout layout_;
  ScaleFinder finder_;
  CodeReader codes_;
  Tensor scales_, zeros_;
  int bias_;
  std::int64_t width_;
};

}  // namespace

std::optional<CodedLayout> coded_layout_of(Emitter& emit, const View& matrix) {
  const NarrowConstant& source = *emit.narrow_source(matrix);
  CodedLayout layout{};
  layout.bits = bit_width(matrix.dtype) <= 4 ? 4 : 8;
  layout.depth = matrix.only_axes(1, matrix.rank() - 2).size().value();
  layout.block = longest_block(ScaleFinder(source), matrix, layout.bits);
  if (layout.block == 0) return std::nullopt;
  layout.blocks = (layout.depth + layout.block - 1) / layout.block;

  const Tensor scales = emit.read_constant(*source.scales),
               zeros = emit.read_constant(*source.zeros);
  if (!std::ranges::all_of(scales.as<float>(), [](float scale) { return std::isfinite(scale); })) {
    return std::nullopt;
  }
  const auto middle = static_cast<float>(layout.middle_code());
  for (const float zero : zeros.as<float>()) {
    const float code = zero + static_cast<float>(code_bias(matrix.dtype, layout));
    if (code != std::trunc(code) || code < 0 || code >= 2 * middle) return std::nullopt;
    if (code != middle || emit.options().swappable) layout.has_zeros = 1;
  }
  return layout;
}

View prepare_coded_panels(Emitter& emit, const std::vector<View>& matrices,
                          const CodedLayout& layout) {
  const NarrowConstant& source = *emit.narrow_source(matrices.front());
  std::vector<View> sources = source.parts();
  sources.insert(sources.end(), matrices.begin(), matrices.end());
  const auto pack = [&](Emitter& e, const std::vector<View>& from) {
    return e.constant(Packer(e, source.with_parts(from), layout).pack(matrices));
  };
  return emit.prepare(fmt::format("coded panels in blocks of {}", layout.block), sources, pack);
}

}  // namespace nnc
