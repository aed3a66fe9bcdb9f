#include "core/ops/counted_cache.h"

#include "core/ops/indexing.h"
#include "core/ops/movement.h"

namespace nnc::ops {
namespace {

// Whether all of `condition` is true. If nothing tells, it is `presumed`, and then required.
bool holds_throughout(const Expr& condition, bool presumed, std::string problem) {
  Builder& builder = condition.builder();
  const Expr all = reduce(Fn::Min, flattened(condition), {0});
  if (all.constant() || builder.has_samples()) return builder.decide_integers(all).at(0) != 0;
  if (presumed) builder.require(all, Fault::bad_dimension, std::move(problem));
  return presumed;
}

}  // namespace

CountedCache::CountedCache(const Expr& lengths, const Expr& longest, const Dim& past,
                           const Dim& added, bool is_filled)
    : past_(past), is_filled_(is_filled) {
  Builder& builder = lengths.builder();
  const Expr each = cast(lengths, DType::int64), total = cast(longest, DType::int64);
  const auto totals = [&](const Dim& count) {
    return binary(Fn::Equal, total, builder.dim_scalar(count));
  };
  is_first_step_ = totals(added);
  const Expr fits = total <= builder.dim_scalar(past);
  const char* overflow = "the total length exceeds that of the cache, which is fixed";
  if (is_filled) builder.require(fits, Fault::bad_dimension, overflow);
  is_buffer_ = is_filled || holds_throughout(fits, past.is_constant() && past != 0, overflow);
  if (!is_buffer_) {
    // As a check on sizes, it shows that a mask of that length follows the cache.
    if (const std::optional<Shape> size = builder.known_dims(total)) {
      builder.require_equal(size->at(0), past + added, "the total length");
    } else {
      builder.require(totals(past + added), Fault::bad_dimension,
                      "the total length is not that of the past and the new positions together");
    }
    if (holds_throughout(binary(Fn::Equal, each, total), each.size() == 1,
                         "the sequence is shorter than its cache, which grows")) {
      starts_ = builder.dim_scalar(past);
      return;
    }
  }
  starts_ = select(is_first_step_, scalar_like(each, 0), each - builder.dim_scalar(added));
  partial_lengths_ = each;
  builder.require(both(both(0 < each, each <= total), 0 <= starts_), Fault::bad_index,
                  "a sequence's length is over the total, or leaves out the new positions");
}

Expr CountedCache::extended(const Expr& past, const Expr& added) const {
  if (!past) return added;
  expect_shape(past, {added.dim(0), added.dim(1), past_, added.dim(3)}, "the past");
  if (is_filled_) return past;
  if (!partial_lengths_) return concat({past, added}, 2);
  const Expr is_kept =
      iota_along(past.builder(), past_, 2, 4) < reshape(starts_, {starts_.size(), 1, 1, 1});
  const Expr kept = select(is_kept, past, scalar_like(past, 0));
  return update_rows(pad_axis(kept, 2, 0, is_buffer_ ? 0 : added.dim(2)), added, starts_, 2,
                     /*circular=*/false);
}

}  // namespace nnc::ops
