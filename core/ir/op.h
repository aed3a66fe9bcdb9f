// The list of op classes, the visitor over them, and a handle that holds any one of them.
//
// An op class is a plain struct of attributes (see ops.h). Ops never change, so handles share them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/dim.h"

#define NNC_OPS(X)  \
  X(Unary)          \
  X(Elementwise)    \
  X(Select)         \
  X(Cast)           \
  X(Reduce)         \
  X(ArgReduce)      \
  X(Softmax)        \
  X(Normalize)      \
  X(BiasScale)      \
  X(MatMul)         \
  X(FullyConnected) \
  X(Attention)      \
  X(Conv)           \
  X(Pool)           \
  X(Quantize)       \
  X(QuantizeToSpan) \
  X(Dequantize)     \
  X(IntegerMatMul)  \
  X(Requantize)     \
  X(IntegerConv)    \
  X(LookUp)         \
  X(FixedFunction)  \
  X(DivideBySum)    \
  X(Cell)           \
  X(Recurrent)      \
  X(SmallRecurrent) \
  X(ForwardSteps)   \
  X(BackwardSteps)  \
  X(Reshape)        \
  X(Transpose)      \
  X(Slice)          \
  X(Expand)         \
  X(Windows)        \
  X(Concat)         \
  X(Pad)            \
  X(Gather)         \
  X(Scatter)        \
  X(TopK)           \
  X(Cumulative)     \
  X(Fourier)        \
  X(RegionPool)     \
  X(Pick)           \
  X(Random)         \
  X(Search)         \
  X(Text)           \
  X(Iota)           \
  X(DimValues)      \
  X(Measure)        \
  X(Assert)         \
  X(AssertFinite)   \
  X(If)             \
  X(Loop)           \
  X(Gradient)       \
  X(Composite)

// Makes a struct an op class, and lists its attributes for drawing and comparing.
#define NNC_OP(Name, ...)                           \
  static constexpr OpKind kKind = OpKind::Name;     \
  template <class Visit>                            \
  void attributes(Visit&& visit) const {            \
    visit(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }

// Declares every `visit` of a visitor. There is no default, so a missing case does not build.
#define NNC_VISIT_OVERRIDE(Name) void visit(const Name& op) override;
#define NNC_VISIT_ALL_OPS NNC_OPS(NNC_VISIT_OVERRIDE)

namespace nnc {

class Graph;

#define NNC_DECLARE(Name) struct Name;
NNC_OPS(NNC_DECLARE)
#undef NNC_DECLARE

enum class OpKind {
#define NNC_ENUMERATOR(Name) Name,
  NNC_OPS(NNC_ENUMERATOR)
#undef NNC_ENUMERATOR
};

class OpVisitor {
 public:
  virtual ~OpVisitor() = default;
#define NNC_VISIT(Name) virtual void visit(const Name& op) = 0;
  NNC_OPS(NNC_VISIT)
#undef NNC_VISIT
};

using Subgraph = std::shared_ptr<const Graph>;

struct Attribute {
  std::string name;
  std::string text;     // exact, so equal texts are equal values
  Subgraph subgraph{};  // set instead of `text` for a branch or a body
};

class Op {
 public:
  template <class T, OpKind = T::kKind>
  Op(T op) : kind_(T::kKind), op_(std::make_shared<const T>(std::move(op))) {}

  OpKind kind() const { return kind_; }
  std::string_view class_name() const;
  void accept(OpVisitor& visitor) const;
  std::vector<Attribute> attributes() const;
  std::vector<Subgraph> subgraphs() const;
  std::vector<Symbol> symbols() const;  // in its attributes

  // Null if it is of another class.
  template <class T>
  const T* as() const {
    return kind_ == T::kKind ? static_cast<const T*>(op_.get()) : nullptr;
  }

  // Calls `function` with the op as its own class.
  template <class Function>
  auto dispatch(const Function& function) const {
    switch (kind_) {
#define NNC_CASE(Name) \
  case OpKind::Name: return function(*static_cast<const Name*>(op_.get()));
      NNC_OPS(NNC_CASE)
#undef NNC_CASE
    }
    __builtin_unreachable();
  }

 private:
  OpKind kind_;
  std::shared_ptr<const void> op_;
};

}  // namespace nnc
