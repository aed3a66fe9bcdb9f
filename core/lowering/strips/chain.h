// Consecutive layers that go down their images together, in one loop.
//
// Each trip brings `rate` fresh rows of every image, and an image runs as far ahead of its readers
// as their windows reach. No row is computed twice: one that the next trip reads again is kept in a
// window of rows, which also holds the padding.
//
// Threads each take a band of the results, and make again the rows around it that they need.
#pragma once

#include <functional>

#include "core/lowering/strips/layer.h"

namespace nnc::strips {

struct Image {
  const Value* value;
  int maker = -1;         // among the layers. A source has none
  int last_reader = -1;   // likewise
  bool is_whole = false;  // it lies in memory as a whole, for the nodes before or after the chain
  bool has_window = false;
  std::int64_t rate = 0;              // for the thinnest strips
  std::int64_t lead = 0;              // in rows, over an image that nothing reads
  std::int64_t kept = 0;              // rows of earlier trips that a trip reads
  std::int64_t above = 0, below = 0;  // rows outside a band that the band needs
  Extents before{}, after{};
  std::optional<double> padding{};

  const Type& type() const { return value->type; }
  const Dim& rows() const { return type().shape[kRowAxis]; }
  std::int64_t bytes() const { return max_byte_size(type()); }
  std::int64_t row_bytes() const;
  Shape window_shape(std::int64_t fresh_rows) const;
};

struct Chain {
  // `is_read_later` says whether something after the layers needs a value. Absent if the layers do
  // not hang together or cannot keep pace.
  static std::optional<Chain> of(std::vector<Layer> layers, bool has_bands,
                                 const std::function<bool(const Value*)>& is_read_later);

  std::size_t index_of(const Value* value) const;  // images.size() if it is none
  Dim thinnest_strips() const;                     // that cover all its results
  const Image& result() const { return images[index_of(layers.back().node->outputs[0])]; }

  std::vector<Layer> layers;
  bool has_bands = false;
  std::vector<Image> images{};
  // A source that ends here, and that the result may therefore be written over.
  std::optional<std::size_t> spent{};
};

// Some of the thinnest strips, which one loop goes through.
struct Band {
  Dim first;
  Dim count;
};

// A chain's loop, with `scale` times the rows of its thinnest strips.
class Pace {
 public:
  Pace(const Chain& chain, std::int64_t scale, std::optional<Band> band = {});

  std::int64_t rate(const Image& image) const { return image.rate * scale_; }
  // Rows above the image are negative.
  Dim first_fresh_row(const Image& image, const Dim& trip) const {
    return (trip * scale_ - warm_up_ + (band_ ? band_->first : 0)) * image.rate + image.lead;
  }
  // The rows that the loop makes, or only those that are its own to store.
  Dim first_row(const Image& image, bool own = false) const;
  Dim end_row(const Image& image, bool own = false) const;
  Dim trips() const;
  // How many bytes before the spent source the result must start, never to overtake what is read.
  std::int64_t lead_over_spent() const;

 private:
  const Chain& chain_;
  std::int64_t scale_;
  std::optional<Band> band_;
  std::int64_t warm_up_ = 0;  // thinnest strips in which only the images that lead move
};

struct Strips {
  Chain chain;
  std::int64_t scale = 1;
};

}  // namespace nnc::strips
