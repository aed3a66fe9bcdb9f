#include "core/lowering/weight_encoding.h"

#include "core/lowering/coded_panels.h"

namespace nnc {

std::string WeightEncoding::kernel_arguments() const {
  if (!is_coded()) return float_type_name(element);
  if (rounds_by_block) return fmt::format("{}, RoundedByBlock", codes.bits);
  return fmt::format("{}, {}", codes.bits, rounds_activations ? "Rounded" : "Exact");
}

Operands WeightEncoding::layout_operands() const {
  return {{"bits", codes.bits},
          {"depth", codes.depth},
          {"block", codes.block},
          {"blocks", codes.blocks},
          {"has_zeros", codes.has_zeros}};
}

// The more rows are staged at once, the less often the weights are read.
Dim WeightEncoding::staged_rows(const Emitter& emit, const Dim& rows) const {
  const bool saves_ram = emit.profile().scarce == kernels::Scarce::ram;
  return max(min(rows, saves_ram ? 2 : kernels::kMostStagedRows), 1);
}

Operands WeightEncoding::product_operands(Emitter& emit, const Dim& rows) const {
  const Dim staged = staged_rows(emit, rows);
  const Shape room{staged + 1, kernels::staged_row_size(codes.depth)};
  return {{"layout", layout_operands()},
          {"staged", emit.allocate(DType::float32, room)},
          {"staged_rows", staged}};
}

WeightEncoding encoding_of(Emitter& emit, const View& b) {
  const NarrowConstant* source = emit.narrow_source(b);
  if (!source || !Emitter::is_constant(b) || b.size() == 0) return {};
  if (!source->scales) return {b.dtype};
  const std::optional<kernels::CodedLayout> layout = coded_layout_of(emit, b);
  if (!layout) return {};
  return {DType::uint32, *layout,
          source->rounds_activations || emit.options().weights == DType::int8};
}

std::string float_type_name(DType stored) {
  if (stored == DType::float32) return "float";
  if (stored == DType::float16) return "F16";
  if (stored == DType::bfloat16) return "BF16";
  internal_error("no kernel reads floats that are stored as {}", stored);
}

}  // namespace nnc
