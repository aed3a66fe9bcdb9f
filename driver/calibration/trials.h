// Running a model over the same frames under different ranges, and measuring how its outputs
// differ.
#pragma once

#include <memory>
#include <valarray>
#include <vector>

#include "core/transforms/ranges/ranges.h"
#include "interpreter/session.h"

namespace nnc {

// For each output, the power of a difference as a share of the power of the float32 output.
using Noise = std::valarray<double>;

class Trials {
 public:
  using Outputs = std::vector<std::vector<Data>>;  // of each frame

  // `session` runs in float32. The frames outlive this.
  Trials(std::shared_ptr<const Session> session, const std::vector<Feeds>& frames);

  Outputs run(const Ranges& ranges) const;
  static Noise between(const Outputs& actual, const Outputs& expected);
  Noise against_float(const Outputs& outputs) const { return between(outputs, exact_); }
  // The tensors whose ranges matter, with the number of elements that each rounds.
  std::map<std::string, std::int64_t> rounded(const Ranges& ranges) const;

 private:
  Options options_with(const Ranges& ranges) const;
  Outputs run(std::shared_ptr<const Session> session) const;

  std::shared_ptr<const Session> session_;
  const std::vector<Feeds>& frames_;
  Outputs exact_;
};

}  // namespace nnc
