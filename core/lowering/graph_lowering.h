// Lowers the nodes of one graph, and remembers where each value lies.
#pragma once

#include <set>
#include <unordered_map>

#include "core/lowering/emitter.h"
#include "core/lowering/in_place.h"

namespace nnc {

class GraphLowering {
 public:
  explicit GraphLowering(Emitter& emitter, Ownership ownership = {})
      : emit_(emitter), ownership_(std::move(ownership)) {}

  void bind(const Value* value, View view);
  View view(const Value* value) { return emit_.widened(stored_view(value)); }
  // The same, but a narrow constant stays narrow if the node can read it so.
  View operand(const Node& node, std::size_t input);
  // Whether `node` may now write over its input `target`.
  bool release(const Node& node, const Value* target);
  void lower(const Node& node);
  Emitter::Label label_of(const Node& node) const;

  // Finds the matrices whose rows are the columns of a layer, as a tied embedding's are.
  void note_packed_tables(const std::vector<const Node*>& nodes);
  bool is_packed_table(const Value* value) const;
  // From now on, a layer's panels are as narrow as its weights allow. See exact_halves.h.
  void prefer_exact_halves() { prefers_exact_halves_ = true; }
  DType panel_type(const Value* weights) const;

 private:
  View stored_view(const Value* value);
  View weights_view(const Tensor& weights);
  void bind_narrow(const Node& node);

  Emitter& emit_;
  Ownership ownership_;
  std::unordered_map<const Value*, View> views_;
  std::set<std::pair<std::uint64_t, Extents>> packed_tables_;  // by identity and shape
  bool prefers_exact_halves_ = false;
};

std::string shapes_of(const std::vector<Value*>& values);  // "[1, 129, 4], [128]"

}  // namespace nnc
