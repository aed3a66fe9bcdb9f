// The Emitter's copies, and the ways in which it avoids them.
#include <algorithm>

#include "core/lowering/emitter.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/memory/scratch_buffer.h"
#include "core/lowering/sharing.h"

namespace nnc {
namespace {

bool same_layout(const View& a, const View& b) {
  if (element_size(a.dtype) != element_size(b.dtype) || a.shape != b.shape) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

bool is_same(const View& a, const View& b) {
  return share_memory(a, b) && a.address.offset == b.address.offset && a.strides == b.strides;
}

// The kernel moves a plane of the last two loops at a time. Where source and destination are
// contiguous along different loops, those two make the plane, which it transposes in tiles.
void choose_plane(LoopNest& nest) {
  Shape& from = nest.strides[1];
  if (from.size() < 3 || from.back() == 1) return;
  const auto contiguous = std::ranges::find(from, Dim(1)) - from.begin();
  if (contiguous == std::ssize(from)) return;
  for (Shape* list : {&nest.extents, &nest.strides[0], &from}) {
    std::rotate(list->begin() + contiguous, list->begin() + contiguous + 1, list->end() - 1);
  }
}

void call_copy(Emitter& emit, const View& from, const View& to) {
  const View views[] = {to, from};
  LoopNest nest = merge_loops_in_memory_order(views);
  choose_plane(nest);
  if (nest.extents.size() == 1) {
    for (Shape& strides : nest.strides) strides.insert(strides.begin(), 0);
    nest.extents.insert(nest.extents.begin(), 1);
  }
  emit.call(by_element_size("copy", to.dtype), {{"from", from},
                                                {"to", to},
                                                {"rank", nest.extents.size()},
                                                {"extents", nest.extents},
                                                {"from_strides", nest.strides[1]},
                                                {"to_strides", nest.strides[0]}});
}

}  // namespace

ScratchBuffer* Emitter::whole_buffer(const View& view) {
  if (view.address.space != Space::scratch || view.address.offset != 0) return nullptr;
  ScratchBuffer& buffer = buffers_[view.address.index];
  const bool covers = !buffer.is_held && buffer.size == view.size() * element_size(view.dtype) &&
                      view.transposed(view.axis_order()).is_dense();
  return covers ? &buffer : nullptr;
}

void Emitter::add_reuse(const View& source, const View& result, bool is_copy) {
  if (part_) return;  // the plan does not see the order of a part's calls
  const bool starts_input = source.address.space == Space::input && source.address.offset == 0;
  if (!same_layout(source, result) || !(starts_input || whole_buffer(source))) return;
  if (ScratchBuffer* buffer = whole_buffer(result)) {
    buffer->reuses.push_back({source.address, call_count_, is_copy});
  }
}

void Emitter::allow_overlap(const View& source, const View& result, std::int64_t lead) {
  ScratchBuffer* buffer = whole_buffer(result);
  if (buffer && whole_buffer(source)) buffer->trail = {source.address.index, lead};
}

void Emitter::allow_in_place(const View& source, const View& result) {
  add_reuse(source, result, false);
}

void Emitter::copy(const View& from, const View& to) {
  if (to.size() == 0) return;
  if (narrow_source(from)) internal_error("a narrow constant was copied without its meaning");
  share_views(*this, {to, from.broadcast_to(to.shape)}, to.size() * 2 * kElementCost,
              [this](const std::vector<View>& part) { call_copy(*this, part[1], part[0]); });
  add_reuse(from, to, true);
}

View Emitter::copy_of(const View& view) {
  View out = allocate(view.dtype, view.shape);
  copy(view, out);
  return out;
}

void Emitter::copy_together(std::vector<View> values, const std::vector<View>& variables) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto holds_it = [&](const View& variable) { return share_memory(variable, values[i]); };
    if (!is_same(variables[i], values[i]) && std::ranges::any_of(variables, holds_it)) {
      values[i] = copy_of(values[i]);
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_same(variables[i], values[i])) copy(values[i], variables[i]);
  }
}

// In a program that grows, a buffer has no room until its size is known.
bool Emitter::has_room_in_time(const ScratchBuffer& guest, const ScratchBuffer& host) const {
  const auto since = std::span(assigned_).subspan(guest.assignments);
  const auto comes_late = [&](const Symbol& s) { return std::ranges::count(since, s.name) > 0; };
  return !target_.grows || std::ranges::none_of(host.size.symbols(), comes_late);
}

void Emitter::place(const View& from, const View& to) {
  ScratchBuffer* buffer = whole_buffer(from);
  const bool movable = buffer && !buffer->placed_at && !buffer->output &&
                       buffer->block == block_id_ && from.address.index != to.address.index;
  ScratchBuffer& host = buffers_.at(to.address.index);
  if (movable && to.address.offset.is_constant() && same_layout(from, to) &&
      has_room_in_time(*buffer, host)) {
    buffer->placed_at = to.address;
    host.assignments = std::min(host.assignments, buffer->assignments);
  } else {
    copy(from, to);
  }
}

View Emitter::dense(const View& view) {
  if (view.is_dense()) return View::dense(view.dtype, view.address, view.shape);
  return copy_of(view);
}

View Emitter::reshape(const View& view, const Shape& shape) {
  if (std::optional<View> alias = view.reshaped(shape)) return *alias;
  if (narrow_source(view)) return reshape(widened(view), shape);
  return View::dense(view.dtype, dense(view).address, shape);
}

}  // namespace nnc
