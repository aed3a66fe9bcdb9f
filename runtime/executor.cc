#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <unordered_map>

#include "runtime/arena_layout.h"
#include "runtime/dim_slots.h"
#include "runtime/parallel_parts.h"
#include "runtime/poison.h"

namespace nnc {
namespace {

using Formula = DimSlots::Formula;

// A number, or the offset of an address.
struct BoundValue {
  Formula number{};
  const Address* address = nullptr;
};

// A field whose value depends on the run: on the caller's memory, or on a symbol.
struct Patch {
  std::byte* field;
  BoundValue value;
};

// A step with its kernel's struct filled in, or with its expressions compiled.
struct BoundStep {
  const Step* step = nullptr;
  bool (*kernel)(const void*) = nullptr;
  std::vector<std::byte> args{};
  std::vector<Patch> patches{};
  int symbol = 0;                    // the slot that it sets
  std::vector<BoundValue> values{};  // what any other step than a call reads
  std::vector<BoundStep> body{};     // of a loop, or the `then` of a branch
  std::vector<BoundStep> otherwise{};
  ParallelParts* parts = nullptr;
  std::vector<std::pair<Formula, Formula>> tensors{};  // as Step::tensors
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
  ArenaAccess(const std::byte* arena, const BoundStep& step, const DimSlots::Values& values)
      : arena_(arena), step_(step), values_(values) {
    apply(unpoison);
  }
  ~ArenaAccess() { apply(poison); }

 private:
  void apply(void (*change)(const std::byte*, std::int64_t)) const {
    if (!kPoisonsMemory) return;
    for (const auto& [offset, size] : step_.tensors) {
      change(arena_ + offset(values_), std::max<std::int64_t>(size(values_), 0));
    }
  }

  const std::byte* arena_;
  const BoundStep& step_;
  const DimSlots::Values& values_;
};

// Those of two parts share no cache line.
class alignas(kAlignment) Executor final : public Executable {
 public:
  Executor(const Program& program, const Block& steps, const std::vector<Symbol>& given)
      : program_(program), block_(steps), steps_(bind(steps)) {
    for (const Symbol& symbol : given) given_symbols_.push_back(slots_.declare(symbol));
    if (is_whole_program()) bind_memory();
    values_ = slots_.initial_values();
  }

  const Failure* run(const Frame& frame) override {
    std::byte* const last_arena = frame_.arena;
    frame_ = frame;
    if (frame.arena != last_arena) {
      for (const Patch& patch : arena_patches_) apply(patch);
    }
    for (std::size_t i = 0; i < frame.dims.size(); ++i) {
      slots_.set(values_, given_symbols_[i], frame.dims[i]);
    }
    if (!is_whole_program()) return run(steps_);
    arena_size_ = program_.grows ? 0 : program_.arena_size;
    poison(frame_.arena, arena_size_);
    const Failure* failure = run(steps_);
    unpoison(frame_.arena, arena_size_);
    return failure;
  }

  std::int64_t output_extent(int output, int axis) const override {
    return output_shapes_[output][axis](values_);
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
  bool is_whole_program() const { return &block_ == &program_.steps; }

  void bind_memory() {
    if (program_.grows) layout_.emplace(program_.pieces, slots_);
    for (const Type& type : program_.outputs) {
      std::vector<Formula>& shape = output_shapes_.emplace_back();
      for (const Dim& dim : type.shape) shape.push_back(slots_.compile(dim));
    }
  }

  BoundBlock bind(const Block& block) {
    BoundBlock bound(block.size());
    for (std::size_t i = 0; i < block.size(); ++i) {
      const Step& step = block[i];
      bound[i].step = &step;
      if (const auto* call = std::get_if<Call>(&step.action)) {
        bind(*call, bound[i]);
      } else {
        bind_control(step, bound[i]);
      }
      for (const auto& [offset, size] : step.tensors) {
        bound[i].tensors.emplace_back(slots_.compile(offset), slots_.compile(size));
      }
    }
    return bound;
  }

  BoundValue bound_value(const Dim& number) { return {slots_.compile(number)}; }
  BoundValue bound_value(const Address& address) {
    return {slots_.compile(address.offset), &address};
  }
  BoundValue bound_value(const std::variant<Dim, Address>& source) {
    return std::visit([this](const auto& held) { return bound_value(held); }, source);
  }

  void bind_control(const Step& step, BoundStep& bound) {
    const auto& action = step.action;
    const auto reads = [&](const auto& value) { bound.values.push_back(bound_value(value)); };
    if (const auto* branch = std::get_if<Branch>(&action)) {
      reads(branch->condition);
      bound.body = bind(branch->then_block);
      bound.otherwise = bind(branch->else_block);
    } else if (const auto* repeat = std::get_if<Repeat>(&action)) {
      reads(repeat->count);
      if (repeat->condition) reads(*repeat->condition);
      bound.symbol = slots_.declare(repeat->counter);
      bound.body = bind(repeat->body);
    } else if (const auto* parallel = std::get_if<Parallel>(&action)) {
      bound.parts = &parts_.try_emplace(&step, program_, *parallel).first->second;
      for (const Symbol& symbol : bound.parts->symbols()) reads(Dim(symbol));
      reads(parallel->count);
    } else if (const auto* assign = std::get_if<Assign>(&action)) {
      reads(assign->source);
      bound.symbol = slots_.declare(assign->symbol);
    } else if (const auto* check = std::get_if<Check>(&action)) {
      reads(check->margin);
    } else if (const auto* place = std::get_if<FindRoom>(&action)) {
      for (const FindRoom::Output& output : place->outputs) reads(output.size);
    } else if (const auto* text = std::get_if<TextCall>(&action)) {
      const auto reads_tensor = [&](const TextCall::Place& tensor) {
        reads(tensor.address);
        std::ranges::for_each(tensor.type.shape, reads);
      };
      std::ranges::for_each(text->inputs, reads_tensor);
      reads_tensor(text->result);
    }
  }

  void bind(const Call& call, BoundStep& bound) {
    bound.kernel = call.kernel->run;
    bound.args.resize(call.kernel->args_size);
    for (const auto& [field, values, is_weight] : call.arguments) {
      std::byte* place = bound.args.data() + field->offset;
      for (const Argument::Value& value : values) {
        bind(field->kind, place, value, bound);
        place += size_of(field->kind);
      }
    }
  }

  // Writes a field now, or files it under what it must wait for.
  void bind(FieldKind kind, std::byte* field, const Argument::Value& value, BoundStep& bound) {
    if (const auto* real = std::get_if<double>(&value)) {
      if (kind == FieldKind::real32) return store(field, static_cast<float>(*real));
      return store(field, *real);
    }
    if (const auto* function = std::get_if<Fn>(&value)) return store(field, *function);

    const auto* address = std::get_if<Address>(&value);
    const Dim& number = address ? address->offset : std::get<Dim>(value);
    const Patch patch{field, {slots_.compile(number), address}};
    if (number.is_constant() && (!address || address->space == Space::constant)) {
      apply(patch);
    } else if (number.is_constant() && address->space == Space::scratch) {
      arena_patches_.push_back(patch);
    } else {
      bound.patches.push_back(patch);
    }
  }

  void apply(const Patch& patch) {
    if (patch.value.address) {
      store(patch.field, resolve(patch.value));
    } else {
      store(patch.field, patch.value.number(values_));
    }
  }

  const std::byte* resolve(const BoundValue& value) const {
    const Address& address = *value.address;
    const void* base = frame_.arena;
    if (address.space == Space::input) base = frame_.inputs[address.index];
    if (address.space == Space::output) base = frame_.outputs[address.index];
    if (address.space == Space::constant) base = program_.constants[address.index].data();
    return static_cast<const std::byte*>(base) + value.number(values_);
  }

  // One of a step's values. If that is an address, the T that lies there.
  template <class T = std::int64_t>
  std::int64_t read(const BoundStep& bound, std::size_t index) const {
    const BoundValue& value = bound.values[index];
    if (!value.address) return value.number(values_);
    const ArenaAccess access(frame_.arena, bound, values_);
    return load<T>(resolve(value));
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
    const ArenaAccess access(frame_.arena, bound, values_);
    if (bound.parts) return run_parts(bound);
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

  // Its values are the symbols that the parts read, and then their count.
  const Failure* run_parts(const BoundStep& bound) {
    const std::size_t symbols = bound.values.size() - 1;
    for (std::size_t i = 0; i < symbols; ++i) bound.parts->set_symbol(i, read(bound, i));
    return bound.parts->run(frame_, read(bound, symbols));
  }

  void call(const BoundStep& bound, const TextCall& text) {
    auto value = bound.values.begin();
    const auto next_tensor = [&](const Type& type) {
      const std::byte* data = resolve(*value++);
      Extents extents(type.shape.size());
      for (std::int64_t& extent : extents) extent = (value++)->number(values_);
      Tensor tensor = Tensor::borrow(type.dtype, std::move(extents), data);
      tensor.set_strings({std::shared_ptr<void>(), frame_.strings});  // borrowed too
      return tensor;
    };
    std::vector<Tensor> inputs(text.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = next_tensor(text.inputs[i].type);
    Tensor result = next_tensor(text.result.type);
    const ArenaAccess access(frame_.arena, bound, values_);
    try {
      (*text.function)(inputs, result, *frame_.strings);
    } catch (const Error& error) {
      throw bound.step->origin.empty() ? error : error.within(bound.step->origin);
    }
  }

  bool find_room(const BoundStep& bound, const FindRoom& place) {
    const auto [bytes, kept] = layout_->place(place, values_);
    if (bytes > program_.most_bytes) return false;
    unpoison(frame_.arena, std::exchange(arena_size_, 0));
    frame_.arena = frame_.memory->for_arena(bytes, kept);
    poison(frame_.arena, arena_size_ = bytes);
    for (std::size_t i = 0; i < place.outputs.size(); ++i) {
      const std::int64_t size = read(bound, i);
      if (size > program_.most_bytes) return false;
      frame_.memory->for_output(place.outputs[i].index, std::max<std::int64_t>(size, 0));
    }
    return true;
  }

  const Failure* run_control(BoundStep& bound) {
    const Step& step = *bound.step;
    const auto& action = step.action;
    if (const auto* text = std::get_if<TextCall>(&action)) {
      call(bound, *text);
      return nullptr;
    }
    if (std::holds_alternative<Branch>(action)) {
      return run(read<std::uint8_t>(bound, 0) > 0 ? bound.body : bound.otherwise);
    }
    if (const auto* repeat = std::get_if<Repeat>(&action)) {
      const std::int64_t count = read(bound, 0);
      for (std::int64_t counter = 0; counter < count; ++counter) {
        slots_.set(values_, bound.symbol, counter);
        if (repeat->condition && read<std::uint8_t>(bound, 1) == 0) break;
        if (const Failure* failure = run(bound.body)) return failure;
      }
      return nullptr;
    }
    if (const auto* assign = std::get_if<Assign>(&action)) {
      const std::int64_t value = read(bound, 0);
      slots_.set(values_, bound.symbol, value);
      return assign->symbol.range.contains(value) ? nullptr : &step.failure;
    }
    if (const auto* place = std::get_if<FindRoom>(&action)) {
      return find_room(bound, *place) ? nullptr : &step.failure;
    }
    return read(bound, 0) >= 0 ? nullptr : &step.failure;  // a Check
  }

  const Program& program_;
  const Block& block_;
  Frame frame_;
  std::int64_t arena_size_ = 0;
  DimSlots slots_;
  DimSlots::Values values_{0};  // enough for constants, until all is compiled
  std::vector<int> given_symbols_;
  std::vector<std::vector<Formula>> output_shapes_;
  std::optional<ArenaLayout> layout_;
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
                                          const std::vector<Symbol>& symbols) {
  return std::make_unique<Executor>(program, steps, symbols);
}

}  // namespace nnc
