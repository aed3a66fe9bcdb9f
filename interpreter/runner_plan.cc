#include "interpreter/runner_plan.h"

#include <algorithm>

#include "kernels/float_mode.h"
#include "runtime/growing_buffer.h"

namespace nnc {
namespace {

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

}  // namespace

void check_apart(const Destinations& destinations) {
  for (auto a = destinations.begin(); a != destinations.end(); ++a) {
    for (auto b = std::next(a); b != destinations.end(); ++b) {
      if (!overlap(a->second, b->second)) continue;
      invalid("the buffers of outputs {} and {} overlap", quote(a->first), quote(b->first));
    }
  }
}

std::int64_t extent_in(const Program& program, const Extents& dims, const Dim& size) {
  if (size.is_constant()) return size.value();
  return size.evaluate([&](const Symbol& symbol) {
    const auto place = std::ranges::find(program.symbols, symbol.name, &Symbol::name);
    return dims.at(place - program.symbols.begin());
  });
}

Runner::Plan::Plan(std::shared_ptr<const Program> source, Runner& runner)
    : program(std::move(source)),
      results(program->signature.outputs.size()),
      runner_(runner),
      strings_(*program),
      inputs_(program->inputs.size()),
      input_bytes_(program->inputs.size()),
      is_growing_(program->signature.inputs.size()),
      outputs_(program->outputs.size()),
      unread_(program->signature.growths.size()) {
  const Signature& signature = program->signature;
  busy_.reserve(inputs_.size() + signature.states.size());
  for (const Growth& growth : signature.growths) {
    is_growing_[growth.tensor.input] = is_growing_[growth.length.input] = true;
  }
  for (int number = 0; number < std::ssize(results); ++number) {
    const Port& port = signature.outputs[number];
    if (signature.growth_of_output(number)) {
      buffers_.push_back({&port, nullptr});
      continue;
    }
    results[number].structure = port.structure;
    results[number].tensors.resize(port.count);
    for (Tensor& tensor : results[number].tensors) buffers_.push_back({&port, &tensor});
  }
}

template <class Visit>
void Runner::Plan::for_each_destination(const Destinations& destinations,
                                        const Visit& visit) const {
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

// ---- Before a run

void Runner::Plan::bind(const Feeds& feeds, const Destinations& destinations) {
  bind_inputs(feeds);
  bind_unchanged(feeds);
  bind_growing(feeds, destinations);
  bind_outputs(destinations);
}

void Runner::Plan::bind_inputs(const Feeds& feeds) {
  busy_.clear();
  strings_.begin_run();
  for (int number = 0; const Port& port : program->signature.inputs) {
    if (is_growing_[number++]) continue;
    if (const auto feed = feeds.find(port.name); feed != feeds.end()) {
      for (int i = 0; i < port.count; ++i) bind_input(port.first + i, feed->second.tensors[i]);
    } else if (port.structure == Structure::tensor) {
      bind_input(port.first, port.default_value ? *port.default_value : carried(port));
    }
  }
  for (const auto& [name, tensor] : runner_.state_) busy_.add(tensor);
  busy_.seal();
}

void Runner::Plan::bind_input(int index, const Tensor& tensor) {
  inputs_[index] = strings_.encode(index, tensor);
  input_bytes_[index] = bytes_of(tensor);
  busy_.add(tensor);
}

const Tensor& Runner::Plan::carried(const Port& port) {
  const Type& type = program->inputs[port.first];
  std::map<std::string, Tensor>& state = runner_.state_;
  auto found = state.find(port.name);
  if (found == state.end()) found = state.emplace(port.name, room_for(type)).first;
  const auto same = [](const Dim& dim, std::int64_t extent) { return dim == extent; };
  if (!std::ranges::equal(type.shape, found->second.extents(), same)) {
    invalid("the carried state {} is {}, but these inputs need {}; reset it first",
            quote(port.name), to_string(found->second), type);
  }
  return found->second;
}

// State that the model hands on as it is, such as an encoder's keys, is its own result.
void Runner::Plan::bind_unchanged(const Feeds& feeds) {
  const Signature& signature = program->signature;
  for (const auto& [input, output] : signature.states) {
    const int index = signature.outputs[output].first;
    if (is_growing_[input] || !program->output_uses[index].is_held) continue;
    Tensor& result = *buffers_[index].result;
    std::swap(result, buffers_[index].spare);  // an input may lie in the last result
    if (const auto feed = feeds.find(signature.inputs[input].name); feed != feeds.end()) {
      result = feed->second.tensor().clone();
    } else {
      result = carried(signature.inputs[input]);
    }
    outputs_[index] = result.data();
  }
}

void Runner::Plan::bind_growing(const Feeds& feeds, const Destinations& destinations) {
  for (std::size_t i = 0; i < unread_.size(); ++i) {
    Data& result = results[program->signature.growths[i].tensor.output];
    if (!result.tensors.empty()) std::swap(result, unread_[i]);
  }
  // A small destination, another stream or a lack of memory can fail a run after its last step.
  const bool may_be_undone =
      !destinations.empty() || runner_.session_->options().streams > 0 || program->grows;
  runner_.growing_.bind(*program, feeds, may_be_undone, inputs_, outputs_);
}

// A program that grows asks for each output's memory once it knows the size.
void Runner::Plan::bind_outputs(const Destinations& destinations) {
  for (OutputBuffer& buffer : buffers_) buffer.destination.reset();
  for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
    const Signature& signature = program->signature;
    if (signature.is_state_output(number)) return;
    buffers_[signature.outputs[number].first].destination = memory;
  });
  if (program->grows) return;
  for (int index = 0; index < std::ssize(buffers_); ++index) {
    if (program->output_uses[index].is_held) continue;
    const std::int64_t held = buffers_[index].held;
    for_output(index, held >= 0 ? held : max_byte_size(program->outputs[index]));
  }
}

// ---- Memory

std::byte* Runner::Plan::for_arena(std::int64_t bytes, std::int64_t kept) {
  Tensor& arena = runner_.arena_;
  if (arena.byte_size() >= bytes) return arena.data();
  return about("the arena", [&] { return grow(arena, bytes, kept); });
}

// A caller may feed a result back, and state is one, so a buffer that is an input gives way to a
// spare. The two then take turns.
void Runner::Plan::for_output(int index, std::int64_t bytes) {
  if (program->output_uses[index].is_held) return;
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
bool Runner::Plan::suits(std::span<std::byte> memory, int output, std::int64_t bytes) const {
  const std::int64_t alignment = element_size(program->outputs[output].dtype);
  return std::ssize(memory) >= bytes &&
         (!busy_.overlaps(memory.data(), std::ssize(memory)) || can_overwrite(output, memory)) &&
         reinterpret_cast<std::uintptr_t>(memory.data()) % alignment == 0;
}

// Whether the inputs in `memory` are done with in time. A run that fails leaves them as they are.
bool Runner::Plan::can_overwrite(int output, std::span<const std::byte> memory) const {
  const OutputUse& use = program->output_uses[output];
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const bool is_replaced = use.overwrites == input && inputs_[input] == memory.data();
    const bool is_needed = program->input_uses[input].last_read >= use.first_write;
    if (is_needed && !is_replaced && overlap(memory, input_bytes_[input])) return false;
  }
  const auto is_there = [&](const auto& entry) { return overlap(memory, bytes_of(entry.second)); };
  return program->last_failure < use.first_write && std::ranges::none_of(runner_.state_, is_there);
}

// ---- The run, and after it

template <class Extent>
void Runner::Plan::shape_results(const Extent& extent_of) {
  for (int output = 0; output < std::ssize(buffers_); ++output) {
    Tensor* const result = buffers_[output].result;
    if (!result) continue;
    if (const Shape& shape = program->outputs[output].shape; !is_constant(shape)) {
      extents_.clear();
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        extents_.push_back(extent_of(output, axis));
      }
      result->resize_within(extents_);
    }
    strings_.decode(*result);
  }
}

Executable& Runner::Plan::executable() {
  if (!executable_) executable_ = runner_.session_->backend().load(*program);
  return *executable_;
}

const Failure* Runner::Plan::run() {
  Executable& steps = executable();
  if (!program->grows) for_arena(program->arena_size, 0);
  const kernels::FlushToZero flush(program->flushes_subnormals);
  if (const Failure* failure = steps.run(frame(runner_.arena_.data()))) return failure;
  shape_results([&](int output, int axis) { return steps.output_extent(output, axis); });
  return nullptr;
}

void Runner::Plan::shape_results_by_inputs() {
  shape_results([&](int output, int axis) {
    return extent_in(*program, dims, program->outputs[output].shape[axis]);
  });
}

void Runner::Plan::expect_room(const Destinations& destinations) {
  for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
    const Tensor& result = read(number).tensor();
    if (std::ssize(memory) >= result.byte_size()) return;
    invalid("output {} is {} and needs {} bytes, but its buffer has {}",
            quote(program->signature.outputs[number].name), to_string(result), result.byte_size(),
            memory.size());
  });
}

void Runner::Plan::deliver(const Destinations& destinations) {
  for_each_destination(destinations, [&](int number, std::span<std::byte> memory) {
    if (outputs_[program->signature.outputs[number].first] == memory.data()) return;
    const Tensor& result = results[number].tensor();
    std::copy_n(result.data(), result.byte_size(), memory.data());
  });
}

void Runner::Plan::commit() {
  const Signature& signature = program->signature;
  for (const auto& [input, output] : signature.states) {
    if (!is_growing_[input])
      runner_.state_[signature.inputs[input].name] = results[output].tensor();
  }
  runner_.growing_.commit(*program, results);
}

const Data& Runner::Plan::read(int port) {
  Data& result = results[port];
  if (!result.tensors.empty()) return result;
  if (const Growth* growth = program->signature.growth_of_output(port)) {
    Data& dense = unread_[growth - program->signature.growths.data()];
    runner_.growing_.read(*program, *growth, results, dense);
    std::swap(result, dense);
  }
  return result;
}

}  // namespace nnc
