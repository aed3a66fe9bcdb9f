#include <algorithm>
#include <unordered_map>

#include "core/builder/weights.h"
#include "core/passes/affine_form.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

using Pair = std::pair<const Value*, const Value*>;
using Sources = std::vector<const Value*>;

// ---- Patterns. Each gives every way in which a value fits it.

const Node* producer(const Value* value) { return unreshaped(value)->producer; }

// The two operands of `function`, neither of them broadcast.
std::vector<Pair> operands(const Value* value, Fn function) {
  const Node* node = producer(value);
  const auto* op = made_by<Elementwise>(unreshaped(value));
  if (!op || op->function != function || node->inputs.size() != 2) return {};
  const Value* a = unreshaped(node->inputs[0]);
  const Value* b = unreshaped(node->inputs[1]);
  if (!same_layout(a, value) || !same_layout(b, value)) return {};
  if (function == Fn::Sub) return {{a, b}};
  return {{a, b}, {b, a}};
}

// The x of 1 - x, or null.
const Value* complemented(const Value* value) {
  const Node* node = producer(value);
  const auto* op = made_by<Elementwise>(unreshaped(value));
  if (!op || op->function != Fn::Sub || !node->inputs[0]->constant) return nullptr;
  const bool is_one = std::ranges::all_of(node->inputs[0]->constant->to_doubles(),
                                          [](double element) { return element == 1; });
  return is_one && same_layout(node->inputs[1], value) ? unreshaped(node->inputs[1]) : nullptr;
}

// A function of some columns. Several gates may be cut from the result of one activation.
struct Activated {
  Activation function;
  Columns input;
  std::int64_t width;

  AffineForm sum() const { return AffineForm(input, width); }
};

std::optional<Activated> activated(const Value* value, std::initializer_list<Fn> functions) {
  const Columns result = unsliced(value);
  const Node* node = result.value->producer;
  const auto* op = made_by<Unary>(result.value);
  if (!op || std::ranges::count(functions, op->function.fn) == 0) return std::nullopt;
  return Activated{op->function, {unreshaped(node->inputs[0]), result.first}, column_count(value)};
}

auto gating(const Value* value) { return activated(value, {Fn::Sigmoid, Fn::HardSigmoid}); }
auto squashing(const Value* value) { return activated(value, {Fn::Tanh, Fn::Relu}); }

bool same_function(const Activated& a, const Activated& b) {
  return a.function.fn == b.function.fn && a.function.alpha == b.function.alpha &&
         a.function.beta == b.function.beta;
}

// share * first + (1 - share) * second
struct Blend {
  const Value* share;
  const Value* first;
  const Value* second;
};

std::vector<Blend> blends(const Value* value) {
  std::vector<Blend> found;
  for (const auto& [left, right] : operands(value, Fn::Sum)) {
    for (const auto& [share, x] : operands(right, Fn::Prod)) {
      for (const auto& [rest, second] : operands(left, Fn::Prod)) {
        if (complemented(rest) == share) found.push_back({share, x, second});
      }
      for (const auto& [first, second] : operands(x, Fn::Sub)) {
        if (second == left) found.push_back({share, first, second});
      }
    }
  }
  for (const auto& [left, right] : operands(value, Fn::Sub)) {
    for (const auto& [share, x] : operands(right, Fn::Prod)) {
      for (const auto& [second, first] : operands(x, Fn::Sub)) {
        if (second == left) found.push_back({share, first, second});
      }
    }
  }
  for (Blend& blend : found) {
    if (const Value* share = complemented(blend.share)) blend = {share, blend.second, blend.first};
  }
  return found;
}

// ---- Cells

struct Gate {
  char name;
  AffineForm sum;
  // A GRU's candidate reads h through the reset gate: as this product, or in a sum of its own.
  const Value* reset_h = nullptr;
  std::optional<AffineForm> reset_sum{};
  bool negated = false;

  const AffineForm& state_sum() const { return reset_sum ? *reset_sum : sum; }
};

struct Match {
  CellSpec spec;
  std::vector<Gate> gates;
  const Value* h = nullptr;
  const Value* c = nullptr;
  const Node* next_c = nullptr;
  Sources inputs{};  // side by side, they are x
};

// What a sum reads, besides `except`.
Sources sources(const AffineForm& sum, const Value* except = nullptr) {
  Sources found;
  for (const AffineForm::Term& term : sum.terms) {
    if (term.source != except) found.push_back(term.source);
  }
  std::ranges::sort(found, {}, &Value::id);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

// Checks that every gate reads the same x and h, and nothing else.
std::optional<Match> completed(Match match) {
  match.inputs = sources(match.gates[0].sum, match.h);
  if (match.inputs.empty()) return std::nullopt;
  for (const Gate& gate : match.gates) {
    const Value* h = gate.reset_h ? gate.reset_h : match.h;
    const bool fits = gate.sum.others.empty() && gate.state_sum().reads(h) &&
                      sources(gate.sum, gate.reset_sum ? nullptr : h) == match.inputs;
    if (!fits) return std::nullopt;
  }
  std::ranges::stable_sort(match.gates, {},
                           [](const Gate& gate) { return gate.sum.terms[0].column; });
  for (const Gate& gate : match.gates) match.spec.gate_order += gate.name;
  return match;
}

// next_c = f * c + i * g, where `output` is the gate o and `squash` is applied to next_c.
std::optional<Match> match_lstm_state(const Activated& output, const Activated& squash) {
  const Value* next_c = squash.input.value;
  if (column_count(next_c) != squash.width) return std::nullopt;
  for (const auto& [kept, added] : operands(next_c, Fn::Sum)) {
    for (const auto& [f, c] : operands(kept, Fn::Prod)) {
      for (const auto& [i, g] : operands(added, Fn::Prod)) {
        const auto forget = gating(f), input = gating(i), candidate = squashing(g);
        if (!forget || !input || !candidate) continue;
        if (!same_function(*forget, output) || !same_function(*input, output)) continue;
        Match match{
            .spec = {CellKind::lstm, "", {output.function, candidate->function, squash.function}},
            .gates = {{'i', input->sum()},
                      {'o', output.sum()},
                      {'f', forget->sum()},
                      {'c', candidate->sum()}},
            .c = c,
            .next_c = next_c->producer};
        // An LSTM treats x and h alike, so any source of h's width can be h.
        for (const Value* source : sources(match.gates[0].sum)) {
          if (same_layout(source, c)) match.h = source;
        }
        if (auto found = match.h ? completed(std::move(match)) : std::nullopt) return found;
      }
    }
  }
  return std::nullopt;
}

std::optional<Match> match_lstm(const Value* next_h) {
  for (const auto& [o, squashed] : operands(next_h, Fn::Prod)) {
    const auto output = gating(o), squash = squashing(squashed);
    if (auto match = output && squash ? match_lstm_state(*output, *squash) : std::nullopt) {
      return match;
    }
  }
  return std::nullopt;
}

// Finds the reset gate in a GRU's candidate, and notes there how it is applied.
std::optional<Activated> find_reset(Gate& candidate, const Value* h) {
  for (const Value* source : sources(candidate.sum)) {
    for (const auto& [r, state] : operands(source, Fn::Prod)) {
      if (state != h || !gating(r)) continue;
      candidate.reset_h = source;
      return gating(r);
    }
  }
  if (candidate.sum.others.size() != 1) return std::nullopt;
  const Value* addend = candidate.sum.others[0].value;
  if (!same_layout(addend, h)) return std::nullopt;
  for (const auto& [r, projected] : operands(addend, Fn::Prod)) {
    AffineForm sum(projected);
    if (!gating(r) || !sum.others.empty() || sources(sum) != Sources{h}) continue;
    candidate.reset_sum = std::move(sum);
    candidate.sum.others.clear();
    return gating(r);
  }
  return std::nullopt;
}

// next_h = z * h + (1 - z) * n. With the two `swapped`, 1 - z is the sigmoid of the negated sum.
std::optional<Match> match_gru(const Value* z, const Value* h, const Value* n, bool swapped) {
  const auto update = gating(z), squash = squashing(n);
  if (!update || !squash || (swapped && update->function.fn != Fn::Sigmoid)) return std::nullopt;
  Gate candidate{'h', squash->sum()};
  const std::optional<Activated> reset = find_reset(candidate, h);
  if (!reset || !same_function(*reset, *update)) return std::nullopt;
  return completed({.spec = {.kind = CellKind::gru,
                             .activations = {update->function, squash->function},
                             .linear_before_reset = candidate.reset_sum.has_value()},
                    .gates = {{.name = 'z', .sum = update->sum(), .negated = swapped},
                              {'r', reset->sum()},
                              candidate},
                    .h = h});
}

std::optional<Match> match_cell(const Node& node) {
  if (node.op.kind() != OpKind::Elementwise) return std::nullopt;
  const Value* next_h = node.outputs[0];
  if (next_h->type.dtype != DType::float32 || column_count(next_h) == 0) return std::nullopt;
  for (const auto& [share, first, second] : blends(next_h)) {
    if (auto match = match_gru(share, first, second, false)) return match;
    if (auto match = match_gru(share, second, first, true)) return match;
  }
  return match_lstm(next_h);
}

bool has_moderate_biases(const Match& match) {
  return std::ranges::all_of(match.gates, [](const Gate& gate) {
    return gate.sum.has_moderate_biases() && gate.state_sum().has_moderate_biases();
  });
}

Exprs emit_cell(const Site& site, const Match& match) {
  const auto matrix = [&](const Value* value) {
    const Expr x = site.mapped(value);
    return reshape(x, {product(std::span(x.shape()).first(x.rank() - 1)), x.dim(-1)});
  };
  Exprs x, w, r, biases, state_biases;
  for (const Value* input : match.inputs) x.push_back(matrix(input));
  for (const Gate& gate : match.gates) {
    const auto with_sign = [&](const Expr& part) { return gate.negated ? -part : part; };
    Exprs blocks;
    for (const Value* input : match.inputs) blocks.push_back(gate.sum.weights(site, input));
    w.push_back(with_sign(concat(blocks, 1)));
    r.push_back(with_sign(gate.state_sum().weights(site, gate.reset_h ? gate.reset_h : match.h)));
    biases.push_back(with_sign(gate.sum.bias(site)));
    state_biases.push_back(gate.reset_sum ? gate.reset_sum->bias(site)
                                          : site.builder.full(DType::float32, {gate.sum.width}, 0));
  }
  biases.insert(biases.end(), state_biases.begin(), state_biases.end());
  return site.builder.emit_all(Cell{match.spec},
                               {concat(x, 1), concat(w, 0), concat(r, 0), concat(biases, 0), Expr(),
                                matrix(match.h), match.c ? matrix(match.c) : Expr()});
}

class Recognizer {
 public:
  Recognizer(const Graph& graph, const Options& options) : options_(options) { scan(graph); }

  // A Cell is emitted for the first node that it replaces, which is next_c in an LSTM.
  std::optional<Exprs> replace(const Site& site) {
    const auto found = roles_.find(&site.node);
    if (found == roles_.end()) return std::nullopt;
    auto& [match, results] = *found->second;
    const bool is_c = &site.node == match.next_c;
    if (is_c || !match.next_c) results = emit_cell(site, match);
    return Exprs{reshape(results[is_c ? 1 : 0], site.node.outputs[0]->type.shape)};
  }

 private:
  void scan(const Graph& graph) {
    for (const auto& node : graph.nodes()) {
      for (const Subgraph& inner : node->op.subgraphs()) scan(*inner);
      std::optional<Match> match = match_cell(*node);
      if (!match || roles_.contains(match->next_c)) continue;
      if (!can_rely_on(options_, has_moderate_biases(*match), "a gate's bias is past 1024"))
        continue;
      const auto cell = std::make_shared<Found>(Found{std::move(*match), {}});
      roles_[node.get()] = cell;
      if (cell->match.next_c) roles_[cell->match.next_c] = cell;
    }
  }

  struct Found {
    Match match;
    Exprs results;
  };
  const Options& options_;
  std::unordered_map<const Node*, std::shared_ptr<Found>> roles_;
};

}  // namespace

bool opens_a_gate(const Node& node) { return node.op.as<Unary>() && gating(node.outputs[0]); }

Graph recognize_cells(const Graph& graph, const Options& options) {
  Recognizer recognizer(graph, options);
  return rewrite(graph, options, [&](const Site& site) { return recognizer.replace(site); });
}

}  // namespace nnc
