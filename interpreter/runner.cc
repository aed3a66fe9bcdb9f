#include "interpreter/runner.h"

#include <algorithm>

#include "interpreter/busy_memory.h"
#include "kernels/float_mode.h"
#include "runtime/run_strings.h"

namespace nnc {
namespace {

constexpr std::size_t kMaxPlans = 16;
// Trying a program that was specialized for other values costs part of a run.
constexpr int kMaxGuesses = 4;

// Whether a program takes these feeds. If so, `dims` holds the values of its symbols.
bool matches(const Program& program, const Feeds& feeds, Extents& dims) {
  dims.assign(program.symbols.size(), -1);
  const auto fits = [&](const Dim& dim, std::int64_t extent) {
    if (dim.is_constant()) return dim.value() == extent;
    const auto symbol = std::ranges::find(program.symbols, dim.symbol()->name, &Symbol::name);
    std::int64_t& value = dims[symbol - program.symbols.begin()];
    if (value < 0) value = extent;
    return value == extent && symbol->range.contains(extent);
  };

  std::size_t used = 0;
  for (int number = 0; const Port& port : program.signature.inputs) {
    const auto feed = feeds.find(port.name);
    const bool may_be_absent = program.signature.is_state_input(number++) ||
                               port.structure == Structure::none || port.default_value;
    if (feed == feeds.end() && may_be_absent) continue;
    if (feed == feeds.end() || feed->second.structure != port.structure ||
        std::ssize(feed->second.tensors) != port.count) {
      return false;
    }
    ++used;
    for (int index = port.first; const Tensor& tensor : feed->second.tensors) {
      const Type& type = program.inputs[index++];
      if (type.dtype != tensor.dtype() || !std::ranges::equal(type.shape, tensor.extents(), fits)) {
        return false;
      }
    }
  }
  return used == feeds.size();
}

Tensor room_for(const Type& type) {
  Tensor tensor(type.dtype, {max_byte_size(type) / element_size(type.dtype)});
  if (is_constant(type.shape)) tensor.resize_within(to_extents(type.shape));
  return tensor;
}

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data(), static_cast<std::size_t>(tensor.byte_size())};
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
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
class Runner::Plan {
 public:
  Plan(std::shared_ptr<const Program> source, const Backend& backend)
      : program(std::move(source)),
        executable(backend.load(*program)),
        strings_(*program),
        inputs_(program->inputs.size()),
        input_bytes_(program->inputs.size()),
        outputs_(program->outputs.size()) {
    busy_.reserve(inputs_.size() + program->signature.states.size());
    for (const Type& type : program->outputs) capacities_.push_back(max_byte_size(type));
  }

  void bind_inputs(const Feeds& feeds, std::map<std::string, Tensor>& state) {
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

  // A caller may feed a result back, and state is one, so a buffer that is an input gives way to a
  // spare. The two then take turns.
  void bind_outputs() {
    if (results.empty()) allocate_results();
    for (std::size_t number = 0; number < results.size(); ++number) {
      for (int index = program->signature.outputs[number].first;
           Tensor & tensor : results[number].tensors) {
        if (is_read(tensor, index)) {
          std::swap(tensor, spares_[index]);
          if (!tensor.data() || is_read(tensor, index)) {
            tensor = room_for(program->outputs[index]);
          }
        }
        outputs_[index++] = tensor.data();
      }
    }
  }

  // The program writes straight to a destination that is sure to hold the output, and that nothing
  // else needs. Any other is filled by `deliver`.
  void redirect_outputs(const Destinations& destinations,
                        const std::map<std::string, Tensor>& state) {
    for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
      const int index = program->signature.outputs[number].first;
      const std::int64_t alignment = element_size(program->outputs[index].dtype);
      if (std::ssize(memory) >= capacities_[index] &&
          (!busy_.overlaps(memory.data(), std::ssize(memory)) ||
           can_overwrite(index, memory, state)) &&
          reinterpret_cast<std::uintptr_t>(memory.data()) % alignment == 0 &&
          !program->signature.is_state_output(number)) {
        outputs_[index] = memory.data();
      }
    });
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

  Frame frame(std::byte* arena) { return {inputs_, outputs_, dims, arena, strings_.table()}; }

  const Failure* run(std::byte* arena) {
    const kernels::FlushToZero flush(program->flushes_subnormals);
    if (const Failure* failure = executable->run(frame(arena))) return failure;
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

 private:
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

  void allocate_results() {
    spares_.resize(program->outputs.size());
    std::vector<Data> allocated;  // so that a failure leaves none
    for (const Port& port : program->signature.outputs) {
      Data& data = allocated.emplace_back();
      data.structure = port.structure;
      for (int i = 0; i < port.count; ++i) {
        const Type& type = program->outputs[port.first + i];
        data.tensors.push_back(about("output " + quote(port.name), [&] { return room_for(type); }));
      }
    }
    results = std::move(allocated);
  }

  bool is_read(const Tensor& tensor, int output) const {
    return busy_.overlaps(tensor.data(), capacities_[output]);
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
  std::vector<std::int64_t> capacities_;  // the most bytes that each output can need
  std::vector<Tensor> spares_;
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
  int guesses = 0;
  for (auto plan = plans_.begin(); plan != plans_.end() && guesses < kMaxGuesses; ++plan) {
    if (!matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
    if (try_run(**plan, feeds, destinations)) {
      std::rotate(plans_.begin(), plan, plan + 1);
      return;
    }
    ++guesses;
  }

  // Another thread may have met these inputs.
  Extents dims;
  for (const auto& program : session_->programs()) {
    const auto has_it = [&](const auto& plan) { return plan->program == program; };
    if (guesses == kMaxGuesses || std::ranges::any_of(plans_, has_it)) continue;
    if (!matches(*program, feeds, dims)) continue;
    if (try_run(adopt(program, feeds), feeds, destinations)) return;
    ++guesses;
  }

  if (!try_run(adopt(session_->specialize_for(with_state(feeds)), feeds), feeds, destinations)) {
    unsupported("a computed value that decides a shape changes from one run to the next");
  }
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
  plan.bind_outputs();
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
  if (plans_.size() == kMaxPlans) plans_.pop_back();
  return **plans_.insert(plans_.begin(), std::move(plan));
}

bool Runner::try_run(Plan& plan, const Feeds& feeds, const Destinations& destinations) {
  const Program& program = *plan.program;
  if (arena_.byte_size() < program.arena_size) {
    arena_ = {};
    arena_ = about("the arena", [&] { return Tensor(DType::uint8, {program.arena_size}); });
  }
  plan.bind_inputs(feeds, state_);
  plan.bind_outputs();
  plan.redirect_outputs(destinations, state_);
  if (const Failure* failure = plan.run(arena_.data())) {
    if (failure->fault == Fault::value_changed) return false;
    throw RunFailure(*failure);
  }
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
