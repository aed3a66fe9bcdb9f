#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <unordered_map>

#include "runtime/parallel_parts.h"
#include "runtime/poison.h"
#include "runtime/run_strings.h"

namespace nnc {
namespace {

// A field whose value depends on the run: on the caller's memory, or on a symbol.
struct Patch {
  std::byte* field;
  const Argument::Value* value;
};

// A step with its kernel's struct filled in.
struct BoundStep {
  const Step* step = nullptr;
  bool (*kernel)(const void*) = nullptr;
  std::vector<std::byte> args{};
  std::vector<Patch> patches{};
  std::vector<BoundStep> body{};  // of a loop, or the `then` of a branch
  std::vector<BoundStep> otherwise{};
  ParallelParts* parts = nullptr;
};

using BoundBlock = std::vector<BoundStep>;

template <class T>
void store(std::byte* field, T value) {
  std::memcpy(field, &value, sizeof value);
}

template <class T>
T load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

std::size_t size_of(FieldKind kind) {
  static_assert(sizeof(kernels::Index) == sizeof(double) && sizeof(void*) == sizeof(double));
  return kind == FieldKind::real32 ? sizeof(float) : sizeof(double);
}

// While it lives, a step's own tensors are the only part of the arena that is not poisoned.
class ArenaAccess {
 public:
  ArenaAccess(const std::byte* arena, const Step& step) : arena_(arena), step_(step) {
    apply(unpoison);
  }
  ~ArenaAccess() { apply(poison); }

 private:
  void apply(void (*change)(const std::byte*, std::int64_t)) const {
    if (!kPoisonsMemory) return;
    for (const auto& [offset, size] : step_.tensors) change(arena_ + offset, size);
  }

  const std::byte* arena_;
  const Step& step_;
};

class Executor final : public Executable {
 public:
  Executor(const Program& program, const Block& steps, std::vector<Symbol> given)
      : program_(program), block_(steps), given_(std::move(given)), steps_(bind(steps)) {
    for (const Symbol& symbol : given_) declare(symbol);
  }

  const Failure* run(const Frame& frame) override {
    const bool arena_moved = frame.arena != frame_.arena;
    frame_ = frame;
    if (arena_moved) {
      for (const Patch& patch : arena_patches_) apply(patch);
    }
    for (std::size_t i = 0; i < frame.dims.size(); ++i) slot(given_[i]) = frame.dims[i];
    if (&block_ != &program_.steps) return run(steps_);
    poison(frame.arena, program_.arena_size);
    const Failure* failure = run(steps_);
    unpoison(frame.arena, program_.arena_size);
    return failure;
  }

  std::int64_t output_extent(int output, int axis) const override {
    return evaluate(program_.outputs[output].shape[axis]);
  }

  std::vector<CallProfile> take_profile() override {
    profiling_ = true;
    std::vector<CallProfile> calls;
    for_each_step(block_, [&](const Step& step) {
      if (const auto parts = parts_.find(&step); parts != parts_.end()) {
        for (const CallProfile& call : parts->second.take_profile(profile_[&step].seconds)) {
          profile_[call.step] = call;
        }
      } else if (const auto found = profile_.find(&step); found != profile_.end()) {
        calls.push_back(found->second);
      }
    });
    profile_.clear();
    return calls;
  }

 private:
  BoundBlock bind(const Block& block) {
    BoundBlock bound(block.size());
    for (std::size_t i = 0; i < block.size(); ++i) {
      const Step& step = block[i];
      bound[i].step = &step;
      if (const auto* call = std::get_if<Call>(&step.action)) {
        bind(*call, bound[i]);
      } else if (const auto* parallel = std::get_if<Parallel>(&step.action)) {
        bound[i].parts = &parts_.try_emplace(&step, program_, *parallel).first->second;
      } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
        bound[i].body = bind(branch->then_block);
        bound[i].otherwise = bind(branch->else_block);
      } else if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
        declare(repeat->counter);
        bound[i].body = bind(repeat->body);
      } else if (const auto* assign = std::get_if<Assign>(&step.action)) {
        declare(assign->symbol);
      }
    }
    return bound;
  }

  void bind(const Call& call, BoundStep& bound) {
    bound.kernel = call.kernel->run;
    bound.args.resize(call.kernel->args_size);
    for (const auto& [field, values, is_weight] : call.arguments) {
      std::byte* place = bound.args.data() + field->offset;
      for (const Argument::Value& value : values) {
        bind(field->kind, {place, &value}, bound);
        place += size_of(field->kind);
      }
    }
  }

  // Writes a field now, or files it under what it must wait for.
  void bind(FieldKind kind, const Patch& patch, BoundStep& bound) {
    if (const auto* real = std::get_if<double>(patch.value)) {
      if (kind == FieldKind::real32) return store(patch.field, static_cast<float>(*real));
      return store(patch.field, *real);
    }
    if (const auto* function = std::get_if<Fn>(patch.value)) return store(patch.field, *function);

    const auto* address = std::get_if<Address>(patch.value);
    const Dim& number = address ? address->offset : std::get<Dim>(*patch.value);
    if (number.is_constant() && (!address || address->space == Space::constant)) {
      apply(patch);
    } else if (number.is_constant() && address->space == Space::scratch) {
      arena_patches_.push_back(patch);
    } else {
      bound.patches.push_back(patch);
    }
  }

  void apply(const Patch& patch) {
    if (const auto* address = std::get_if<Address>(patch.value)) {
      store(patch.field, resolve(*address));
    } else {
      store(patch.field, evaluate(std::get<Dim>(*patch.value)));
    }
  }

  const std::byte* resolve(const Address& address) {
    const void* base = frame_.arena;
    if (address.space == Space::input) base = frame_.inputs[address.index];
    if (address.space == Space::output) base = frame_.outputs[address.index];
    if (address.space == Space::constant) base = program_.constants[address.index].data();
    return static_cast<const std::byte*>(base) + evaluate(address.offset);
  }

  void declare(const Symbol& symbol) { symbols_[symbol.name] = 0; }

  std::int64_t& slot(const Symbol& symbol) const {
    const auto found = symbols_.find(symbol.name);
    if (found == symbols_.end()) internal_error("the symbol {} has no value", quote(symbol.name));
    return found->second;
  }

  std::int64_t evaluate(const Dim& dim) const {
    if (dim.is_constant()) return dim.value();
    return dim.evaluate([this](const Symbol& symbol) { return slot(symbol); });
  }

  template <class T>
  T read(const Step& step, const Address& address) {
    const ArenaAccess access(frame_.arena, step);
    return load<T>(resolve(address));
  }

  bool is_true(const Step& step, const Address& address) {
    return read<std::uint8_t>(step, address) != 0;
  }

  const Failure* run(BoundBlock& block) {
    for (BoundStep& bound : block) {
      const Failure* failure = nullptr;
      if (!bound.kernel && !bound.parts) {
        failure = run_control(bound);
      } else {
        failure = profiling_ ? timed_work(bound) : work(bound);
      }
      if (failure) return failure;
    }
    return nullptr;
  }

  // A Call or a Parallel.
  const Failure* work(const BoundStep& bound) {
    const ArenaAccess access(frame_.arena, *bound.step);
    if (bound.parts) return run(std::get<Parallel>(bound.step->action), *bound.parts);
    for (const Patch& patch : bound.patches) apply(patch);
    return bound.kernel(bound.args.data()) ? nullptr : &bound.step->failure;
  }

  const Failure* timed_work(const BoundStep& bound) {
    const auto start = std::chrono::steady_clock::now();
    const Failure* failure = work(bound);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    CallProfile& entry = profile_[bound.step];
    entry = {bound.step, entry.count + 1, entry.seconds + elapsed.count()};
    return failure;
  }

  const Failure* run(const Parallel& parallel, ParallelParts& parts) {
    for (std::size_t i = 0; const Symbol& symbol : parts.symbols()) {
      parts.set_symbol(i++, slot(symbol));
    }
    return parts.run(frame_, evaluate(parallel.count));
  }

  Tensor tensor_at(const TextCall::Place& place) {
    Extents extents;
    for (const Dim& dim : place.type.shape) extents.push_back(evaluate(dim));
    Tensor tensor = Tensor::borrow(place.type.dtype, std::move(extents), resolve(place.address));
    tensor.set_strings({std::shared_ptr<void>(), frame_.strings});  // borrowed too
    return tensor;
  }

  void call(const Step& step, const TextCall& text) {
    std::vector<Tensor> inputs(text.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = tensor_at(text.inputs[i]);
    Tensor result = tensor_at(text.result);
    const ArenaAccess access(frame_.arena, step);
    try {
      (*text.function)(inputs, result, *frame_.strings);
    } catch (const Error& error) {
      throw step.origin.empty() ? error : error.within(step.origin);
    }
  }

  const Failure* run_control(BoundStep& bound) {
    const Step& step = *bound.step;
    const auto& action = step.action;
    if (const auto* text = std::get_if<TextCall>(&action)) {
      call(step, *text);
      return nullptr;
    }
    if (const auto* branch = std::get_if<Branch>(&action)) {
      const auto* address = std::get_if<Address>(&branch->condition);
      const bool holds =
          address ? is_true(step, *address) : evaluate(std::get<Dim>(branch->condition)) > 0;
      return run(holds ? bound.body : bound.otherwise);
    }
    if (const auto* repeat = std::get_if<Repeat>(&action)) {
      const std::int64_t count = evaluate(repeat->count);
      std::int64_t& counter = slot(repeat->counter);
      for (counter = 0; counter < count; ++counter) {
        if (repeat->condition && !is_true(step, *repeat->condition)) break;
        if (const Failure* failure = run(bound.body)) return failure;
      }
      return nullptr;
    }
    if (const auto* assign = std::get_if<Assign>(&action)) {
      const auto* address = std::get_if<Address>(&assign->source);
      const std::int64_t value =
          address ? read<std::int64_t>(step, *address) : evaluate(std::get<Dim>(assign->source));
      slot(assign->symbol) = value;
      return assign->symbol.range.contains(value) ? nullptr : &step.failure;
    }
    return evaluate(std::get<Check>(action).margin) >= 0 ? nullptr : &step.failure;
  }

  const Program& program_;
  const Block& block_;
  std::vector<Symbol> given_;
  Frame frame_;
  mutable std::unordered_map<std::string, std::int64_t> symbols_;
  std::vector<Patch> arena_patches_;
  std::unordered_map<const Step*, ParallelParts> parts_;
  BoundBlock steps_;
  bool profiling_ = false;
  std::unordered_map<const Step*, CallProfile> profile_;
};

}  // namespace

std::unique_ptr<Executable> make_executor(const Program& program) {
  return make_executor(program, program.steps, program.symbols);
}

std::unique_ptr<Executable> make_executor(const Program& program, const Block& steps,
                                          std::vector<Symbol> symbols) {
  return std::make_unique<Executor>(program, steps, std::move(symbols));
}

std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs,
                            std::span<const std::int64_t> dims) {
  Executor executor(program, program.steps, program.symbols);
  return execute(program, executor, inputs, dims);
}

std::vector<Tensor> execute(const Program& program, Executable& executable,
                            std::span<const Tensor> inputs, std::span<const std::int64_t> dims) {
  RunStrings strings(program);
  strings.begin_run();
  std::vector<const void*> input_data(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) input_data[i] = strings.encode(i, inputs[i]);
  std::vector<Tensor> outputs;
  std::vector<void*> output_data;
  for (const Type& type : program.outputs) {
    outputs.emplace_back(type.dtype, Extents{max_byte_size(type) / element_size(type.dtype)});
    output_data.push_back(outputs.back().data());
  }
  Tensor arena(DType::uint8, {program.arena_size});

  const Frame frame{input_data, output_data, dims, arena.data(), strings.table()};
  if (const Failure* failure = executable.run(frame)) invalid("{}", failure->message);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Extents extents(program.outputs[i].shape.size());
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = executable.output_extent(static_cast<int>(i), static_cast<int>(axis));
    }
    outputs[i].resize_within(extents);
    strings.decode(outputs[i]);
  }
  return outputs;
}

}  // namespace nnc
