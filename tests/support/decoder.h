// A model with a cache that grows, whose results are easy to work out by hand.
#pragma once

namespace nnc::test {

// Each token adds the rows [t, 10 t] to the keys of two heads, and their negatives to the values.
// `total` sums the keys of the positions that the mask lets through. Tokens past 7 fail the run,
// after both have been appended.
inline constexpr const char* kDecoder = R"(
  decoder (float[B, n] tokens, float[B, T] mask, float[B, 2, P, 1] "past.key",
           float[B, 2, P, 1] "past.value")
      => (float[B] total, float[] "present.key", float[] "present.value")
      <float[1, 2, 1, 1] heads = {1, 10}, int64[2] odd = {1, 3}, int64[3] inner = {1, 2, 3},
       float[8] table = {0, 0, 0, 0, 0, 0, 0, 0}> {
    rows = Unsqueeze(tokens, odd)
    key = Mul(rows, heads)
    value = Neg(key)
    "present.key" = Concat<axis = 2>("past.key", key)
    "present.value" = Concat<axis = 2>("past.value", value)
    gate = Unsqueeze(mask, odd)
    seen = Mul("present.key", gate)
    sum = ReduceSum<keepdims = 0>(seen, inner)
    indices = Cast<to = 7>(tokens)
    entries = Gather(table, indices)
    zero = ReduceSum<keepdims = 0>(entries)
    total = Add(sum, zero)
  })";

}  // namespace nnc::test
