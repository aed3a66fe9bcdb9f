#include "interpreter/growing_stores.h"

#include <algorithm>

#include "runtime/capacity.h"

namespace nnc {
namespace {

bool has_type(const Tensor& tensor, const Type& type) {
  const auto same = [](const Dim& dim, std::int64_t extent) { return dim == extent; };
  return tensor.data() && tensor.dtype() == type.dtype &&
         std::ranges::equal(type.shape, tensor.extents(), same);
}

void reserve_for(const Type& type, Tensor& tensor) {
  if (!has_type(tensor, type)) tensor = reserve_pages(type.dtype, to_extents(type.shape));
}

std::int64_t next_length(const Growth& growth, const std::vector<Data>& results) {
  return results[growth.length.output].tensor().as<std::int64_t>()[0];
}

Extents with_length(Extents extents, int axis, std::int64_t length) {
  extents[axis] = length;
  return extents;
}

}  // namespace

void GrowingStores::Store::start_from(const Tensor& source, std::int64_t count, const Type& type) {
  reserve_for(type, staged);
  copy_positions(source, staged, axis, count);
  length_at_start = count;
  is_staged = true;
}

void GrowingStores::Store::start_from_carried(const Type& type) {
  if (length == 0) reserve_for(type, carried);
  if (!has_type(carried, type)) {
    invalid("the carried state {} is {}{}, but these inputs need {}{}; reset it first", quote(name),
            type.dtype, to_string(with_length(carried.extents(), axis, length)), type.dtype,
            to_string(with_length(to_extents(type.shape), axis, length)));
  }
  length_at_start = length;
  is_staged = false;
}

void GrowingStores::bind(const Program& program, const Feeds& feeds, bool keeps_old,
                         std::span<const void*> inputs, std::span<void*> outputs) {
  const Signature& signature = program.signature;
  for (std::size_t i = stores_.size(); i < signature.growths.size(); ++i) {
    const Growth& growth = signature.growths[i];
    stores_.push_back({signature.inputs[growth.tensor.input].name, growth.axis});
  }
  for (const Growth& growth : signature.growths) {
    inputs[signature.inputs[growth.length.input].first] = nullptr;
  }
  for (std::size_t i = 0; i < signature.growths.size(); ++i) {
    const Growth& growth = signature.growths[i];
    const int input = signature.inputs[growth.tensor.input].first;
    const Type& type = program.inputs[input];
    Store& store = stores_[i];
    if (const auto feed = feeds.find(store.name); feed != feeds.end()) {
      const Tensor& given = feed->second.tensor();
      store.start_from(given, given.extents()[store.axis], type);
    } else {
      store.start_from_carried(type);
      if (keeps_old && !growth.appends) store.start_from(store.carried, store.length, type);
    }
    inputs[input] = outputs[signature.outputs[growth.tensor.output].first] = store.in_use().data();

    const void*& shared = inputs[signature.inputs[growth.length.input].first];
    if (!shared) shared = &store.length_at_start;
    const std::int64_t others = *static_cast<const std::int64_t*>(shared);
    if (others == store.length_at_start) continue;
    invalid("the state {} has {} positions along {}, but the state before it has {}; give them all",
            quote(store.name), store.length_at_start, quote(growth.symbol.name), others);
  }
}

void GrowingStores::commit(const Program& program, const std::vector<Data>& results) {
  for (std::size_t i = 0; i < program.signature.growths.size(); ++i) {
    Store& store = stores_[i];
    if (std::exchange(store.is_staged, false)) std::swap(store.carried, store.staged);
    store.length =
        holds_lengths_ ? store.length_at_start : next_length(program.signature.growths[i], results);
  }
}

void GrowingStores::read(const Program& program, const Growth& growth,
                         const std::vector<Data>& results, Data& dense) {
  const Tensor& stored = stores_[&growth - program.signature.growths.data()].in_use();
  if (dense.tensors.empty()) dense = reserve_pages(stored.dtype(), stored.extents());
  const std::int64_t length = next_length(growth, results);
  extents_ = stored.extents();
  extents_[growth.axis] = length;
  dense.tensors[0].resize_within(extents_);
  copy_positions(stored, dense.tensors[0], growth.axis, length);
}

void GrowingStores::add_to(Feeds& feeds) const {
  for (const Store& store : stores_) {
    if (store.length == 0 || feeds.contains(store.name)) continue;
    Tensor dense(store.carried.dtype(),
                 with_length(store.carried.extents(), store.axis, store.length));
    copy_positions(store.carried, dense, store.axis, store.length);
    feeds[store.name] = std::move(dense);
  }
}

void GrowingStores::reset() {
  for (Store& store : stores_) store.length = 0;
}

}  // namespace nnc
