// Hands out the pieces of a range to threads, so that one on a slower or busier core does less.
//
// Each part owns a stretch: half of it is one piece, half of the rest the next, and so on. It takes
// those in order, and then the smallest that others have left. The pieces are the same in every
// run, so who takes which changes no result.
#ifndef NNC_KERNELS_TAKE_PIECE_H_
#define NNC_KERNELS_TAKE_PIECE_H_

#include "kernels/tally.h"

namespace nnc::kernels {
namespace {

struct TakePieceArgs {
  Index* tally;
  std::uint8_t* found;
  std::int64_t* piece;  // its first grain, and the one after its last
  Index part, parts;
  Index grains;
  Index pieces;  // in each stretch
  NNC_FIELDS(tally, found, piece, part, parts, grains, pieces)
};

inline void take_piece(const TakePieceArgs& args) {
  // One word counts the pieces that went from the front of a stretch, and those from its back.
  constexpr Index kFromBack = 1 << 16;
  const auto has_more = [&](Index gone) {
    return gone % kFromBack + gone / kFromBack < args.pieces;
  };
  for (Index i = 0; i < args.parts; ++i) {
    const Index owner = (args.part + i) % args.parts;
    Index* const word = args.tally + owner * kTallyWords;
    if (!has_more(__atomic_load_n(word, __ATOMIC_RELAXED))) continue;
    const Index gone = __atomic_fetch_add(word, i == 0 ? 1 : kFromBack, __ATOMIC_RELAXED);
    if (!has_more(gone)) continue;

    const Index number = i == 0 ? gone % kFromBack : args.pieces - 1 - gone / kFromBack;
    const Index end = args.grains * (owner + 1) / args.parts;
    const Index length = end - args.grains * owner / args.parts;
    args.piece[0] = end - (length >> number);
    args.piece[1] = number + 1 == args.pieces ? end : end - (length >> (number + 1));
    *args.found = 1;
    return;
  }
  *args.found = 0;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_TAKE_PIECE_H_
