#include "soft_backend/interface.h"

#include <algorithm>

#include "soft_backend/javascript.h"
#include "soft_backend/names.h"
#include "soft_backend/serializer.h"

namespace nnc::soft_backend {
namespace {

using std::to_string;

std::int64_t round_up(std::int64_t bytes, std::int64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// As an initializer of the generated `Shape`.
template <class Spell>
std::string shape_source(const Shape& shape, Spell spell) {
  return fmt::format("{{{}, {{{}}}}}", shape.size(), join(shape, ", ", spell));
}

std::string bound_of(const Dim& dim) {
  return to_string(std::max<std::int64_t>(dim.range().max, 0));
}

std::string describe(const Port& port, int element, const Type& type) {
  std::string about = quote(port.name);
  if (port.structure == Structure::sequence) about += fmt::format("[{}]", element);
  about += fmt::format(": {}", type);
  if (bit_width(type.dtype) < 8) about += ", a byte an element";
  if (is_float(type.dtype) && !is_native(type.dtype)) about += ", as bits";
  if (type.dtype == DType::string) about += ", as indices into the table";
  if (port.default_value) about += ", with a default if left out";
  return comment_text(about);
}

}  // namespace

Interface::Interface(const Program& program, Serializer& serializer)
    : program_(program),
      inputs_(members_of(program.signature.inputs, program.inputs)),
      outputs_(members_of(program.signature.outputs, program.outputs)) {
  const Signature& signature = program.signature;
  for (const StatePair& pair : signature.states) {
    inputs_.at(signature.inputs.at(pair.input).first).is_state = true;
    outputs_.at(signature.outputs.at(pair.output).first).is_state = true;
  }
  for (const Port& port : signature.inputs) {
    if (port.default_value)
      inputs_[port.first].default_offset = serializer.add(*port.default_value);
  }
  name_symbols();

  // A Model aligns its scratch itself, so that it asks nothing of its storage.
  scratch_bytes_ = program.arena_size_with_spares + program.profile->alignment;
}

std::vector<Interface::Member> Interface::members_of(const std::vector<Port>& ports,
                                                     const std::vector<Type>& types) {
  std::vector<Member> members(types.size());
  std::vector<std::string> names(types.size());
  for (const Port& port : ports) {
    for (int element = 0; element < port.count; ++element) {
      const int index = port.first + element;
      const bool is_element = port.structure == Structure::sequence;
      names.at(index) = is_element ? fmt::format("{}_{}", port.name, element) : port.name;
      members[index].about = describe(port, element, types[index]);
    }
  }
  const std::vector<std::string> js_names = js_keys(names);
  names = member_names(names);
  for (std::size_t index = 0; index < members.size(); ++index) {
    members[index].name = names[index];
    members[index].js_name = js_names[index];
    members[index].type = types[index];
    members[index].index = static_cast<int>(index);
  }
  return members;
}

void Interface::name_symbols() {
  std::vector<std::string> names;
  const auto add = [&](const Symbol& symbol) {
    if (!symbol_members_.try_emplace(symbol.name).second) return;
    symbols_.push_back(symbol);
    names.push_back(symbol.name);
  };
  for (const Symbol& symbol : program_.symbols) add(symbol);
  for_each_step(program_.steps, [&](const Step& step) {
    if (const auto* repeat = std::get_if<Repeat>(&step.action)) add(repeat->counter);
    if (const auto* parallel = std::get_if<Parallel>(&step.action)) add(parallel->part);
    if (const auto* assign = std::get_if<Assign>(&step.action)) add(assign->symbol);
  });
  const std::vector<std::string> members = member_names(names);
  for (std::size_t i = 0; i < names.size(); ++i) symbol_members_[names[i]] = members[i];
}

std::string Interface::source(const Dim& dim) const {
  if (dim == INT64_MIN) return "INT64_MIN";  // C++ has no literal for it
  return dim.to_source([&](const Symbol& symbol) {
    const auto member = symbol_members_.find(symbol.name);
    if (member == symbol_members_.end()) {
      internal_error("nothing gives the dimension {} a value", quote(symbol.name));
    }
    return "dims." + member->second;
  });
}

std::int64_t Interface::state_bytes() const {
  // As a compiler lays out the struct, in which an array has at least one element.
  std::int64_t bytes = 0, alignment = 1;
  for (const StatePair& pair : program_.signature.states) {
    const Type& type = program_.inputs[program_.signature.inputs[pair.input].first];
    const std::int64_t element = element_size(type.dtype);
    bytes = round_up(bytes, element) + std::max(max_byte_size(type), element);
    alignment = std::max(alignment, element);
  }
  return round_up(bytes, alignment);
}

bool Interface::is_known_at_entry(const Dim& dim) const {
  return std::ranges::all_of(dim.symbols(), [&](const Symbol& symbol) {
    return std::ranges::count(program_.symbols, symbol.name, &Symbol::name) > 0;
  });
}

Scope Interface::scope() const {
  Scope scope;
  add_tensors(scope);
  add_sharing(scope);
  add_states(scope);
  add_symbols(scope);
  add_strings(scope);
  add_streaming(scope);
  const std::optional<std::int64_t>& delay = program_.signature.stft_delay;
  scope.texts["stft_delay"] = delay ? to_string(*delay) : "";
  scope.texts["alignment"] = to_string(kAlignment);
  scope.texts["scratch_alignment"] = to_string(program_.profile->alignment);
  scope.texts["scratch_bytes"] = to_string(scratch_bytes_);
  scope.texts["state_bytes"] = program_.signature.states.empty() ? "0" : "sizeof(State)";
  return scope;
}

Scope Interface::tensor_scope(const Member& member) const {
  const Type& type = member.type;
  const std::string_view storage = storage_type(type.dtype);
  const std::int64_t max_elements = max_byte_size(type) / element_size(type.dtype);
  const auto actual = [&](const Dim& dim) { return source(dim); };
  const auto at_entry = [&](const Dim& dim) {
    return is_known_at_entry(dim) ? source(dim) : bound_of(dim);
  };
  const Dim bytes = product(type.shape) * element_size(type.dtype);
  return {{
      {"member", member.name},
      {"about", member.about},
      {"index", to_string(member.index)},
      {"has_default", member.default_offset ? "true" : "false"},
      {"offset", to_string(member.default_offset.value_or(0))},
      {"type", std::string(storage)},
      {"c_type", std::string(storage.substr(storage.starts_with("std::") ? 5 : 0))},
      {"holds_strings", type.dtype == DType::string ? "yes" : ""},
      {"is_boolean", type.dtype == DType::boolean ? "true" : "false"},
      {"js_name", member.js_name},
      {"js_type", js_array_type(type.dtype)},
      {"js_shape", js_shape(type.shape, program_.symbols)},
      {"max_bytes", to_string(max_byte_size(type))},
      {"bytes", is_known_at_entry(bytes) ? source(bytes) : to_string(max_byte_size(type))},
      {"actual_bytes", source(bytes)},
      {"max_elements", to_string(max_elements)},
      {"array_size", to_string(std::max<std::int64_t>(max_elements, 1))},
      {"max_shape", shape_source(type.shape, bound_of)},
      {"shape", shape_source(type.shape, at_entry)},
      {"actual_shape", shape_source(type.shape, actual)},
  }};
}

void Interface::add_tensors(Scope& scope) const {
  std::size_t max_rank = 1;
  const auto add = [&](const std::vector<Member>& members, const std::string& list) {
    std::vector<Scope>& all = scope.lists["all_" + list];
    std::vector<Scope>& of_caller = scope.lists[list];
    for (const Member& member : members) {
      max_rank = std::max(max_rank, member.type.shape.size());
      all.push_back(tensor_scope(member));
      if (member.is_state) continue;
      all.back().texts["file"] = to_string(of_caller.size());
      of_caller.push_back(all.back());
    }
  };
  add(inputs_, "inputs");
  add(outputs_, "outputs");
  std::vector<Scope>& defaults = scope.lists["defaults"];
  std::vector<Scope>& required = scope.lists["required_inputs"];
  for (const Scope& input : scope.lists["inputs"]) {
    (input.texts.at("has_default") == "true" ? defaults : required).push_back(input);
  }
  scope.texts["max_rank"] = to_string(max_rank);
}

// Lists the inputs that an output could overwrite too soon, the last to be read first. Then those
// that matter to any one output are the first few.
void Interface::add_sharing(Scope& scope) const {
  std::vector<Scope>& spared = scope.lists["spared_inputs"];
  std::vector<int> late;
  for (const Member& input : inputs_) {
    if (!input.is_state) late.push_back(input.index);
    if (const auto& spare = program_.input_uses[input.index].spare) {
      spared.emplace_back(tensor_scope(input)).texts["spare"] = to_string(*spare);
    }
  }
  const auto last_read = [&](int input) { return program_.input_uses[input].last_read; };
  std::ranges::stable_sort(late, std::greater(), last_read);

  auto listed = late.begin();
  auto texts = scope.lists["outputs"].begin();
  for (const Member& output : outputs_) {
    if (output.is_state) continue;
    const OutputUse& use = program_.output_uses[output.index];
    const auto rivals = std::ranges::upper_bound(late, use.first_write, std::greater(), last_read);
    const auto replaced = std::find(late.begin(), rivals, use.overwrites);
    listed = std::max(listed, rivals);
    texts++->texts.insert(
        {{"spare", to_string(*use.spare)},
         {"rivals", rivals == late.begin() ? "" : to_string(rivals - late.begin())},
         {"replaceable",
          replaced == rivals ? "nullptr" : "late + " + to_string(replaced - late.begin())}});
  }
  std::vector<Scope>& late_inputs = scope.lists["late_inputs"];
  for (const int input : std::span(late.begin(), listed)) {
    late_inputs.push_back(tensor_scope(inputs_[input]));
  }
}

void Interface::add_states(Scope& scope) const {
  const Signature& signature = program_.signature;
  scope.texts["grows"] = signature.growths.empty() ? "" : "yes";
  std::vector<Scope>& states = scope.lists["states"];
  for (const StatePair& pair : signature.states) {
    const Member& output = outputs_[signature.outputs[pair.output].first];
    Scope state = tensor_scope(inputs_[signature.inputs[pair.input].first]);
    const std::optional<std::int64_t>& spare = program_.output_uses[output.index].spare;
    state.texts["source"] = output.name;
    state.texts["length"] = state.texts["appends"] = "";
    if (const Growth* growth = signature.growth_of_input(pair.input)) {
      const Member& length = inputs_[signature.inputs[growth->length.input].first];
      state.texts["length"] = length.name;
      state.texts["js_length"] = length.js_name;
      state.texts["appends"] = growth->appends ? "yes" : "";
      state.texts["axis"] = to_string(growth->axis);
      state.texts["about"] += fmt::format(", used up to {} on axis {}", length.name, growth->axis);
    }
    state.texts["spare"] = spare ? to_string(*spare) : "";
    state.texts["output_index"] = to_string(output.index);
    // A generated main() numbers the files of state after the others.
    state.texts["file"] = to_string(scope.lists["inputs"].size() + states.size());
    state.texts["output_file"] = to_string(scope.lists["outputs"].size() + states.size());
    states.push_back(std::move(state));
  }
}

void Interface::add_symbols(Scope& scope) const {
  const auto min_of = [&](const Symbol& symbol) { return source(symbol.range.min); };
  const auto max_of = [&](const Symbol& symbol) { return source(symbol.range.max); };
  std::vector<Scope>& symbols = scope.lists["symbols"];
  for (const Symbol& symbol : symbols_) {
    symbols.push_back({{
        {"member", symbol_members_.at(symbol.name)},
        {"literal", string_literal(symbol.name)},
        {"js_name", js_string(symbol.name)},
        {"index", to_string(symbols.size())},
        {"min", min_of(symbol)},
        {"max", max_of(symbol)},
    }});
  }
  scope.lists["dims"].assign(symbols.begin(), symbols.begin() + program_.symbols.size());
  scope.texts["min_dims"] = join(program_.symbols, ", ", min_of);
  scope.texts["max_dims"] = join(program_.symbols, ", ", max_of);
}

void Interface::add_strings(Scope& scope) const {
  std::vector<Scope>& strings = scope.lists["strings"];
  if (!program_.strings) return;
  std::map<std::string_view, std::size_t> sorted;
  // C++ has no empty array.
  for (StringCode code = 0; code < std::max(program_.strings->size(), 1); ++code) {
    const std::string_view text = code < program_.strings->size() ? program_.strings->at(code) : "";
    sorted[text] = strings.size();
    strings.push_back({{{"literal", string_literal(text)},
                        {"js_text", js_string(text)},
                        {"size", to_string(text.size())},
                        {"index", to_string(code)}}});
  }
  for (const auto& [text, index] : sorted) scope.lists["sorted_strings"].push_back(strings[index]);
  scope.texts["string_count"] = to_string(strings.size());
}

void Interface::add_streaming(Scope& scope) const {
  const Signature& signature = program_.signature;
  std::vector<Scope>& streaming = scope.lists["streaming"];
  if (!signature.streaming) return;
  const Streaming& plan = *signature.streaming;
  const auto of_length = [](const Dim& dim) {
    return dim.to_source([](const Symbol&) { return "length"; });
  };
  Dim runs = ceil_div(Dim(plan.time), plan.steps);
  for (const Dim& calls : plan.calls) runs = max(runs, calls);
  const auto length = std::ranges::find(signature.inputs, Streaming::kLengthState, &Port::name);
  streaming.push_back({{{"steps", to_string(plan.steps)},
                        {"delay", to_string(plan.delay)},
                        {"runs", of_length(runs)},
                        {"length_member", input(length->first)}}});

  std::vector<Scope>& tracks = scope.lists["tracks"];
  for (std::size_t port = 0; port < plan.outputs.size(); ++port) {
    if (const std::optional<Streaming::Track>& track = plan.outputs[port]) {
      tracks.push_back({{{"member", output(signature.outputs[port].first)},
                         {"js_name", outputs_[signature.outputs[port].first].js_name},
                         {"axis", to_string(track->axis)},
                         {"steps", to_string(track->steps)},
                         {"delay", to_string(track->delay)},
                         {"length", of_length(track->length)}}});
    }
  }
}

}  // namespace nnc::soft_backend
