#include "runtime/dtype.h"

#include <cmath>

namespace nnc {
namespace {

struct Row {
  std::string_view name;
  Category category;
  int bits;
  std::string_view storage;
};

constexpr Row kRows[] = {
#define NNC_ROW(name, category, bits, storage) {#name, Category::category, bits, #storage},
    NNC_DTYPES(NNC_ROW)
#undef NNC_ROW
};

const Row& row(DType dtype) { return kRows[static_cast<int>(dtype)]; }

}  // namespace

Category category(DType dtype) { return row(dtype).category; }
int bit_width(DType dtype) { return row(dtype).bits; }
std::int64_t element_size(DType dtype) { return (row(dtype).bits + 7) / 8; }
std::string_view storage_type(DType dtype) { return row(dtype).storage; }

double lowest_value(DType dtype) {
  if (is_float(dtype)) return -HUGE_VAL;
  return category(dtype) == Category::signed_integer ? -std::ldexp(1, bit_width(dtype) - 1) : 0;
}

std::string to_string(DType dtype) {
  return std::string(dtype == DType::boolean ? "bool" : row(dtype).name);
}

}  // namespace nnc
