// Conversions between element types.
#include "core/ir/weights.h"
#include "core/ops/basics.h"
#include "core/ops/strings.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Cast read_rounding(NodeReader& node) {
  using enum Cast::Rounding;
  return {.saturate = node.flag("saturate", true),
          .rounding = node.choice<Cast::Rounding>(
              "round_mode", {{"up", up}, {"down", down}, {"nearest", nearest}})};
}

Expr convert(const Expr& x, DType to, Cast op) {
  if (x.dtype() == to && !is_half(to)) return x;
  if (!op.bitwise && to == DType::string) return ops::format_numbers(x);
  if (!op.bitwise && x.dtype() == DType::string) return convert(ops::parse_numbers(x, to), to, op);
  op.to = to;
  if (to != DType::float8e8m0) op.rounding = Cast::Rounding::nearest;
  return ops::stated_cast(x, op);
}

Translation import_cast(NodeReader& node) {
  return call(convert, to_dtype(node.integer("to")), read_rounding(node));
}

Translation import_cast_like(NodeReader& node) {
  const Cast op = read_rounding(node);
  return [=](const Exprs& in) { return convert(in[0], in[1].dtype(), op); };
}

Translation import_bit_cast(NodeReader& node) {
  const DType to = to_dtype(node.integer("to"));
  return [=](const Exprs& in) {
    if (bit_width(in[0].dtype()) != bit_width(to)) {
      invalid("{} and {} differ in size", in[0].dtype(), to);
    }
    return convert(in[0], to, {.bitwise = true});
  };
}

constexpr std::string_view kCastLimits = "not to or from strings in generated code";

constexpr Operator kConversionOperators[] = {
    {"BitCast", 26, {1, 1}, 1, import_bit_cast},
    {"Cast", 6, {1, 1}, 1, import_cast, kCastLimits},
    {"CastLike", 15, {2, 2}, 1, import_cast_like, kCastLimits},
};

}  // namespace

OperatorTable conversion_operators() { return kConversionOperators; }

}  // namespace nnc::importer
