#include "core/lowering/exact_halves.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/ir/folding.h"
#include "core/ir/ops.h"

namespace nnc {
namespace {

const Value* before_views(const Value* value) {
  while (made_by<Reshape>(value) || made_by<Transpose>(value) || made_by<Expand>(value)) {
    value = value->producer->inputs[0];
  }
  return value;
}

// Sums over blocks of a fixed size, which compilers turn into vectors.
template <class Loss>
bool loses_nothing(std::span<const std::uint32_t> floats, const Loss& loss) {
  constexpr std::size_t kBlock = 256;
  for (; floats.size() >= kBlock; floats = floats.subspan(kBlock)) {
    std::uint32_t lost = 0;
    for (std::size_t i = 0; i < kBlock; ++i) lost |= loss(floats[i]);
    if (lost != 0) return false;
  }
  return std::ranges::none_of(floats, loss);
}

// A file is read a slab at a time, and most weights that do not fit show that in the first.
template <class Loss>
bool all_fit(const Tensor& weights, std::string_view question, const Loss& loss) {
  const auto fits = [&](const Tensor& part) {
    const Tensor bytes = part.loaded();
    const Extents count{bytes.byte_size() / element_size(DType::uint32)};
    const Tensor words = Tensor::borrow(DType::uint32, count, bytes.data());
    return loses_nothing(words.as<std::uint32_t>(), loss);
  };
  const TensorSource* source = weights.source();
  if (!source) return fits(weights);
  return source->remembered(question, [&] {
    constexpr std::int64_t kFirstBytes = 1 << 10, kSlabBytes = 256 << 10;
    for (std::int64_t start = 0, size = 0; start < weights.byte_size(); start += size) {
      size = std::min(start == 0 ? kFirstBytes : kSlabBytes, weights.byte_size() - start);
      const std::optional<Tensor> slab = source->part(start, size);
      if (!slab || !fits(*slab)) return false;
    }
    return true;
  });
}

constexpr auto kLossInBfloat16 = [](std::uint32_t bits) { return bits & 0xffffU; };

// A float16 has ten bits of mantissa, and is a multiple of 2^-24, as are the floats from 0.5 to 1.
constexpr auto kLossInFloat16 = [](std::uint32_t bits) {
  constexpr float kLargest = 65504;
  const float size = std::abs(std::bit_cast<float>(bits));
  return (bits & 0x1fffU) | static_cast<std::uint32_t>(!(size <= kLargest)) |
         static_cast<std::uint32_t>((size + 0.5F) - 0.5F != size);
};

}  // namespace

bool is_decoder(const std::vector<const Node*>& nodes, const std::vector<Value*>& outputs) {
  std::set<const Value*> handed_on;
  for (const Value* output : outputs) handed_on.insert(before_views(output));
  return std::ranges::any_of(nodes, [&](const Node* node) {
    return node->op.as<Attention>() &&
           handed_on.contains(before_views(node->inputs[Attention::kValue]));
  });
}

DType exact_type_of(const Tensor& weights, const Target& target) {
  constexpr std::int64_t kFewestWeights = 1 << 16;
  // A parameter file holds what its options ask for, and generated code may run anywhere.
  const bool is_generated = &target.kernels == &KernelSet::portable();
  const Tensor stored = StoredForm(weights).tensor;
  if (is_generated || stored.dtype() != DType::float32 || stored.size() < kFewestWeights) {
    return weights.dtype();
  }
  if (all_fit(stored, "fits bfloat16", kLossInBfloat16)) return DType::bfloat16;
  const bool widens_float16 = target.kernels.isa() != "baseline";
  if (widens_float16 && all_fit(stored, "fits float16", kLossInFloat16)) return DType::float16;
  return DType::float32;
}

}  // namespace nnc
