// The list of op classes, the visitor over them, and a handle that holds any one of them.
//
// An op class is a plain struct of attributes (see ops.h). Ops never change, so handles share them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Each class with its role:
//   arithmetic  computes on elements; narrow types such as float16 are widened around it
//   movement    rearranges the elements of its first input (Concat: of all), whatever their type
//   plain       neither
//   effect      checks something or gives a symbol its value, so it stays even when unused
#define NNC_OPS(X)              \
  X(Unary, arithmetic)          \
  X(Elementwise, arithmetic)    \
  X(Select, plain)              \
  X(Cast, plain)                \
  X(Reduce, arithmetic)         \
  X(ArgReduce, arithmetic)      \
  X(Softmax, arithmetic)        \
  X(Normalize, arithmetic)      \
  X(BatchNorm, arithmetic)      \
  X(BiasScale, arithmetic)      \
  X(Dropout, movement)          \
  X(MatMul, arithmetic)         \
  X(FullyConnected, arithmetic) \
  X(Conv, arithmetic)           \
  X(Pool, arithmetic)           \
  X(Quantize, plain)            \
  X(IntegerMatMul, plain)       \
  X(Cell, arithmetic)           \
  X(Recurrent, arithmetic)      \
  X(ReverseSequence, movement)  \
  X(Reshape, movement)          \
  X(Transpose, movement)        \
  X(Slice, movement)            \
  X(Expand, movement)           \
  X(Windows, movement)          \
  X(Concat, movement)           \
  X(Pad, plain)                 \
  X(Gather, movement)           \
  X(Scatter, plain)             \
  X(TopK, arithmetic)           \
  X(Cumulative, arithmetic)     \
  X(Fourier, arithmetic)        \
  X(RegionPool, arithmetic)     \
  X(Pick, plain)                \
  X(Random, plain)              \
  X(Iota, plain)                \
  X(DimValues, plain)           \
  X(Measure, effect)            \
  X(Assert, effect)             \
  X(Guard, effect)              \
  X(If, plain)                  \
  X(Loop, plain)                \
  X(Composite, plain)

// Makes a struct an op class, and lists its attributes for drawing and comparing.
#define NNC_OP(Name, ...)                                         \
  static constexpr OpKind kKind = OpKind::Name;                   \
  void accept(OpVisitor& visitor) const { visitor.visit(*this); } \
  template <class Visit>                                          \
  void attributes(Visit&& visit) const {                          \
    visit(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__);               \
  }

// Declares every `visit` of a visitor. There is no default, so a missing case does not build.
#define NNC_VISIT_OVERRIDE(Name, role) void visit(const Name& op) override;
#define NNC_VISIT_ALL_OPS NNC_OPS(NNC_VISIT_OVERRIDE)

namespace nnc {

class Graph;

#define NNC_DECLARE(Name, role) struct Name;
NNC_OPS(NNC_DECLARE)
#undef NNC_DECLARE

enum class OpKind {
#define NNC_ENUMERATOR(Name, role) Name,
  NNC_OPS(NNC_ENUMERATOR)
#undef NNC_ENUMERATOR
};

enum class OpRole { arithmetic, movement, plain, effect };

class OpVisitor {
 public:
  virtual ~OpVisitor() = default;
#define NNC_VISIT(Name, role) virtual void visit(const Name& op) = 0;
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
  OpRole role() const;
  void accept(OpVisitor& visitor) const;
  std::vector<Attribute> attributes() const;
  std::vector<Subgraph> subgraphs() const;
  bool is_symbolic() const;  // whether an attribute holds a symbol

  // Null if it is of another class.
  template <class T>
  const T* as() const {
    return kind_ == T::kKind ? static_cast<const T*>(op_.get()) : nullptr;
  }

 private:
  OpKind kind_;
  std::shared_ptr<const void> op_;
};

}  // namespace nnc
