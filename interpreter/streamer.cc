#include "interpreter/streamer.h"

#include <algorithm>

namespace nnc {
namespace {

Tensor copy_steps(const Tensor& chunk, int axis, std::int64_t first, std::int64_t count) {
  Extents extents = chunk.extents();
  const std::int64_t steps = std::exchange(extents[axis], count);
  const std::int64_t rows = product(std::span(chunk.extents()).first(axis));
  const std::int64_t step_bytes =
      product(std::span(chunk.extents()).subspan(axis + 1)) * element_size(chunk.dtype());
  Tensor piece(chunk.dtype(), extents);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::copy_n(chunk.data() + (row * steps + first) * step_bytes, count * step_bytes,
                piece.data() + row * count * step_bytes);
  }
  return piece;
}

}  // namespace

Streamer::Streamer(std::shared_ptr<const Session> session)
    : chunk_steps_(session->bindings().stream.value().steps), runner_(std::move(session)) {}

Streamer::Pieces Streamer::push(Feeds chunk, std::int64_t steps) {
  if (has_ended_) invalid("the sequence has ended");
  if (steps < 1 || steps > chunk_steps_) {
    invalid("a chunk has {} steps, but must have 1..{}", steps, chunk_steps_);
  }
  feeds_ = std::move(chunk);
  length_ += steps;
  if (steps < chunk_steps_) end();
  return call();
}

std::optional<Streamer::Pieces> Streamer::flush() {
  if (calls_ == 0) invalid("the sequence is empty");
  if (is_flushed_) return std::nullopt;
  if (!has_ended_) end();
  for (const auto& [margin, message] : plan().requirements) {
    if (at_length(margin) < 0) invalid("a sequence of {} steps does not fit: {}", length_, message);
  }
  const auto is_done = [&](const Dim& calls) { return calls_ >= at_length(calls); };
  if (!std::ranges::all_of(plan().calls, is_done)) return call();

  is_flushed_ = true;
  Pieces summaries(plan().outputs.size());
  for (std::size_t port = 0; port < summaries.size(); ++port) {
    if (!plan().outputs[port]) summaries[port] = (*results_)[port].tensor().clone();
  }
  return summaries;
}

void Streamer::end() {
  has_ended_ = true;
  feeds_[Streaming::kLengthState] = Tensor::from_integers(DType::int64, {}, {&length_, 1});
}

Streamer::Pieces Streamer::call() {
  results_ = &runner_.run(feeds_);
  Pieces pieces(plan().outputs.size());
  for (std::size_t port = 0; port < pieces.size(); ++port) {
    const std::optional<Streaming::Track>& track = plan().outputs[port];
    if (!track) continue;
    const std::int64_t start = calls_ * track->steps - track->delay;
    const std::int64_t first = std::clamp<std::int64_t>(-start, 0, track->steps);
    const std::int64_t end = std::clamp(at_length(track->length) - start, first, track->steps);
    pieces[port] = copy_steps((*results_)[port].tensor(), track->axis, first, end - first);
  }
  ++calls_;
  return pieces;
}

std::int64_t Streamer::at_length(const Dim& dim) const {
  return dim.evaluate([this](const Symbol&) { return length_; });
}

}  // namespace nnc
