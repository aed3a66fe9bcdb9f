// Finds the layers of a narrow model that lose most.
#pragma once

#include <string>
#include <vector>

#include "interpreter/session.h"

namespace nnc {

struct NoisyLayer {
  std::string name;  // as --keep-float takes it
  double decibels;   // of the worst output, where this layer alone is narrow
};

Options in_float32(Options options);

// Up to `count` of them, the worst first. Each trial compiles the model and runs all the frames.
std::vector<NoisyLayer> noisiest_layers(const Session& narrow, const std::vector<Feeds>& frames,
                                        std::size_t count);

}  // namespace nnc
