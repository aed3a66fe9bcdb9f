// Sequences and optionals. They dissolve while specializing, so no op of the IR sees one.
#include "core/ops/movement.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// A position in a sequence, from the end if negative. Inserting may also name the end itself.
std::ptrdiff_t position(const Expr& given, const Expr& sequence, bool inserting) {
  const std::int64_t length = sequence.length();
  const std::int64_t last = inserting ? length : length - 1;
  const std::int64_t index = given ? single_integer(given, "the position") : last;
  if (index < -length || index > last) {
    invalid("position {} is out of range for a sequence of {}", index, length);
  }
  return index < 0 ? index + length : index;
}

Translation import_empty(NodeReader& node) {
  const DType dtype = node.dtype("dtype").value_or(DType::float32);
  return [=](Builder& builder, const Exprs&) { return builder.sequence(dtype, {}); };
}

Translation import_construct(NodeReader&) {
  return [](Builder& builder, const Exprs& in) { return builder.sequence(in[0].dtype(), in); };
}

Translation import_length(NodeReader&) {
  return [](Builder& builder, const Exprs& in) { return builder.dim_scalar(in[0].length()); };
}

Translation import_at(NodeReader&) {
  return [](const Exprs& in) { return in[0].element(position(in[1], in[0], false)); };
}

Translation import_insert(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    const std::ptrdiff_t index = position(in[2], in[0], true);
    if (index == in[0].length()) return appended(in[0], in[1]);
    Exprs elements = in[0].elements();
    elements.insert(elements.begin() + index, in[1]);
    return builder.sequence(in[0].dtype(), elements);
  };
}

Translation import_erase(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    Exprs elements = in[0].elements();
    elements.erase(elements.begin() + position(in[1], in[0], false));
    return builder.sequence(in[0].dtype(), elements);
  };
}

Translation import_concat_from_sequence(NodeReader& node) {
  const std::int64_t axis = node.integer("axis");
  const bool new_axis = node.flag("new_axis");
  return [=](const Exprs& in) {
    const Exprs elements = in[0].elements();
    if (elements.empty()) invalid("the sequence is empty");
    return new_axis ? stack(elements, axis) : concat(elements, axis);
  };
}

// Parts of `size`, and a shorter last one.
Shape chunks(Builder& builder, const Dim& length, std::int64_t size) {
  const std::int64_t count = builder.decide_size(ceil_div(length, positive(size, "split")));
  if (const std::int64_t most = builder.options().limits.max_nodes; count > most) {
    over_limit("the sequence has {} tensors, more than {}; raise the limit with --max-nodes", count,
               most);
  }
  Shape sizes(count, size);
  if (count > 0) sizes.back() = length - Dim(size) * (count - 1);
  return sizes;
}

Translation import_split_to_sequence(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const bool keep_axis = node.flag("keepdims", true) || node.has_input(1);
  return [=](Builder& builder, const Exprs& in) {
    const Shape sizes =
        in[1] && in[1].rank() > 0
            ? dim_list(in[1], "split")
            : chunks(builder, in[0].dim(axis), in[1] ? single_integer(in[1], "split") : 1);
    Exprs parts = split(in[0], axis, sizes);
    if (!keep_axis) {
      for (Expr& part : parts) part = squeeze(part, {axis});
    }
    return builder.sequence(in[0].dtype(), parts);
  };
}

// For each of `length` calls of a body, its inputs: an element of each of the node's own inputs
// that is a sequence, and the other inputs and the captures whole.
std::vector<Exprs> calls_for_elements(const Exprs& in, std::size_t own_inputs) {
  const std::size_t length = in[0].length();
  std::vector<Exprs> calls(length, in);
  for (std::size_t i = 0; i < own_inputs; ++i) {
    if (in[i].structure() != Structure::sequence) continue;
    const Exprs elements = in[i].elements();
    expect_count(elements.size(), length, "each sequence");
    for (std::size_t call = 0; call < length; ++call) calls[call][i] = elements[call];
  }
  return calls;
}

Translation import_map(NodeReader& node) {
  const Subgraph body = node.get<Subgraph>("body");
  const std::size_t own_inputs = node.input_count();
  expect_count(body->inputs.size() - node.capture_count(), own_inputs, "the body's input list");
  expect_count(body->outputs.size(), node.output_count(), "the body's output list");
  return [=](Builder& builder, const Exprs& in) {
    std::vector<Exprs> mapped(body->outputs.size());
    for (const Exprs& call : calls_for_elements(in, own_inputs)) {
      const Exprs results = builder.inline_graph(*body, call);
      for (std::size_t i = 0; i < results.size(); ++i) mapped[i].push_back(results[i]);
    }
    Exprs sequences;
    for (const Exprs& elements : mapped) {
      sequences.push_back(
          builder.sequence((elements.empty() ? in : elements)[0].dtype(), elements));
    }
    return sequences;
  };
}

bool has_element(const Expr& x) { return x && x.structure() != Structure::none; }

Translation import_optional(NodeReader& node) {
  node.find<Declaration>("type");  // an empty optional has no use for one
  return [](Builder& builder, const Exprs& in) { return in[0] ? in[0] : builder.none(); };
}

Translation import_has_element(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    return builder.scalar(DType::boolean, has_element(in[0]) ? 1 : 0);
  };
}

Translation import_get_element(NodeReader&) {
  return [](const Exprs& in) {
    if (!has_element(in[0])) invalid("the optional is empty");
    return in[0];
  };
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", 11, {1, 1}, 1, import_concat_from_sequence},
    {"Optional", 15, {0, 1}, 1, import_optional},
    {"OptionalGetElement", 15, {1, 1}, 1, import_get_element},
    {"OptionalHasElement", 15, {0, 1}, 1, import_has_element},
    {"SequenceAt", 11, {2, 2}, 1, import_at},
    {"SequenceConstruct", 11, {1, kVariadic}, 1, import_construct},
    {"SequenceEmpty", 11, {0, 0}, 1, import_empty},
    {"SequenceErase", 11, {1, 2}, 1, import_erase},
    {"SequenceInsert", 11, {2, 3}, 1, import_insert},
    {"SequenceLength", 11, {1, 1}, 1, import_length},
    {"SequenceMap", 17, {1, kVariadic}, kVariadic, import_map},
    {"SplitToSequence",
     11,
     {1, 2},
     1,
     import_split_to_sequence,
     "in generated code, a constant number of parts"},
};

}  // namespace

OperatorTable sequence_operators() { return kSequenceOperators; }

}  // namespace nnc::importer
