// A program with one runner's executable and output buffers for it. The runner chooses among these.
#pragma once

#include "interpreter/busy_memory.h"
#include "interpreter/runner.h"
#include "interpreter/track_record.h"
#include "runtime/run_strings.h"

namespace nnc {

void check_apart(const Destinations& destinations);

class Runner::Plan final : private GrowingMemory {
 public:
  // It uses the runner's state and arena.
  Plan(std::shared_ptr<const Program> source, Runner& runner);

  // A run is these five, and only the last changes the state.
  void bind(const Feeds& feeds, const Destinations& destinations);
  const Failure* run();
  void expect_room(const Destinations& destinations);
  void deliver(const Destinations& destinations);
  void commit();

  // In place of `run`, a caller may fill the outputs of the frame, and then have them shaped.
  Frame frame(std::byte* arena) { return {inputs_, outputs_, dims, arena, strings_.table(), this}; }
  void shape_results_by_inputs();

  // A result, which is copied out now if it is state that grows.
  const Data& read(int port);

  // Made on first use, since a runner that only goes in batches needs none.
  Executable& executable();

  const std::shared_ptr<const Program> program;
  Extents dims;
  std::vector<Data> results;
  TrackRecord record;
  bool is_stopgap = false;  // unoptimized, and so for one run only

 private:
  struct OutputBuffer {
    const Port* port;
    Tensor* result;          // null for state that grows
    std::int64_t held = -1;  // the bytes that the result has room for, once it has any
    Tensor spare{};
    std::int64_t spare_held = -1;
    std::optional<std::span<std::byte>> destination{};
  };

  void bind_inputs(const Feeds& feeds);
  void bind_input(int index, const Tensor& tensor);
  const Tensor& carried(const Port& port);
  void bind_unchanged(const Feeds& feeds);
  void bind_growing(const Feeds& feeds, const Destinations& destinations);
  void bind_outputs(const Destinations& destinations);

  std::byte* for_arena(std::int64_t bytes, std::int64_t kept) override;
  void for_output(int index, std::int64_t bytes) override;
  bool suits(std::span<std::byte> memory, int output, std::int64_t bytes) const;
  bool can_overwrite(int output, std::span<const std::byte> memory) const;

  template <class Visit>
  void for_each_destination(const Destinations& destinations, const Visit& visit) const;
  template <class Extent>
  void shape_results(const Extent& extent_of);

  Runner& runner_;
  std::unique_ptr<Executable> executable_;
  RunStrings strings_;
  std::vector<const void*> inputs_;
  std::vector<std::span<const std::byte>> input_bytes_;
  std::vector<bool> is_growing_;  // for each input port: such state, or its length
  BusyMemory busy_;
  std::vector<void*> outputs_;
  std::vector<OutputBuffer> buffers_;
  std::vector<Data> unread_;  // for each growth, the memory of its result while that is none
  Extents extents_;
};

}  // namespace nnc
