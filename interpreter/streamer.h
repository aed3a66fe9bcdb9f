// Feeds one sequence through a model that was rewritten for streaming (see Options::stream), and
// trims what comes back to the outputs of the whole sequence.
#pragma once

#include <optional>
#include <vector>

#include "interpreter/batch.h"

namespace nnc {

class Streamer {
 public:
  // One for each of the model's outputs: its next steps, which may be none. An output without a
  // time axis holds nothing until the last call.
  using Pieces = std::vector<Data>;

  explicit Streamer(std::shared_ptr<const Session> session);

  // Takes a chunk of full size, of which the first `steps` count. Fewer than all end the sequence.
  Pieces push(Feeds chunk, std::int64_t steps);
  // Takes a copy of a chunk, which may be short.
  Pieces push(const Feeds& chunk);
  // The same in two parts, between which a Batch runs the turn. Only the second changes anything.
  Turn begin_push(const Feeds& chunk);
  Pieces end_push();
  // Ends the sequence. Call it until it gives nothing, since a delay may last several calls.
  std::optional<Pieces> flush();
  // Starts a new sequence.
  void reset();

  // In steps of the inputs. Before the first push, the options must fix the other dimensions.
  std::int64_t delay() const;
  // These are known after the first push.
  const Signature& signature() const { return runner_.program().signature; }
  const Streaming& plan() const { return *signature().streaming; }

 private:
  void stage(Feeds chunk, std::int64_t steps);
  Pieces take_pieces();
  std::int64_t at_length(const Dim& dim) const;

  std::shared_ptr<const Session> session_;
  Runner runner_;
  Feeds feeds_;
  Feeds staged_;  // for the next run
  std::int64_t staged_steps_ = 0;
  const std::vector<Data>* results_ = nullptr;
  Pieces so_far_;  // the outputs without a time axis, which a failed run must not change
  std::int64_t length_ = 0;
  std::int64_t calls_ = 0;
  bool is_flushed_ = false;
};

}  // namespace nnc
