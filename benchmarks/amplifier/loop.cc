// The peer: an amplifier's model as its author would write it, in loops of fixed sizes. The build
// defines GATES, HIDDEN and the function's name, LOOP.
#include <algorithm>
#include <cstring>

#ifndef LOOP
#define GATES 4
#define HIDDEN 16
#define LOOP plain
#endif

namespace {

constexpr int kHidden = HIDDEN, kColumns = GATES * HIDDEN;

// As accurate as float32 allows, and a compiler vectorizes it.
inline float squash(float x) {
  x = std::min(std::max(x, -8.7F), 8.7F);
  const float s = x * x;
  const float p = 0.134032145F + s * (0.00352193858F + s * (2.10437593e-5F + s * 1.39620795e-8F));
  const float q = 0.467365384F + s * (0.025977226F + s * (0.000332875672F + s * 8.02389366e-7F));
  return x * (1 + s * p) / (1 + s * q);
}

inline float gate(float x) { return 0.5F + 0.5F * squash(0.5F * x); }

// In the order of weights.bin.
alignas(64) struct {
  float recurrent[kHidden][kColumns], input[kColumns], bias[kColumns], recurrent_bias[kColumns];
  float head[kHidden], head_bias;
} weights;

alignas(64) float h[kHidden], c[kHidden];

inline float step(float x) {
  alignas(64) float in[kColumns], sums[kColumns];
  for (int j = 0; j < kColumns; ++j) {
    in[j] = weights.bias[j] + weights.input[j] * x;
    sums[j] = weights.recurrent_bias[j] + (GATES == 4 ? in[j] : 0);
  }
  for (int k = 0; k < kHidden; ++k) {
    for (int j = 0; j < kColumns; ++j) sums[j] += h[k] * weights.recurrent[k][j];
  }
  for (int j = 0; j < kHidden; ++j) {
#if GATES == 4
    c[j] = gate(sums[2 * kHidden + j]) * c[j] + gate(sums[j]) * squash(sums[3 * kHidden + j]);
    h[j] = gate(sums[kHidden + j]) * squash(c[j]);
#else
    const float reset = gate(in[kHidden + j] + sums[kHidden + j]);
    const float candidate = squash(in[2 * kHidden + j] + reset * sums[2 * kHidden + j]);
    h[j] = candidate + gate(in[j] + sums[j]) * (h[j] - candidate);
#endif
  }
  float y = weights.head_bias + x;
  for (int j = 0; j < kHidden; ++j) y += weights.head[j] * h[j];
  return y;
}

}  // namespace

namespace LOOP {

void load(const char* bytes) { std::memcpy(&weights, bytes, sizeof weights); }

void run(const float* x, float* y, int count) {
  for (int i = 0; i < count; ++i) y[i] = step(x[i]);
}

}  // namespace LOOP
