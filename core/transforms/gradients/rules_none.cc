// The ops that pass no gradient on.
#include <set>

#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

constexpr char kQuantized[] = "8-bit arithmetic has no gradient; use the model's float version";

}  // namespace

// Rounding to 8 bits is piecewise constant too. But it stands for a smooth function, and so a zero
// would mislead.
void Rules::expect_no_disguised_floats(std::size_t input) const {
  std::vector<const Value*> pending{step_.node.inputs[input]};
  std::set<const Value*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!paths_.follows_source(value) || !value->producer || !seen.insert(value).second) continue;
    if (!is_integer(value->type.dtype)) continue;
    const Node& node = *value->producer;
    if (node.op.as<Quantize>() || node.op.as<QuantizeToSpan>() || node.op.as<IntegerMatMul>() ||
        node.op.as<IntegerConv>() || node.op.as<Requantize>()) {
      unsupported("it reads {}, and {}", to_string(node.origins), kQuantized);
    }
    if (node.op.as<ArgReduce>() || node.op.as<TopK>()) continue;
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
}

void Rules::visit(const Dequantize&) {
  if (paths_.follows_source(step_.node.inputs[0])) {
    expect_no_disguised_floats(0);
    unsupported(kQuantized);
  }
  const Expr integers = cast(in(0), DType::float32);
  give(1, arriving() * (in(2) ? integers - in(2) : integers));
  give(2, -arriving() * in(1));
}

void Rules::visit(const QuantizeToSpan&) { unsupported(kQuantized); }
void Rules::visit(const IntegerMatMul&) { unsupported(kQuantized); }
void Rules::visit(const Requantize&) { unsupported(kQuantized); }
void Rules::visit(const IntegerConv&) { unsupported(kQuantized); }
void Rules::visit(const LookUp&) { unsupported(kQuantized); }
void Rules::visit(const FixedFunction&) { unsupported(kQuantized); }
void Rules::visit(const DivideBySum&) { unsupported(kQuantized); }

void Rules::visit(const RegionPool&) { unsupported("pooling over regions has no gradient"); }

void Rules::visit(const Text&) { unsupported("text has no gradient"); }

// None of these makes a float from an input, so no gradient arrives.
void Rules::visit(const Quantize&) {}
void Rules::visit(const ArgReduce&) {}
void Rules::visit(const Pick&) {}
void Rules::visit(const Random&) {}
void Rules::visit(const Search&) {}
void Rules::visit(const Iota&) {}
void Rules::visit(const DimValues&) {}
void Rules::visit(const Measure&) {}
void Rules::visit(const Assert&) {}
void Rules::visit(const AssertFinite&) {}

void Rules::visit(const SmallRecurrent&) {
  internal_error("a layer was fused before its gradient");
}
void Rules::visit(const Attention&) { internal_error("attention was not spelled out"); }
void Rules::visit(const Gradient&) { internal_error("a graph holds two Gradient nodes"); }
void Rules::visit(const Composite& op) {
  internal_error("{} was not expanded", printable(op.name));
}

}  // namespace nnc::gradients
