// Looking keys up, and the functions that need the text of strings. All else takes a string as the
// int32 that numbers it.
#include <map>

#include "core/lowering/arithmetic.h"
#include "core/lowering/lowering.h"

namespace nnc {
namespace {

View as_numbers(View view) {
  if (view.dtype == DType::string) view.dtype = DType::int32;
  return view;
}

}  // namespace

void Lowering::visit(const Search&) {
  // The numbers of strings are first known here, so their order is too.
  std::map<std::int64_t, std::int64_t> last_positions;
  for (std::int64_t position = 0;
       const std::int64_t key : emit_.read_constant(as_numbers(input(1))).to_integers()) {
    last_positions[key] = position++;
  }
  Extents keys, positions;
  for (const auto& [key, position] : last_positions) {
    keys.push_back(key);
    positions.push_back(position);
  }
  const auto table = [&](const Extents& values) {
    return emit_.constant(Tensor::from_integers(DType::int64, {std::ssize(values)}, values));
  };
  const View x = emit_.dense(cast_of(emit_, as_numbers(input(0)), DType::int64));
  const View out = allocate_result();
  emit_.call("search", {{"x", x},
                        {"out", out},
                        {"count", out.size()},
                        {"keys", table(keys)},
                        {"values", table(positions)},
                        {"key_count", keys.size()}});
  emit_.allow_in_place(x, out);
  result(out);
}

void Lowering::visit(const Text& op) {
  const View out = allocate_result();
  emit_.call_text(op.function, inputs_from(0), out);
  result(out);
}

}  // namespace nnc
