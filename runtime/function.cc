#include "runtime/function.h"

namespace nnc {
namespace {

enum class Types { Floats, Integers, Numbers, Bools, Any };
enum class Arity { unary, binary, comparison };

struct FunctionRow {
  Fn fn;
  std::string_view name;
  Types types;
  Arity arity;
};

// clang-format off
constexpr FunctionRow kFunctionRows[] = {
#define NNC_UNARY(name, types) {Fn::name, #name, Types::types, Arity::unary},
#define NNC_BINARY(name, types) {Fn::name, #name, Types::types, Arity::binary},
#define NNC_COMPARISON(name, types) {Fn::name, #name, Types::types, Arity::comparison},
    NNC_UNARY_FUNCTIONS(NNC_UNARY)
    NNC_BINARY_FUNCTIONS(NNC_BINARY)
    NNC_COMPARISONS(NNC_COMPARISON)
    NNC_BINARY(Mean, Numbers)
};
// clang-format on

const FunctionRow& row(Fn fn) { return kFunctionRows[static_cast<int>(fn)]; }

}  // namespace

std::optional<Fn> parse_function(std::string_view name) {
  for (const FunctionRow& candidate : kFunctionRows) {
    if (candidate.name == name) return candidate.fn;
  }
  return std::nullopt;
}

bool accepts(Fn fn, DType dtype) {
  switch (row(fn).types) {
    case Types::Floats: return is_float(dtype);
    case Types::Integers: return is_integer(dtype);
    case Types::Numbers: return dtype != DType::boolean;
    case Types::Bools: return dtype == DType::boolean;
    case Types::Any: break;
  }
  return true;
}

bool is_unary(Fn fn) { return row(fn).arity == Arity::unary; }
bool is_comparison(Fn fn) { return row(fn).arity == Arity::comparison; }

std::string kernels::to_string(Fn fn) { return std::string(row(fn).name); }

std::string kernels::to_string(const Activation& activation) {
  const auto& [fn, alpha, beta] = activation;
  if (beta != 0) return fmt::format("{}({}, {})", fn, alpha, beta);
  if (alpha != 0) return fmt::format("{}({})", fn, alpha);
  return to_string(fn);
}

}  // namespace nnc
