#include "driver/calibration/trials.h"

#include "driver/calibration/loss.h"
#include "interpreter/runner.h"

namespace nnc {

Trials::Trials(std::shared_ptr<const Session> session, const std::vector<Feeds>& frames)
    : session_(std::move(session)), frames_(frames), exact_(run(session_)) {}

Trials::Outputs Trials::run(const Ranges& ranges) const {
  return run(session_->with_options(options_with(ranges)));
}

Noise Trials::between(const Outputs& actual, const Outputs& expected) {
  std::vector<Loss> losses;
  for (std::size_t frame = 0; frame < expected.size(); ++frame) {
    add_losses(losses, actual[frame], expected[frame]);
  }
  Noise noise(losses.size());
  for (std::size_t port = 0; port < losses.size(); ++port) noise[port] = losses[port].noise_share();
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
    for (Data& result : outputs.emplace_back(runner.run(frame))) {
      for (Tensor& tensor : result.tensors) tensor = tensor.clone();
    }
  }
  return outputs;
}

}  // namespace nnc
