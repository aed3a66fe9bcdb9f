// A node that can make its result a few rows at a time. Images are [N, C, rows, more axes...].
#pragma once

#include <optional>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/ops.h"

namespace nnc::strips {

inline constexpr int kRowAxis = kFirstSpatialAxis;

// How a layer reads one of its inputs: for each row of its result, `span` rows that begin `stride`
// after those for the row before.
struct Reach {
  std::size_t input = 0;
  std::int64_t stride = 1, span = 1;
  Extents before{}, after{};  // how far it reads outside the image, on each axis
  double padding = 0;         // what it must find there

  bool is_padded() const;
};

struct Layer {
  const Node* node;
  Op unpadded;                 // what it does to inputs that have their padding round them
  std::vector<Reach> reaches;  // its other inputs are the same for all rows
  bool slides = false;         // a window, and writes its result wherever it is asked to
};

bool is_stored(const Value* value);  // a constant, narrow or not, or a view of one

std::optional<Layer> as_layer(const Node& node);

}  // namespace nnc::strips
