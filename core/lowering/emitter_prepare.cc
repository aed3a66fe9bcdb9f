// What the Emitter computes ahead of the run, and how it reads constants that are deferred.
#include <algorithm>

#include "core/lowering/emitter.h"
#include "core/lowering/weight_store.h"
#include "runtime/executor.h"
#include "runtime/tensor_source.h"

namespace nnc {
namespace {

// So much of a file is in memory at a time. It stays in the cache between reading and packing.
constexpr std::int64_t kSlabBytes = 512 << 10;

void for_each_argument(const Block& steps, const std::function<void(const Argument::Value&)>& see) {
  for_each_step(steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    if (!call) return;
    for (const Argument& argument : call->arguments) std::ranges::for_each(argument.values, see);
  });
}

void require_constant(const Argument::Value& value) {
  if (const auto* dim = std::get_if<Dim>(&value)) dim->value();
  if (const auto* address = std::get_if<Address>(&value)) address->offset.value();
}

bool comes_in_parts(const Tensor& tensor) { return tensor.source() && tensor.source()->part(0, 0); }

// Runs calls one at a time, each with only its own constants in memory.
Tensor execute_in_steps(Program program, Tensor result) {
  Tensor arena(DType::uint8, {program.arena_size});
  void* const outputs[] = {result.data()};
  const std::vector<Tensor> deferred = program.constants;
  for (Step& step : std::exchange(program.steps, {})) {
    program.steps = {std::move(step)};
    std::vector<int> loaded;
    for_each_argument(program.steps, [&](const Argument::Value& value) {
      const auto* address = std::get_if<Address>(&value);
      if (address && address->space == Space::constant) loaded.push_back(address->index);
    });
    for (const int index : loaded) program.constants[index] = program.constants[index].loaded();
    const Frame frame{.outputs = outputs, .arena = arena.data()};
    if (const Failure* failure = make_executor(program)->run(frame))
      invalid("{}", failure->message);
    for (const int index : loaded) program.constants[index] = deferred[index];
  }
  return result;
}

}  // namespace

Tensor Emitter::read_constant(const View& view) {
  if (!is_constant(view)) internal_error("a run-time tensor was read as a constant");
  if (!view.is_dense()) {
    return read_constant(prepare(
        "dense", {view}, [](Emitter&, const std::vector<View>& views) { return views[0]; }));
  }
  const auto whole =
      std::make_shared<const Tensor>(program_.constants[view.address.index].loaded());
  return Tensor::borrow(view.dtype, to_extents(view.shape),
                        whole->data() + view.address.offset.value(), whole);
}

void Emitter::for_slabs(const View& from, const View& to, const SlabAction& action) {
  const auto is_forward = [](const Dim& stride) { return stride.value() >= 0; };
  if (!is_constant(from) || !comes_in_parts(program_.constants[from.address.index]) ||
      !std::ranges::all_of(from.strides, is_forward)) {
    return action(from, to);
  }
  const Tensor whole = program_.constants[from.address.index];
  const std::int64_t width = element_size(from.dtype);
  const auto span_of = [](const View& view, int axis) {
    return (view.shape[axis].value() - 1) * view.strides[axis].value();
  };
  int outer = 0;
  for (int axis = 1; axis < from.rank(); ++axis) {
    if (span_of(from, axis) > span_of(from, outer)) outer = axis;
  }
  const std::int64_t extent = from.shape[outer].value();
  const std::int64_t step = kSlabBytes / (from.strides[outer].value() * width + 1) + 1;
  for (std::int64_t first = 0; first < extent; first += step) {
    const std::int64_t count = std::min(step, extent - first);
    View slab = from.sliced(outer, first, count);
    std::int64_t size = 1;
    for (int axis = 0; axis < slab.rank(); ++axis) size += span_of(slab, axis);
    slab.address =
        constant(*whole.source()->part(slab.address.offset.value(), size * width)).address;
    action(slab, to.sliced(outer, first, count));
  }
}

View Emitter::prepare(const std::string& recipe, const std::vector<View>& sources,
                      const Maker& make) {
  try {
    if (std::ranges::all_of(sources, is_constant)) return prepare_now(recipe, sources, make);
  } catch (const Error& error) {
    // Another operand of the node may give a size of the constants as a symbol.
    if (error.kind() != Error::Kind::undecided) throw;
  }
  return make(*this, sources);
}

Tensor Emitter::compute(const std::vector<View>& sources, const Maker& make) {
  Emitter once({target_.kernels, target_.options});
  once.set_label(label_);
  once.threads_ = 1;  // a part's arguments are no constants
  std::vector<View> views = sources;
  for (View& view : views) {
    view.address.index = once.constant(program_.constants[view.address.index]).address.index;
  }
  const View made = make(once, views);
  if (is_constant(made) && made.is_dense()) {  // The maker may have done the work itself.
    const Tensor& whole = once.program_.constants[made.address.index];
    if (!whole.source() && type_of(whole) == Type{made.dtype, made.shape}) return whole;
  }
  once.add_output(made);
  Program program = once.plan({});
  for_each_argument(program.steps, require_constant);
  for (Tensor& constant : program.constants) {
    if (!comes_in_parts(constant)) constant = constant.loaded();
  }
  const Extents extents = to_extents(made.shape);
  if (target_.weights && made.dtype != DType::string) {
    if (std::optional<Tensor> pooled = target_.weights->pool().take(made.dtype, extents)) {
      return execute_in_steps(std::move(program), std::move(*pooled));
    }
  }
  if (std::ranges::any_of(program.constants, &Tensor::source)) {
    return execute_in_steps(std::move(program), Tensor(made.dtype, extents));
  }
  return execute(program, {}).front();
}

View Emitter::prepare_now(const std::string& recipe, const std::vector<View>& sources,
                          const Maker& make) {
  std::string key = recipe + " for " + profile().name;
  for (const View& view : sources) {
    const Digest digest = sharing_key(program_.constants[view.address.index]);
    key += fmt::format(";{:x}.{:x} {} {} {} {}", digest[0], digest[1], view.dtype,
                       view.address.offset, view.shape, view.strides);
  }
  // The key already tells it from others, so it need not be hashed.
  auto entry = prepared_indices_.find(key);
  if (entry == prepared_indices_.end()) {
    program_.constants.push_back(shared(key, [&] { return compute(sources, make); }));
    entry = prepared_indices_.emplace(key, program_.constants.size() - 1).first;
  }
  const Tensor& made = program_.constants[entry->second];
  return View::dense(made.dtype(), {Space::constant, entry->second}, to_shape(made.extents()));
}

Tensor Emitter::shared(const std::string& key, const std::function<Tensor()>& make) const {
  return target_.weights ? target_.weights->find_or_make(key, make) : make();
}

// A program owns what it reads, so that no run depends on a file.
Program Emitter::finish(Signature signature) {
  Program program = plan(std::move(signature));
  for (Tensor& constant : program.constants) {
    if (!constant.source()) continue;
    const Digest key = constant.key();
    constant = shared(fmt::format("{:x}.{:x}", key[0], key[1]), [&] { return constant.loaded(); });
  }
  return program;
}

}  // namespace nnc
