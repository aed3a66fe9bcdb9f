// softmax(query * key' + bias) * value, a tile at a time, so that no matrix of scores exists.
#ifndef NNC_KERNELS_ATTENTION_H_
#define NNC_KERNELS_ATTENTION_H_

#include "kernels/attention_blocks.h"

namespace nnc::kernels {
namespace {
namespace attending {

// The largest of zero and a matrix's elements, or their magnitudes. NaN if one is NaN.
NNC_NOINLINE inline float ceiling_of(Matrix<const float> m, Index rows, Index columns,
                                     bool of_magnitudes) {
  if (m.column != 1) {
    const Index other = rows;
    m = m.transposed(), rows = columns, columns = other;
  }
  if (m.row == 0) rows = lesser(rows, 1);
  Vec most{};
  IntVec has_nan{};
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; c += kLanes) {
      const Vec x = load_strided(m.at(r, c), m.column, columns - c);
      most = at_least(most, of_magnitudes ? abs(x) : x);
      has_nan |= x != x;  // NOLINT(misc-redundant-expression)
    }
  }
  float largest = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (has_nan[lane]) return __builtin_nanf("");
    if (most[lane] > largest) largest = most[lane];
  }
  return largest;
}

// Takes the blocks of one head through its keys.
//
// A block skips the keys beyond its queries' bounds if that provably changes nothing. It would, if
// one held a NaN, or if a query sees nothing and so spreads its weight over the hidden keys.
class BlockedHead {
 public:
  BlockedHead(const AttentionArgs& args, Index number)
      : args_(args), head_(args, number), keys_(head_.present_keys(args)) {}

  void attend(Index first, Index count) {
    Block block(args_, head_, first, count);
    pass(block, first, count);
    if (args_.rounding.is_needed()) {
      block.start_second_pass();
      pass(block, first, count);
    }
    block.finish(keys_);
  }

 private:
  NNC_NOINLINE void pass(Block& block, Index first, Index count) {
    Span reach = block.reach().overlap(keys_);
    if (reach.end <= reach.begin || keys_.end - keys_.begin <= kRunKeys) reach = keys_;
    block.meet(reach);
    const Span beyond[] = {{keys_.begin, reach.begin}, {reach.end, keys_.end}};
    for (const Span& keys : beyond) {
      if (keys.end <= keys.begin) continue;
      if (!block.outweighs_hidden(largest_feature(), largest_bias(first, count, keys))) {
        block.meet(keys);
      }
    }
  }

  // Of the keys. It is NaN unless they and the values are finite.
  float largest_feature() {
    if (!(largest_feature_ < 0)) return largest_feature_;
    float largest = 0, poison = 0;
    for (Index j = keys_.begin; j < keys_.end; j += kRunKeys) {
      const Run run = head_.run(args_, j, keys_.end);
      const float here = ceiling_of(run.key, run.count, args_.depth, true);
      poison += 0 * here + 0 * ceiling_of(run.value, run.count, args_.value_depth, true);
      if (here > largest) largest = here;
    }
    return largest_feature_ = largest + poison;
  }

  float largest_bias(Index first, Index count, const Span& keys) const {
    if (!head_.bias.data) return 0;
    return ceiling_of(head_.bias.from(first, keys.begin), count, keys.end - keys.begin, false);
  }

  const AttentionArgs& args_;
  const Head head_;
  const Span keys_;
  float largest_feature_ = -1;  // until it is needed
};

// This call's part of so many pieces of work.
NNC_INLINE Span share_of(const AttentionArgs& args, Index pieces) {
  if (args.shares == args.all_shares) return {0, pieces};
  const auto edge = [&](std::int64_t share) {
    return static_cast<Index>(share * pieces / args.all_shares);
  };
  return {edge(args.first_share), edge(args.first_share + args.shares)};
}

NNC_NOINLINE inline void attend_by_blocks(const AttentionArgs& args, Index heads) {
  const Index vectors = (args.queries + kLanes - 1) / kLanes;
  const Index blocks = (vectors + kBlockVectors - 1) / kBlockVectors;
  // Blocks differ by at most a vector, since a thin one is slow.
  const auto edge = [&](Index block) {
    const Index wide = lesser(block, vectors % blocks);
    return lesser((block * (vectors / blocks) + wide) * kLanes, args.queries);
  };
  const Span share = share_of(args, heads * blocks);
  for (Index piece = share.begin; piece < share.end;) {
    BlockedHead head(args, piece / blocks);
    do {
      // From both ends in turn, so that threads get equal parts of a causal triangle.
      const Index turn = piece % blocks;
      const Index block = turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2;
      head.attend(edge(block), edge(block + 1) - edge(block));
    } while (++piece < share.end && piece % blocks != 0);
  }
}

}  // namespace attending

inline void attention(const AttentionArgs& args) {
  Index heads = 1;
  for (Index loop = 0; loop < args.rank; ++loop) heads *= args.extents[loop];
  if (heads == 0 || args.queries == 0) return;
  if (args.scratch && 2 * args.queries > kLanes) return attending::attend_by_blocks(args, heads);
  const Index group = args.extents[args.rank - 1];
  const attending::Span share = attending::share_of(args, heads / group);
  for (Index i = share.begin; i < share.end; ++i) attending::attend_by_rows(args, i * group);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ATTENTION_H_
