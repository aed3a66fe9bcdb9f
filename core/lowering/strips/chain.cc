#include "core/lowering/strips/chain.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace nnc::strips {
namespace {

// More rows of one image than this to a row of another make no thin strip.
constexpr std::int64_t kLargestRate = 1 << 12;

class ChainMaker {
 public:
  explicit ChainMaker(Chain& chain) : chain_(chain) {}

  bool make(const std::function<bool(const Value*)>& is_read_later) {
    for (int layer = 0; layer < std::ssize(chain_.layers); ++layer) {
      if (!connect(layer)) return false;
    }
    std::int64_t common = 1;
    for (const std::int64_t period : periods_) common = std::lcm(common, period);
    if (common > kLargestRate) return false;
    for (std::size_t i = 0; i < periods_.size(); ++i) chain_.images[i].rate = common / periods_[i];
    find_leads();
    if (chain_.has_bands) find_overhangs();
    find_storage(is_read_later);
    return true;
  }

 private:
  std::size_t add_image(const Value* value, std::int64_t period) {
    const std::size_t rank = value->type.shape.size();
    chain_.images.push_back({.value = value, .before = Extents(rank), .after = Extents(rank)});
    periods_.push_back(period);
    return periods_.size() - 1;
  }

  // That of a layer's result, by the first of its images that is known.
  std::optional<std::int64_t> period_of(const Layer& layer) const {
    if (periods_.empty()) return layer.reaches[0].stride;
    for (const Reach& reach : layer.reaches) {
      const std::size_t image = chain_.index_of(layer.node->inputs[reach.input]);
      if (image < periods_.size()) return periods_[image] * reach.stride;
    }
    return std::nullopt;
  }

  bool connect(int number) {
    const Layer& layer = chain_.layers[number];
    const std::optional<std::int64_t> period = period_of(layer);
    if (!period || *period > kLargestRate) return false;
    for (const Reach& reach : layer.reaches) {
      const Value* value = layer.node->inputs[reach.input];
      std::size_t image = chain_.index_of(value);
      if (image == periods_.size()) image = add_image(value, *period / reach.stride);
      if (periods_[image] * reach.stride != *period || !pad(chain_.images[image], reach)) {
        return false;
      }
      chain_.images[image].last_reader = number;
    }
    // An input that is the same for all rows must be complete before the loop.
    for (std::size_t input = 0; input < layer.node->inputs.size(); ++input) {
      const std::size_t image = chain_.index_of(layer.node->inputs[input]);
      if (image < periods_.size() && std::ranges::count(layer.reaches, input, &Reach::input) == 0) {
        return false;
      }
    }
    chain_.images[add_image(layer.node->outputs[0], *period)].maker = number;
    return true;
  }

  // All readers must want the same padding.
  static bool pad(Image& image, const Reach& reach) {
    if (!reach.is_padded()) return true;
    for (std::size_t axis = 0; axis < image.before.size(); ++axis) {
      image.before[axis] = std::max(image.before[axis], reach.before[axis]);
      image.after[axis] = std::max(image.after[axis], reach.after[axis]);
    }
    const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
    return bits(std::exchange(image.padding, reach.padding).value_or(reach.padding)) ==
           bits(reach.padding);
  }

  // From the last reader back, so that each image is made as late as it can be.
  void find_leads() {
    std::vector<bool> is_read(chain_.images.size());
    for (auto layer = chain_.layers.rbegin(); layer != chain_.layers.rend(); ++layer) {
      const std::int64_t own = chain_.images[chain_.index_of(layer->node->outputs[0])].lead;
      for (const Reach& reach : layer->reaches) {
        const std::size_t index = chain_.index_of(layer->node->inputs[reach.input]);
        Image& image = chain_.images[index];
        std::int64_t oldest = own * reach.stride - reach.before[kRowAxis];
        std::int64_t lead = oldest + std::max<std::int64_t>(reach.span - reach.stride, 0);
        if (is_read[index]) {
          oldest = std::min(oldest, image.lead - image.kept);
          lead = std::max(lead, image.lead);
        }
        image.lead = lead;
        image.kept = lead - oldest;
        is_read[index] = true;
      }
    }
  }

  // From the last reader back. Every image has at least the band's own rows.
  void find_overhangs() {
    for (auto layer = chain_.layers.rbegin(); layer != chain_.layers.rend(); ++layer) {
      const Image& own = chain_.images[chain_.index_of(layer->node->outputs[0])];
      for (const Reach& reach : layer->reaches) {
        Image& image = chain_.images[chain_.index_of(layer->node->inputs[reach.input])];
        const std::int64_t before = reach.before[kRowAxis];
        image.above = std::max(image.above, own.above * reach.stride + before);
        image.below = std::max(image.below, (own.below - 1) * reach.stride + reach.span - before);
      }
    }
  }

  void find_storage(const std::function<bool(const Value*)>& is_read_later) {
    for (std::size_t index = 0; index < chain_.images.size(); ++index) {
      Image& image = chain_.images[index];
      const bool is_source = image.maker < 0;
      image.is_whole = is_source || is_read_later(image.value);
      image.has_window = image.padding || (image.kept > 0 && !image.is_whole);
      // Rows outside the band are another thread's to store.
      image.has_window |= !is_source && image.is_whole && image.above + image.below > 0;
      const bool is_spent =
          !chain_.has_bands && is_source && image.value->producer && !is_read_later(image.value);
      if (is_spent && !chain_.spent && image.type().shape[0] == 1) chain_.spent = index;
    }
    // The last layer would write over the very rows that it reads, unless it reads a copy.
    if (!chain_.spent) return;
    Image& spent = chain_.images[*chain_.spent];
    spent.has_window |= spent.last_reader == chain_.result().maker;
  }

  Chain& chain_;
  std::vector<std::int64_t> periods_;  // for each image, the first one's rows to a row of its own
};

}  // namespace

std::int64_t Image::row_bytes() const {
  Shape row = type().shape;
  row[kRowAxis] = element_size(type().dtype);
  return product(row).value();
}

Shape Image::window_shape(std::int64_t fresh_rows) const {
  Shape shape = type().shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += before[axis] + after[axis];
  shape[kRowAxis] = kept + fresh_rows;
  return shape;
}

std::optional<Chain> Chain::of(std::vector<Layer> layers, bool has_bands,
                               const std::function<bool(const Value*)>& is_read_later) {
  Chain chain{std::move(layers), has_bands};
  if (!ChainMaker(chain).make(is_read_later)) return std::nullopt;
  return chain;
}

std::size_t Chain::index_of(const Value* value) const {
  return std::ranges::find(images, value, &Image::value) - images.begin();
}

Dim Chain::thinnest_strips() const {
  Dim strips = 0;
  for (const Image& image : images) {
    if (image.maker >= 0 && image.is_whole)
      strips = max(strips, ceil_div(image.rows(), image.rate));
  }
  return strips;
}

Pace::Pace(const Chain& chain, std::int64_t scale, std::optional<Band> band)
    : chain_(chain), scale_(scale), band_(std::move(band)) {
  for (const Image& image : chain.images) {
    warm_up_ = std::max(warm_up_, ceil_div(image.lead + image.above, image.rate).value());
  }
}

Dim Pace::first_row(const Image& image, bool own) const {
  if (!band_) return 0;
  return max(band_->first * image.rate - (own ? 0 : image.above), 0);
}

Dim Pace::end_row(const Image& image, bool own) const {
  if (!band_) return image.rows();
  return min((band_->first + band_->count) * image.rate + (own ? 0 : image.below), image.rows());
}

Dim Pace::trips() const {
  Dim trips = 0;
  for (const Image& image : chain_.images) {
    if (image.maker < 0 || !image.is_whole) continue;
    const Dim end = band_ ? (band_->first + band_->count) * image.rate : image.rows();
    trips = max(trips, ceil_div(end - first_fresh_row(image, 0), rate(image)));
  }
  return trips;
}

// By the time the result is written, a trip is done with the source but for the rows that it keeps,
// and with those too if they are in a window. Both edges move evenly, so one end is the closest.
std::int64_t Pace::lead_over_spent() const {
  const Image &source = chain_.images[*chain_.spent], &result = chain_.result();
  const auto lead_after = [&](const Dim& trips) {
    const Dim done = first_fresh_row(source, trips) - (source.has_window ? 0 : source.kept);
    return (first_fresh_row(result, trips) * result.row_bytes() - done * source.row_bytes())
        .value();
  };
  const std::int64_t first = warm_up_ / scale_ + 1;
  return std::max(lead_after(first), lead_after(std::max(first, trips().range().max)));
}

}  // namespace nnc::strips
