// What an output of a narrow model loses against the float32 one.
#pragma once

#include "runtime/tensor.h"

namespace nnc {

// Of one output, over any number of frames.
class Loss {
 public:
  // A result of another shape, another string, or a NaN for a number is an infinite error.
  void add(const Data& actual, const Data& expected);

  double largest_error() const { return largest_error_; }
  // The power of the errors, as a share of the signal's.
  double noise_share() const { return noise_ == 0 ? 0 : noise_ / signal_; }
  // The ratio of signal to noise. It is infinite where nothing is lost.
  double decibels() const;

 private:
  void add(const Tensor& actual, const Tensor& expected);
  void add_error(double error);

  double signal_ = 0;  // sums of squares
  double noise_ = 0;
  double largest_error_ = 0;
};

// Adds a run's results to `losses`, which has one for each output port.
void add_losses(std::vector<Loss>& losses, const std::vector<Data>& actual,
                const std::vector<Data>& expected);

}  // namespace nnc
