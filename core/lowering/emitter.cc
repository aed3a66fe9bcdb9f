#include "core/lowering/emitter.h"

#include <algorithm>

#include "core/lowering/memory/plan.h"

namespace nnc {
namespace {

// Checks a value against its field, and lets an integer stand for a real.
void fit_to_field(const Kernel& kernel, const Field& field, Argument::Value& value) {
  const auto* address = std::get_if<Address>(&value);
  bool fits = false;
  switch (field.kind) {
    case FieldKind::index: fits = std::holds_alternative<Dim>(value); break;
    case FieldKind::function: fits = std::holds_alternative<Fn>(value); break;
    case FieldKind::read_pointer: fits = address != nullptr; break;
    case FieldKind::write_pointer: fits = address && address->space == Space::scratch; break;
    case FieldKind::real32:
    case FieldKind::real64:
      if (const auto* dim = std::get_if<Dim>(&value)) value = static_cast<double>(dim->value());
      fits = std::holds_alternative<double>(value);
  }
  if (!fits) internal_error("{} got the wrong kind of value for {}", kernel.name, field.name);
}

// Whether a field lies inside the struct of this name.
bool is_within(std::string_view field, std::string_view name) {
  return field.size() > name.size() && field[name.size()] == '.' && field.starts_with(name);
}

void add_arguments(Call& call, const std::string& prefix, const Operands& operands) {
  const Kernel& kernel = *call.kernel;
  for (const auto& [member, operand] : operands) {
    const std::string name = prefix + member;
    if (!operand.fields.empty()) {
      add_arguments(call, name + ".", operand.fields);
      continue;
    }
    const std::size_t before = call.arguments.size();
    for (const Field& field : kernel.fields) {
      if (field.name != name && !(operand.values.empty() && is_within(field.name, name))) continue;
      if (operand.values.size() > std::max<std::size_t>(field.array_size, 1)) {
        unsupported("{} takes at most {} {}", kernel.name, field.array_size, name);
      }
      Argument& argument =
          call.arguments.emplace_back(Argument{&field, operand.values, operand.is_weight});
      for (Argument::Value& value : argument.values) fit_to_field(kernel, field, value);
      if (!operand.values.empty()) break;
    }
    if (call.arguments.size() == before) internal_error("{} has no field {}", kernel.name, name);
  }
}

void check_memory(std::int64_t bytes, const Limits& limits, std::string_view what) {
  if (bytes > limits.max_memory) {
    over_limit("{} needs {} bytes, and the limit is {}; raise it with --max-memory", what, bytes,
               limits.max_memory);
  }
}

std::string out_of_range(const Symbol& symbol) {
  return fmt::format("the size {} is outside {}..{}", quote(symbol.name), symbol.range.min,
                     symbol.range.max);
}

bool any_can_fail(const Block& block) { return std::ranges::any_of(block, &Step::can_fail); }

bool can_fail(const decltype(Step::action)& action) {
  if (const auto* call = std::get_if<Call>(&action)) return call->kernel->can_fail;
  if (const auto* repeat = std::get_if<Repeat>(&action)) return any_can_fail(repeat->body);
  if (const auto* parallel = std::get_if<Parallel>(&action)) return any_can_fail(parallel->body);
  const auto* branch = std::get_if<Branch>(&action);
  return !branch || any_can_fail(branch->then_block) || any_can_fail(branch->else_block);
}

}  // namespace

Operands operator+(Operands first, const Operands& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Emitter::Emitter(const Target& target, SymbolNames taken)
    : target_(target), symbol_names_(std::move(taken)), threads_(target.options.threads) {}
Emitter::~Emitter() = default;

// A program that grows is held to the limit as it runs.
std::int64_t Emitter::planned_bytes(const Type& type) const {
  const Limits& limits = options().limits;
  if (target_.grows)
    return std::clamp<std::int64_t>(byte_size(type).typical(), 0, limits.max_memory);
  const std::int64_t bound = max_byte_size(type);
  if (bound > limits.max_memory) check_memory(bound, limits, to_string(type));
  return bound;
}

View Emitter::allocate(DType dtype, const Shape& shape) {
  const Type type{dtype, shape};
  buffers_.push_back({byte_size(type), planned_bytes(type), block_id_, part_});
  buffers_.back().assignments = assigned_.size();
  return View::dense(dtype, {Space::scratch, static_cast<int>(buffers_.size()) - 1}, shape);
}

View Emitter::allocate(DType dtype, const Shape& shape, const Extents& axis_order) {
  Shape stored(shape.size());
  Extents inverse(shape.size());
  for (int i = 0; i < std::ssize(shape); ++i) {
    stored[i] = shape[axis_order[i]];
    inverse[axis_order[i]] = i;
  }
  return allocate(dtype, stored).transposed(inverse);
}

View Emitter::allocate_with_slack(DType dtype, const Shape& shape, const Extents& axis_order,
                                  std::int64_t slack) {
  View view = allocate(dtype, shape, axis_order);
  ScratchBuffer& buffer = buffers_.back();
  buffer.size += slack * element_size(dtype);
  buffer.bound += slack * element_size(dtype);
  buffer.has_slack = true;
  return view;
}

bool Emitter::has_slack(const View& view) const {
  return view.address.space == Space::scratch && buffers_[view.address.index].has_slack;
}

StringTable& Emitter::strings() {
  if (!strings_) {
    program_.strings = strings_ = std::make_shared<StringTable>(options().limits.max_memory);
  }
  return *strings_;
}

// Weights that are equal in this model need not be in the next.
Digest Emitter::sharing_key(const Tensor& constant) const {
  return options().swappable ? Digest{constant.identity()} : constant.key();
}

View Emitter::constant(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    Tensor codes(DType::int32, tensor.extents());
    tensor.intern_in(strings(), codes.as<StringCode>());
    return View::dense(DType::string, constant(codes).address, to_shape(tensor.extents()));
  }
  const auto [entry, is_new] = constant_indices_.emplace(
      std::pair(sharing_key(tensor), tensor.byte_size()), program_.constants.size());
  if (is_new) program_.constants.push_back(tensor);
  return View::dense(tensor.dtype(), {Space::constant, entry->second}, to_shape(tensor.extents()));
}

View Emitter::add_input(const Type& type) {
  if (!target_.grows) max_byte_size(type);  // refuses a symbol without a bound
  for (const Dim& dim : type.shape) {
    for (const Symbol& symbol : dim.symbols()) {
      if (std::ranges::find(program_.symbols, symbol.name, &Symbol::name) ==
          program_.symbols.end()) {
        program_.symbols.push_back(symbol);
      }
    }
  }
  if (type.dtype == DType::string) strings();
  const int index = static_cast<int>(program_.inputs.size());
  program_.inputs.push_back(type);
  return View::dense(type.dtype, {Space::input, index}, type.shape);
}

View Emitter::held_output(int output, const Type& type) {
  View view = allocate(type.dtype, type.shape);
  buffers_.back().output = output;
  buffers_.back().is_held = true;
  return view;
}

void Emitter::add_output(const View& view) {
  if (view.address.space == Space::scratch &&
      buffers_[view.address.index].output == std::ssize(program_.outputs)) {
    return program_.outputs.push_back({view.dtype, view.shape});  // it is held there
  }
  const View out = allocate(view.dtype, view.shape);
  buffers_.back().output = program_.outputs.size();
  program_.outputs.push_back({view.dtype, view.shape});
  place(view, out);
}

bool Emitter::is_constant(const View& view) {
  return view.address.space == Space::constant && view.address.offset.is_constant() &&
         nnc::is_constant(view.shape) && nnc::is_constant(view.strides);
}

void Emitter::call(std::string_view name, const Operands& operands, std::string_view problem,
                   Fault fault) {
  const Kernel* kernel = target_.kernels.find(name);
  if (!kernel) internal_error("there is no kernel {}", name);
  Call call{kernel, {}};
  call.arguments.reserve(kernel->fields.size());
  add_arguments(call, "", operands);
  for (const Field& field : kernel->fields) {
    const auto times = std::ranges::count(call.arguments, &field, &Argument::field);
    if (times != 1) internal_error("{} was given its field {} {} times", name, field.name, times);
  }
  if (kernel->can_fail && problem.empty()) problem = "a value is out of range";
  ++call_count_;
  add_step(std::move(call), problem, fault);
}

void Emitter::call_text(std::shared_ptr<const TextFunction> function,
                        const std::vector<View>& inputs, const View& dense_result) {
  const auto place_of = [](const View& view) {
    return TextCall::Place{view.address, {view.dtype, view.shape}};
  };
  strings();  // a run's table starts from it
  TextCall call{std::move(function), {}, place_of(dense_result)};
  for (const View& input : inputs) call.inputs.push_back(place_of(dense(input)));
  add_step(std::move(call), {}, {});
}

void Emitter::add_step(decltype(Step::action) action, std::string_view problem, Fault fault) {
  Failure failure{fault, std::string(problem)};
  if (!problem.empty() && !label_.origin.empty()) failure.message.insert(0, label_.origin + ": ");
  const bool fails = can_fail(action);
  if (const auto* assign = std::get_if<Assign>(&action)) assigned_.push_back(assign->symbol.name);
  block_->push_back({std::move(action), label_.origin, label_.shapes, std::move(failure), fails});
}

Block Emitter::record(const Body& body) {
  Block block;
  Block* outer = std::exchange(block_, &block);
  const int outer_id = std::exchange(block_id_, block_count_++);
  body();
  block_ = outer;
  block_id_ = outer_id;
  return block;
}

void Emitter::branch(const View& condition, const Body& then_body, const Body& else_body) {
  add_step(Branch{condition.address, record(then_body), record(else_body)}, {}, {});
}

void Emitter::if_positive(const Dim& value, const Body& body) {
  if (provably_lt(0, value)) return body();
  add_step(Branch{value, record(body), {}}, {}, {});
}

void Emitter::repeat(const Dim& count, const std::optional<View>& condition,
                     const std::function<void(const Dim& iteration)>& body) {
  Symbol counter = new_symbol("i", {0, std::max<std::int64_t>(count.range().max, 1) - 1});
  if (is_open(count)) counter.typical = 0;
  const bool is_inner = !iterations_.empty();
  iterations_.emplace_back(counter);
  Block steps = record([&] {
    if (is_inner) count_inner_iteration();
    body(Dim(counter));
  });
  iterations_.pop_back();
  if (!is_inner && inner_iterations_) assign(*std::exchange(inner_iterations_, {}), 0);
  Repeat repeat{counter, count, std::nullopt, std::move(steps)};
  if (condition) repeat.condition = condition->address;
  add_step(std::move(repeat), {}, {});
}

void Emitter::parallel(const Dim& count, const std::function<void(const Dim& part)>& body) {
  if (count == 1) return body(0);
  if (threads_ == 1) return repeat(count, std::nullopt, body);
  const Symbol part = new_symbol("part", {0, std::max<std::int64_t>(count.range().max, 1) - 1});
  const int threads = std::exchange(threads_, 1);
  part_ = part;
  Block steps = record([&] { body(Dim(part)); });
  part_.reset();
  threads_ = threads;
  add_step(Parallel{part, count, std::move(steps)}, {}, {});
}

// The loops inside a loop share one allowance, or nesting would raise the limit to a power.
void Emitter::count_inner_iteration() {
  const std::int64_t most = options().limits.max_iterations;
  if (!inner_iterations_) inner_iterations_ = new_symbol("inner_iterations", {0, most});
  add_step(Assign{*inner_iterations_, Dim(*inner_iterations_) + 1},
           fmt::format("nested loops run more than {} iterations (see --max-iterations)", most),
           Fault::loop_limit);
}

void Emitter::assign(const Symbol& symbol, const Dim& value) {
  add_step(Assign{symbol, value}, out_of_range(symbol), Fault::bad_dimension);
}

void Emitter::assign(const Symbol& symbol, const View& int64_scalar) {
  add_step(Assign{symbol, int64_scalar.address}, out_of_range(symbol), Fault::bad_dimension);
}

void Emitter::check(const Dim& margin, std::string_view problem, Fault fault) {
  if (!provably_le(0, margin)) add_step(Check{margin}, problem, fault);
}

Symbol Emitter::new_symbol(std::string_view hint, Range range) {
  return {symbol_names_.take(fmt::format("{}#{}", hint, symbol_count_++)), range};
}

Dim Emitter::define(std::string_view hint, const Dim& value, Range range) {
  if (value.is_constant()) return value;
  Symbol symbol = new_symbol(hint, range);
  if (is_open(value)) symbol.typical = std::max(std::min(value.typical(), range.max), range.min);
  assign(symbol, value);
  rule_out_failure();
  return Dim(symbol);
}

Program Emitter::plan(Signature signature) {
  program_.signature = std::move(signature);
  program_.profile = &profile();
  program_.threads = threads_;
  program_.grows = target_.grows;
  program_.most_bytes = options().limits.max_memory;
  const bool may_reorder = options().optimize && !program_.inputs.empty();
  memory::plan(program_, buffers_, may_reorder, symbol_names_);
  if (!program_.grows) check_memory(program_.arena_size, options().limits, "the arena");
  return std::move(program_);
}

}  // namespace nnc
