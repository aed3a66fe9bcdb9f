// Writes a Program step by step. It knows memory and kernels, and no operator.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/ir/symbol_names.h"
#include "core/lowering/view.h"
#include "core/options.h"

namespace nnc {

class WeightStore;
struct ScratchBuffer;

// What a program is lowered for. The options name the machine's profile.
struct Target {
  const KernelSet& kernels;
  const Options& options;
  WeightStore* weights = nullptr;  // shares packed weights between programs
  bool grows = false;              // see Program::grows. Symbols then need no near bound
};

struct Operand;

// Every field of a kernel's struct, by name: {{"rows", m}, {"out", view}, {"bias", kAbsent}}.
using Operands = std::vector<std::pair<std::string, Operand>>;

// Says that a call has no use for a field, which is then null or zero. So does an empty optional.
inline constexpr std::nullopt_t kAbsent = std::nullopt;

// The value of one field. A view stands for its address, a vector for the first elements of an
// array, and Operands for a nested struct.
struct Operand {
  Operand(std::integral auto value) : values{Dim(static_cast<std::int64_t>(value))} {}
  Operand(double value) : values{value} {}
  Operand(const Dim& value) : values{value} {}
  Operand(Fn value) : values{value} {}
  Operand(const View& view) : values{view.address} {}
  Operand(const Activation& f) : fields{{"fn", f.fn}, {"alpha", f.alpha}, {"beta", f.beta}} {}
  Operand(Operands nested) : fields(std::move(nested)) {}
  Operand(std::nullopt_t) {}
  template <class T>
  Operand(const std::optional<T>& value) : Operand(value ? Operand(*value) : kAbsent) {}
  template <class T>
  Operand(const std::vector<T>& elements) {
    for (const T& element : elements) values.push_back(Operand(element).values.at(0));
  }

  std::vector<Argument::Value> values;
  Operands fields;
  bool is_weight = false;
};

// An integer that differs between models of one architecture, and is no size or offset.
inline Operand as_weight(std::int64_t value) {
  Operand operand(value);
  operand.is_weight = true;
  return operand;
}

Operands operator+(Operands first, const Operands& second);

// Float32 values that a constant holds in fewer bits: as 16-bit floats, or as integers that stand
// for (element - zero) * scale. The float32 scales and zeros broadcast to the dense elements.
struct NarrowConstant {
  View elements;
  std::optional<View> scales{}, zeros{};
  std::optional<DType> packed{};  // these two are Dequantize's
  bool rounds_activations = false;

  // With an element for each value. Where they are packed, it only numbers them.
  View unpacked() const;
  std::vector<View> parts() const {
    return scales ? std::vector{elements, *scales, *zeros} : std::vector{elements};
  }
  NarrowConstant with_parts(const std::vector<View>& views) const;
};

class Emitter {
 public:
  // Its own symbols get other names than those that are `taken`.
  explicit Emitter(const Target& target, SymbolNames taken = {});
  ~Emitter();

  const Target& target() const { return target_; }
  const Options& options() const { return target_.options; }
  const Profile& profile() const { return *target_.options.target; }

  // ---- Memory. Scratch starts with arbitrary contents, and lives from first to last mention.
  View allocate(DType dtype, const Shape& shape);
  // With its axes stored in `axis_order`, outermost first.
  View allocate(DType dtype, const Shape& shape, const Extents& axis_order);
  // The same, and `slack` more elements follow, which a kernel may read and ignore.
  View allocate_with_slack(DType dtype, const Shape& shape, const Extents& axis_order,
                           std::int64_t slack);
  bool has_slack(const View& view) const;
  View constant(const Tensor& tensor);
  View scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  View add_input(const Type& type);
  void add_output(const View& view);
  // The caller's memory for that output, which holds state when the run starts.
  View held_output(int output, const Type& type);

  // The program's strings, which every constant of strings is numbered in.
  StringTable& strings();

  static bool is_constant(const View& view);
  Tensor read_constant(const View& view);

  // A narrow constant is a view of its elements, and so are its slices and transposes.
  View add_narrow(const NarrowConstant& constant);
  const NarrowConstant* narrow_source(const View& view) const;  // null for any other view
  View widened(const View& view);  // as a float32 constant if it is narrow, and else as it is

  // ---- Calls
  // An unknown kernel or field, or a field that is not given once, is an internal error: shape
  // inference refuses the types that have no kernel. `problem` is what the user is told if the
  // kernel returns false.
  void call(std::string_view kernel, const Operands& operands, std::string_view problem = {},
            Fault fault = Fault::bad_index);
  void call_text(std::shared_ptr<const TextFunction> function, const std::vector<View>& inputs,
                 const View& dense_result);
  // Gives the last call's kernel one more template argument in generated code.
  void make_known(std::string argument) {
    std::get<Call>(block_->back().action).known = std::move(argument);
  }
  // Lets the last call write `result`, which it is the first to write, over `source`, if nothing
  // reads that later and they have one layout.
  void allow_in_place(const View& source, const View& result);
  // Lets the last loop write `result` over a `source` that nothing reads later, if it starts at
  // least `lead` bytes before it. The loop names the source's buffer only through that view.
  void allow_overlap(const View& source, const View& result, std::int64_t lead);
  // Says that the last call's operands are such that its kernel does not fail.
  void rule_out_failure() { block_->back().can_fail = false; }

  // Derives a tensor, such as packed weights. If all `sources` are constant, `make` runs now, once
  // for this `recipe` and these contents, and its result is a dense constant. If not, it adds its
  // calls to the program. `recipe` names everything that `make` depends on besides its sources.
  using Maker = std::function<View(Emitter&, const std::vector<View>& sources)>;
  View prepare(const std::string& recipe, const std::vector<View>& sources, const Maker& make);
  // Cuts two views of one shape alike, if `from` lies in a file, so that `prepare` never holds it
  // whole beside what is made of it.
  using SlabAction = std::function<void(const View& from, const View& to)>;
  void for_slabs(const View& from, const View& to, const SlabAction& action);

  // ---- Movement
  void copy(const View& from, const View& to);  // broadcasts
  void fill(const View& to, double value) { copy(scalar(to.dtype, value), to); }
  View copy_of(const View& view);  // dense
  // Copies all at once. A value that lies in one of the variables, as in a swap, is saved first.
  void copy_together(std::vector<View> values, const std::vector<View>& variables);
  // A copy that is skipped where `from` can be produced at `to` instead. Nothing else may write
  // either of them, before or after.
  void place(const View& from, const View& to);
  // These copy only if they must.
  View dense(const View& view);
  View reshape(const View& view, const Shape& shape);

  // ---- Control flow
  using Body = std::function<void()>;
  void branch(const View& condition, const Body& then_body, const Body& else_body);
  void if_positive(const Dim& value, const Body& body);
  void repeat(const Dim& count, const std::optional<View>& condition,
              const std::function<void(const Dim& iteration)>& body);
  // The body's steps run `count` times, at once if there are threads. Each part has its own copy of
  // what the body allocates. See sharing.h for whether that pays.
  void parallel(const Dim& count, const std::function<void(const Dim& part)>& body);
  int threads() const { return threads_; }  // that the next steps may use: one within a part
  const Shape& iterations() const { return iterations_; }  // of the open loops, outermost first
  void assign(const Symbol& symbol, const Dim& value);
  void assign(const Symbol& symbol, const View& int64_scalar);
  void check(const Dim& margin, std::string_view problem, Fault fault = Fault::bad_dimension);
  Symbol new_symbol(std::string_view hint, Range range);
  // A name for a value that is sure to lie in `range` here, for use within the same loop.
  Dim define(std::string_view hint, const Dim& value, Range range);

  // What the following steps are labelled with.
  struct Label {
    std::string origin;
    std::string shapes;
  };
  Label set_label(Label label) { return std::exchange(label_, std::move(label)); }

  // Plans memory.
  Program finish(Signature signature = {});

 private:
  void add_step(decltype(Step::action) action, std::string_view problem, Fault fault);
  void add_reuse(const View& source, const View& result, bool is_copy);
  Block record(const Body& body);
  void count_inner_iteration();
  View prepare_now(const std::string& recipe, const std::vector<View>& sources, const Maker& make);
  Tensor compute(const std::vector<View>& sources, const Maker& make);
  Tensor shared(const std::string& key, const std::function<Tensor()>& make) const;
  Program plan(Signature signature);
  Digest sharing_key(const Tensor& constant) const;
  // The buffer that `view` covers exactly, in some order of axes, or null.
  ScratchBuffer* whole_buffer(const View& view);
  std::int64_t planned_bytes(const Type& type) const;
  bool has_room_in_time(const ScratchBuffer& guest, const ScratchBuffer& host) const;

  Target target_;
  SymbolNames symbol_names_;
  Program program_;
  std::shared_ptr<StringTable> strings_;
  Block* block_ = &program_.steps;
  int block_id_ = 0;
  int block_count_ = 1;
  int symbol_count_ = 0;
  int call_count_ = 0;
  int threads_;
  std::optional<Symbol> part_;  // of the open Parallel
  Label label_;
  Shape iterations_;
  std::optional<Symbol> inner_iterations_;  // so far, in the outermost open loop
  std::vector<ScratchBuffer> buffers_;
  std::vector<std::string> assigned_;  // the names of symbols, in order
  std::map<std::pair<Digest, std::int64_t>, int> constant_indices_;
  std::map<int, NarrowConstant> narrow_constants_;
  std::map<std::string, int> prepared_indices_;  // by their key in the WeightStore
};

}  // namespace nnc
