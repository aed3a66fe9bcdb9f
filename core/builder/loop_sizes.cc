// Whether the sizes in a loop's body are the same in every iteration.
#include <algorithm>

#include "core/builder/loop_parts.h"

namespace nnc {
namespace {

// A size that varies inside a body reserves its bound, unless that is as large as this.
constexpr std::int64_t kLargestLocalExtent = std::int64_t{1} << 20;

class BodySizes {
 public:
  BodySizes(const LoopParts& loop, const Graph& body)
      : loop_(loop), body_(body), locals_(local_symbols(body)) {}

  // The shape that an output is held to, which is its own unless a 1 might change it.
  Shape steady_shape(std::size_t output) const {
    Shape shape = body_.outputs[output]->type.shape;
    if (output >= loop_.first_scan()) {
      for (Dim& size : shape) size = steady_scanned(size);
    } else if (const Shape& before = loop_.carried[output - 1].shape();
               before.size() == shape.size()) {
      std::ranges::transform(before, shape, shape.begin(), [&](const Dim& from, const Dim& to) {
        return stays(from, to) ? from : to;
      });
    }
    return shape;
  }

  // Carried and scanned values must have one type, and every buffer a bound.
  Variation variation() const {
    for (std::size_t i = 0; i < loop_.carried.size(); ++i) {
      const Type& from = loop_.carried[i].type();
      const Type& to = body_.outputs[1 + i]->type;
      if (from != to) return fmt::format("carried value {} changes from {} to {}", i, from, to);
    }
    std::vector<Value*> values = body_.outputs;
    for (const auto& node : body_.nodes()) std::ranges::copy(node->outputs, back_inserter(values));
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const Dim& size : values[i]->type.shape) {
        const bool may_vary = i >= body_.outputs.size() && size.range().max < kLargestLocalExtent;
        if (may_vary || !is_local(size)) continue;
        return fmt::format("the size of {} varies from one iteration to the next", values[i]->type);
      }
    }
    return std::nullopt;
  }

 private:
  bool is_local(const Dim& size) const {
    return std::ranges::any_of(size.symbols(), [&](auto& s) { return locals_.contains(s.name); });
  }

  bool stays(const Dim& before, const Dim& after) const {
    if (before == after) return true;
    if (before == 1) return is_local(after) && after.range().min <= 0 && is_last_resort();
    const std::vector<Symbol> own = before.symbols();
    const auto is_own = [&](const Symbol& s) {
      return std::ranges::count(own, s.name, &Symbol::name) > 0;
    };
    return after.without_broadcasts(is_own) == before && is_unstretched(before, after);
  }

  Dim steady_scanned(const Dim& size) const {
    if (!is_local(size)) return size;
    const Dim outer =
        size.without_broadcasts([&](const Symbol& s) { return !locals_.contains(s.name); });
    if (!is_local(outer)) return is_unstretched(outer, size) ? outer : size;
    return (is_at_most_one(size) || is_carried_as_one(size)) && is_last_resort() ? 1 : size;
  }

  bool is_carried_as_one(const Dim& size) const {
    for (std::size_t i = 0; i < loop_.carried.size(); ++i) {
      const Shape& before = loop_.carried[i].shape();
      const Shape& after = body_.outputs[1 + i]->type.shape;
      for (std::size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
        if (before[axis] == 1 && after[axis] == size) return true;
      }
    }
    return false;
  }

  // A broadcast changes a size only where that is 1. Samples tell, and without them it is checked.
  bool is_unstretched(const Dim& size, const Dim& broadcast) const {
    if (!loop_.builder.has_samples()) return true;
    if (is_local(broadcast)) return loop_.builder.decide_size(differs(size, 1)) == 1;
    return loop_.builder.decide_size(differs(size, broadcast)) == 0;
  }

  // x[i : i + 1] is empty past the end. Unrolling shows where that is, if the count can be known.
  bool is_last_resort() const {
    const Tensor* count = loop_.count.constant();
    return !loop_.builder.context().samples &&
           (!count || count->to_integers()[0] > loop_.builder.options().limits.max_unroll);
  }

  const LoopParts& loop_;
  const Graph& body_;
  std::set<std::string> locals_;
};

}  // namespace

Subgraph with_steady_sizes(const LoopParts& loop, const Subgraph& body, const Exprs& operands) {
  const BodySizes sizes(loop, *body);
  std::map<std::size_t, Shape> held;  // by output
  for (std::size_t i = 1; i < body->outputs.size(); ++i) {
    if (Shape shape = sizes.steady_shape(i); shape != body->outputs[i]->type.shape) held[i] = shape;
  }
  if (held.empty()) return body;
  return loop.builder.subgraph(body_inputs(operands), [&](Builder& inner, const Exprs& in) {
    Exprs out = inner.inline_graph(*body, in);
    for (const auto& [i, shape] : held) {
      for (int axis = 0; axis < out[i].rank(); ++axis) {
        inner.require_equal(out[i].dim(axis), shape[axis],
                            "a size that every iteration must share");
      }
      out[i] = reshape(out[i], shape);
    }
    return out;
  });
}

Variation size_variation(const LoopParts& loop, const Graph& body) {
  return BodySizes(loop, body).variation();
}

std::set<std::string> local_symbols(const Graph& body) {
  std::set<std::string> names;
  for (const auto& node : body.nodes()) {
    if (const auto* measure = node->op.as<Measure>()) names.insert(measure->symbol.name);
    const auto* branch = node->op.as<If>();
    if (!branch) continue;
    for (const Subgraph& side : {branch->then_branch, branch->else_branch}) {
      names.merge(local_symbols(*side));
      for (std::size_t i = 0; i < side->outputs.size(); ++i) {
        const Shape& own = side->outputs[i]->type.shape;
        const Shape& merged = node->outputs[i]->type.shape;
        for (std::size_t axis = 0; axis < std::min(own.size(), merged.size()); ++axis) {
          const Symbol* symbol = merged[axis].symbol();
          if (symbol && merged[axis] != own[axis]) names.insert(symbol->name);
        }
      }
    }
  }
  return names;
}

}  // namespace nnc
