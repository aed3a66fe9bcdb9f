#include "interpreter/matching.h"

#include <algorithm>

namespace nnc {
namespace {

// Whether a dense tensor can be the state that has this type at its capacity.
bool fits_capacity(const Tensor& tensor, const Type& stored, int axis) {
  const Extents& extents = tensor.extents();
  if (extents.size() != stored.shape.size()) return false;
  for (int i = 0; i < std::ssize(extents); ++i) {
    const std::int64_t room = stored.shape[i].value();
    if (i == axis ? extents[i] > room : extents[i] != room) return false;
  }
  return true;
}

}  // namespace

bool matches(const Program& program, const Feeds& feeds, Extents& dims) {
  dims.assign(program.symbols.size(), -1);
  const auto fits = [&](const Dim& dim, std::int64_t extent) {
    if (dim.is_constant()) return dim.value() == extent;
    auto symbol = program.symbols.end();
    const std::int64_t needed = extent - dim.evaluate([&](const Symbol& own) {
      symbol = std::ranges::find(program.symbols, own.name, &Symbol::name);
      return 0;
    });
    std::int64_t& value = dims[symbol - program.symbols.begin()];
    if (value < 0) value = needed;
    return value == needed && symbol->range.contains(needed);
  };

  std::size_t used = 0;
  for (int number = 0; const Port& port : program.signature.inputs) {
    const auto feed = feeds.find(port.name);
    const Growth* growth =
        feed == feeds.end() ? nullptr : program.signature.growth_of_input(number);
    const bool may_be_absent = program.signature.is_state_input(number++) ||
                               port.structure == Structure::none || port.default_value;
    if (feed == feeds.end() && may_be_absent) continue;
    if (feed == feeds.end() || feed->second.structure != port.structure ||
        std::ssize(feed->second.tensors) != port.count) {
      return false;
    }
    ++used;
    for (int index = port.first; const Tensor& tensor : feed->second.tensors) {
      const Type& type = program.inputs[index++];
      const bool is_taken = growth ? fits_capacity(tensor, type, growth->axis)
                                   : std::ranges::equal(type.shape, tensor.extents(), fits);
      if (type.dtype != tensor.dtype() || !is_taken) return false;
    }
  }
  return used == feeds.size();
}

}  // namespace nnc
