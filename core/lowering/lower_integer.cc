// Lowers the elementwise ops of integer-only arithmetic. Their kernels take flat arrays.
#include "core/lowering/integer_epilogue.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/micro_product.h"
#include "core/lowering/sharing.h"

namespace nnc {
namespace {

// `view` as one axis, in the order in which `out` is stored.
View flat_like(Emitter& emit, const View& view, const View& out) {
  const View dense = emit.dense(view.broadcast_to(out.shape).transposed(out.axis_order()));
  return View::dense(dense.dtype, dense.address, {dense.size()});
}

// Calls `kernel` with `out`, `count` and the fields that `rest` makes of the operands' parts.
void emit_flat(Emitter& emit, std::string_view kernel, const std::vector<View>& operands,
               const View& out, const std::function<Operands(const std::vector<View>&)>& rest) {
  std::vector<View> views{flat_like(emit, out, out)};
  for (const View& operand : operands) views.push_back(flat_like(emit, operand, out));
  share_views(emit, views, out.size() * kElementCost * std::ssize(views), [&](const auto& part) {
    emit.call(kernel, Operands{{"out", part[0]}, {"count", part[0].size()}} +
                          rest({part.begin() + 1, part.end()}));
  });
  for (const View& operand : std::span(views).subspan(1)) emit.allow_in_place(operand, views[0]);
}

Operands term_operands(const ScaledTerm& term, const View& values) {
  const bool is_plain = term.headroom == 0 && term.multiplier == Multiplier{};
  return {{"values", values},
          {"bytes", element_size(values.dtype)},
          {"is_signed", values.dtype != DType::uint8},
          {"zero", as_weight(term.zero)},
          {"is_scaled", as_weight(!is_plain)},
          {"headroom", term.headroom},
          {"mantissa", as_weight(term.multiplier.mantissa)},
          {"shift", as_weight(term.multiplier.shift)}};
}

}  // namespace

void Lowering::visit(const Requantize& op) {
  const View out = allocate_like(emit_, result_type(), inputs_from(0));
  const char* kernel = has_micro_kernels(emit_) ? "requantize_in_passes" : "requantize";
  emit_flat(emit_, kernel, inputs_from(0), out, [&](const std::vector<View>& in) -> Operands {
    return {{"a", term_operands(op.a, in.front())},
            {"b", term_operands(op.b, in.back())},
            {"function", op.function},
            {"mantissa", as_weight(op.multiplier.mantissa)},
            {"shift", as_weight(op.multiplier.shift)},
            {"narrowing", narrowing_operands(op.narrowing)}};
  });
  result(out);
}

void Lowering::visit(const LookUp&) {
  const View table = emit_.dense(input(1));
  const View out = allocate_like(emit_, result_type(), {input(0)});
  emit_flat(emit_,
            is_byte(input(0).dtype) ? by_element_size("look_up", out.dtype) : "look_up_between",
            {input(0)}, out, [&](const std::vector<View>& in) -> Operands {
              return {{"x", in[0]}, {"table", table}};
            });
  result(out);
}

void Lowering::visit(const FixedFunction& op) {
  const View out = allocate_like(emit_, result_type(), {input(0)});
  emit_flat(emit_, "fixed_function", {input(0)}, out, [&](const std::vector<View>& in) -> Operands {
    return {{"x", in[0]}, {"function", op.function}, {"integer_bits", op.integer_bits}};
  });
  result(out);
}

void Lowering::visit(const DivideBySum& op) {
  const View out = allocate_result();
  std::optional<View> reciprocals = optional_input(1);
  if (reciprocals) reciprocals = emit_.dense(*reciprocals);
  emit_.call(fmt::format("divide_by_sum<{}, std::uint{}_t>", storage_type(input(0).dtype),
                         bit_width(op.to)),
             {{"fractions", emit_.dense(input(0))},
              {"reciprocals", reciprocals},
              {"out", out},
              {"rows", product(std::span(out.shape).first(out.rank() - 1))},
              {"columns", out.shape.back()},
              {"bits", op.bits},
              {"zero", op.zero}});
  result(out);
}

}  // namespace nnc
