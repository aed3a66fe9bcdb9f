#include "interpreter/runner.h"

#include <algorithm>

#include "kernels/float_mode.h"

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
    const bool may_be_absent =
        program.signature.is_state_input(number++) || port.structure == Structure::none;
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

}  // namespace

// A program with this runner's executable and output buffers for it.
class Runner::Plan {
 public:
  Plan(std::shared_ptr<const Program> source, const Backend& backend)
      : program(std::move(source)),
        executable(backend.load(*program)),
        inputs_(program->inputs.size()),
        outputs_(program->outputs.size()) {}

  void bind_inputs(const Feeds& feeds, std::map<std::string, Tensor>& state) {
    for (const Port& port : program->signature.inputs) {
      if (const auto feed = feeds.find(port.name); feed != feeds.end()) {
        for (int i = 0; i < port.count; ++i) {
          inputs_[port.first + i] = feed->second.tensors[i].data();
        }
      } else if (port.structure == Structure::tensor) {
        inputs_[port.first] = carried(port, state).data();
      }
    }
  }

  // A caller may feed a result back, and state is one, so a buffer that is an input gives way to a
  // spare. The two then take turns.
  void bind_outputs(const std::map<std::string, Tensor>& state) {
    if (results.empty()) allocate_results();
    for (std::size_t number = 0; number < results.size(); ++number) {
      for (int index = program->signature.outputs[number].first;
           Tensor & tensor : results[number].tensors) {
        if (is_read(tensor, state)) {
          std::swap(tensor, spares_[index]);
          if (!tensor.data() || is_read(tensor, state)) tensor = room_for(program->outputs[index]);
        }
        outputs_[index++] = tensor.data();
      }
    }
  }

  const Failure* run(std::byte* arena) {
    const kernels::FlushToZero flush;
    if (const Failure* failure = executable->run({inputs_, outputs_, dims, arena})) return failure;
    for (std::size_t number = 0; number < results.size(); ++number) {
      for (int index = program->signature.outputs[number].first;
           Tensor & tensor : results[number].tensors) {
        fit_to_run(tensor, index++);
      }
    }
    return nullptr;
  }

  const std::shared_ptr<const Program> program;
  const std::unique_ptr<Executable> executable;
  Extents dims;
  std::vector<Data> results;

 private:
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
    for (const Port& port : program->signature.outputs) {
      Data& data = results.emplace_back();
      data.structure = port.structure;
      for (int i = 0; i < port.count; ++i) {
        data.tensors.push_back(room_for(program->outputs[port.first + i]));
      }
    }
  }

  bool is_read(const Tensor& tensor, const std::map<std::string, Tensor>& state) const {
    const auto is_state = [&](const auto& entry) { return entry.second.data() == tensor.data(); };
    return std::ranges::find(inputs_, tensor.data()) != inputs_.end() ||
           std::ranges::any_of(state, is_state);
  }

  void fit_to_run(Tensor& tensor, int output) {
    const Shape& shape = program->outputs[output].shape;
    if (is_constant(shape)) return;
    extents_.clear();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      extents_.push_back(executable->output_extent(output, axis));
    }
    tensor.resize_within(extents_);
  }

  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<Tensor> spares_;
  Extents extents_;
};

Runner::Runner(std::shared_ptr<const Session> session) : session_(std::move(session)) {}
Runner::~Runner() = default;

const std::vector<Data>& Runner::run(const Feeds& feeds) {
  int guesses = 0;
  for (auto plan = plans_.begin(); plan != plans_.end() && guesses < kMaxGuesses; ++plan) {
    if (!matches(*(*plan)->program, feeds, (*plan)->dims)) continue;
    if (try_run(**plan, feeds)) {
      std::rotate(plans_.begin(), plan, plan + 1);
      return plans_.front()->results;
    }
    ++guesses;
  }

  // Another thread may have met these inputs.
  Extents dims;
  for (const auto& program : session_->programs()) {
    const auto has_it = [&](const auto& plan) { return plan->program == program; };
    if (guesses == kMaxGuesses || std::ranges::any_of(plans_, has_it)) continue;
    if (!matches(*program, feeds, dims)) continue;
    if (try_run(adopt(program, feeds), feeds)) return plans_.front()->results;
    ++guesses;
  }

  if (!try_run(adopt(session_->specialize_for(with_state(feeds)), feeds), feeds)) {
    unsupported("a computed value that decides a shape changes from one run to the next");
  }
  return plans_.front()->results;
}

// Specializing may read values, and the carried state's are among them.
Feeds Runner::with_state(Feeds feeds) const {
  for (const auto& [input, output] : session_->bindings().states) {
    if (state_.contains(input)) feeds.emplace(input, state_.at(input));
  }
  return feeds;
}

Runner::Plan& Runner::adopt(std::shared_ptr<const Program> program, const Feeds& feeds) {
  auto plan = std::make_unique<Plan>(std::move(program), session_->backend());
  if (!matches(*plan->program, feeds, plan->dims)) internal_error("a program refuses its inputs");
  if (plans_.size() == kMaxPlans) plans_.pop_back();
  return **plans_.insert(plans_.begin(), std::move(plan));
}

bool Runner::try_run(Plan& plan, const Feeds& feeds) {
  const Program& program = *plan.program;
  if (arena_.byte_size() < program.arena_size) {
    arena_ = {};
    arena_ = Tensor(DType::uint8, {program.arena_size});
  }
  plan.bind_inputs(feeds, state_);
  plan.bind_outputs(state_);
  if (const Failure* failure = plan.run(arena_.data())) {
    if (failure->fault == Fault::value_changed) return false;
    throw Error(failure->fault == Fault::loop_limit ? Error::Kind::limit : Error::Kind::invalid,
                failure->message);
  }
  for (const auto& [input, output] : program.signature.states) {
    state_[program.signature.inputs[input].name] = plan.results[output].tensor();
  }
  return true;
}

const Program& Runner::program() const { return *plans_.at(0)->program; }
Executable& Runner::executable() { return *plans_.at(0)->executable; }
void Runner::reset() { state_.clear(); }

}  // namespace nnc
