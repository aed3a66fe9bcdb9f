#include "cpp_backend/board_backend.h"

#include <algorithm>
#include <mutex>

#include "cpp_backend/build_cache.h"
#include "cpp_backend/tool.h"
#include "io/files.h"
#include "soft_backend/boards.h"
#include "soft_backend/support/board_report.h"

namespace nnc {
namespace {

constexpr Tool kArmCompiler{
    "arm-none-eabi-g++",
    "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib"};
constexpr Tool kEmulator{"qemu-system-arm", "qemu-system-arm"};

// Under `-icount shift=0` an instruction takes a nanosecond.
constexpr std::int64_t kInstructionsPerSecond = 1'000'000'000;

void require_room(const Board& board, const char* memory, std::int64_t needed, std::int64_t room) {
  if (needed <= room) return;
  unsupported("the model needs {} bytes of {}, but the {} board {} has {}", needed, memory,
              board.core, board.machine, room);
}

std::string build_image(const Program& program, BoardMain main, const BuildCache& cache) {
  const Board& board = *board_for(*program.profile);
  const GeneratedCode code = generate_code(program, {.board_main = main});
  require_room(board, "flash", code.params.size(), Board::kFlashBytes);
  require_room(board, "RAM", code.ram_bytes(), Board::kRamBytes);

  std::vector<std::string> command = {"-O2",
                                      fmt::format("-mcpu={}", board.core),
                                      "-mfloat-abi=hard",
                                      "-nostartfiles",
                                      "-ffunction-sections",
                                      "-fdata-sections",

                                      "-Wl,--gc-sections"};
  const std::string identity = join(command) + kArmCompiler.run({"--version"});
  return cache.find_or_build(identity, code.sources, [&](const auto& folder, const auto& image) {
    const std::string stem = join_path(folder, code.name);
    command.insert(command.end(),
                   {"-T", stem + "_board.ld", stem + "_board.cc", stem + ".cc", "-o", image});
    kArmCompiler.run(command);
  });
}

// A running image. soft_backend/templates/model_board.cc.in is the other end.
class Emulator {
 public:
  Emulator(const Board& board, const std::string& image)
      : board_(board),
        child_(kEmulator.start({"-M", std::string(board.machine), "-display", "none", "-serial",
                                "none", "-monitor", "none", "-nic", "none", "-semihosting",
                                "-icount", "shift=0", "-kernel", image})) {}

  board::Report run(const std::string& request) {
    if (!child_->send(request)) report_end();
    board::Report report{};
    receive(&report, sizeof report);
    return report;
  }

  void receive(void* bytes, std::size_t size) {
    if (!child_->receive(bytes, size)) report_end();
  }

  std::int64_t instructions_in(std::uint64_t ticks) const {
    constexpr std::int64_t kMega = 1'000'000;
    return static_cast<std::int64_t>(ticks) * (kInstructionsPerSecond / kMega) /
           (board_.clock_hertz / kMega);
  }

 private:
  [[noreturn]] void report_end() {
    const ProcessResult end = child_->finish();
    invalid("the emulated {} stopped with status {}:{}", board_.core, end.status,
            first_lines(end.errors));
  }

  const Board& board_;
  std::unique_ptr<Child> child_;
};

// The numbers of the tensors in the order of an image: the caller's own, and then state.
std::vector<int> state_last(const std::vector<Port>& ports, const std::vector<StatePair>& states,
                            int StatePair::*side, std::size_t count) {
  std::vector<int> of_state, order;
  of_state.reserve(states.size());
  for (const StatePair& pair : states) of_state.push_back(ports[pair.*side].first);
  for (int index = 0; index < static_cast<int>(count); ++index) {
    if (std::ranges::count(of_state, index) == 0) order.push_back(index);
  }
  order.insert(order.end(), of_state.begin(), of_state.end());
  return order;
}

class EmulatedProgram final : public BoardExecutable {
 public:
  EmulatedProgram(const Program& program, std::shared_ptr<const BuildCache> cache)
      : program_(program), cache_(std::move(cache)), emulator_(start(BoardMain::driven)) {
    const Signature& signature = program.signature;
    inputs_ =
        state_last(signature.inputs, signature.states, &StatePair::input, program.inputs.size());
    outputs_ =
        state_last(signature.outputs, signature.states, &StatePair::output, program.outputs.size());
    for_each_step(program.steps, [&](const Step& step) { steps_.push_back(&step); });
    for (const Type& type : program.outputs) {
      Extents& extents = extents_.emplace_back();
      for (const Dim& dim : type.shape) extents.push_back(dim.range().max);
    }
  }

  const Failure* run(const Frame& frame) override {
    write_request(frame);
    report_ = emulator_.run(request_);
    if (report_.failed_step != 0) return &steps_.at(report_.failed_step - 1)->failure;
    if (report_.status != 0) internal_error("an image refused a run: status {}", report_.status);
    if (outputs_vary(program_)) receive_shapes();
    for (const int index : outputs_) {
      std::int64_t bytes = element_size(program_.outputs[index].dtype);
      for (const std::int64_t extent : extents_[index]) bytes *= extent;
      if (bytes < 0 || bytes > max_byte_size(program_.outputs[index])) {
        internal_error("an image gave an output past its bound");
      }
      emulator_.receive(frame.outputs[index], bytes);
    }
    return nullptr;
  }

  std::int64_t output_extent(int output, int axis) const override { return extents_[output][axis]; }

  BoardCosts costs() const override {
    return {emulator_.instructions_in(report_.ticks), report_.flash_bytes,
            std::int64_t{report_.static_bytes} + report_.stack_bytes, report_.stack_bytes};
  }

  std::vector<StepInstructions> count_steps() const override {
    Emulator counting = start(BoardMain::counting_steps);
    if (counting.run(request_).status != 0) internal_error("a run failed once it was counted");
    std::vector<StepInstructions> counts;
    for (const Step* step : steps_) {
      board::StepCount count{};
      counting.receive(&count, sizeof count);
      if (count.calls == 0) continue;
      counts.push_back(
          {step, static_cast<std::int64_t>(count.calls), counting.instructions_in(count.ticks)});
    }
    return counts;
  }

 private:
  Emulator start(BoardMain main) const {
    return {*board_for(*program_.profile), build_image(program_, main, *cache_)};
  }

  void write_request(const Frame& frame) {
    request_ = "!";  // so that even a model without inputs waits for one
    request_.append(reinterpret_cast<const char*>(frame.dims.data()), frame.dims.size_bytes());
    for (const int index : inputs_) {
      std::int64_t bytes = element_size(program_.inputs[index].dtype);
      for (const Dim& dim : program_.inputs[index].shape) bytes *= extent_of(dim, frame);
      if (bytes > 0) request_.append(static_cast<const char*>(frame.inputs[index]), bytes);
    }
  }

  std::int64_t extent_of(const Dim& dim, const Frame& frame) const {
    if (dim.is_constant()) return dim.value();
    const auto symbol = std::ranges::find(program_.symbols, dim.symbol()->name, &Symbol::name);
    return frame.dims[symbol - program_.symbols.begin()];
  }

  void receive_shapes() {
    const std::size_t own = outputs_.size() - program_.signature.states.size();
    for (const int index : std::span(outputs_).first(own)) {
      emulator_.receive(extents_[index].data(), std::span(extents_[index]).size_bytes());
    }
  }

  const Program& program_;
  std::shared_ptr<const BuildCache> cache_;
  Emulator emulator_;
  std::vector<int> inputs_, outputs_;
  std::vector<const Step*> steps_;
  std::vector<Extents> extents_;
  std::string request_;
  board::Report report_{};
};

class BoardBackend final : public Backend {
 public:
  const KernelSet& kernels() const override { return KernelSet::portable(); }

  std::unique_ptr<Executable> load(const Program& program) const override {
    std::call_once(once_, [&] { cache_ = std::make_shared<const BuildCache>(); });
    return std::make_unique<EmulatedProgram>(program, cache_);
  }

 private:
  mutable std::once_flag once_;
  mutable std::shared_ptr<const BuildCache> cache_;
};

}  // namespace

std::shared_ptr<const Backend> board_backend() { return std::make_shared<const BoardBackend>(); }

}  // namespace nnc
