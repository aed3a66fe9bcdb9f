// Runs a program once, in memory of its own.
#include "runtime/executor.h"
#include "runtime/growing_buffer.h"
#include "runtime/run_strings.h"

namespace nnc {
namespace {

struct OwnMemory final : GrowingMemory {
  explicit OwnMemory(const Program& source)
      : program(source), outputs(source.outputs.size()), output_data(source.outputs.size()) {
    if (program.grows) return;
    for (int i = 0; i < std::ssize(outputs); ++i) for_output(i, max_byte_size(program.outputs[i]));
    arena = Tensor(DType::uint8, {program.arena_size});
  }

  std::byte* for_arena(std::int64_t bytes, std::int64_t kept) override {
    return grow(arena, bytes, kept);
  }

  void for_output(int index, std::int64_t bytes) override {
    const DType dtype = program.outputs[index].dtype;
    outputs[index] = Tensor(dtype, {bytes / element_size(dtype)});
    output_data[index] = outputs[index].data();
  }

  const Program& program;
  Tensor arena;
  std::vector<Tensor> outputs;
  std::vector<void*> output_data;
};

}  // namespace

std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs,
                            std::span<const std::int64_t> dims) {
  return execute(program, *make_executor(program), inputs, dims);
}

std::vector<Tensor> execute(const Program& program, Executable& executable,
                            std::span<const Tensor> inputs, std::span<const std::int64_t> dims) {
  RunStrings strings(program);
  strings.begin_run();
  std::vector<const void*> input_data(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) input_data[i] = strings.encode(i, inputs[i]);
  OwnMemory memory(program);

  const Frame frame{input_data,          memory.output_data, dims,
                    memory.arena.data(), strings.table(),    &memory};
  if (const Failure* failure = executable.run(frame)) invalid("{}", failure->message);
  for (std::size_t i = 0; i < memory.outputs.size(); ++i) {
    Extents extents(program.outputs[i].shape.size());
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = executable.output_extent(static_cast<int>(i), static_cast<int>(axis));
    }
    memory.outputs[i].resize_within(extents);
    strings.decode(memory.outputs[i]);
  }
  return std::move(memory.outputs);
}

}  // namespace nnc
