#include "core/builder/deferred_fold.h"

#include <algorithm>

#include "core/ir/folding.h"
#include "core/ir/traits.h"
#include "core/ir/weights.h"
#include "core/lowering/lowering.h"
#include "runtime/executor.h"

namespace nnc {
namespace {

// A fold is deferred from these sizes on.
constexpr std::int64_t kFewestWidenedBytes = 4 << 10;
constexpr std::int64_t kFewestMovedBytes = 16 << 10;  // or computed from a deferred tensor
constexpr std::int64_t kFewestComputedBytes = 1 << 20;
// Each reading repeats them all.
constexpr std::size_t kMostDeferredFolds = 32;

// Whether it is quick, and nothing goes wrong in it but a division of integers.
bool only_copies(const Op& op) {
  const Traits traits = traits_of(op);
  return (traits.role == Role::movement || op.as<Cast>() || op.as<Elementwise>()) &&
         !traits.conduct.can_fail;
}

class DeferredFold final : public Folding {
 public:
  DeferredFold(const Op& op, const Fold::Constants& inputs, const Type& type, const Limits& limits)
      : Folding(op, inputs, type), limits_(limits) {}

  Tensor read() const override { return Fold(op, inputs, {result}).evaluate(limits_).front(); }

 private:
  Limits limits_;
};

}  // namespace

Fold::Fold(const Op& op, const Constants& inputs, const std::vector<Type>& types)
    : inputs_(inputs), joins_folds_(only_copies(op)) {
  add_node(op, values_of(inputs), types);
}

const Node& Fold::add_node(const Op& op, std::vector<Value*> inputs,
                           const std::vector<Type>& types) {
  Node& node = nodes_.emplace_back(Node{op, std::move(inputs), {}, {}});
  for (const Type& type : types) {
    node.outputs.push_back(&values_.emplace_back(Value{.type = type, .uses = 1}));
  }
  return node;
}

std::vector<Value*> Fold::values_of(const Constants& inputs) {
  std::vector<Value*> values(inputs.size());
  std::ranges::transform(inputs, values.begin(), [&](const std::optional<Tensor>& input) {
    return input ? value_of(*input) : nullptr;
  });
  return values;
}

Value* Fold::value_of(const Tensor& constant) {
  const Type type = type_of(constant);
  const Folding* folding = folding_of(constant);
  if (!folding || !joins_folds_)
    return &values_.emplace_back(Value{.type = type, .constant = constant});
  Value*& folded = folded_[folding];
  if (!folded)
    folded = add_node(folding->op, values_of(folding->inputs), {folding->result}).outputs[0];
  return folded->type == type ? folded : add_node(Reshape{type.shape}, {folded}, {type}).outputs[0];
}

std::vector<Tensor> Fold::evaluate(const Limits& limits) const {
  std::vector<const Node*> nodes(nodes_.size());
  std::ranges::transform(nodes_, nodes.begin(), [](const Node& node) { return &node; });
  // The defaults keep folding in full precision, and off OpenBLAS, which `core` does not have.
  const Options options{.limits = limits};
  return execute(lower(nodes, {}, node().outputs, {KernelSet::portable(), options}), {});
}

bool Fold::can_wait(const Options& options) const {
  const Op& op = node().op;
  const Type& type = node().outputs[0]->type;
  const bool moves = traits_of(op).role == Role::movement;
  if (!only_copies(op) || divides_integers(node()) || type.dtype == DType::string ||
      nodes_.size() > kMostDeferredFolds) {
    return false;
  }
  // Quantizing reads each weight, and what is computed from it, many times.
  if (options.weights == DType::int8 || options.ranges) return false;
  if (op.as<Cast>() && is_half(inputs_[0]->dtype()) && type.dtype == DType::float32) {
    return max_byte_size(type) >= kFewestWidenedBytes;
  }
  const auto is_deferred = [](const std::optional<Tensor>& x) { return x && x->source(); };
  const bool is_copy = moves || std::ranges::any_of(inputs_, is_deferred);
  return max_byte_size(type) >= (is_copy ? kFewestMovedBytes : kFewestComputedBytes);
}

Tensor Fold::deferred(const Limits& limits) const {
  const Type& type = node().outputs[0]->type;
  return Tensor::deferred(type.dtype, to_extents(type.shape),
                          std::make_shared<const DeferredFold>(node().op, inputs_, type, limits));
}

}  // namespace nnc
