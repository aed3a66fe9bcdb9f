// The visitor that gives an op's output types from its inputs', or says why they do not fit.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/ops.h"

namespace nnc {

struct Inferred {
  std::vector<Type> types;
  std::vector<Assert> assumptions;  // what could not be proved, and must be checked at run time
  // Inputs with a size that may be 1 at run time and then repeats, and the shapes to expand them
  // to.
  std::vector<std::pair<std::size_t, Shape>> stretched;
};

Inferred infer_types(const Op& op, std::span<Value* const> inputs);

// The rules are in shape_rules_*.cc, by family.
class ShapeInference final : public OpVisitor {
 public:
  explicit ShapeInference(std::span<Value* const> inputs) : inputs_(inputs) {}
  NNC_VISIT_ALL_OPS
  Inferred take() { return std::move(inferred_); }

  // Each is an error if false, and an assumption if unknown. `what` names the left side.
  void require_equal(const Dim& found, const Dim& expected, std::string_view what);
  void require_at_least(const Dim& found, const Dim& least, std::string_view what);
  Shape broadcast(const Shape& a, const Shape& b);

 private:
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input]; }
  const Type& type(std::size_t input) const;  // an error if it is omitted
  const Shape& shape(std::size_t input) const { return type(input).shape; }
  void result(DType dtype, Shape shape) { inferred_.types.push_back({dtype, std::move(shape)}); }

  // These pass for an omitted input.
  void expect_dtype(std::size_t input, DType dtype, std::string_view what);
  void expect_type(std::size_t input, DType dtype, const Shape& shape, std::string_view what);
  void expect_spread(std::size_t input, DType dtype, const Shape& target, std::string_view what);
  // These need the input.
  void expect_rank(std::size_t input, std::size_t rank, std::string_view what);
  void expect_function(Fn function, std::size_t input);
  void expect_float(std::size_t input);
  void expect_axis(std::int64_t axis, std::size_t input);
  void expect_single(std::size_t input, DType dtype, std::string_view what);

  // `from` must be 1 or `to`.
  void require_broadcast(const Dim& from, const Dim& to, std::string_view what);
  // Notes the axes on which an input that broadcasts to `target` may stretch.
  void stretch(std::size_t input, const Shape& target);
  Shape product_shape();                                        // of the first two inputs
  Shape convolved_shape(const Conv& op, const Shape& weights);  // of the first input
  // Checks the inputs of an IntegerProduct, given what those by row and by column broadcast to.
  DType integer_product_type(const Shape& rows, const Shape& columns, const Activation& activation,
                             const Narrowing& narrowing);
  void expect_window(const Window& window);
  // Returns the hidden size. `directions` is empty for a Cell.
  Dim expect_cell_inputs(const CellSpec& spec, const Shape& directions, const Dim& batch,
                         const Dim& features);

  std::span<Value* const> inputs_;
  Inferred inferred_;
};

}  // namespace nnc
