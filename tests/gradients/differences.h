// Holds gradients against central differences of the same model in float64.
#pragma once

#include "settings/settings.h"
#include "tests/support/models.h"

namespace nnc::test {

using Names = std::vector<std::string>;

Settings gradient_flags(const Names& of, const Names& wrt, Settings others = {});
std::shared_ptr<const Session> open_bytes(const std::string& bytes, const Settings& settings);
// Every output of one run, by name.
std::map<std::string, Tensor> run_with(const std::string& text, const Settings& settings,
                                       const Feeds& feeds);

// Random values for the float inputs that are not given, with every symbol's size from `sizes`.
Feeds random_feeds(const Model& model, Feeds given = {},
                   const std::map<std::string, std::int64_t>& sizes = {}, unsigned seed = 0);

// The derivatives of a random mix of all float outputs, along random directions in each tensor.
class Differences {
 public:
  Differences(std::string bytes, Feeds feeds, Names wrt, int directions = 2);

  // Whether the gradients that nnc gives under these settings have those derivatives.
  ::testing::AssertionResult agree(const Settings& settings = {}) const;

 private:
  struct Probe {
    std::string tensor;
    std::vector<double> direction;
    double slope;
  };

  std::string bytes_;
  Feeds feeds_;  // with the seeds
  Names of_;
  Names wrt_;
  std::vector<Probe> probes_;
};

// The model's float inputs, and its weights of more than one float.
Names float_tensors(const Model& model);

}  // namespace nnc::test
