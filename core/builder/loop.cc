#include "core/builder/loop.h"

#include <algorithm>

#include "core/builder/captures.h"

namespace nnc {
namespace {

// A loop's inputs and its body's both start with two that control it.
constexpr std::size_t kControls = 2;
// The most that scanned values reserve for iterations that may never run, if samples can tell.
constexpr std::int64_t kMaxSpeculativeBytes = std::int64_t{64} << 20;
// A size that varies inside a body reserves its bound, unless that is as large as this.
constexpr std::int64_t kLargestLocalExtent = std::int64_t{1} << 20;

constexpr char kTripsName[] = "trips";
const Type kIterationType{DType::int64, {}};
const Type kConditionType{DType::boolean, {}};

Exprs operator+(Exprs front, const Exprs& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Exprs part(const Exprs& all, std::size_t first, std::size_t count) {
  return Exprs(all.begin() + first, all.begin() + first + count);
}

Exprs rest(const Exprs& all, std::size_t first) { return Exprs(all.begin() + first, all.end()); }

bool is_tensor(const Expr& x) { return x.structure() == Structure::tensor; }

bool is_true(const Tensor* constant) { return constant && constant->to_integers().at(0) != 0; }

std::vector<Type> body_inputs(const Exprs& operands) {
  std::vector<Type> types{kIterationType, kConditionType};
  for (const Expr& operand : operands) types.push_back(operand.type());
  return types;
}

Expr single(const Expr& x, DType dtype, std::string_view what) {
  if (!x) return x;
  if (x.dtype() != dtype || x.size() != 1) {
    invalid("{} must be one {}, but is {}", what, dtype, x.type());
  }
  return reshape(x, {});
}

// Thrown out of a body that has no one type.
struct VaryingBody {
  std::string reason;
};

class LoopSpecializer {
 public:
  LoopSpecializer(Builder& builder, const Loop& loop, const Exprs& inputs)
      : builder_(builder), loop_(loop), body_(*loop.body) {
    const std::size_t carried = loop.carried;
    if (inputs.size() != body_.inputs.size() || inputs.size() < kControls + carried) {
      invalid("its body takes {} values, but gets {}", body_.inputs.size(), inputs.size());
    }
    if (body_.outputs.size() < 1 + carried) {
      invalid("its body gives {} values, but needs a condition and {} carried ones",
              body_.outputs.size(), carried);
    }
    count_ = single(inputs[0], DType::int64, "the trip count");
    condition_ = single(inputs[1], DType::boolean, "the condition");
    carried_ = part(inputs, kControls, carried);
    captures_ = rest(inputs, kControls + carried);
    scans_ = body_.outputs.size() - 1 - carried;
    if (!count_ && !condition_) invalid("it has neither a trip count nor a condition to end it");
  }

  Exprs emit() {
    std::string reason;
    try {
      return keep();
    } catch (const VaryingBody& varying) {
      reason = varying.reason;
    }
    try {
      return unroll();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::undecided && error.kind() != Error::Kind::limit) throw;
      throw error.within(fmt::format("it must be unrolled, since {}", reason));
    }
  }

 private:
  // ---- As a loop

  Exprs keep() {
    if (!std::ranges::all_of(carried_, is_tensor)) throw VaryingBody{"it carries a sequence"};
    const Captures captures(used_captures());
    const Subgraph body = specialize_body(captures);
    expect_steady_sizes(*body);
    const Exprs operands = carried_ + captures.inputs();

    const bool was_conditional = condition_ && loop_.trips.symbol();
    const bool stays_true =
        condition_ && is_true(condition_.constant()) && is_true(constant_of(*body->outputs[0]));
    if (was_conditional) return append(body, loop_.trips, count_, condition_, operands);
    if (!condition_ || (stays_true && count_)) return append_counted(body, count(*body), operands);
    if (scans_ == 0) return append(body, Dim(new_trips()), count_, condition_, operands);
    return append_conditional_scan(body, operands);
  }

  // An imported body has neither types nor counts of uses.
  bool is_specialized() const { return body_.inputs[0]->type == kIterationType; }

  Exprs used_captures() const {
    Exprs used = captures_;
    for (std::size_t i = 0; i < used.size() && is_specialized(); ++i) {
      if (body_.inputs[kControls + carried_.size() + i]->uses == 0) used[i] = {};
    }
    return used;
  }

  static const Tensor* constant_of(const Value& value) {
    return value.constant ? &*value.constant : nullptr;
  }

  Subgraph specialize_body(const Captures& captures) {
    const auto build = [&](Builder& inner, const Exprs& in) {
      const Exprs controls{iteration(in[0]), inner.scalar(DType::boolean, 1)};
      const Exprs outer = captures.inside(inner, rest(in, kControls + carried_.size()));
      Exprs out =
          inner.inline_graph(body_, controls + part(in, kControls, carried_.size()) + outer);
      out[0] = condition_ ? single(out[0], DType::boolean, "the body's condition") : controls[1];
      expect_steady_types(out);
      return out;
    };
    try {
      return builder_.subgraph(body_inputs(carried_ + captures.inputs()), build);
    } catch (const Error& error) {
      if (Trace* trace = builder_.context().trace) trace->failed_node = nullptr;
      // What is wrong for an iteration in general may be right for those that run.
      if (error.kind() != Error::Kind::undecided && error.kind() != Error::Kind::invalid) throw;
      throw VaryingBody{error.what()};
    }
  }

  // As a dimension, the iteration makes x[i] and x[i : i + 1] views of a known size.
  Expr iteration(const Expr& input) const {
    const auto reads_it = [&](const auto& node) {
      return std::ranges::count(node->inputs, body_.inputs[0]) > 0;
    };
    if (is_specialized() || std::ranges::none_of(body_.nodes(), reads_it)) return input;
    Builder& inner = input.builder();
    const Range range{0, std::max<std::int64_t>(most_trips() - 1, 1)};
    return inner.dim_scalar(inner.measure(input, "iteration", range));
  }

  void expect_steady_types(const Exprs& out) const {
    for (std::size_t i = 0; i < carried_.size(); ++i) {
      const Expr& next = out[1 + i];
      if (!is_tensor(next)) throw VaryingBody{"it carries a sequence"};
      if (next.type() != carried_[i].type()) {
        throw VaryingBody{fmt::format("carried value {} changes from {} to {}", i,
                                      carried_[i].type(), next.type())};
      }
    }
  }

  // Scanned values must have one size, and every buffer a bound.
  void expect_steady_sizes(const Graph& body) const {
    const std::set<std::string> locals = local_symbols(body);
    const auto expect = [&](const Value* value, bool may_vary) {
      for (const Dim& dim : value->type.shape) {
        for (const Symbol& symbol : dim.symbols()) {
          const bool is_bounded = dim.range().max < kLargestLocalExtent;
          if (!locals.contains(symbol.name) || (may_vary && is_bounded)) continue;
          throw VaryingBody{
              fmt::format("the size of {} varies from one iteration to the next", value->type)};
        }
      }
    };
    for (const Value* output : body.outputs) expect(output, false);
    for (const auto& node : body.nodes()) {
      for (const Value* output : node->outputs) expect(output, true);
    }
  }

  // The largest trip count that is possible and allowed.
  std::int64_t most_trips() const {
    const std::int64_t limit = builder_.options().limits.max_iterations;
    const std::optional<Shape> known = count_ ? builder_.known_dims(count_) : std::nullopt;
    return known ? std::clamp<std::int64_t>(known->at(0).range().max, 0, limit) : limit;
  }

  Symbol new_trips() { return builder_.new_symbol(kTripsName, {0, most_trips()}); }

  // Whether the scanned values of so many iterations are too large to reserve on the off chance.
  bool is_extravagant(const Graph& body, std::int64_t trips) const {
    double bytes = 0;
    for (std::size_t i = 1 + carried_.size(); i < body.outputs.size(); ++i) {
      const Type& type = body.outputs[i]->type;
      bytes += static_cast<double>(product(type.shape).range().max) * element_size(type.dtype);
    }
    return bytes * trips > kMaxSpeculativeBytes ||
           trips >= builder_.options().limits.max_iterations;
  }

  // Whether `trips` will do as the first dimension of the scanned values. If not, samples tell.
  bool can_reserve(const Graph& body, const Symbol& trips) const {
    const bool is_bounded = trips.range.max < builder_.options().limits.max_iterations;
    if (is_bounded && builder_.context().dims.contains(kTripsName)) return true;
    if (builder_.has_samples()) return !is_extravagant(body, trips.range.max);
    if (is_bounded) return true;
    undecided("data decides how many values it scans: bound them with --dim {}=0..N", trips.name);
  }

  Dim count(const Graph& body) {
    if (const auto known = builder_.known_dims(count_)) return max(known->at(0), 0);
    const Symbol trips = new_trips();
    const Expr count = binary(Fn::Max, count_, scalar_like(count_, 0));
    if (scans_ > 0 && !can_reserve(body, trips)) return builder_.decide_integers(count).at(0);
    builder_.require(count <= static_cast<double>(trips.range.max), Fault::loop_limit,
                     fmt::format("its trip count is over {} (see --max-iterations and --dim {})",
                                 trips.range.max, trips.name));
    builder_.emit_all(Measure{trips}, {count});
    return Dim(trips);
  }

  // The condition decides how many values are scanned, so the loop counts its iterations.
  Exprs append_conditional_scan(const Subgraph& body, const Exprs& operands) {
    const Symbol trips = new_trips();
    const bool reserves = can_reserve(*body, trips);
    const Exprs counted = Exprs{builder_.scalar(DType::int64, 0)} + operands;
    const Subgraph counting =
        builder_.subgraph(body_inputs(counted), [&](Builder& inner, const Exprs& in) {
          Exprs out = inner.inline_graph(*body, part(in, 0, kControls) + rest(in, kControls + 1));
          if (!reserves) out.resize(1 + carried_.size());
          out.insert(out.begin() + 1, in[kControls] + 1);
          return out;
        });
    const Exprs results = builder_.append(Loop{counting, loop_.carried + 1, Dim(trips)},
                                          Exprs{count_, condition_} + counted);
    if (!reserves) return append_counted(body, builder_.decide_integers(results[0])[0], operands);
    builder_.emit_all(Measure{trips}, {results[0]});
    return rest(results, 1);
  }

  Exprs append_counted(const Subgraph& body, const Dim& trips, const Exprs& operands) {
    if (trips == 0) return carried_ + empty_scans(*body, carried_.size() + 1);
    return append(body, trips, builder_.dim_scalar(trips), {}, operands);
  }

  Exprs append(const Subgraph& body, const Dim& trips, const Expr& count, const Expr& condition,
               const Exprs& operands) {
    return builder_.append(Loop{body, loop_.carried, trips}, Exprs{count, condition} + operands);
  }

  // ---- Unrolled

  Exprs unroll() {
    const std::int64_t limit = builder_.options().limits.max_unroll;
    const std::int64_t count = count_ ? builder_.decide_integers(count_).at(0) : limit + 1;
    const Expr yes = builder_.scalar(DType::boolean, 1);
    const auto too_long = [&] { over_limit("it has more iterations than --max-unroll {}", limit); };
    if (!condition_ && count > limit) too_long();

    Expr condition = condition_;
    Exprs carried = carried_;
    std::vector<Exprs> scanned(scans_);
    for (std::int64_t i = 0; i < count; ++i) {
      if (condition && builder_.decide_integers(condition).at(0) == 0) break;
      if (i == limit) too_long();
      const Exprs out =
          builder_.inline_graph(body_, Exprs{builder_.dim_scalar(i), yes} + carried + captures_);
      if (condition) condition = single(out[0], DType::boolean, "the body's condition");
      carried = part(out, 1, carried.size());
      for (std::size_t k = 0; k < scans_; ++k) scanned[k].push_back(out[1 + carried.size() + k]);
    }
    if (scans_ > 0 && scanned[0].empty()) return carried + empty_scans(*first_scans(), 0);
    for (const Exprs& values : scanned) carried.push_back(stack(values, 0));
    return carried;
  }

  // A graph of what the first iteration would scan.
  Subgraph first_scans() {
    const Exprs controls{builder_.dim_scalar(0), builder_.scalar(DType::boolean, 1)};
    const Captures all(controls + carried_ + captures_);
    return builder_.subgraph(all.input_types(), [&](Builder& inner, const Exprs& in) {
      return rest(inner.inline_graph(body_, all.inside(inner, in)), 1 + carried_.size());
    });
  }

  // None of each of a graph's outputs from `first` on. A size that only an iteration could have
  // measured takes its least value.
  Exprs empty_scans(const Graph& graph, std::size_t first) {
    const std::set<std::string> locals = local_symbols(graph);
    const auto outside = [&](const Symbol& symbol) {
      return locals.contains(symbol.name) ? Dim(symbol.range.min) : Dim(symbol);
    };
    Exprs scans;
    for (std::size_t i = first; i < graph.outputs.size(); ++i) {
      Type type = graph.outputs[i]->type;
      for (Dim& dim : type.shape) dim = dim.substitute(outside);
      type.shape.insert(type.shape.begin(), 0);
      scans.push_back(builder_.full(type.dtype, type.shape, 0));
    }
    return scans;
  }

  Builder& builder_;
  const Loop& loop_;
  const Graph& body_;
  Expr count_;      // may be omitted
  Expr condition_;  // may be omitted
  Exprs carried_;
  Exprs captures_;
  std::size_t scans_ = 0;
};

}  // namespace

Exprs emit_loop(Builder& builder, const Loop& loop, const Exprs& inputs) {
  return LoopSpecializer(builder, loop, inputs).emit();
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

Exprs counted_loop(Builder& builder, const Dim& trips, const Exprs& carried, const Exprs& captures,
                   const CountedBody& body) {
  const Captures outer(captures);
  const auto build = [&](Builder& inner, const Exprs& in) {
    const Range range{0, std::max<std::int64_t>(trips.range().max - 1, 1)};
    return Exprs{in[1]} + body(inner.measure(in[0], "iteration", range),
                               part(in, kControls, carried.size()),
                               outer.inside(inner, rest(in, kControls + carried.size())));
  };
  const Loop loop{builder.subgraph(body_inputs(carried + outer.inputs()), build),
                  static_cast<int>(carried.size())};
  return builder.emit_all(loop, Exprs{builder.dim_scalar(trips), {}} + carried + outer.inputs());
}

}  // namespace nnc
