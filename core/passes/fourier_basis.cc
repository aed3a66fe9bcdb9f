// Several frames on a desktop take a fast transform. Any others take one step of Cooley and
// Tukey's: a frame of `high * low` samples is cut into `low` interleaved parts. One product
// transforms each part, and another joins them.
#include "core/passes/fourier_basis.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/ir/traits.h"
#include "core/ops/movement.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kCosine = 0, kSine = -kTurn / 4, kMinusSine = kTurn / 4;

// For each phase in turn, `bins` filters window[k] * cos(angle(bin * k) + phase).
struct Basis {
  std::vector<double> window;
  std::vector<double> phases{};
  std::int64_t bins = 0;

  std::int64_t length() const { return std::ssize(window); }
  double angle(std::int64_t steps) const {
    return kTurn * static_cast<double>(steps % length()) / static_cast<double>(length());
  }
};

bool describes(const Basis& basis, std::span<const float> filters, double most_error) {
  const double tolerance = std::ranges::max(basis.window) * most_error;
  auto tap = filters.begin();
  for (const double phase : basis.phases) {
    std::vector<double> wave(basis.length());
    for (std::int64_t k = 0; k < basis.length(); ++k) wave[k] = std::cos(basis.angle(k) + phase);
    for (std::int64_t bin = 0; bin < basis.bins; ++bin) {
      for (std::int64_t k = 0; k < basis.length(); ++k) {
        const double error = *tap++ - basis.window[k] * wave[bin * k % basis.length()];
        if (!(std::abs(error) < tolerance)) return false;
      }
    }
  }
  return true;
}

// `filters` are a constant [channels, length].
std::optional<Basis> find_basis(const Expr& filters, double error) {
  const std::vector<double> layouts[] = {
      {kCosine, kMinusSine}, {kCosine, kSine}, {kCosine}, {kMinusSine}, {kSine}};
  const std::int64_t channels = filters.dim(0).value();
  Basis basis{reduce(Fn::Max, unary(Fn::Abs, filters), {0}).constant()->to_doubles()};
  for (const std::vector<double>& phases : layouts) {
    basis.phases = phases;
    basis.bins = channels / std::ssize(phases);
    if (channels % std::ssize(phases) == 0 &&
        describes(basis, filters.constant()->as<float>(), error)) {
      return basis;
    }
  }
  return std::nullopt;
}

// The length of a part, which fills whole panels. Zero if there is none that pays.
std::int64_t part_length(std::int64_t length, std::int64_t channels) {
  constexpr std::int64_t kGrain = 16;
  const auto cost = [&](std::int64_t high) { return 2 * (high + length / high); };
  std::int64_t best = 0, least = channels;
  for (std::int64_t high = kGrain; high < length; high += kGrain) {
    if (length % high != 0 || cost(high) >= least) continue;
    best = high;
    least = cost(high);
  }
  return best;
}

Expr table(Builder& builder, const Extents& extents, const std::vector<double>& values) {
  return builder.constant(Tensor::from_doubles(DType::float32, extents, values));
}

// [low, high, 2 * high]: from a part's samples to the real and imaginary parts of the first bins.
Expr part_transforms(Builder& builder, const Basis& basis, std::int64_t high) {
  const std::int64_t low = basis.length() / high;
  std::vector<double> values;
  for (std::int64_t part = 0; part < low; ++part) {
    for (std::int64_t k = part; k < basis.length(); k += low) {
      for (const double phase : {kCosine, kSine}) {
        for (std::int64_t bin = 0; bin < high; ++bin) {
          values.push_back(basis.window[k] * std::cos(basis.angle(bin * k) + phase));
        }
      }
    }
  }
  return table(builder, {low, high, 2 * high}, values);
}

// [phases * runs, low * 2]: from those to each run of `high` bins.
Expr joining(Builder& builder, const Basis& basis, std::int64_t high, std::int64_t runs) {
  const std::int64_t low = basis.length() / high;
  std::vector<double> values;
  for (const double phase : basis.phases) {
    for (std::int64_t run = 0; run < runs; ++run) {
      for (std::int64_t part = 0; part < low; ++part) {
        const double angle = basis.angle(run * high * part) + phase;
        values.insert(values.end(), {std::cos(angle), -std::sin(angle)});
      }
    }
  }
  return table(builder, {std::ssize(basis.phases) * runs, low * 2}, values);
}

// Along the last axis of two or more.
Expr by_two_products(const Expr& frames, const Basis& basis, std::int64_t high) {
  Builder& builder = frames.builder();
  const std::int64_t low = basis.length() / high, runs = (basis.bins + high - 1) / high;
  const std::int64_t phases = std::ssize(basis.phases);
  const auto as = [&](const Expr& x, const Shape& last) {
    return reshape(x, ops::joined(ops::subshape(frames.shape(), 0, frames.axis(-1)), last));
  };
  const Expr parts = move_axis(as(frames, {high, low}), -1, 0);
  const Expr spectra = matmul(parts, unsqueeze(part_transforms(builder, basis, high),
                                               ops::axis_range(1, frames.rank() - 1)));
  const Expr bins =
      matmul(joining(builder, basis, high, runs), as(move_axis(spectra, 0, -2), {low * 2, high}));
  return as(slice(as(bins, {phases, runs * high}), -1, 0, basis.bins), {phases * basis.bins});
}

// It has a frame in each lane, and an odd factor of the length costs its size at each point.
bool suits_fast_transform(const Expr& frames, const Basis& basis) {
  constexpr std::int64_t kFewestFrames = 3, kLargestOddPart = 25;
  const Options& options = frames.builder().options();
  const auto length = static_cast<std::uint64_t>(basis.length());
  return options.target->is_desktop() && !options.swappable && basis.bins <= basis.length() &&
         frames.size().typical() >= kFewestFrames * basis.length() &&
         length >> std::countr_zero(length) <= kLargestOddPart;
}

Expr by_fast_transform(const Expr& frames, const Basis& basis) {
  Builder& builder = frames.builder();
  const Expr windowed = frames * table(builder, {basis.length()}, basis.window);
  const Expr spectra = builder.emit(Fourier{basis.bins, /*sums_in_float32=*/true},
                                    {unsqueeze(windowed, {frames.rank()})});
  const std::int64_t phases = std::ssize(basis.phases);
  Expr parts = slice(move_axis(spectra, -1, -2), -2, basis.phases[0] == kCosine ? 0 : 1, phases);
  if (basis.phases.back() == kSine) {
    std::vector<double> signs(phases, 1);
    signs.back() = -1;
    parts = parts * table(builder, {phases, 1}, signs);
  }
  Shape shape = frames.shape();
  shape.back() = phases * basis.bins;
  return reshape(parts, shape);
}

// [N, frames, length]
Expr frames_of(const Expr& x, const Window& window) {
  const Expr signal = ops::pad_axis(squeeze(x, {1}), 1, window.pads_begin[0], window.pads_end[0]);
  return x.builder().emit(Windows{1, window.kernel[0], window.strides[0], window.dilations[0]},
                          {signal});
}

// As a constant [channels, length], if the layer applies its weights to frames of one signal.
Expr filters_of(const Site& site) {
  const auto* conv = site.node.op.as<Conv>();
  const auto* dense = site.node.op.as<FullyConnected>();
  if (!conv && !dense) return {};
  const Expr &x = site.inputs[0], &weights = site.inputs[1];
  if (!weights.constant() || weights.dtype() != DType::float32 || x.rank() < 2) return {};
  if (conv)
    return x.rank() == 3 && x.dim(1) == 1 && !conv->transposed ? squeeze(weights, {1}) : Expr();
  return dense->transposed_weights ? weights : transpose(weights, {1, 0});
}

}  // namespace

Expr factored_fourier_layer(const Site& site, double error) {
  const Expr filters = filters_of(site);
  if (!filters) return {};
  const std::int64_t high = part_length(filters.dim(1).value(), filters.dim(0).value());
  const std::optional<Basis> basis = high > 0 ? find_basis(filters, error) : std::nullopt;
  if (!basis) return {};

  const auto* conv = site.node.op.as<Conv>();
  const Expr frames = conv ? frames_of(site.inputs[0], conv->window) : site.inputs[0];
  Expr y = suits_fast_transform(frames, *basis) ? by_fast_transform(frames, *basis)
                                                : by_two_products(frames, *basis, high);
  if (site.node.input(2)) y = y + site.inputs[2];
  if (conv) y = transpose(y, {0, 2, 1});
  if (site.node.input(3)) y = y + site.inputs[3];
  return unary(conv ? conv->activation : site.node.op.as<FullyConnected>()->activation, y);
}

// By its sizes alone, which spares other layers a look at their weights.
bool may_hold_fourier_basis(const Node& node) {
  if (!node.op.as<Conv>() && !node.op.as<FullyConnected>()) return false;
  const Shape &x = node.inputs[0]->type.shape, &y = node.outputs[0]->type.shape;
  if (!node.inputs[1]->constant) return false;
  if (node.op.as<Conv>()) return x.size() == 3 && x[1] == 1;
  const Dim bins = x.back() / 2 + 1;
  return y.back() == bins || y.back() == bins * 2;
}

Graph factor_fourier_bases(const Graph& graph, const Options& options) {
  constexpr double kRoundingError = 0x1p-22;
  // A phase shows the sign of a part that should be zero, which rounding then decides.
  const auto takes_phase = [](const Node& node) {
    return traits_of(node.op).conduct.applies == Fn::Atan;
  };
  if (graph.any_node(takes_phase)) return Graph(graph);
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    if (!may_hold_fourier_basis(site.node)) return std::nullopt;
    if (const Expr factored = factored_fourier_layer(site, kRoundingError)) return Exprs{factored};
    return std::nullopt;
  });
}

}  // namespace nnc
