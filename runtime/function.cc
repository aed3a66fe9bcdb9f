#include "runtime/function.h"

#include <algorithm>
#include <array>

namespace nnc {
namespace {

enum class Types { Floats, Integers, Numbers, Bools, Any };

struct FunctionRow {
  std::string_view name;
  Types types;
};

#define NNC_FUNCTION_ROW(name, types) {#name, Types::types},
constexpr FunctionRow kFunctionRows[] = {NNC_FUNCTIONS(NNC_FUNCTION_ROW)};

const FunctionRow& row(Fn fn) { return kFunctionRows[static_cast<int>(fn)]; }

}  // namespace

bool accepts(Fn fn, DType dtype) {
  if (dtype == DType::string) return fn == Fn::Identity || fn == Fn::Equal;
  switch (row(fn).types) {
    case Types::Floats: return is_float(dtype);
    case Types::Integers: return is_integer(dtype);
    case Types::Numbers: return dtype != DType::boolean;
    case Types::Bools: return dtype == DType::boolean;
    case Types::Any: break;
  }
  return true;
}

bool is_comparison(Fn fn) {
#define NNC_FUNCTION(name, types) Fn::name,
  return std::ranges::count(std::array{NNC_COMPARISONS(NNC_FUNCTION)}, fn) > 0;
}

std::string kernels::to_string(Fn fn) { return std::string(row(fn).name); }

std::string kernels::to_string(const Activation& activation) {
  const auto& [fn, alpha, beta] = activation;
  if (beta != 0) return fmt::format("{}({}, {})", fn, alpha, beta);
  if (alpha != 0) return fmt::format("{}({})", fn, alpha);
  return to_string(fn);
}

}  // namespace nnc
