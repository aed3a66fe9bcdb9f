#include "driver/calibration/trials.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "interpreter/runner.h"

namespace nnc {
namespace {

constexpr double kRuined = std::numeric_limits<double>::infinity();

double squared_distance(const std::vector<float>& a, const std::vector<float>& b) {
  if (a.size() != b.size()) return kRuined;
  const auto square = [](double x, double y) { return (x - y) * (x - y); };
  const double sum = std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), square);
  return std::isnan(sum) ? kRuined : sum;
}

}  // namespace

Trials::Trials(std::shared_ptr<const Session> session, const std::vector<Feeds>& frames)
    : session_(std::move(session)), frames_(frames), exact_(run(session_)) {}

Trials::Outputs Trials::run(const Ranges& ranges) const {
  return run(session_->with_options(options_with(ranges)));
}

Noise Trials::between(const Outputs& a, const Outputs& b) const {
  Noise noise(exact_.size());
  for (std::size_t port = 0; port < exact_.size(); ++port) {
    const double power = squared_distance(exact_[port], std::vector<float>(exact_[port].size()));
    const double error = squared_distance(a[port], b[port]);
    noise[port] = error == 0 ? 0 : error / power;
  }
  return noise;
}

std::map<std::string, std::int64_t> Trials::rounded(const Ranges& ranges) const {
  std::map<std::string, std::int64_t> sizes;
  Ranges watched = ranges;
  watched.on_use = [&](const std::string& tensor, std::int64_t size) { sizes[tensor] += size; };
  const Options options = options_with(watched);
  optimize(specialize(session_->model(), options, &frames_.front()), options);
  return sizes;
}

Options Trials::options_with(const Ranges& ranges) const {
  Options options = session_->options();
  options.weights = DType::int8;
  options.ranges = std::make_shared<const Ranges>(ranges);
  return options;
}

Trials::Outputs Trials::run(std::shared_ptr<const Session> session) const {
  Runner runner(std::move(session));
  Outputs outputs;
  for (const Feeds& frame : frames_) {
    const std::vector<Data>& results = runner.run(frame);
    outputs.resize(results.size());
    for (std::size_t port = 0; port < results.size(); ++port) {
      for (const Tensor& tensor : results[port].tensors) {
        if (tensor.dtype() == DType::string) continue;
        const std::vector<double> values = tensor.to_doubles();
        outputs[port].insert(outputs[port].end(), values.begin(), values.end());
      }
    }
  }
  return outputs;
}

}  // namespace nnc
