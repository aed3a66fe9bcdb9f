#include "core/passes/attention/bands.h"

#include <algorithm>
#include <cstring>

namespace nnc::attending {

std::optional<Band> band_of(const Tensor& values) {
  if (values.size() == 0 || values.extents().empty() || values.dtype() == DType::string) {
    return std::nullopt;
  }
  const std::int64_t bytes = element_size(values.dtype());
  const auto scalar_at = [&](std::int64_t i) {
    Tensor scalar(values.dtype(), {});
    std::memcpy(scalar.data(), values.data() + i * bytes, bytes);
    return scalar;
  };
  // Where the elements from `first` on stop being like the one at `model`.
  const auto end_of_run = [&](std::int64_t model, std::int64_t first, std::int64_t last) {
    const std::byte* data = values.data();
    while (first < last && std::memcmp(data + first * bytes, data + model * bytes, bytes) == 0) {
      ++first;
    }
    return first;
  };

  Band band{scalar_at(0)};
  const std::int64_t outside = end_of_run(0, 0, values.size());
  if (outside == values.size()) return band;
  const std::int64_t columns = values.extents().back();
  if (columns == 1 || columns == values.size()) return std::nullopt;  // it is small as it is
  band.outside = scalar_at(outside);

  Extents begins, ends;
  for (std::int64_t row = 0; row < values.size(); row += columns) {
    const std::int64_t begin = end_of_run(outside, row, row + columns);
    const std::int64_t end = end_of_run(0, begin, row + columns);
    if (end_of_run(outside, end, row + columns) != row + columns) return std::nullopt;
    begins.push_back(begin - row);
    ends.push_back(end - row);
  }
  Extents extents = values.extents();
  extents.back() = 1;
  if (std::ranges::max(begins) > 0)
    band.begin = Tensor::from_integers(DType::int64, extents, begins);
  band.end = Tensor::from_integers(DType::int64, extents, ends);
  return band;
}

}  // namespace nnc::attending
