#include "tests/fuzz/mutator.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace nnc::test {
namespace {

using onnx::AttributeProto, onnx::GraphProto, onnx::NodeProto, onnx::TensorProto;

constexpr std::int64_t kMostInt = std::numeric_limits<std::int64_t>::max();
constexpr std::array<std::int64_t, 14> kEdgeIntegers = {
    16,        17,        33,        64,        255,      1000,         65536, (1LL << 31) - 1,
    1LL << 31, 1LL << 32, 1LL << 40, 1LL << 62, kMostInt, -kMostInt - 1};
constexpr std::array kEdgeReals = {0.F,   -0.F,  0.5F,  1.F,    -1.F,     2.F,       0.3F,
                                   1e-8F, 1e10F, 1e30F, -1e30F, INFINITY, -INFINITY, NAN};
constexpr std::array kWords = {"",
                               "SAME_UPPER",
                               "SAME_LOWER",
                               "VALID",
                               "reflect",
                               "edge",
                               "wrap",
                               "nearest",
                               "linear",
                               "cubic",
                               "align_corners",
                               "asymmetric",
                               "tf_crop_and_resize",
                               "half_pixel_symmetric",
                               "not_larger",
                               "ceil",
                               "border",
                               "reflection",
                               "add",
                               "mul",
                               "max",
                               "none",
                               "sum",
                               "reverse",
                               "bidirectional",
                               "Relu",
                               "Affine",
                               "CRD",
                               "LEFT",
                               "tanh",
                               "ii->i",
                               "...ij,jk->...ik",
                               "i,i",
                               "*/\n\"\\"};
constexpr int kDataTypes = 27;
constexpr int kNewestKnownOpset = 27;
constexpr std::int64_t kMostElements = 4096;

std::size_t width_of(int data_type) {
  switch (data_type) {
    case TensorProto::DOUBLE:
    case TensorProto::INT64:
    case TensorProto::UINT64: return 8;
    case TensorProto::FLOAT:
    case TensorProto::INT32:
    case TensorProto::UINT32: return 4;
    case TensorProto::FLOAT16:
    case TensorProto::BFLOAT16:
    case TensorProto::INT16:
    case TensorProto::UINT16: return 2;
    default: return 1;
  }
}

// Repeats or cuts a tensor's bytes to fit its type and shape, unless those are too large.
void refill(TensorProto& tensor) {
  std::int64_t count = 1;
  for (const std::int64_t extent : tensor.dims()) {
    if (extent < 0 || extent > kMostElements || (count *= extent) > kMostElements) return;
  }
  const std::string old =
      tensor.raw_data().empty() ? std::string("\1\0\0\0\0\0\0\0", 8) : tensor.raw_data();
  std::string& bytes = *tensor.mutable_raw_data();
  bytes.resize(count * width_of(tensor.data_type()));
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = old[i % old.size()];
}

// Gives the inputs that have a default its type.
void redeclare_inputs(GraphProto& graph) {
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    for (const TensorProto& tensor : graph.initializer()) {
      if (tensor.name() != input.name()) continue;
      auto& type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(tensor.data_type());
      type.mutable_shape()->clear_dim();
      for (const auto extent : tensor.dims())
        type.mutable_shape()->add_dim()->set_dim_value(extent);
    }
  }
}

// Renames every value of a graph and of those inside it.
void rename(GraphProto& graph, const std::function<void(std::string&)>& change) {
  for (auto& input : *graph.mutable_input()) change(*input.mutable_name());
  for (auto& output : *graph.mutable_output()) change(*output.mutable_name());
  for (auto& tensor : *graph.mutable_initializer()) change(*tensor.mutable_name());
  for (NodeProto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) change(name);
    for (std::string& name : *node.mutable_output()) change(name);
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) rename(*attribute.mutable_g(), change);
    }
  }
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate() {
    using M = Mutator;
    static constexpr std::array kMutations = {
        &M::change_attribute,  &M::change_attribute,  &M::add_attribute,   &M::add_attribute,
        &M::change_element,    &M::change_element,    &M::change_shape,    &M::resize_everywhere,
        &M::resize_everywhere, &M::retype_everywhere, &M::change_operator, &M::rewire,
        &M::change_outputs,    &M::freeze_inputs,     &M::change_opset,    &M::change_options,
        &M::change_options,    &M::wrap_in_loop};
    do {
      survey();
      if (nodes_.empty()) return;
      (this->*pick(kMutations))();
    } while (one_in(2));
    if (!one_in(20)) redeclare_inputs(graph());
  }

  void splice(GraphProto& other) {
    survey();
    if (nodes_.empty() || other.node_size() == 0 || other.node(0).input_size() == 0) return;
    const std::string prefix = new_name();
    rename(other, [&](std::string& name) { name = name.empty() ? name : prefix + name; });
    const bool chains = graph().output_size() > 0 && !one_in(4);
    other.mutable_node(0)->set_input(0, chains ? graph().output(0).name() : pick(names_));
    if (chains && one_in(2)) graph().clear_output();
    graph().MergeFrom(other);
  }

 private:
  GraphProto& graph() { return *model_.mutable_graph(); }
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  std::string new_name() { return "v" + std::to_string(below(1000)); }

  template <class List>
  auto pick(List& list) -> decltype(list[0]) {
    return list[below(list.size())];
  }

  std::int64_t integer() { return one_in(5) ? pick(kEdgeIntegers) : below(10) - 3; }
  std::int64_t extent() { return one_in(4) ? below(70) : below(6); }

  void survey() {
    nodes_.clear();
    tensors_.clear();
    names_ = {""};
    survey(graph());
    for (auto& function : *model_.mutable_functions()) {
      for (NodeProto& node : *function.mutable_node()) nodes_.push_back(&node);
    }
  }

  void survey(GraphProto& graph) {
    for (const auto& input : graph.input()) names_.push_back(input.name());
    for (TensorProto& tensor : *graph.mutable_initializer()) {
      tensors_.push_back(&tensor);
      names_.push_back(tensor.name());
    }
    for (NodeProto& node : *graph.mutable_node()) {
      nodes_.push_back(&node);
      names_.insert(names_.end(), node.output().begin(), node.output().end());
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) survey(*attribute.mutable_g());
      }
    }
  }

  template <class List, class Make>
  void edit(List& list, Make make) {
    if (list.empty() || one_in(6)) {
      for (int count = 1 + below(4); count > 0; --count) *list.Add() = make();
    } else if (one_in(6)) {
      list.RemoveLast();
    } else {
      pick(list) = make();
    }
  }

  // ---- Attributes

  void change(AttributeProto& attribute) {
    switch (attribute.type()) {
      case AttributeProto::INT: return attribute.set_i(one_in(8) ? below(kDataTypes) : integer());
      case AttributeProto::FLOAT: return attribute.set_f(pick(kEdgeReals));
      case AttributeProto::STRING: return attribute.set_s(pick(kWords));
      case AttributeProto::INTS: return edit(*attribute.mutable_ints(), [&] { return integer(); });
      case AttributeProto::FLOATS:
        return edit(*attribute.mutable_floats(), [&] { return pick(kEdgeReals); });
      case AttributeProto::STRINGS:
        return edit(*attribute.mutable_strings(), [&] { return pick(kWords); });
      default: return;
    }
  }

  void change_attribute() {
    auto& attributes = *pick(nodes_)->mutable_attribute();
    if (attributes.empty()) return;
    if (one_in(8)) return attributes.DeleteSubrange(below(attributes.size()), 1);
    change(pick(attributes));
  }

  void add_attribute() {
    NodeProto& node = *pick(nodes_);
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    const auto known = std::next(schema->attributes().begin(), below(schema->attributes().size()));
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.name() == known->first) return change(attribute);
    }
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(known->first);
    attribute.set_type(known->second.type);
    change(attribute);
  }

  // ---- Tensors

  void change_element() {
    if (tensors_.empty()) return;
    TensorProto& tensor = *pick(tensors_);
    if (tensor.int64_data_size() > 0) pick(*tensor.mutable_int64_data()) = integer();
    const std::size_t width = width_of(tensor.data_type());
    if (tensor.raw_data().size() < width) return;
    char* element =
        tensor.mutable_raw_data()->data() + below(tensor.raw_data().size() / width) * width;
    const std::int64_t whole = integer();
    const float real = one_in(2) ? pick(kEdgeReals) : static_cast<float>(whole);
    const double wide = real;
    const void* value = &whole;
    if (tensor.data_type() == TensorProto::FLOAT) value = &real;
    if (tensor.data_type() == TensorProto::DOUBLE) value = &wide;
    std::memcpy(element, value, width);
  }

  void change_shape() {
    if (tensors_.empty()) return;
    TensorProto& tensor = *pick(tensors_);
    edit(*tensor.mutable_dims(), [&] { return one_in(10) ? integer() : extent(); });
    refill(tensor);
  }

  // These two keep the tensors in agreement.
  void resize_everywhere() {
    if (tensors_.empty()) return;
    const auto& dims = pick(tensors_)->dims();
    if (dims.empty()) return;
    const std::int64_t from = pick(dims), to = extent();
    for (TensorProto* tensor : tensors_) {
      if (std::count(tensor->dims().begin(), tensor->dims().end(), from) == 0) continue;
      std::replace(tensor->mutable_dims()->begin(), tensor->mutable_dims()->end(), from, to);
      refill(*tensor);
    }
  }

  void retype_everywhere() {
    if (tensors_.empty()) return;
    const int from = pick(tensors_)->data_type(), to = below(kDataTypes);
    for (TensorProto* tensor : tensors_) {
      if (tensor->data_type() != from || one_in(8)) continue;
      tensor->set_data_type(to);
      refill(*tensor);
    }
  }

  // ---- Structure

  void change_operator() {
    static const std::vector<onnx::OpSchema> kSchemas = onnx::OpSchemaRegistry::get_all_schemas();
    NodeProto& node = *pick(nodes_);
    const onnx::OpSchema& schema = pick(kSchemas);
    node.set_op_type(schema.Name());
    node.set_domain(schema.domain());
    node.clear_attribute();
    while (node.input_size() > schema.max_input()) node.mutable_input()->RemoveLast();
    while (node.input_size() < schema.min_input()) node.add_input(pick(names_));
  }

  void rewire() {
    edit(*pick(nodes_)->mutable_input(), [&] { return pick(names_); });
  }

  void change_outputs() {
    NodeProto& node = *pick(nodes_);
    if (one_in(2)) edit(*node.mutable_output(), [&] { return one_in(3) ? "" : new_name(); });
    if (one_in(4)) graph().clear_output();
    if (node.output_size() > 0) graph().add_output()->set_name(pick(node.output()));
  }

  // What is no longer an input is a constant, which takes the folding and packing paths.
  void freeze_inputs() {
    auto& inputs = *graph().mutable_input();
    if (inputs.empty()) return;
    const int first = below(inputs.size());
    inputs.DeleteSubrange(first, one_in(2) ? 1 : inputs.size() - first);
  }

  // The nodes become the body of a loop, which stacks their outputs.
  void wrap_in_loop() {
    if (!one_in(4)) return;
    const std::string prefix = new_name();
    TensorProto& trips = *graph().add_initializer();
    trips.set_name(prefix + "trips");
    trips.set_data_type(TensorProto::INT64);
    trips.add_int64_data(below(4));

    GraphProto body;
    body.mutable_node()->Swap(graph().mutable_node());
    body.add_input()->set_name(prefix + "i");
    body.add_input()->set_name(prefix + "go");
    body.add_output()->set_name(prefix + "go");
    NodeProto& loop = *graph().add_node();
    loop.set_op_type("Loop");
    loop.add_input(trips.name());
    loop.add_input("");
    for (auto& output : *graph().mutable_output()) {
      body.add_output()->set_name(output.name());
      output.set_name(prefix + output.name());
      loop.add_output(output.name());
    }
    AttributeProto& attribute = *loop.add_attribute();
    attribute.set_name("body");
    attribute.set_type(AttributeProto::GRAPH);
    attribute.mutable_g()->Swap(&body);
  }

  void change_opset() {
    if (model_.opset_import_size() == 0) return;
    pick(*model_.mutable_opset_import()).set_version(1 + below(kNewestKnownOpset));
  }

  void change_options() { model_.set_model_version(static_cast<std::int64_t>(random_() >> 1)); }

  onnx::ModelProto& model_;
  std::mt19937_64 random_;
  std::vector<NodeProto*> nodes_;
  std::vector<TensorProto*> tensors_;
  std::vector<std::string> names_;
};

bool parse(std::string_view bytes, onnx::ModelProto& model) {
  return model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

std::string mutate_model(std::string_view bytes, unsigned seed) {
  onnx::ModelProto model;
  if (!parse(bytes, model)) return {};
  Mutator(model, seed).mutate();
  return model.SerializeAsString();
}

std::string splice_models(std::string_view first, std::string_view second, unsigned seed) {
  onnx::ModelProto model, other;
  if (!parse(first, model) || !parse(second, other)) return {};
  Mutator(model, seed).splice(*other.mutable_graph());
  return model.SerializeAsString();
}

}  // namespace nnc::test
