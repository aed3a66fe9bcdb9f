#include <algorithm>

#include "core/builder/deferred_fold.h"
#include "core/builder/shortcuts.h"
#include "core/ir/folding.h"
#include "core/ir/traits.h"
#include "runtime/program.h"

namespace nnc {
namespace {

// A result this much larger than its inputs is cheaper to make at run time than to store.
constexpr std::int64_t kMaxGrowth = 4;
constexpr std::int64_t kAlwaysFoldedElements = 1 << 18;
// More work than this would hold up the loading of a model.
constexpr std::int64_t kMaxOperations = 1 << 30;
// Enough for the tables of positions that models have.
constexpr std::int64_t kMaxHeldTableBytes = 4 << 20;

// Recurrent ops are left to the passes that choose their form.
bool can_fold(const Op& op) {
  const Conduct conduct = traits_of(op).conduct;
  return !conduct.has_effect && !conduct.varies && !conduct.recurs && op.symbols().empty();
}

// Weights stay narrow. A pass expands what turns out to be something else.
bool is_kept_quantized(const Candidate& candidate) {
  const auto* op = candidate.op.as<Dequantize>();
  return op &&
         (op->packed || (candidate.inputs[0].rank() >= 2 && candidate.builder.options().optimize));
}

bool is_worth_storing(const Candidate& candidate) {
  std::int64_t read = 0;
  for (const Expr& input : candidate.inputs) read += input ? input.constant()->size() : 0;
  Dim written = 0;
  for (const Type& type : candidate.types) written += product(type.shape);
  return written.value() <= std::max(kAlwaysFoldedElements, kMaxGrowth * read);
}

void charge(BuildContext& context, const std::vector<Type>& types) {
  for (const Type& type : types) context.folded_bytes += max_byte_size(type);
  if (context.folded_bytes > context.options.limits.max_fold) {
    over_limit("constant folding makes more than {} bytes; raise the limit with --max-fold",
               context.options.limits.max_fold);
  }
}

// A program keeps only the rows that it takes of a table. Inputs of another length take others, and
// by then the table's file may have been written over.
void hold_table(const Tensor& table, BuildContext& context) {
  if (const Folding* folding = folding_of(table)) return hold_table(*folding->inputs[0], context);
  if (!table.source() || context.held_table_bytes + table.byte_size() > kMaxHeldTableBytes) return;
  context.held_table_bytes += table.byte_size();
  table.data();
}

// Nothing if it would take too long.
std::optional<std::vector<Tensor>> evaluate(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  Fold::Constants constants(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) constants[i] = *inputs[i].constant();
  }
  const Fold fold(op, constants, types);
  const Work work = traits_of(op).work(fold.node());
  if ((work.multiply_adds + work.others).value() > kMaxOperations) return std::nullopt;
  charge(builder.context(), types);
  if (builder.has_samples() && (op.as<Gather>() || op.as<Slice>())) {
    hold_table(*constants[0], builder.context());
  }
  const Options& options = builder.options();
  if (fold.can_wait(options)) return std::vector{fold.deferred(options.limits)};
  return fold.evaluate(options.limits);
}

}  // namespace

std::optional<Exprs> fold(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  const auto has_constant_shape = [](const Type& type) { return is_constant(type.shape); };
  if (types.empty() || !std::ranges::all_of(types, has_constant_shape)) return std::nullopt;

  Exprs results;
  if (std::ranges::all_of(types, [](const Type& type) { return product(type.shape) == 0; })) {
    for (const Type& type : types) {
      results.push_back(builder.constant(Tensor(type.dtype, to_extents(type.shape))));
    }
    return results;
  }

  const auto is_known = [](const Expr& input) { return !input || input.constant(); };
  if (!std::ranges::all_of(inputs, is_known) || !can_fold(op) || !is_worth_storing(candidate) ||
      is_kept_quantized(candidate)) {
    return std::nullopt;
  }
  if (op.as<Reshape>()) {
    return Exprs{builder.constant(inputs[0].constant()->reshaped(to_extents(types[0].shape)))};
  }
  const auto tensors = evaluate(candidate);
  if (!tensors) return std::nullopt;
  for (const Tensor& tensor : *tensors) results.push_back(builder.constant(tensor));
  return results;
}

}  // namespace nnc
