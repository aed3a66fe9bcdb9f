#include "interpreter/runner.h"

#include <algorithm>

#include "interpreter/busy_memory.h"
#include "interpreter/matching.h"
#include "interpreter/track_record.h"
#include "kernels/float_mode.h"
#include "runtime/growing_buffer.h"
#include "runtime/run_strings.h"

namespace nnc {
namespace {

constexpr std::size_t kMaxPlans = 16;
// Trying a program that was specialized for other values costs part of a run.
constexpr int kMaxGuesses = 4;

Tensor room_for(const Type& type, std::int64_t bytes) {
  Tensor tensor(type.dtype, {bytes / element_size(type.dtype)});
  if (is_constant(type.shape)) tensor.resize_within(to_extents(type.shape));
  return tensor;
}

Tensor room_for(const Type& type) { return room_for(type, max_byte_size(type)); }

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data(), static_cast<std::size_t>(tensor.byte_size())};
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

// Those that a general program reports in the same words as a specialized one.
bool is_callers_fault(Fault fault) {
  return fault == Fault::nonfinite || fault == Fault::state_full;
}

void check_apart(const Destinations& destinations) {
  for (auto a = destinations.begin(); a != destinations.end(); ++a) {
    for (auto b = std::next(a); b != destinations.end(); ++b) {
      if (!overlap(a->second, b->second)) continue;
      invalid("the buffers of outputs {} and {} overlap", quote(a->first), quote(b->first));
    }
  }
}

}  // namespace

std::int64_t extent_in(const Program& program, const Extents& dims, const Dim& size) {
  if (size.is_constant()) return size.value();
  return size.evaluate([&](const Symbol& symbol) {
    const auto place = std::ranges::find(program.symbols, symbol.name, &Symbol::name);
    return dims.at(place - program.symbols.begin());
  });
}

// A program with this runner's executable and output buffers for it.
class Runner::Plan final : private GrowingMemory {
 public:
  Plan(std::shared_ptr<const Program> source, const Backend& backend)
      : program(std::move(source)),
        executable(backend.load(*program)),
        strings_(*program),
        inputs_(program->inputs.size()),
        input_bytes_(program->inputs.size()),
        outputs_(program->outputs.size()) {
    busy_.reserve(inputs_.size() + program->signature.states.size());
    results.reserve(program->signature.outputs.size());
    for (const Port& port : program->signature.outputs) {
      Data& data = results.emplace_back();
      data.structure = port.structure;
      data.tensors.resize(port.count);
      for (Tensor& tensor : data.tensors) buffers_.push_back({&port, &tensor});
    }
  }

  void bind_inputs(const Feeds& feeds, std::map<std::string, Tensor>& state) {
    state_ = &state;
    busy_.clear();
    strings_.begin_run();
    for (const Port& port : program->signature.inputs) {
      if (const auto feed = feeds.find(port.name); feed != feeds.end()) {
        for (int i = 0; i < port.count; ++i) bind_input(port.first + i, feed->second.tensors[i]);
      } else if (port.structure == Structure::tensor) {
        bind_input(port.first, port.default_value ? *port.default_value : carried(port, state));
      }
    }
    for (const auto& [name, tensor] : state) busy_.add(tensor);
    busy_.seal();
  }

  // A program that grows asks for each output's memory once it knows the size.
  void bind_outputs(const Destinations& destinations) {
    for (OutputBuffer& buffer : buffers_) buffer.destination.reset();
    for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
      const Signature& signature = program->signature;
      if (signature.is_state_output(number)) return;
      buffers_[signature.outputs[number].first].destination = memory;
    });
    if (program->grows) return;
    for (int index = 0; index < std::ssize(buffers_); ++index) {
      const std::int64_t held = buffers_[index].held;
      for_output(index, held >= 0 ? held : max_byte_size(program->outputs[index]));
    }
  }

  void deliver(const Destinations& destinations) {
    for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
      const Tensor& result = results[number].tensor();
      if (std::ssize(memory) >= result.byte_size()) return;
      invalid("output {} is {} and needs {} bytes, but its buffer has {}",
              quote(program->signature.outputs[number].name), to_string(result), result.byte_size(),
              memory.size());
    });
    for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
      if (outputs_[program->signature.outputs[number].first] == memory.data()) return;
      const Tensor& result = results[number].tensor();
      std::copy_n(result.data(), result.byte_size(), memory.data());
    });
  }

  Frame frame(std::byte* arena) { return {inputs_, outputs_, dims, arena, strings_.table(), this}; }

  const Failure* run(Tensor& arena) {
    arena_ = &arena;
    if (!program->grows) for_arena(program->arena_size, 0);
    const kernels::FlushToZero flush(program->flushes_subnormals);
    if (const Failure* failure = executable->run(frame(arena.data()))) return failure;
    shape_results([&](int output, int axis) { return executable->output_extent(output, axis); });
    return nullptr;
  }

  template <class Extent>
  void shape_results(const Extent& extent_of) {
    for (std::size_t number = 0; number < results.size(); ++number) {
      for (int index = program->signature.outputs[number].first;
           Tensor & tensor : results[number].tensors) {
        fit_to_run(tensor, index++, extent_of);
        strings_.decode(tensor);
      }
    }
  }

  const std::shared_ptr<const Program> program;
  const std::unique_ptr<Executable> executable;
  Extents dims;
  std::vector<Data> results;
  TrackRecord record;

 private:
  struct OutputBuffer {
    const Port* port;
    Tensor* result;
    std::int64_t held = -1;  // the bytes that the result has room for, once it has any
    Tensor spare{};
    std::int64_t spare_held = -1;
    std::optional<std::span<std::byte>> destination{};
  };

  std::byte* for_arena(std::int64_t bytes, std::int64_t kept) override {
    if (arena_->byte_size() >= bytes) return arena_->data();
    return about("the arena", [&] { return grow(*arena_, bytes, kept); });
  }

  // A caller may feed a result back, and state is one, so a buffer that is an input gives way to a
  // spare. The two then take turns.
  void for_output(int index, std::int64_t bytes) override {
    OutputBuffer& buffer = buffers_[index];
    const auto is_read = [&] { return busy_.overlaps(buffer.result->data(), buffer.held); };
    if (buffer.held >= 0 && is_read()) {
      std::swap(*buffer.result, buffer.spare);
      std::swap(buffer.held, buffer.spare_held);
    }
    if (buffer.held < bytes || is_read()) {
      const bool grows = buffer.held >= 0 && buffer.held < bytes;
      const std::int64_t size = grows ? grown_size(buffer.held, bytes) : bytes;
      *buffer.result = about("output " + quote(buffer.port->name),
                             [&] { return room_for(program->outputs[index], size); });
      buffer.held = size;
    }
    const bool is_direct = buffer.destination && suits(*buffer.destination, index, bytes);
    outputs_[index] = is_direct ? buffer.destination->data() : buffer.result->data();
  }

  // The program writes straight to a destination that is sure to hold the output, and that nothing
  // else needs. Any other is filled by `deliver`.
  bool suits(std::span<std::byte> memory, int output, std::int64_t bytes) const {
    const std::int64_t alignment = element_size(program->outputs[output].dtype);
    return std::ssize(memory) >= bytes &&
           (!busy_.overlaps(memory.data(), std::ssize(memory)) ||
            can_overwrite(output, memory, *state_)) &&
           reinterpret_cast<std::uintptr_t>(memory.data()) % alignment == 0;
  }

  void bind_input(int index, const Tensor& tensor) {
    inputs_[index] = strings_.encode(index, tensor);
    input_bytes_[index] = bytes_of(tensor);
    busy_.add(tensor);
  }

  // Whether the inputs in `memory` are done with in time. A run that fails leaves them as they are.
  bool can_overwrite(int output, std::span<const std::byte> memory,
                     const std::map<std::string, Tensor>& state) const {
    const OutputUse& use = program->output_uses[output];
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      const bool is_replaced = use.overwrites == input && inputs_[input] == memory.data();
      const bool is_needed = program->input_uses[input].last_read >= use.first_write;
      if (is_needed && !is_replaced && overlap(memory, input_bytes_[input])) return false;
    }
    const auto is_there = [&](const auto& entry) {
      return overlap(memory, bytes_of(entry.second));
    };
    return program->last_failure < use.first_write && std::ranges::none_of(state, is_there);
  }

  template <class Visit>
  void for_each_destination(const Destinations& destinations, const Visit& visit) const {
    const std::vector<Port>& ports = program->signature.outputs;
    for (const auto& [name, memory] : destinations) {
      const auto port = std::ranges::find(ports, name, &Port::name);
      if (port == ports.end() || port->structure != Structure::tensor) {
        invalid("a buffer was given for {}, which is not a tensor output", quote(name));
      }
      if (program->outputs[port->first].dtype == DType::string) {
        invalid("a buffer was given for {}, but strings stay in the runner's memory", quote(name));
      }
      visit(static_cast<int>(port - ports.begin()), memory);
    }
  }

  const Tensor& carried(const Port& port, std::map<std::string, Tensor>& state) const {
    const Type& type = program->inputs[port.first];
    auto found = state.find(port.name);
    if (found == state.end()) found = state.emplace(port.name, room_for(type)).first;
    const auto same = [](const Dim& dim, std::int64_t extent) { return dim == extent; };
    if (!std::ranges::equal(type.shape, found->second.extents(), same)) {
      invalid("the carried state {} is {}, but these inputs need {}; reset it first",
              quote(port.name), to_string(found->second), type);
    }
    return found->second;
  }

  template <class Extent>
  void fit_to_run(Tensor& tensor, int output, const Extent& extent_of) {
    const Shape& shape = program->outputs[output].shape;
    if (is_constant(shape)) return;
    extents_.clear();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      extents_.push_back(extent_of(output, axis));
    }
    tensor.resize_within(extents_);
  }

  RunStrings strings_;
  std::vector<const void*> inputs_;
  std::vector<std::span<const std::byte>> input_bytes_;
  BusyMemory busy_;
  std::vector<void*> outputs_;
  std::vector<OutputBuffer> buffers_;
  // The runner's, during a run.
  Tensor* arena_ = nullptr;
  const std::map<std::string, Tensor>* state_ = nullptr;
  Extents extents_;
};

Runner::Runner(std::shared_ptr<const Session> session) : session_(std::move(session)) {}
Runner::~Runner() = default;

const std::vector<Data>& Runner::run(const Feeds& feeds, const Destinations& destinations) {
  compute(feeds, destinations);
  commit();
  return results();
}

void Runner::compute(const Feeds& feeds, const Destinations& destinations) {
  check_apart(destinations);
  wrong_guesses_.clear();
  choose_and_run(feeds, destinations);
  // Had the run failed, the inputs would be to blame.
  for (const auto& plan : plans_) {
    if (std::ranges::count(wrong_guesses_, plan->program.get()) > 0) plan->record.add(false);
  }
  forget_replaced_plans();
}

// The plan that ran moves to the front.
void Runner::choose_and_run(const Feeds& feeds, const Destinations& destinations) {
  int guesses = 0;
  for (const bool general : {false, true}) {
    for (auto plan = plans_.begin(); plan != plans_.end(); ++plan) {
      if ((*plan)->program->grows != general || (!general && guesses == kMaxGuesses)) continue;
      if (!matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
      if (!is_worth_trying(**plan, feeds)) continue;
      if (try_run(**plan, feeds, destinations)) {
        std::rotate(plans_.begin(), plan, plan + 1);
        return;
      }
      ++guesses;
    }
  }

  // Another thread may have met these inputs.
  Extents dims;
  for (const auto& program : session_->programs()) {
    const auto has_it = [&](const auto& plan) { return plan->program == program; };
    if (guesses >= kMaxGuesses || std::ranges::any_of(plans_, has_it)) continue;
    if (!matches(*program, feeds, dims)) continue;
    if (try_run(adopt(program, feeds), feeds, destinations)) return;
    ++guesses;
  }

  const Feeds all = with_state(feeds);
  const std::shared_ptr<const Program> program = session_->program_for(all);
  if (try_run(adopt(program, feeds), feeds, destinations)) return;
  if (program->grows && try_run(adopt(session_->specialize_for(all), feeds), feeds, destinations)) {
    return;
  }
  unsupported("a computed value that decides a shape changes from one run to the next");
}

bool Runner::is_worth_trying(Plan& plan, const Feeds& feeds) const {
  const auto is_general = [](const auto& other) { return other->program->grows; };
  if (!plan.program->grows) {
    return plan.record.is_trusted() || std::ranges::none_of(plans_, is_general);
  }
  if (!plan.record.is_trusted()) return false;
  return !plan.record.has_settled_on(plan.dims) || !session_->has_steady_sizes(feeds);
}

// Only after a run, whose inputs may lie in their results. One that ran again is worth keeping.
void Runner::forget_replaced_plans() {
  if (!std::exchange(has_new_general_plan_, false)) return;
  const Session::Programs current = session_->programs();
  const auto is_replaced = [&](const auto& plan) {
    return (plan->program->grows || !plan->record.was_reused()) &&
           std::ranges::count(current, plan->program) == 0;
  };
  plans_.erase(std::remove_if(plans_.begin() + 1, plans_.end(), is_replaced), plans_.end());
}

void Runner::commit() {
  const Signature& signature = program().signature;
  for (const auto& [input, output] : signature.states) {
    state_[signature.inputs[input].name] = results()[output].tensor();
  }
}

Frame Runner::bind(const Feeds& feeds, const Destinations& destinations) {
  check_apart(destinations);
  Plan& plan = likeliest_plan(feeds);
  plan.bind_inputs(feeds, state_);
  plan.bind_outputs({});
  return plan.frame(nullptr);
}

void Runner::accept(const Destinations& destinations) {
  Plan& plan = *plans_.front();
  plan.shape_results([&](int output, int axis) {
    return extent_in(*plan.program, plan.dims, plan.program->outputs[output].shape[axis]);
  });
  plan.deliver(destinations);
}

// The one that `compute` would try first. It moves to the front.
Runner::Plan& Runner::likeliest_plan(const Feeds& feeds) {
  for (auto plan = plans_.begin(); plan != plans_.end(); ++plan) {
    if (!matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
    std::rotate(plans_.begin(), plan, plan + 1);
    return *plans_.front();
  }
  Extents dims;
  for (const auto& program : session_->programs()) {
    if (matches(*program, feeds, dims)) return adopt(program, feeds);
  }
  return adopt(session_->specialize_for(with_state(feeds)), feeds);
}

// Specializing may read values, and the carried state's are among them.
Feeds Runner::with_state(Feeds feeds) const {
  for (const auto& [input, output] : session_->options().states) {
    if (state_.contains(input)) feeds.emplace(input, state_.at(input));
  }
  const auto generator = state_.find(Signature::kGeneratorState);
  if (generator != state_.end()) feeds.insert(*generator);
  return feeds;
}

Runner::Plan& Runner::adopt(std::shared_ptr<const Program> program, const Feeds& feeds) {
  auto plan = std::make_unique<Plan>(std::move(program), session_->backend());
  if (!matches(*plan->program, feeds, plan->dims)) internal_error("a program refuses its inputs");
  has_new_general_plan_ |= plan->program->grows;
  if (plans_.size() == kMaxPlans) {
    // A general plan is the last to go, since it remembers whether it is worth trying.
    const auto oldest = std::find_if(plans_.rbegin(), plans_.rend() - 2,
                                     [](const auto& other) { return !other->program->grows; });
    plans_.erase(std::next(oldest).base());
  }
  return **plans_.insert(plans_.begin(), std::move(plan));
}

bool Runner::try_run(Plan& plan, const Feeds& feeds, const Destinations& destinations) {
  const Program& program = *plan.program;
  plan.bind_inputs(feeds, state_);
  plan.bind_outputs(destinations);
  const Failure* failure = plan.run(arena_);
  // Only a specialized program can tell a caller's error from what a general one did not foresee.
  const bool is_wrong_guess = failure && (failure->fault == Fault::value_changed ||
                                          (program.grows && !is_callers_fault(failure->fault)));
  if (failure && !is_wrong_guess) throw RunFailure(*failure);
  if (failure) {
    wrong_guesses_.push_back(&program);
    return false;
  }
  plan.record.add(true);
  plan.deliver(destinations);
  return true;
}

const std::vector<Data>& Runner::results() const { return plans_.at(0)->results; }
const Program& Runner::program() const { return *plans_.at(0)->program; }
Executable& Runner::executable() { return *plans_.at(0)->executable; }
void Runner::reset() { state_.clear(); }

void Runner::seek_random(std::int64_t runs) {
  state_[Signature::kGeneratorState] = Tensor::from_integers(DType::int64, {}, {&runs, 1});
}

}  // namespace nnc
