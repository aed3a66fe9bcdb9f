// Writes a Program step by step. It knows memory and kernels, and no operator.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/lowering/view.h"
#include "core/options.h"

namespace nnc {

class WeightStore;
struct ScratchBuffer;

// What a program is lowered for.
struct Target {
  const KernelSet& kernels;
  const Options& options;
  WeightStore* weights = nullptr;  // shares packed weights between programs
};

// A value for one field of a kernel's struct. A view stands for its address, and an absent one for
// a null pointer.
class Operand {
 public:
  Operand(std::integral auto value) : values_{Dim(static_cast<std::int64_t>(value))} {}
  Operand(double value) : values_{value} {}
  Operand(const Dim& value) : values_{value} {}
  Operand(Fn value) : values_{value} {}
  Operand(const View& view) : values_{view.address} {}
  Operand(const std::optional<View>& view);
  template <class T>
  Operand(const std::vector<T>& elements) {
    for (const T& element : elements) values_.push_back(Operand(element).values_.at(0));
  }

  const std::vector<Argument::Value>& values() const { return values_; }

 private:
  std::vector<Argument::Value> values_;
};

// Fields by name, such as {{"rows", m}, {"out", view}, {"window.strides", strides}}.
using Operands = std::vector<std::pair<std::string, Operand>>;

// Adds `name`.fn, `name`.alpha and `name`.beta.
void add_activation(Operands& operands, const std::string& name, const Activation& activation);

class Emitter {
 public:
  explicit Emitter(const Target& target);
  ~Emitter();

  const Target& target() const { return target_; }
  const Options& options() const { return target_.options; }

  // ---- Memory. Scratch starts with arbitrary contents, and lives from first to last mention.
  View allocate(DType dtype, const Shape& shape);
  // With its axes stored in `axis_order`, outermost first.
  View allocate(DType dtype, const Shape& shape, const Extents& axis_order);
  View constant(const Tensor& tensor);
  View scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  View add_input(const Type& type);
  void add_output(const View& view);

  static bool is_constant(const View& view);
  Tensor read_constant(const View& view);

  // ---- Calls
  // `problem` is what the user is told if the kernel returns false.
  void call(std::string_view kernel, const Operands& operands, std::string_view problem = {},
            Fault fault = Fault::bad_index);
  // Lets the last call run at the same time as the one before it.
  void run_beside_previous() { std::get<Call>(block_->back().action).beside_previous = true; }
  // Lets the last call write `result`, which it is the first to write, over `source`, if nothing
  // reads that later and they have one layout.
  void allow_in_place(const View& source, const View& result);

  // Derives a tensor, such as packed weights. If all `sources` are constant, `make` runs now, once
  // for this `recipe` and these contents, and its result is a dense constant. If not, it adds its
  // calls to the program. `recipe` names everything that `make` depends on besides its sources.
  using Maker = std::function<View(Emitter&, const std::vector<View>& sources)>;
  View prepare(const std::string& recipe, const std::vector<View>& sources, const Maker& make);

  // ---- Movement
  void copy(const View& from, const View& to);  // broadcasts
  void fill(const View& to, double value) { copy(scalar(to.dtype, value), to); }
  // A copy that is skipped where `from` can be produced at `to` instead. Nothing else may write
  // either of them, before or after.
  void place(const View& from, const View& to);
  // These copy only if they must.
  View dense(const View& view);
  View reshape(const View& view, const Shape& shape);

  // ---- Control flow
  using Body = std::function<void()>;
  void branch(const View& condition, const Body& then_body, const Body& else_body);
  void repeat(const Dim& count, const std::optional<View>& condition,
              const std::function<void(const Dim& iteration)>& body);
  const Shape& iterations() const { return iterations_; }  // of the open loops, outermost first
  void assign(const Symbol& symbol, const Dim& value);
  void assign(const Symbol& symbol, const View& int64_scalar);
  void check(const Dim& margin, std::string_view problem, Fault fault = Fault::bad_dimension);
  Symbol new_symbol(std::string_view hint, Range range);

  // What the following steps are labelled with.
  struct Label {
    std::string origin;
    std::string shapes;
  };
  Label set_label(Label label) { return std::exchange(label_, std::move(label)); }

  // Plans memory.
  Program finish();

 private:
  void add_step(decltype(Step::action) action, std::string_view problem, Fault fault);
  void add_reuse(const View& source, const View& result, bool is_copy);
  Block record(const Body& body);
  void count_inner_iteration();
  View prepare_now(const std::string& recipe, const std::vector<View>& sources, const Maker& make);
  // The buffer that `view` covers exactly, in some order of axes, or null.
  ScratchBuffer* whole_buffer(const View& view);

  Target target_;
  Program program_;
  Block* block_ = &program_.steps;
  int block_id_ = 0;
  int block_count_ = 1;
  int symbol_count_ = 0;
  int call_count_ = 0;
  Label label_;
  Shape iterations_;
  std::optional<Symbol> inner_iterations_;  // so far, in the outermost open loop
  std::vector<ScratchBuffer> buffers_;
  std::map<std::pair<Digest, std::int64_t>, int> constant_indices_;
  std::map<std::string, int> prepared_indices_;  // by their key in the WeightStore
};

}  // namespace nnc
