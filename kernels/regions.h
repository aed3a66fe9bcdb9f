// Pooling over regions of images that data gives. Each region is cut into a grid of bins.
#ifndef NNC_KERNELS_REGIONS_H_
#define NNC_KERNELS_REGIONS_H_

#include <algorithm>
#include <cmath>

#include "kernels/functions.h"

namespace nnc::kernels {
namespace {

// Along one axis of a bin. It bounds the time that a wild region can take.
constexpr Index kMostBinSamples = 4096;

struct RegionPoolArgs {
  const void* x;               // [images, height, width, channels]
  const void* regions;         // [count, 4]: left, top, width, height
  const std::int64_t* owners;  // [count]: the image of each region
  void* out;                   // [count, rows, columns, channels]
  Index images;
  Index height;
  Index width;
  Index channels;
  Index count;
  Index rows;
  Index columns;
  Fn function;        // Mean or Max
  Index interpolate;  // whether a bin takes samples between pixels, or all the pixels it touches
  Index samples;      // along each axis of a bin; 0 takes one for each pixel
  NNC_FIELDS(x, regions, owners, out, images, height, width, channels, count, rows, columns,
             function, interpolate, samples)
};

// One bin along one axis of an image.
template <class T>
struct BinSide {
  T region_start;
  T size;
  Index number;
  Index pixels;  // of the image

  // The pixels that it touches, limited to the image.
  Index first_pixel() const { return limited(std::floor(static_cast<T>(number) * size)); }
  Index end_pixel() const { return limited(std::ceil(static_cast<T>(number + 1) * size)); }
  Index limited(T offset) const {
    const T position = region_start + offset;
    return position > 0 ? (position < static_cast<T>(pixels) ? Index(position) : pixels) : 0;
  }
};

// The two pixels around a sample. More than a pixel outside the image, both weigh nothing.
template <class T>
struct Neighbours {
  Index pixels[2];
  T weights[2];
};

template <class T>
Neighbours<T> neighbours(const BinSide<T>& side, Index sample, Index samples) {
  const T position = side.region_start + static_cast<T>(side.number) * side.size +
                     (static_cast<T>(sample) + T(0.5)) * side.size / static_cast<T>(samples);
  if (!(position >= -1 && position <= static_cast<T>(side.pixels))) return {};
  const T inside = std::max(position, T(0));
  const auto low = static_cast<Index>(inside);
  if (low >= side.pixels - 1) return {{side.pixels - 1, side.pixels - 1}, {1, 0}};
  const T fraction = inside - static_cast<T>(low);
  return {{low, low + 1}, {1 - fraction, fraction}};
}

// Folds one weighted pixel into a bin.
template <class T>
void add_to_bin(const RegionPoolArgs& args, const T* pixel, T weight, bool is_first, T* bin) {
  for (Index c = 0; c < args.channels; ++c) {
    const T value = weight * pixel[c];
    bin[c] = is_first ? value : args.function == Fn::Max ? std::max(bin[c], value) : bin[c] + value;
  }
}

template <class T>
void pool_pixels(const RegionPoolArgs& args, const T* image, const BinSide<T>& down,
                 const BinSide<T>& across, T* bin) {
  const Index top = down.first_pixel();
  const Index left = across.first_pixel();
  for (Index y = top, bottom = down.end_pixel(); y < bottom; ++y) {
    for (Index x = left, right = across.end_pixel(); x < right; ++x) {
      const T* pixel = image + (y * args.width + x) * args.channels;
      add_to_bin(args, pixel, T(1), y == top && x == left, bin);
    }
  }
}

template <class T>
bool pool_samples(const RegionPoolArgs& args, const T* image, const BinSide<T>& down,
                  const BinSide<T>& across, T* bin) {
  const auto samples_along = [&](const BinSide<T>& side) {
    const T wanted = args.samples > 0 ? static_cast<T>(args.samples) : std::ceil(side.size);
    return wanted <= kMostBinSamples ? static_cast<Index>(std::max(wanted, T(0))) : -1;
  };
  const Index rows = samples_along(down);
  const Index columns = samples_along(across);
  if (rows < 0 || columns < 0) return false;
  for (Index i = 0; i < rows * columns; ++i) {
    const Neighbours<T> y = neighbours(down, i / columns, rows);
    const Neighbours<T> x = neighbours(across, i % columns, columns);
    const T share = args.function == Fn::Max ? 1 : 1 / static_cast<T>(rows * columns);
    for (int corner = 0; corner < 4; ++corner) {
      const Index pixel = y.pixels[corner / 2] * args.width + x.pixels[corner % 2];
      const T weight = share * y.weights[corner / 2] * x.weights[corner % 2];
      add_to_bin(args, image + pixel * args.channels, weight, i == 0 && corner == 0, bin);
    }
  }
  return true;
}

// Fails on an image that does not exist, and on a bin that needs too many samples.
template <class T>
bool region_pool(const RegionPoolArgs& args) {
  T* bin = static_cast<T*>(args.out);
  for (Index i = 0; i < args.count; ++i) {
    if (args.owners[i] < 0 || args.owners[i] >= args.images) return false;
    const T* image =
        static_cast<const T*>(args.x) + args.owners[i] * args.height * args.width * args.channels;
    const T* region = static_cast<const T*>(args.regions) + 4 * i;
    for (Index cell = 0; cell < args.rows * args.columns; ++cell, bin += args.channels) {
      const BinSide<T> down{region[1], region[3] / static_cast<T>(args.rows), cell / args.columns,
                            args.height};
      const BinSide<T> across{region[0], region[2] / static_cast<T>(args.columns),
                              cell % args.columns, args.width};
      std::fill(bin, bin + args.channels, T(0));
      if (!args.interpolate) {
        pool_pixels(args, image, down, across, bin);
      } else if (!pool_samples(args, image, down, across, bin)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_REGIONS_H_
