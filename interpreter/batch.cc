#include "interpreter/batch.h"

#include <algorithm>

#include "kernels/float_mode.h"

namespace nnc {

// A stacked program with an executable, and with memory for the most streams.
class Batch::Stack {
 public:
  Stack(std::shared_ptr<const Program> source, const Backend& backend)
      : program(std::move(source)),
        executable(backend.load(*program)),
        arena_(DType::uint8, {program->arena_size}) {
    for (const Type& type : program->inputs) inputs_.push_back(add_buffer(type));
    for (const Type& type : program->outputs) outputs_.push_back(add_buffer(type));
  }

  // Stands in for running each of the chosen frames, whose dimensions are equal. False if it fails.
  bool run(std::span<const Frame> frames, std::span<const int> chosen) {
    const std::span<const std::int64_t> own_dims = frames[chosen.front()].dims;
    dims_.assign(1, std::ssize(chosen));
    dims_.insert(dims_.end(), own_dims.begin(), own_dims.end());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const std::int64_t bytes = bytes_of_one(program->inputs[i]);
      for (std::byte* place = buffers_[i].data(); const int stream : chosen) {
        place = std::copy_n(static_cast<const std::byte*>(frames[stream].inputs[i]), bytes, place);
      }
    }
    const kernels::FlushToZero flush(program->flushes_subnormals);
    if (executable->run({inputs_, outputs_, dims_, arena_.data()})) return false;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::int64_t bytes = bytes_of_one(program->outputs[i]);
      for (auto* place = static_cast<const std::byte*>(outputs_[i]); const int stream : chosen) {
        std::copy_n(place, bytes, static_cast<std::byte*>(frames[stream].outputs[i]));
        place += bytes;
      }
    }
    return true;
  }

  const std::shared_ptr<const Program> program;
  const std::unique_ptr<Executable> executable;

 private:
  void* add_buffer(const Type& type) {
    return buffers_.emplace_back(DType::uint8, Extents{max_byte_size(type)}).data();
  }

  std::int64_t bytes_of_one(const Type& stacked) const {
    std::int64_t bytes = element_size(stacked.dtype);
    for (const Dim& size : std::span(stacked.shape).subspan(1)) {
      bytes *= extent_in(*program, dims_, size);
    }
    return bytes;
  }

  Tensor arena_;
  std::vector<Tensor> buffers_;  // of the inputs, and then of the outputs
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  Extents dims_;
};

Batch::Batch(std::shared_ptr<const Session> session) : session_(std::move(session)) {
  const int most = session_->options().streams;
  if (most == 0) invalid("a batch needs the option --streams, for the most that one call takes");
  frames_.reserve(most);
  waiting_.reserve(most);
  group_.reserve(most);
}

Batch::~Batch() = default;

template <class Action>
void Batch::for_stream(int stream, const Action& action) {
  failed_stream_ = stream;
  about_stream(stream, action);
  failed_stream_ = -1;
}

void Batch::run(std::span<const Turn> turns) {
  failed_stream_ = -1;
  went_together_ = false;
  check(turns);
  frames_.clear();
  waiting_.clear();
  for (int stream = 0; stream < std::ssize(turns); ++stream) {
    const Turn& turn = turns[stream];
    for_stream(stream, [&] { frames_.push_back(turn.runner->bind(*turn.feeds)); });
    waiting_.push_back(stream);
  }
  while (!waiting_.empty()) {
    const int first = waiting_.front();
    const auto is_alike = [&](int stream) {
      return &turns[stream].runner->program() == &turns[first].runner->program() &&
             std::ranges::equal(frames_[stream].dims, frames_[first].dims);
    };
    group_.clear();
    std::ranges::copy_if(waiting_, std::back_inserter(group_), is_alike);
    std::erase_if(waiting_, is_alike);
    compute_group(turns);
  }
  // A destination may hold an input, or state that the caller carries, so those wait too.
  for (const Turn& turn : turns) {
    turn.runner->deliver(*turn.destinations);
    turn.runner->commit();
  }
}

void Batch::check(std::span<const Turn> turns) {
  if (const int most = session_->options().streams; std::ssize(turns) > most) {
    over_limit("a call has {} streams, and the most is {}; raise it with --streams", turns.size(),
               most);
  }
  for (int stream = 0; stream < std::ssize(turns); ++stream) {
    for_stream(stream, [&] {
      const Runner* runner = turns[stream].runner;
      if (&runner->session() != session_.get()) invalid("it is of another model than the batch");
      const auto first = std::ranges::find(turns, runner, &Turn::runner) - turns.begin();
      if (first != stream) invalid("it is in this call already, as stream {}", first);
    });
  }
}

// Where the streams fail together, taking turns shows which is at fault, or that one needs another
// program.
void Batch::compute_group(std::span<const Turn> turns) {
  const std::shared_ptr<const Program>& stacked = turns[group_.front()].runner->program().stacked;
  const bool is_done = group_.size() > 1 && stacked && stack_for(stacked).run(frames_, group_);
  went_together_ |= is_done;
  for (const int stream : group_) {
    const Turn& turn = turns[stream];
    for_stream(stream, [&] {
      is_done ? turn.runner->accept() : turn.runner->compute(*turn.feeds, kNoDestinations);
      turn.runner->expect_room(*turn.destinations);
    });
  }
}

Batch::Stack& Batch::stack_for(const std::shared_ptr<const Program>& stacked) {
  constexpr std::size_t kMostStacks = 16;
  const auto found =
      std::ranges::find_if(stacks_, [&](const auto& stack) { return stack->program == stacked; });
  if (found != stacks_.end()) {
    std::rotate(stacks_.begin(), found, found + 1);
  } else {
    stacks_.insert(stacks_.begin(), std::make_unique<Stack>(stacked, session_->backend()));
    if (stacks_.size() > kMostStacks) stacks_.pop_back();
  }
  return *stacks_.front();
}

Executable* Batch::executable() {
  return went_together_ ? stacks_.front()->executable.get() : nullptr;
}

}  // namespace nnc
