#include "runtime/arena_layout.h"

#include <algorithm>

#include "runtime/poison.h"

namespace nnc {
namespace {

// No machine has so much, and the sizes of all pieces still add up without overflow.
constexpr std::int64_t kMostBytesOfPiece = std::int64_t{1} << 44;

std::int64_t room_for_piece(std::int64_t bytes) {
  const std::int64_t padded = std::clamp<std::int64_t>(bytes, 1, kMostBytesOfPiece) + kRedZone;
  return (padded + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

ArenaLayout::ArenaLayout(const std::vector<ArenaPiece>& pieces, DimSlots& slots)
    : pieces_(pieces), slots_(slots) {
  placed_.reserve(pieces.size());
  for (const ArenaPiece& piece : pieces) {
    placed_.push_back({slots.declare(piece.start), slots.compile(piece.size)});
    taken_.reserve(piece.rivals.size());
  }
}

ArenaLayout::Need ArenaLayout::place(const FindRoom& step, DimSlots::Values& values) {
  Need need;
  for (int number = step.first; number < step.first + step.count; ++number) {
    Placed& piece = placed_[number];
    const std::int64_t size = room_for_piece(piece.size(values));
    if (number >= settled_ || size != piece.span.size) {
      piece.span = {lowest_start(pieces_[number], size), size};
      slots_.set(values, piece.start_slot, piece.span.offset);
      settled_ = number + 1;
    }
    need.bytes = std::max(need.bytes, piece.span.offset + size);
  }
  for (const int number : step.survivors) {
    need.kept = std::max(need.kept, placed_[number].span.offset + placed_[number].span.size);
  }
  return need;
}

std::int64_t ArenaLayout::lowest_start(const ArenaPiece& piece, std::int64_t size) {
  taken_.clear();
  for (const int rival : piece.rivals) taken_.push_back(placed_[rival].span);
  std::ranges::sort(taken_, {}, &Span::offset);
  std::int64_t start = 0;
  for (const Span& span : taken_) {
    if (span.offset >= start + size) break;
    start = std::max(start, span.offset + span.size);
  }
  return start;
}

}  // namespace nnc
