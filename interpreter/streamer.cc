#include "interpreter/streamer.h"

#include <algorithm>

#include "core/input_binding.h"

namespace nnc {
namespace {

// `count` steps from `first` on, with zeros for those that the chunk lacks.
Tensor copy_steps(const Tensor& chunk, std::size_t axis, std::int64_t first, std::int64_t count) {
  Extents extents = chunk.extents();
  const std::int64_t steps = std::exchange(extents[axis], count);
  const std::int64_t rows = product(std::span(chunk.extents()).first(axis));
  const std::int64_t step_bytes =
      product(std::span(chunk.extents()).subspan(axis + 1)) * element_size(chunk.dtype());
  Tensor piece(chunk.dtype(), extents);
  piece.set_strings(chunk.strings());
  for (std::int64_t row = 0; row < rows; ++row) {
    std::copy_n(chunk.data() + (row * steps + first) * step_bytes,
                std::min(count, steps - first) * step_bytes,
                piece.data() + row * count * step_bytes);
  }
  return piece;
}

void mark_end(Feeds& feeds, std::int64_t length) {
  feeds[Streaming::kLengthState] = Tensor::from_integers(DType::int64, {}, {&length, 1});
}

}  // namespace

Streamer::Streamer(std::shared_ptr<const Session> session)
    : session_(std::move(session)), runner_(session_) {}

Streamer::Pieces Streamer::push(Feeds chunk, std::int64_t steps) {
  stage(std::move(chunk), steps);
  runner_.run(staged_);
  return end_push();
}

Streamer::Pieces Streamer::push(const Feeds& chunk) {
  runner_.run(*begin_push(chunk).feeds);
  return end_push();
}

void Streamer::stage(Feeds chunk, std::int64_t steps) {
  const std::int64_t full = session_->options().stream.value().steps;
  if (feeds_.contains(Streaming::kLengthState)) invalid("the sequence has ended");
  if (steps < 1 || steps > full) invalid("a chunk has {} steps, but must have 1..{}", steps, full);
  if (steps < full) mark_end(chunk, length_ + steps);
  staged_ = std::move(chunk);
  staged_steps_ = steps;
}

Streamer::Pieces Streamer::end_push() {
  results_ = &runner_.results();
  feeds_ = std::move(staged_);
  length_ += staged_steps_;
  return take_pieces();
}

Turn Streamer::begin_push(const Feeds& chunk) {
  const Options& options = session_->options();
  const std::int64_t full = options.stream.value().steps;
  Feeds padded = chunk;
  std::optional<std::int64_t> steps;
  for (auto& [name, data] : padded) {
    const auto axis = streamed_axis(find_input(session_->model(), name), options);
    for (Tensor& tensor : data.tensors) {
      const bool is_timed = axis && *axis < tensor.extents().size();
      if (is_timed && !steps) steps = tensor.extents()[*axis];
      if (is_timed && steps != tensor.extents()[*axis]) {
        invalid("input {} is not as long as the others, which have {} steps", quote(name), *steps);
      }
      tensor = is_timed ? copy_steps(tensor, *axis, 0, full) : tensor.clone();
    }
  }
  stage(std::move(padded), steps.value_or(full));
  return {&runner_, &staged_};
}

std::optional<Streamer::Pieces> Streamer::flush() {
  if (calls_ == 0) invalid("the sequence is empty");
  if (is_flushed_) return std::nullopt;
  for (const auto& [margin, message] : plan().requirements) {
    if (at_length(margin) < 0) invalid("a sequence of {} steps does not fit: {}", length_, message);
  }
  mark_end(feeds_, length_);
  const auto is_done = [&](const Dim& calls) { return calls_ >= at_length(calls); };
  is_flushed_ = std::ranges::all_of(plan().calls, is_done);
  if (!is_flushed_) results_ = &runner_.run(feeds_);
  return take_pieces();
}

void Streamer::reset() {
  runner_.reset();
  feeds_.clear();
  length_ = calls_ = 0;
  is_flushed_ = false;
}

std::int64_t Streamer::delay() const {
  if (results_ != nullptr) return plan().delay;
  return specialize(session_->model(), session_->options()).signature.streaming->delay;
}

Streamer::Pieces Streamer::take_pieces() {
  Pieces pieces(plan().outputs.size());
  so_far_.resize(pieces.size());
  for (std::size_t port = 0; port < pieces.size(); ++port) {
    const std::optional<Streaming::Track>& track = plan().outputs[port];
    if (!track && !is_flushed_) so_far_[port] = (*results_)[port].tensor().clone();
    if (!track && is_flushed_) pieces[port] = so_far_[port];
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
