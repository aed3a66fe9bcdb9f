#include "core/ir/op.h"

#include <algorithm>
#include <cctype>

#include "core/ir/ops.h"

namespace nnc {
namespace {

std::string text_of(
    const auto& value) requires std::is_arithmetic_v<std::decay_t<decltype(value)>> {
  return fmt::format("{}", value);
}
std::string text_of(const std::string& text) { return text; }

bool has_plain_name(const Symbol& symbol) {
  const auto is_word_part = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  return std::ranges::all_of(symbol.name, is_word_part) &&
         !std::isdigit(static_cast<unsigned char>(symbol.name[0]));
}

// Ops are compared by this text, so a symbol named "3" or "N + 1" must not read as that value.
std::string text_of(const Dim& dim) {
  if (dim.is_constant() || std::ranges::all_of(dim.symbols(), has_plain_name))
    return to_string(dim);
  return to_string(dim.substitute([](Symbol symbol) {
    if (!has_plain_name(symbol)) symbol.name = fmt::format("{:?}", symbol.name);
    return Dim(std::move(symbol));
  }));
}

std::string text_of(const Symbol& symbol) { return symbol.name; }
std::string text_of(DType dtype) { return to_string(dtype); }
std::string text_of(Fn function) { return to_string(function); }
std::string text_of(const Activation& activation) { return to_string(activation); }

template <class Enum>
std::string enumerator(Enum value, std::initializer_list<const char*> names) {
  const auto number = static_cast<std::size_t>(value);
  if (number >= names.size()) internal_error("enumerator {} has no name", number);
  return names.begin()[number];
}
std::string text_of(Cast::Rounding value) { return enumerator(value, {"nearest", "up", "down"}); }
std::string text_of(Rounding value) {
  return enumerator(value, {"half_up", "half_away", "twice", "half_even"});
}
std::string text_of(const Multiplier& value) {
  return fmt::format("{} * 2^{}", value.mantissa, value.shift - kernels::kMantissaBits);
}
std::string text_of(CellKind value) { return enumerator(value, {"RNN", "GRU", "LSTM"}); }
std::string text_of(Direction value) {
  return enumerator(value, {"forward", "reverse", "bidirectional"});
}
std::string text_of(Pick::Rule value) {
  return enumerator(value, {"nonzero", "distinct", "best_boxes"});
}
std::string text_of(Pad::Mode value) {
  return enumerator(value, {"constant", "reflect", "edge", "wrap"});
}

template <class T>
std::string text_of(const std::vector<T>& values) {
  return "[" + join(values, ", ", [](const T& value) { return text_of(value); }) + "]";
}

// Flattens an op's attributes into a list.
struct AttributeLister {
  std::vector<Attribute> list{};

  template <class T>
  void add(const std::string& name, const T& value) {
    list.push_back({name, text_of(value)});
  }
  template <class T>
  void add(const std::string& name, const std::optional<T>& value) {
    if (value) add(name, *value);
  }
  void add(const std::string& name, const Subgraph& graph) { list.push_back({name, {}, graph}); }
  void add(const std::string& name, const Activation& activation) {
    if (activation.fn != Fn::Identity) list.push_back({name, text_of(activation)});
  }
  void add(const std::string&, const std::vector<Attribute>& attributes) {
    list.insert(list.end(), attributes.begin(), attributes.end());
  }
  void add(const std::string&, const Window& window) {
    (*this)("kernel, strides, dilations, pads_begin, pads_end", window.kernel, window.strides,
            window.dilations, window.pads_begin, window.pads_end);
  }
  void add(const std::string&, const Narrowing& n) {
    (*this)("to, rounding, zero, low, high", n.to, n.rounding, n.zero, n.low, n.high);
  }
  void add(const std::string& name, const ScaledTerm& term) {
    if (term.zero != 0) add(name + "_zero", term.zero);
    if (term.headroom != 0) add(name + "_headroom", term.headroom);
    if (term.multiplier != Multiplier{}) add(name + "_multiplier", term.multiplier);
  }
  void add(const std::string&, const CellSpec& cell) {
    (*this)("kind, gate_order, activations, clip, cell_clip", cell.kind, cell.gate_order,
            cell.activations, cell.clip, cell.cell_clip);
    if (cell.input_forget) add("input_forget", true);
    if (cell.linear_before_reset) add("linear_before_reset", true);
  }
  void add(const std::string& name, const std::vector<CellSpec>& cells) {
    add(name, cells.at(0));
    if (cells.size() > 1) add("reverse_activations", cells[1].activations);
  }

  void operator()([[maybe_unused]] std::string_view names, const auto&... values) {
    (add(take_name(names), values), ...);
  }

  static std::string take_name(std::string_view& names) {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(names.size(), name.size() + std::string_view(", ").size()));
    return std::string(name);
  }
};

// Finds the symbols and the subgraphs among an op's attributes.
struct Contents {
  std::vector<Symbol> symbols{};
  std::vector<Subgraph> subgraphs{};

  explicit Contents(const Op& op) {
    op.dispatch([&](const auto& of_its_class) {
      of_its_class.attributes([&](const char*, const auto&... values) { (add(values), ...); });
    });
  }

  void add(const auto&) {}
  void add(const Symbol& symbol) { symbols.push_back(symbol); }
  void add(const Dim& dim) { add(dim.symbols()); }
  void add(const Attribute& attribute) { add(attribute.subgraph); }
  void add(const Subgraph& graph) {
    if (graph) subgraphs.push_back(graph);
  }
  void add(const Window& window) {
    add(window.pads_begin);
    add(window.pads_end);
  }
  template <class T>
  void add(const std::vector<T>& values) {
    for (const T& value : values) add(value);
  }
};

}  // namespace

bool CellSpec::has_standard_gates(bool has_peepholes) const {
  const auto is_tanh = [](const Activation& activation) { return activation.fn == Fn::Tanh; };
  return !clip && !input_forget && !has_peepholes &&
         activations[0].fn == (kind == CellKind::rnn ? Fn::Tanh : Fn::Sigmoid) &&
         std::all_of(activations.begin() + 1, activations.end(), is_tanh);
}

std::string_view Op::class_name() const {
#define NNC_NAME(Name) #Name,
  static constexpr std::string_view kNames[] = {NNC_OPS(NNC_NAME)};
#undef NNC_NAME
  return kNames[static_cast<int>(kind_)];
}

void Op::accept(OpVisitor& visitor) const {
  dispatch([&](const auto& op) { visitor.visit(op); });
}

std::vector<Attribute> Op::attributes() const {
  AttributeLister lister;
  dispatch([&](const auto& op) { op.attributes(lister); });
  return std::move(lister.list);
}

std::vector<Subgraph> Op::subgraphs() const { return Contents(*this).subgraphs; }
std::vector<Symbol> Op::symbols() const { return Contents(*this).symbols; }

}  // namespace nnc
